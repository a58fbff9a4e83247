"""Storing a transcript's events, from where the last reading stopped."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword.gate.checks import admit_event
from afterword.gate.events import Known, Recorder
from afterword.gate.redaction import redact
from afterword.hosts import pauses, sources
from afterword.hosts.failures import error_lines
from afterword.hosts.host import Host
from afterword.hosts.pauses import Pause
from afterword.hosts.records import Record
from afterword.hosts.transcript import Context, Reader, command_of, runs_in_background
from afterword.model.errors import BadInput, Problem, Refused
from afterword.model.records import Event
from afterword.model.results import Imported
from afterword.model.text import is_acknowledgement
from afterword.model.times import iso, now
from afterword.vault import sessions
from afterword.vault.checkout import Checkout

_TURN_CHARS = 50_000
_COMMAND_CHARS = 400
_SLICE_BYTES = 2_000_000
_SLICE_EVENTS = 500
_FORM_CHARS = {"plan": 30_000, "commit": 10_000, "pull-request": 10_000, "report": 20_000,
               "compaction": 20_000, "recap": 2_000, "title": 200}  # fmt: skip
_SUMMING_UP = ("compaction", "recap", "title")


class Watermark(Struct, omit_defaults=True):
    """Reading resumes at the start of the last turn, which may have been unfinished. It holds no text."""

    offset: int = 0
    line: int = 0
    context: Context = msgspec.field(default_factory=Context)
    stored: int = 0
    """The size of the session's file in the vault."""
    ids: list[str] = []
    """The events from `offset` on that are in it."""
    was_paused: bool = False
    """Something was left out for a pause, so the host's summaries of the session are left out too."""


def _cut(text: str, limit: int) -> str:
    """Redacted first, so that no secret is cut into pieces that look harmless."""
    if len(text) <= limit:
        return text
    text = redact(text[: limit + 100_000])
    return text if len(text) <= limit else text[:limit] + " …"


def _short_form(event: Event, checkout: Checkout) -> Event:
    if not event.tool:
        text = _cut(event.text, _FORM_CHARS.get(event.form, _TURN_CHARS))
        return msgspec.structs.replace(event, text=text, about=_cut(event.about, _COMMAND_CHARS))
    files = tuple(map(checkout.relative, event.files))
    text = " ".join(filter(None, (_cut(event.text, _COMMAND_CHARS), *files)))
    folder = checkout.relative(event.folder) if event.folder else "."
    return msgspec.structs.replace(
        event, text=text, files=files, folder="" if folder == "." else folder, error=error_lines(event.error)
    )


class _Background:
    """Notes the commands that a host only starts. It reports them as successes, however they end."""

    def __init__(self) -> None:
        self._started: set[tuple[datetime | None, str]] = set()

    def called(self, at: datetime | None, name: str, arguments: Record) -> None:
        if runs_in_background(arguments):
            self._started.add((at, command_of(arguments)))

    def received(self, text: str) -> None: ...

    def spent(self, request: str, tokens: int) -> None: ...

    def marked(self, event: Event) -> Event:
        """As a shell would write it."""
        if event.tool and not event.failed and (event.at, event.text) in self._started:
            return msgspec.structs.replace(event, text=f"{event.text.rstrip(' &')} &")
        return event


class Capture:
    def __init__(
        self, host: Host, path: Path, checkout: Checkout, paused: Sequence[Pause], report: Imported
    ) -> None:
        self.host, self.path, self.checkout, self.paused, self.report = host, path, checkout, paused, report
        self._background = _Background()
        self._was_paused = False

    def _reader(self, context: Context) -> Reader:
        reader = self.host.reader(context)
        reader.witness = self._background
        return reader

    def run(
        self, mark: Watermark, recorder: Callable[[], Recorder], wait: float
    ) -> Iterator[tuple[Watermark, bool]]:
        """After each slice, yields where it stands and whether that is the end.

        `recorder` is called only if there is something to keep.
        """
        reader = self._reader(copy.copy(mark.context))
        turn, turn_ids, slice_start = mark, list[str](), mark.offset
        waiting: list[tuple[int, Event]] = []
        known, started = Known(mark.stored, set(mark.ids)), bool(mark.stored)
        self._was_paused = mark.was_paused

        def store() -> Watermark:
            nonlocal started
            events = waiting
            started = started or not all(map(_says_nothing, (event for _, event in events)))
            if not started:  # a session of only "ok" and our own words is not worth a file
                return mark
            stored = self._store(recorder(), events, known, wait)
            turn_ids.extend(id for offset, id in stored if offset >= turn.offset)
            waiting.clear()
            return msgspec.structs.replace(
                turn, stored=known.offset, ids=list(turn_ids), was_paused=self._was_paused
            )

        for line in sources.lines(self.host, self.path, mark.offset, mark.line):
            if isinstance(line.value, BadInput):
                self.report.skip(Problem.of(self.path, line.value))
                continue
            if line.start and reader.opens_turn(line.value):
                turn = Watermark(line.start, line.number - 1, copy.copy(reader.context))
                turn_ids.clear()
            for event in self._read(reader, line.value):
                waiting.append((line.start, event))
                if (
                    len(waiting) % _SLICE_EVENTS == 0
                ):  # a database's rows have no size, and an export is one line
                    yield store(), False
            if line.end - slice_start > _SLICE_BYTES:
                slice_start = line.end
                yield store(), False
        yield store(), True

    def take(
        self, records: Sequence[Record], context: Context, recorder: Callable[[], Recorder], wait: float
    ) -> None:
        """Store what a hook's payload held."""
        reader, at = self._reader(context), iso(now())
        read = (
            event
            for record in records
            for event in self._read(reader, record | {"timestamp": record.get("timestamp") or at})
        )
        events = [(0, event) for event in read]
        if not all(_says_nothing(event) for _, event in events):
            self._store(recorder(), events, Known(), wait)

    def _read(self, reader: Reader, record: Record) -> Iterator[Event]:
        """Yield a record's events in the form in which they are stored, but for those of a pause."""
        for found in reader.read(record):
            event = self._prepared(found)
            if pauses.covers(self.paused, event.at):
                self._was_paused = True
            elif not (self._was_paused and event.form in _SUMMING_UP):
                named = reader.identified.get(found, found)
                is_plain = named is found and not reader.context.apart
                yield (
                    event
                    if is_plain
                    else msgspec.structs.replace(event, id=self._id_of(named, reader.context))
                )
        reader.dismissed.clear()
        reader.identified.clear()

    def _id_of(self, event: Event, context: Context) -> str:
        """Empty for an event that could never have been stored."""
        if context.apart:
            event = msgspec.structs.replace(event, session=event.agent, agent="")
        with suppress(Refused):
            return admit_event(self._prepared(event), "").id
        return ""

    def _prepared(self, event: Event) -> Event:
        event = self._background.marked(event)
        if self.host.by_text and not event.at:  # it was said by the time that the file last changed
            event = msgspec.structs.replace(
                event, at=datetime.fromtimestamp(sources.changed_at(self.path), UTC)
            )
        return _short_form(event, self.checkout)

    def _store(
        self, recorder: Recorder, events: list[tuple[int, Event]], known: Known, wait: float
    ) -> list[tuple[int, str]]:
        admitted = []
        for offset, event in events:
            try:
                admitted.append((offset, recorder.admit(event)))
            except Refused as refusal:
                self.report.skip(Problem.of(self.path, refusal))
        if admitted:
            name = sessions.name_of(self.host.name, admitted[0][1].session)
            recorder.resume(name, known)
            if self.host.by_text:
                stored = sessions.events_in([recorder.gate.scope.file(name)])
                said = {(each.speaker, each.text) for each in stored if not each.tool}
                admitted = [
                    (offset, each) for offset, each in admitted if (each.speaker, each.text) not in said
                ]
        new = recorder.store((event for _, event in admitted), wait)
        self.report.imported += new
        self.report.skipped += len(admitted) - new
        return [(offset, event.id) for offset, event in admitted]


def _says_nothing(event: Event) -> bool:
    return (
        not event.is_evidence or event.form == "title" or (not event.tool and is_acknowledgement(event.text))
    )
