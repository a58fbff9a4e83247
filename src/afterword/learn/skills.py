"""Skills. Each version is a memory of kind `skill` whose title is the skill's name.

A host is given a version only if a person approved it, or if it is a trial edit of the one in use.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from afterword.gate import memories
from afterword.gate.gate import Gate
from afterword.gate.memories import Draft
from afterword.index.standing import REMOVED, Standing
from afterword.model.errors import Refused
from afterword.model.ids import random_id
from afterword.model.records import INFERRED, Caller, Note
from afterword.model.text import one_line
from afterword.vault import frontmatter
from afterword.vault.frontmatter import Value
from afterword.vault.scope import Head

NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(?:-[a-z0-9]+)*")
ON_TRIAL, APPLIED, REVERTED = "on trial", "applied", "reverted"
DESCRIPTION_CHARS = 1024
BODY_CHARS = 20_000
_RUNS_ON_LOAD = re.compile(r"(?=((?:\A|\W)!`[^`]*`?|```!.*?(?:```|\Z)))", re.S)
"""After a letter, as in `println!`, the backtick closes a piece of code and opens no command."""


@dataclass(frozen=True, slots=True)
class Version:
    number: int
    head: Head
    note: Note

    @property
    def successes(self) -> int:
        return int(count) if (count := self.field("successes")).isdecimal() else 0

    def field(self, name: str) -> str:
        return dict(self.note.properties).get(name, "")

    @property
    def description(self) -> str:
        return one_line(self.field("description") or self.note.text.lstrip("# "), DESCRIPTION_CHARS)

    @property
    def status(self) -> str:
        if not self.head.live or self.head.put.trust == "rejected":
            return REVERTED if self.field("trial") == REVERTED else "withdrawn"
        if self.head.put.trust == "verified":
            return "approved"
        is_ours = self.head.put.channel == INFERRED and self.field("trial") in (ON_TRIAL, APPLIED)
        return self.field("trial") if is_ours else "proposed"


@dataclass(frozen=True, slots=True)
class Family:
    gate: Gate
    name: str
    versions: Sequence[Version]
    """Oldest first."""

    @property
    def current(self) -> Version | None:
        found, standing = None, self.gate.standing()
        for each in self.versions:
            follows = (
                found and each.status in (ON_TRIAL, APPLIED) and found.note.id in each.note.supersedes[:1]
            )
            if each.status == "approved" or follows:
                found = each
        return found if found and _stands(found, standing) else None

    @property
    def live(self) -> list[Version]:
        return [each for each in self.versions if each.head.live]

    def file(self, version: Version) -> str:
        """As SKILL.md."""
        return frontmatter.render(
            {"name": self.name, "description": version.description}, f"\n{version.note.text}\n"
        )


def _stands(version: Version, standing: Standing) -> bool:
    """Not if it has been retracted, or states what was forgotten or rejected since."""
    text = f"{version.description}\n{version.note.text}"
    others = (
        state for state, id in standing.outdated_in(text, "") if standing.filed[id].card.kind != "skill"
    )
    is_current = standing.state(version.note.id) not in ("expired", "future")
    return is_current and not standing.is_barred(text) and not any(state in REMOVED for state in others)


def name_for(title: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", title.lower()))[:64].strip("-")


def families(gate: Gate) -> dict[str, Family]:
    """Of one scope, by name."""
    found = defaultdict[str, list[Version]](list)
    for head, card in gate.manifest.all():
        if card.kind == "skill" and not card.is_linked and (name := name_for(card.title)):
            note = gate.scope.note(head.put, memories.current(gate, card.id))
            found[name].append(Version(len(found[name]) + 1, head, note))
    return {name: Family(gate, name, versions) for name, versions in sorted(found.items())}


def objection(name: str, description: str, body: str, before: str, *, by_model: bool) -> str | None:
    """Why it would not be a valid SKILL.md. `before` is the body of the version in use."""
    if not NAME.fullmatch(name):
        return "a skill's name is up to 64 lower-case letters, digits and single dashes"
    if not description.strip() or len(description) > DESCRIPTION_CHARS:
        return f"a skill needs a description of up to {DESCRIPTION_CHARS:,} characters"
    if not body.strip() or (by_model and len(body) > BODY_CHARS):
        return f"a skill needs a body, and a model's may have {BODY_CHARS:,} characters"
    if by_model and {*_RUNS_ON_LOAD.findall(body)} - {*_RUNS_ON_LOAD.findall(before)}:
        return "it has a command that a host would run on loading it"
    return None


def add(
    gate: Gate,
    caller: Caller,
    name: str,
    description: str,
    body: str,
    fields: Mapping[str, Value],
    trust: str,
) -> str:
    """A new version. It replaces the one in use, once it is approved."""
    family = families(gate).get(name)
    current = family.current if family else None
    before = current.note.text if current else ""
    if reason := objection(name, description, body, before, by_model=caller.channel == INFERRED):
        raise Refused("schema", f"{reason}. Correct it.")
    older = [each.note.id for each in family.live if each.status == "approved"] if family else []
    replaced = list(dict.fromkeys([current.note.id, *older] if current else older))
    # Its own origin, as going back to an earlier wording is a new version and no duplicate.
    own: dict[str, Value] = {
        "description": " ".join(description.split()),
        "supersedes": replaced,
        "origin": random_id("o"),
    }
    receipt = memories.remember(gate, caller, Draft(body, "skill", name, {**fields, **own}, trust))
    assert receipt.id
    return receipt.id


def mark(gate: Gate, caller: Caller, version: Version, fields: Mapping[str, Value]) -> None:
    """Note how a trial is going. A version that is reverted is forgotten, so it waits for no review."""
    id = version.note.id
    with gate.open(caller) as writer:
        gate.take_edits(writer)
        markdown = frontmatter.with_fields(memories.as_written(gate, id), fields)
        memories.rewrite(gate, writer, id, markdown, gate.scope.heads[id].put.trust, "trial")
        if fields.get("trial") == REVERTED:
            writer.commit([memories.removal(gate, id)])
