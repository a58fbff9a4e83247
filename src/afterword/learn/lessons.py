"""Lessons: a command failed, something changed, and it then succeeded. No model is involved."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from afterword.core.errors import Refused
from afterword.core.ids import stable_id
from afterword.core.records import Caller, Event
from afterword.core.text import is_acknowledgement, one_line
from afterword.core.times import iso
from afterword.episodes import prose
from afterword.gate import generated
from afterword.gate.gate import Gate
from afterword.gate.memories import Draft
from afterword.index.manifest import Card
from afterword.learn import commands, signatures
from afterword.memories import material
from afterword.vault.checkpoints import AUTOMATIC
from afterword.vault.frontmatter import Value

SIGNATURE = "signature"
"""The field of a lesson that holds the digests of its error's lines."""
_WITHIN_EVENTS = 80
"""How many events after its failure a success may come."""
_WITHIN_COMMANDS = 6
"""How many commands after its failure a success may come, if its command is worded differently."""
_LISTED_STEPS = 6
_SHELL = re.compile(r"(?:/\w+)*/?(?:ba|z|da)?sh:")


@dataclass(frozen=True, slots=True)
class Lesson:
    failure: Event
    error: list[str]
    steps: list[Event]
    success: Event
    remark: Event | None
    """A turn between the failure and the success that may explain the fix."""

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(file for step in self.steps for file in step.files))[:20]

    @property
    def text(self) -> str:
        steps = [f"Edited {', '.join(self.files)}"] if self.files else []
        ran = dict.fromkeys(f"Ran {_quoted(step)}" for step in self.steps if step.is_command)
        steps += list(ran)[-_LISTED_STEPS:]
        if not _is_same(self.failure, self.success):
            has_moved = self.failure.folder and not self.success.folder
            where = " at the top of the repository" if has_moved else ""
            steps.append(f"Ran it as {_quoted(self.success)}{where}")
        if self.remark:
            steps.append(f"The {self.remark.speaker} said: {one_line(_without_narration(self.remark), 240)}")
        error = "".join(f"    {line}\n" for line in self.error)
        listed = "\n".join(f"- {step}" for step in steps)
        return f"{_quoted(self.failure)} failed with:\n\n{error}\nIt succeeded after this:\n\n{listed}"


def _without_narration(turn: Event) -> str:
    return turn.text if turn.speaker == "user" else "".join(prose.passages(turn.text)[:1])


def _quoted(command: Event) -> str:
    return f"`{one_line(command.text, 240)}`" + (f" in {command.folder}" if command.folder else "")


def _is_same(one: Event, other: Event) -> bool:
    return (one.text.split(), one.folder) == (other.text.split(), other.folder)


def _error_of(failure: Event) -> list[str]:
    lines = signatures.key_lines(failure.error.splitlines())
    if commands.is_search(failure.text):
        name = commands.program(failure.text)
        return [line for line in lines if line.startswith(f"{name}:") or _SHELL.match(line)]
    return lines


def find(events: Sequence[Event]) -> Iterator[Lesson]:
    for place, failure in enumerate(events):
        if failure.failed and failure.is_command and (error := _error_of(failure)):
            near = events[place + 1 : place + _WITHIN_EVENTS]
            later = [event for event in near if event.agent == failure.agent]
            if lesson := _lesson(failure, error, later):
                yield lesson


def _lesson(failure: Event, error: list[str], later: Sequence[Event]) -> Lesson | None:
    """Return the lesson of a failure, or None if no `later` event is a successful retry.

    There is no lesson either if a retry met the same error, as what was tried in between was then no fix.
    """
    ran = [(place, event) for place, event in enumerate(later) if event.is_command and not event.declined]
    for count, (place, event) in enumerate(ran, 1):
        is_retry = _is_same(failure, event) or (
            count <= _WITHIN_COMMANDS and commands.is_retry(failure.text, event.text, failure.error)
        )
        if not is_retry:
            continue
        if not event.failed:
            return _explained(failure, error, later[:place], event)
        if signatures.digests(error) <= signatures.digests(event.error.splitlines()):
            return None
    return None


def _explained(failure: Event, error: list[str], between: Sequence[Event], success: Event) -> Lesson | None:
    """Return the lesson with the steps that led to the success, or None for a bare retry."""
    steps = [each for each in between if _changes(each)]
    said = [each for each in between if each.kind == "turn" and not is_acknowledgement(each.text)]
    said = [*filter(_without_narration, said)]
    told = next((each for each in said if each.speaker == "user"), None)
    if not steps and not told and _is_same(failure, success):
        return None
    return Lesson(failure, error, steps, success, said[0] if said and steps else told)


def _changes(event: Event) -> bool:
    return event.is_edit or (event.is_command and not event.failed and not commands.only_looks(event.text))


def _draft(lesson: Lesson, id: str, session: str) -> Draft:
    failure = lesson.failure
    cited = [failure, *lesson.steps, lesson.success]
    if lesson.remark:
        cited.append(lesson.remark)
    program = commands.program(failure.text)[:100]
    fields: dict[str, Value] = {
        "id": id,
        "sources": [session, *(event.id for event in cited)],
        "tags": ["lesson"],
        SIGNATURE: " ".join(map(signatures.digest, lesson.error)),
        "status_code": signatures.status_of(failure.error.splitlines()),
        "program": program,
    }
    if lesson.success.at:
        fields["recorded"] = iso(lesson.success.at)
    title = one_line(f"When {program} fails with: {lesson.error[0].strip()}", 100)
    return Draft(lesson.text, "procedure", title, fields)


def keep(gate: Gate, events: Sequence[Event], wait: float, batch: str = "") -> list[str]:
    """Store the lessons in these events, and return the ids of the new ones.

    A lesson that another session has already taught is left out.
    """
    stored = []
    for lesson in find(events):
        id = stable_id("m", "lesson", lesson.failure.id)
        if id in gate.scope.heads:
            continue
        draft = _draft(lesson, id, material.source_of(events))
        if any(card.text == draft.text for _, card in gate.manifest.all()):
            continue
        with suppress(Refused):
            if generated.keep(gate, Caller("agent", AUTOMATIC, lesson.failure.host), draft, wait, batch):
                stored.append(id)
    return stored


def matching(lessons: Sequence[Card], command: str, lines: Sequence[str]) -> Iterator[Card]:
    """Yield the lessons whose error lines are all in a command's output.

    A command that only looks may be showing an old error, so it matches only lessons about its own program.
    """
    digests = signatures.digests(lines)
    status = signatures.status_of(lines)
    for card in lessons:
        known = card.fields.get("status_code", "")
        if not digests.issuperset(card.fields[SIGNATURE].split()) or (known and status and known != status):
            continue
        if not commands.only_looks(command) or commands.program(command) == card.fields.get("program"):
            yield card
