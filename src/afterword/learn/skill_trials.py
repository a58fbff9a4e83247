"""Judging each use of a skill by what followed it, and trying out edits where it failed."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from msgspec import Struct

from afterword.core.errors import Refused
from afterword.core.learned import Dropped, Learned
from afterword.core.records import Caller, Event
from afterword.core.text import difference, one_line
from afterword.gate.gate import Gate
from afterword.learn import commands, skill_edits, skills
from afterword.learn.skill_edits import Edit
from afterword.learn.skills import APPLIED, ON_TRIAL, REVERTED, WITHDRAWN, Family, Revision
from afterword.llm.database import Marks
from afterword.llm.model import Model
from afterword.llm.seams import Seam
from afterword.memories import material
from afterword.vault.frontmatter import Value

_REACTIONS = 3
"""How many of the user's next messages count as reactions to a use of a skill."""
_SUCCESSES_TO_KEEP = 2
"""It takes this many successes to keep an edit, and one failure to revert it."""
_SETTLED = "settled"
_LINE_CHARS = 800
_READER = re.compile("(?i)read|view")


class _Verdict(Struct):
    verdict: Literal["success", "failure", "unclear"]
    reason: str = ""


class _Proposal(Struct):
    edits: list[Edit]


_JUDGE = Seam(
    "judge",
    "An agent used a skill for a task. From the turns, decide whether the task was done right. "
    "Go by the facts: errors, corrections, work that had to be redone. "
    "The user's tone is no evidence, as people thank an agent for wrong work and grumble at right work. "
    "Answer unclear if the turns don't show it. Give one sentence of reason.",
    _Verdict,
    300,
)
_PROPOSE = Seam(
    "propose",
    "An agent followed this skill, and the task went wrong. "
    f"Give at most {skill_edits.MOST} small edits that would have prevented it. "
    "An anchor is text that occurs exactly once in the skill, copied exactly. "
    "Leave alone all between <!-- protected --> and <!-- /protected -->. "
    "The reverted changes were tried and made it no better, so take another way. "
    "Give no edits if the skill was not at fault.",
    _Proposal,
    1200,
)


@dataclass(frozen=True, slots=True)
class _Use:
    event: Event
    turns: Sequence[Event]
    """The events from the request to the user's last reaction.

    They end there so that the question to the judge changes only with a new reaction.
    """
    reactions: int


@dataclass(frozen=True, slots=True)
class _Failure:
    reason: str
    turns: list[str]
    session: str
    sources: list[str]
    """The ids of all that the judge read."""


def is_use(event: Event, name: str) -> bool:
    """Return whether an event uses a skill: it calls the Skill tool, reads the file, or names the skill.

    Only the user's naming of it counts, as `/name` or `$name`.
    """
    if event.tool == "Skill":
        return event.text.strip() == name
    if event.tool:
        file = f"skills/{name}/SKILL.md"
        if event.failed or file not in event.text.replace("\\", "/"):
            return False
        return commands.prints(event.text, file) if event.is_command else bool(_READER.search(event.tool))
    return event.speaker == "user" and bool(re.search(rf"(?:^/|\$){name}(?![\w-])", event.text))


def _is_message(event: Event) -> bool:
    return event.speaker == "user" and not event.tool


def _uses(events: Sequence[Event], name: str) -> Iterator[_Use]:
    """Yield the uses that the user has reacted to.

    A use among the reactions to another is part of that one.
    """
    messages = [place for place, event in enumerate(events) if _is_message(event)]
    end = 0
    for place, event in enumerate(events):
        if place < end or not is_use(event, name):
            continue
        start = max((each for each in messages if each <= place), default=place)
        later = [each for each in messages if each > place]
        end = later[_REACTIONS] if len(later) > _REACTIONS else len(events)
        if reactions := later[:_REACTIONS]:
            yield _Use(event, events[start : reactions[-1] + 1], len(reactions))


def _lines(turns: Sequence[Event], room: int) -> list[str]:
    """Return lines for all that the user said, and for the latest other events that fit in `room`."""
    kept = []
    for event in reversed(turns):
        line = material.as_line(event, _LINE_CHARS)
        room -= len(line)
        if room > 0 or _is_message(event):
            kept.append(line)
    return kept[::-1]


def correct(
    family: Family,
    since: datetime,
    events: Sequence[Event],
    model: Model,
    marks: Marks,
    report: Callable[[str, str, bool], None],
    *,
    ended: bool,
) -> Learned:
    """Judge a session's uses of a skill. After a failure, revert the edit on trial or else try new edits.

    `since` is when the revision in use was installed. A success counts only when no reaction can follow.

    `report` is told each use that is settled, the revision that was used, and whether it went well.
    """
    found = Learned()
    for use in _uses(events, family.name):
        family = skills.families(family.gate)[family.name]
        revision = family.current
        mark = f"judged {use.event.id} {family.versions[0].note.id}"
        if not (revision and use.event.at and use.event.at >= since) or marks[mark] == _SETTLED:
            continue
        session = material.source_of(events)
        sources = [revision.note.id, session, *(event.id for event in use.turns)]
        turns = _lines(use.turns, model.room // 2)
        message = {"skill": family.file(revision)[: model.room // 2], "turns": turns}
        answer = model.decide(_JUDGE, message, sources)
        if answer and answer.verdict == "failure":
            report(use.event.id, revision.note.id, False)
            if revision.status == ON_TRIAL:
                skills.mark(family.gate, model.caller, revision, {"trial": REVERTED})
                found.stored.append(revision.note.id)
            else:
                failure = _Failure(answer.reason, turns, session, sources)
                found.add(_try_edits(family, revision, model, failure))
            marks[mark] = _SETTLED
            break  # any later use was of the revision that has just been changed
        if not ended and use.reactions < _REACTIONS:
            continue
        marks[mark] = _SETTLED
        if answer and answer.verdict == "success":
            report(use.event.id, revision.note.id, True)
            if revision.status == ON_TRIAL:
                _count_success(family.gate, model.caller, revision)
                found.stored.append(revision.note.id)
    return found


def _count_success(gate: Gate, caller: Caller, revision: Revision) -> None:
    count = revision.successes + 1
    trial = APPLIED if count >= _SUCCESSES_TO_KEEP else ON_TRIAL
    skills.mark(gate, caller, revision, {"successes": str(count), "trial": trial})


def _try_edits(family: Family, revision: Revision, model: Model, failure: _Failure) -> Learned:
    """Ask the model for edits that would have prevented a failure, and store them as a trial revision."""
    bodies = {each.note.id: each.note.text for each in family.versions}
    gone = (each.note for each in family.versions if each.status in (REVERTED, WITHDRAWN))
    undone = [note for note in gone if note.supersedes][-5:]
    message = {
        "skill": revision.note.text,
        "what_went_wrong": failure.reason,
        "turns": failure.turns,
        "reverted_changes": [difference(bodies.get(note.supersedes[0], ""), note.text) for note in undone],
    }
    answer = model.decide(_PROPOSE, message, [*failure.sources, *bodies])
    tried = {key for each in family.versions for key in each.field("edits").split()}
    body, made, dropped = skill_edits.apply(revision.note.text, answer.edits if answer else (), tried)
    if not made:
        return Learned(dropped=dropped)
    inherited = [source for note in (revision.note, *undone) for source in note.sources]
    fields: dict[str, Value] = {
        "trial": ON_TRIAL,
        "edits": " ".join(made),
        "reason": one_line(failure.reason, 300),
        "sources": list(dict.fromkeys([*inherited, failure.session])),
    }
    try:
        id = skills.add(
            family.gate, model.caller, family.name, revision.description, body, fields, "candidate"
        )
    except Refused as refusal:
        return Learned(dropped=[*dropped, Dropped(family.name, str(refusal))])
    return Learned([id], dropped)
