"""Judging each use of a skill by what followed it, and trying out edits where it failed."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from afterword.learn import commands, edits, material, skills
from afterword.learn.edits import Edit
from afterword.learn.skills import APPLIED, ON_TRIAL, REVERTED, Family, Version
from afterword.llm.database import Marks
from afterword.llm.model import Model
from afterword.llm.seams import Seam
from afterword.model.errors import Refused
from afterword.model.learning import Dropped, Learned
from afterword.model.records import INFERRED, Caller, Event
from afterword.model.text import difference, one_line
from afterword.vault.frontmatter import Value

WINDOW = 3
SUCCESSES = 2
"""It takes this many to keep an edit, and one failure to revert it."""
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
    "An agent used a skill for a task. From the turns, decide whether the task was done right. Go by the "
    "facts: "
    "errors, corrections, work that had to be redone. The user's tone is no evidence, as people thank an "
    "agent "
    "for wrong work and grumble at right work. Answer unclear if the turns don't show it. Give one "
    "sentence of reason.",
    _Verdict,
    300,
)
_PROPOSE = Seam(
    "propose",
    f"An agent followed this skill, and the task went wrong. Give at most {edits.MOST} small edits that "
    "would have "
    "prevented it. An anchor is text that occurs exactly once in the skill, copied exactly. Leave alone "
    "all between "
    "<!-- protected --> and <!-- /protected -->. The reverted changes were tried and made it no better, so "
    "take "
    "another way. Give no edits if the skill was not at fault.",
    _Proposal,
    1200,
)


def is_use(event: Event, name: str) -> bool:
    """By the Skill tool, by reading its file, or by the user's naming it."""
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


def _windows(events: Sequence[Event], name: str) -> Iterator[tuple[Event, Sequence[Event], int]]:
    """Each use, with the turns from its request to its last reaction, and how many reactions those are."""
    messages, end = [place for place, event in enumerate(events) if _is_message(event)], 0
    for place, event in enumerate(events):
        if place >= end and is_use(event, name):
            start = max((each for each in messages if each <= place), default=place)
            reactions = [each for each in messages if each > place][: WINDOW + 1]
            end = reactions[WINDOW] if len(reactions) > WINDOW else len(events)
            yield event, events[start:end], min(len(reactions), WINDOW)


def _lines(window: Sequence[Event], room: int) -> list[str]:
    """All that the user said, and of the rest the latest that fit."""
    kept = []
    for event in window[::-1]:
        line = material.as_line(event, _LINE_CHARS)
        if (room := room - len(line)) > 0 or _is_message(event):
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
    """`since` is when the version in use was installed. A success counts only once its window has closed.

    `report` is told each use that is settled, the version that was used, and whether it went well.
    """
    found = Learned()
    for use, window, reactions in _windows(events, family.name):
        family = skills.families(family.gate)[family.name]
        version, mark = family.current, f"judged {use.id} {family.versions[0].note.id}"
        if not (version and reactions and use.at and use.at >= since) or marks[mark] == _SETTLED:
            continue
        # Cut at the last reaction, so that the question stays the same until the user says more.
        window = window[: max(place for place, event in enumerate(window) if _is_message(event)) + 1]
        sources = [version.note.id, material.source_of(events), *(event.id for event in window)]
        turns = _lines(window, model.room // 2)
        answer = model.decide(
            _JUDGE, {"skill": family.file(version)[: model.room // 2], "turns": turns}, sources
        )
        if answer and answer.verdict == "failure":
            report(use.id, version.note.id, False)
            _failed(
                family, version, model, {"what_went_wrong": answer.reason, "turns": turns}, sources, found
            )
            marks[mark] = _SETTLED
            break  # any later use was of the version that has just been changed
        if ended or reactions == WINDOW:
            marks[mark] = _SETTLED
            if is_success := bool(answer and answer.verdict == "success"):
                report(use.id, version.note.id, True)
            if is_success and version.status == ON_TRIAL:
                count = version.successes + 1
                fields = {"successes": str(count), "trial": APPLIED if count >= SUCCESSES else ON_TRIAL}
                skills.mark(family.gate, _caller(model), version, fields)
                found.stored.append(version.note.id)
    return found


def _caller(model: Model) -> Caller:
    return Caller("script", INFERRED, model.name)


def _failed(
    family: Family,
    version: Version,
    model: Model,
    case: dict[str, object],
    sources: list[str],
    found: Learned,
) -> None:
    if version.status == ON_TRIAL:
        skills.mark(family.gate, _caller(model), version, {"trial": REVERTED})
        found.stored.append(version.note.id)
        return
    bodies = {each.note.id: each.note.text for each in family.versions}
    undone = [
        each.note
        for each in family.versions
        if each.status in (REVERTED, "withdrawn") and each.note.supersedes
    ][-5:]
    reverted = [difference(bodies.get(note.supersedes[0], ""), note.text) for note in undone]
    read = [source for note in (version.note, *undone) for source in note.sources]
    answer = model.decide(
        _PROPOSE, {"skill": version.note.text, **case, "reverted_changes": reverted}, [*sources, *bodies]
    )
    tried = {key for each in family.versions for key in each.field("edits").split()}
    body, made, dropped = edits.apply(version.note.text, answer.edits if answer else (), tried)
    found.dropped += dropped
    fields: dict[str, Value] = {
        "trial": ON_TRIAL,
        "edits": " ".join(made),
        "reason": one_line(str(case["what_went_wrong"]), 300),
        "sources": list(dict.fromkeys([*read, sources[1]])),
    }
    try:
        if made:
            found.stored.append(
                skills.add(
                    family.gate, _caller(model), family.name, version.description, body, fields, "candidate"
                )
            )
    except Refused as refusal:
        found.dropped.append(Dropped(family.name, str(refusal)))
