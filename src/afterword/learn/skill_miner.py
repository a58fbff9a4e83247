"""Proposing skills from what recurs. Every session is read once at least, oldest first."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from afterword.core.errors import Refused
from afterword.core.ids import stable_id
from afterword.core.learned import Dropped, Learned
from afterword.core.records import INFERRED, Caller, Event
from afterword.core.text import is_acknowledgement, one_line
from afterword.episodes import boundaries
from afterword.gate.gate import Gate
from afterword.learn import commands, excerpts, quotes, skills
from afterword.learn.skill_edits import protected_parts
from afterword.learn.skills import PROPOSED, Family, Revision
from afterword.llm.database import Marks
from afterword.llm.model import Model
from afterword.llm.seams import Seam
from afterword.memories import material
from afterword.vault import sessions
from afterword.vault.frontmatter import Value

RECURRENCES = 3
"""In how many sessions a way of working must occur to become a skill."""
_NEW_PER_BATCH, _ALIKE_PER_BATCH = 5, 4
_LINE_CHARS = 300
_DECISIONS_PER_BATCH = 3
_CODE, _PLACEHOLDER = re.compile(r"`[^`]+`"), re.compile(r"<[\w -]+>")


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
    "Look for a way of working that recurs in at least three of these coding sessions, "
    "and that a capable engineer new to the project would not guess. "
    "keep: it is a new skill. "
    "merge: it improves one of the existing skills; "
    "give that name, and its whole new body with any protected region unchanged. "
    "skip: it is covered, retired, obvious or rare. "
    "A name is lower-case words joined by dashes. The description says when to use the skill. "
    "The body is short Markdown steps with the exact commands, and only commands that the sessions ran. "
    "List the ids of the sessions that show it. A long session is shown only in part. "
    "Usually there is nothing, and the list is empty.",
    _Decisions,
    2500,
)


@dataclass(frozen=True, slots=True)
class _Session:
    id: str
    file: str
    started: float
    last_event: str
    lines: dict[str, str]
    """The line that the model may be shown for each event, by the event's id."""
    steps: set[str]
    """The ids of the commands and of what the person said, which show most of how work is done."""
    terms: set[str]

    @property
    def mark(self) -> str:
        """The name of the mark that says how far the session has been read."""
        return f"mined {stable_id('', self.file)}"

    def likeness(self, other: "_Session") -> float:
        return len(self.terms & other.terms) / (len(self.terms | other.terms) or 1)

    def excerpt(self, room: int) -> dict[str, str]:
        """Return about `room` characters of the lines: the steps first, and an even sample if need be."""
        kept: set[str] = set()
        for wanted in (True, False):
            ids = [id for id in self.lines if (id in self.steps) == wanted]
            if room > 0:
                sample = ids[:: 1 + sum(len(self.lines[id]) for id in ids) // room]
                room -= sum(len(self.lines[id]) for id in sample)
                kept.update(sample)
        return {id: line for id, line in self.lines.items() if id in kept}


def _is_telling(event: Event) -> bool:
    if event.is_edit or (event.is_command and not commands.only_looks(event.text)):
        return True
    return not event.tool and not is_acknowledgement(event.text)


def _sessions(gate: Gate) -> Iterator[_Session]:
    for name in sessions.stamps(gate.scope):
        events = [each for each in material.events_of(gate, gate.scope.file(name)) if _is_telling(each)]
        if events and events[0].session:
            read = excerpts.worth_reading(events)
            lines = {each.id: material.as_line(each, _LINE_CHARS) for each in read}
            steps = {each.id for each in read if each.is_command or boundaries.is_prompt(each)}
            started = events[0].at.timestamp() if events[0].at else 0
            terms = material.telling_terms(" ".join(lines.values())[:20_000])
            yield _Session(events[0].session, name, started, events[-1].id, lines, steps, terms)


def mine(gate: Gate, model: Model, marks: Marks, least_new: int, *, again: bool = False) -> Learned:
    """Show the model the new sessions, while there are `least_new` of them, and store the skills it proposes.

    New sessions are shown with the older ones most like them, so a slow recurrence is seen too. With `again`,
    every session counts as new.
    """
    known = sorted(_sessions(gate), key=lambda each: (each.started, each.file))
    new = [each for each in known if again or marks[each.mark] != each.last_event]
    hidden: set[str] = set()
    if again and model.mode == "live":
        for each in known:  # so that a run which is cut short goes on from there
            marks[each.mark] = ""
    elif again:  # a recording answers the question as it stood before its own proposals
        hidden = {name for name, family in skills.families(gate).items() if _is_only_mined(family)}
    if len(known) < RECURRENCES:
        warning = f"a skill must recur in {RECURRENCES} sessions, and this project has {len(known)}."
        return Learned(warnings=[warning])
    found = Learned()
    while len(new) >= least_new:
        batch, new = new[:_NEW_PER_BATCH], new[_NEW_PER_BATCH:]
        others = [each for each in known if each not in batch]
        others.sort(key=lambda old: -max(map(old.likeness, batch)))
        found.add(_mine_batch(gate, model, batch + others[:_ALIKE_PER_BATCH], hidden))
        for each in batch:
            marks[each.mark] = each.last_event
    return found


def _is_only_mined(family: Family) -> bool:
    return all(each.status == PROPOSED and each.head.put.channel == INFERRED for each in family.versions)


def _listed(family: Family, room: int) -> dict[str, str]:
    latest = family.current or (family.live or family.versions)[-1]
    body = latest.note.text if family.live and len(latest.note.text) <= room else "(not shown; do not merge)"
    status = latest.status if family.live else "retired"
    description = one_line(latest.description, 300)
    return {"name": family.name, "status": status, "description": description, "body": body}


def _mine_batch(gate: Gate, model: Model, batch: Sequence[_Session], hidden: set[str]) -> Learned:
    """Ask the model about one batch of sessions, and store what it proposes.

    The model is not told of the `hidden` skills. A skill that it proposes again is taken out of that set.
    """
    every = {name: family for each in gate.visible[::-1] for name, family in skills.families(each).items()}
    existing = {name: family for name, family in every.items() if name not in hidden}
    listed = {name: _listed(family, model.room // 3 // len(existing)) for name, family in existing.items()}
    shown = {each.id: each.excerpt(2 * model.room // 3 // len(batch)) for each in batch}
    message = {
        "existing_skills": list(listed.values()),
        "sessions": [{"id": id, "turns": list(lines.values())} for id, lines in shown.items()],
    }
    read = [f"session:{id}" for id in shown]
    turns = [id for lines in shown.values() for id in lines]
    revisions = [each.note.id for family in existing.values() for each in family.versions]
    answer = model.decide(_MINE, message, [*read, *turns, *revisions])
    seen = [line for each in batch for line in each.lines.values()]
    found = Learned()
    for decision in answer.decisions[:_DECISIONS_PER_BATCH] if answer else ():
        if decision.verdict == "keep":
            hidden.discard(decision.name)
        shown_body = listed[decision.name]["body"] if decision.name in listed else None
        checked = _with_doubt(decision, "\n".join((shown_body or "", *seen)))
        try:
            found.stored.append(_propose(gate, model.caller, checked, read, shown_body))
        except Refused as refusal:
            found.dropped.append(Dropped(one_line(decision.name, 80), str(refusal)))
    return found


def _with_doubt(decision: _Decision, seen: str) -> _Decision:
    """Return the decision, with a warning for the reviewer if its commands have a word that was not `seen`.

    A model fills a gap with a command that it knows from elsewhere, which may or may not work here.
    """
    code = _PLACEHOLDER.sub(" ", " ".join(_CODE.findall(decision.body)))
    if decision.verdict == "skip" or not (name := quotes.unknown_name(code, seen)):
        return decision
    return replace(decision, reason=f"Check its commands: no session has `{name}`. {decision.reason}")


def _propose(gate: Gate, caller: Caller, decision: _Decision, read: list[str], shown_body: str | None) -> str:
    """Store a decision as a held revision and return its id, or raise `Refused`.

    `read` names the sessions that the model was given, and `shown_body` is what it saw of the skill.
    """
    family = skills.families(gate).get(decision.name)
    base = (family.current or family.live[-1]) if family and family.live else None
    named = [source for id in decision.sessions if (source := f"session:{id}") in read]
    cited = list(dict.fromkeys([*(base.note.sources if base else ()), *named]))
    recurs = bool(named) and sum(each.startswith("session:") for each in cited) >= RECURRENCES
    if reason := _objection(decision, family, base, shown_body, recurs=recurs):
        raise Refused("schema", reason)
    # Cited or not, any session that was read may be in its words, and an erasure must find it.
    sources = list(dict.fromkeys([*cited, *read]))
    fields: dict[str, Value] = {"reason": one_line(decision.reason, 300), "sources": sources}
    return skills.add(gate, caller, decision.name, decision.description, decision.body, fields, "candidate")


def _objection(
    decision: _Decision, family: Family | None, base: Revision | None, shown_body: str | None, *, recurs: bool
) -> str | None:
    if decision.verdict == "skip":
        return f"skipped: {one_line(decision.reason, 200)}"
    if decision.verdict == "keep" and (family or shown_body is not None):
        return "there is, or was, a skill of that name"
    if decision.verdict == "merge" and not (base and shown_body == base.note.text):
        return "there is no such skill to merge into"
    if not recurs:
        return f"it is not in {RECURRENCES} of the sessions that were read"
    if family and any(each.note.text == decision.body.strip() for each in family.versions):
        return "that version has been proposed before"
    if base and protected_parts(base.note.text) != protected_parts(decision.body):
        return "it changes the protected region"
    return None
