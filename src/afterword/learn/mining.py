"""Proposing skills from what recurs. Every session is read once at least, oldest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from afterword.gate.gate import Gate
from afterword.learn import commands, material, skills
from afterword.learn.edits import protected_parts
from afterword.learn.skills import Family
from afterword.llm.database import Marks
from afterword.llm.model import Model
from afterword.llm.seams import Seam
from afterword.model.errors import Refused
from afterword.model.ids import stable_id
from afterword.model.learning import Dropped, Learned
from afterword.model.records import INFERRED, Caller
from afterword.model.text import is_acknowledgement, one_line
from afterword.vault import sessions
from afterword.vault.frontmatter import Value

RECURRENCES = 3
_NEW, _ALIKE = 5, 4
_LINE_CHARS = 300
_DECISIONS = 3


class _Decision(Struct):
    verdict: Literal["keep", "merge", "skip"]
    name: str = ""
    description: str = ""
    body: str = ""
    sessions: list[str] = []
    reason: str = ""


class _Decisions(Struct):
    decisions: list[_Decision]


_MINE = Seam(
    "mine",
    "Look for a way of working that recurs in at least three of these coding sessions, and that a capable "
    "engineer "
    "new to the project would not guess. keep: it is a new skill. merge: it improves one of the existing "
    "skills; "
    "give that name, and its whole new body with any protected region unchanged. skip: it is covered, "
    "retired, "
    "obvious or rare. A name is lower-case words joined by dashes. The description says when to use the "
    "skill. "
    "The body is short Markdown steps with the exact commands. List the ids of the sessions that show it. "
    "Usually there is nothing, and the list is empty.",
    _Decisions,
    2500,
)


@dataclass(frozen=True, slots=True)
class _Session:
    id: str
    file: str
    started: float
    lines: dict[str, str]
    """By event."""
    terms: set[str]

    @property
    def mark(self) -> tuple[str, str]:
        return f"mined {stable_id('', self.file)}", next(reversed(self.lines))

    def excerpt(self, room: int) -> dict[str, str]:
        """Lines from all through it, where it is too long."""
        pairs = list(self.lines.items())
        return dict(pairs[:: 1 + sum(map(len, self.lines.values())) // room])


def _sessions(gate: Gate) -> Iterator[_Session]:
    for name in sessions.stamps(gate.scope):
        events = material.events_of(gate, gate.scope.file(name))
        telling = [
            each
            for each in events
            if each.is_edit
            or (each.is_command and not commands.only_looks(each.text))
            or not (each.tool or is_acknowledgement(each.text))
        ]
        if telling and telling[0].session:
            lines = {each.id: material.as_line(each, _LINE_CHARS) for each in telling}
            started = telling[0].at.timestamp() if telling[0].at else 0
            yield _Session(
                telling[0].session,
                name,
                started,
                lines,
                material.telling_terms(" ".join(lines.values())[:20_000]),
            )


def mine(gate: Gate, model: Model, marks: Marks, least_new: int, *, again: bool = False) -> Learned:
    """New sessions are shown with the older ones most like them, so a slow recurrence is seen too.

    With `again`, all are new.
    """
    known, found = sorted(_sessions(gate), key=lambda each: (each.started, each.file)), Learned()
    new, unseen = [each for each in known if again or marks[each.mark[0]] != each.mark[1]], set[str]()
    if again and model.mode == "live":
        for each in known:  # so that a run which is cut short goes on from there
            marks[each.mark[0]] = ""
    elif again:  # a recording answers the question as it stood before its own proposals
        unseen = {name for name, family in skills.families(gate).items() if _is_only_mined(family)}
    if len(known) < RECURRENCES:
        found.warnings.append(
            f"a skill must recur in {RECURRENCES} sessions, and this project has {len(known)}."
        )
    while len(known) >= RECURRENCES and len(new) >= least_new:
        batch, new = new[:_NEW], new[_NEW:]
        others = [each for each in known if each not in batch]
        others.sort(
            key=lambda old: (
                -max(len(old.terms & each.terms) / (len(old.terms | each.terms) or 1) for each in batch)
            )
        )
        _mine_batch(gate, model, batch + others[:_ALIKE], unseen, found)
        for each in batch:
            marks[each.mark[0]] = each.mark[1]
    return found


def _is_only_mined(family: Family) -> bool:
    return all(each.status == "proposed" and each.head.put.channel == INFERRED for each in family.versions)


def _listed(family: Family, room: int) -> dict[str, str]:
    latest = family.current or (family.live or family.versions)[-1]
    body = latest.note.text if family.live and len(latest.note.text) <= room else "(not shown; do not merge)"
    status = latest.status if family.live else "retired"
    return {
        "name": family.name,
        "status": status,
        "description": one_line(latest.description, 300),
        "body": body,
    }


def _mine_batch(
    gate: Gate, model: Model, batch: Sequence[_Session], unseen: set[str], found: Learned
) -> None:
    existing = {name: family for each in gate.visible[::-1] for name, family in skills.families(each).items()}
    existing = {name: family for name, family in existing.items() if name not in unseen}
    listed = {name: _listed(family, model.room // 3 // len(existing)) for name, family in existing.items()}
    excerpts = {each.id: each.excerpt(2 * model.room // 3 // len(batch)) for each in batch}
    message = {
        "existing_skills": list(listed.values()),
        "sessions": [{"id": id, "turns": list(lines.values())} for id, lines in excerpts.items()],
    }
    sources = [*(f"session:{id}" for id in excerpts), *(id for lines in excerpts.values() for id in lines)]
    sources += [each.note.id for family in existing.values() for each in family.versions]
    answer = model.decide(_MINE, message, sources)
    for decision in answer.decisions[:_DECISIONS] if answer else ():
        family = skills.families(gate).get(decision.name)
        if decision.verdict == "keep":
            unseen.discard(decision.name)
        base = family.current or family.live[-1] if family and family.live else None
        shown = [f"session:{id}" for id in dict.fromkeys(decision.sessions) if id in excerpts]
        fields: dict[str, Value] = {"reason": one_line(decision.reason, 300)}
        cited = list(dict.fromkeys([*(base.note.sources if base else ()), *shown]))
        # Cited or not, any session that was read may be in its words, and an erasure must find it.
        fields["sources"] = list(dict.fromkeys([*cited, *(f"session:{id}" for id in excerpts)]))
        if decision.verdict == "skip":
            reason = f"skipped: {one_line(decision.reason, 200)}"
        elif decision.verdict == "keep" and (family or decision.name in existing):
            reason = "there is, or was, a skill of that name"
        elif decision.verdict == "merge" and not (
            base and listed.get(decision.name, {}).get("body") == base.note.text
        ):
            reason = "there is no such skill to merge into"
        elif not shown or sum(each.startswith("session:") for each in cited) < RECURRENCES:
            reason = f"it is not in {RECURRENCES} of the sessions that were read"
        elif family and any(each.note.text == decision.body.strip() for each in family.versions):
            reason = "that version has been proposed before"
        elif base and protected_parts(base.note.text) != protected_parts(decision.body):
            reason = "it changes the protected region"
        else:
            try:
                caller = Caller("script", INFERRED, model.name)
                found.stored.append(
                    skills.add(
                        gate, caller, decision.name, decision.description, decision.body, fields, "candidate"
                    )
                )
                continue
            except Refused as refusal:
                reason = str(refusal)
        found.dropped.append(Dropped(one_line(decision.name, 80), reason))
