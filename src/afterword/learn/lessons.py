"""Lessons: a command failed, something changed, and it then succeeded. No model is involved."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from afterword.gate import generated
from afterword.gate.gate import Gate
from afterword.gate.memories import Draft
from afterword.index.manifest import Card
from afterword.learn import commands, material, signatures
from afterword.model.errors import Refused
from afterword.model.ids import stable_id
from afterword.model.records import Caller, Event
from afterword.model.text import is_acknowledgement, one_line
from afterword.model.times import iso
from afterword.vault.checkpoints import AUTOMATIC
from afterword.vault.frontmatter import Value

SIGNATURE = "signature"
_EVENTS = 80
"""How far a success may be from its failure."""
_COMMANDS = 6
"""The same, for a success in other words."""
_STEPS = 6
_SHELL = re.compile(r"(?:/\w+)*/?(?:ba|z|da)?sh:")


@dataclass(frozen=True, slots=True)
class Lesson:
    failure: Event
    error: list[str]
    steps: list[Event]
    success: Event
    remark: Event | None

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(file for step in self.steps for file in step.files))[:20]

    @property
    def text(self) -> str:
        steps = [f"Edited {', '.join(self.files)}"] if self.files else []
        steps += [f"Ran {_quoted(step)}" for step in self.steps if step.is_command][-_STEPS:]
        if not _is_same(self.failure, self.success):
            moved = " at the top of the repository" * bool(self.failure.folder and not self.success.folder)
            steps.append(f"Ran it as {_quoted(self.success)}{moved}")
        if self.remark:
            steps.append(f"The {self.remark.speaker} said: {one_line(self.remark.text, 240)}")
        error = "".join(f"    {line}\n" for line in self.error)
        return (
            f"{_quoted(self.failure)} failed with:\n\n{error}\nIt succeeded after this:\n\n- "
            + "\n- ".join(steps)
        )


def _quoted(command: Event) -> str:
    return f"`{one_line(command.text, 240)}`" + (f" in {command.folder}" if command.folder else "")


def _is_same(one: Event, other: Event) -> bool:
    return (one.text.split(), one.folder) == (other.text.split(), other.folder)


def _error_of(failure: Event) -> list[str]:
    lines, name = signatures.key_lines(failure.error.splitlines()), commands.program(failure.text)
    if commands.is_search(failure.text):
        return [line for line in lines if line.startswith(f"{name}:") or _SHELL.match(line)]
    return lines


def find(events: Sequence[Event]) -> Iterator[Lesson]:
    for place, failure in enumerate(events):
        if failure.failed and failure.is_command and (error := _error_of(failure)):
            later = [event for event in events[place + 1 : place + _EVENTS] if event.agent == failure.agent]
            if lesson := _lesson(failure, error, later):
                yield lesson


def _lesson(failure: Event, error: list[str], later: Sequence[Event]) -> Lesson | None:
    """None also if the error came again, as what was tried in between was then no fix."""
    signature, tries = {*map(signatures.digest, error)}, 0
    for place, event in enumerate(later):
        tries += event.is_command
        is_retry = event.is_command and (
            _is_same(failure, event)
            or (tries <= _COMMANDS and commands.is_retry(failure.text, event.text, failure.error))
        )
        if is_retry and event.failed and signature <= {*map(signatures.digest, event.error.splitlines())}:
            return None
        if is_retry and not event.failed:
            steps = [each for each in later[:place] if _changes(each)]
            said = [each for each in later[:place] if not each.tool and not is_acknowledgement(each.text)]
            told = next((each for each in said if each.speaker == "user"), None)
            is_explained = steps or told or not _is_same(failure, event)
            remark = said[0] if said and steps else told
            return Lesson(failure, error, steps, event, remark) if is_explained else None
    return None


def _changes(event: Event) -> bool:
    return event.is_edit or (event.is_command and not event.failed and not commands.only_looks(event.text))


def keep(gate: Gate, events: Sequence[Event], wait: float, batch: str = "") -> list[str]:
    """The ids of those that are new. One that another session has taught already is left out."""
    stored = []
    for lesson in find(events):
        failure, signature = lesson.failure, " ".join(map(signatures.digest, lesson.error))
        id = stable_id("m", "lesson", failure.id)
        if id in gate.scope.heads or any(card.text == lesson.text for _, card in gate.manifest.all()):
            continue
        cited = (failure, *lesson.steps, lesson.success, *filter(None, [lesson.remark]))
        fields: dict[str, Value] = {
            "id": id,
            "sources": [material.source_of(events), *(event.id for event in cited)],
            "tags": ["lesson"],
            SIGNATURE: signature,
            "status_code": signatures.status_of(failure.error.splitlines()),
            "program": commands.program(failure.text)[:100],
        }
        fields |= {"recorded": iso(lesson.success.at)} if lesson.success.at else {}
        draft = Draft(lesson.text, "procedure", f"A fix for {fields['program']}", fields)
        with suppress(Refused):
            stored += [id] * generated.keep(
                gate, Caller("agent", AUTOMATIC, failure.host), draft, wait, batch
            )
    return stored


def matching(lessons: Sequence[Card], command: str, lines: Sequence[str]) -> Iterator[Card]:
    """Those whose every line is in this output. A command that only shows a file may show an old error."""
    digests, status = {*map(signatures.digest, lines)}, signatures.status_of(lines)
    for card in lessons:
        known = card.fields.get("status_code", "")
        if commands.only_looks(command) and commands.program(command) != card.fields.get("program"):
            continue
        if {*card.fields[SIGNATURE].split()} <= digests and (known == status or not (known and status)):
            yield card
