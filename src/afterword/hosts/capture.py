"""Storing a transcript's events, from where the last reading stopped."""

import copy
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword.gate.events import Known, Recorder
from afterword.gate.redaction import redact
from afterword.hosts import pauses, sources
from afterword.hosts.failures import error_lines
from afterword.hosts.host import Host
from afterword.hosts.pauses import Pause
from afterword.hosts.records import Record
from afterword.hosts.transcript import Context, Reader, command_of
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
_IN_BACKGROUND = ("run_in_background", "is_background", "background")


class Watermark(Struct, omit_defaults=True):
    """Reading resumes at the start of the last turn, which may have been unfinished. It holds no text."""

    offset: int = 0
    line: int = 0
    context: Context = msgspec.field(default_factory=Context)
    stored: int = 0
    """The size of the session's file in the vault."""
    ids: list[str] = []
    """The events from `offset` on that are in it."""


def _cut(text: str, limit: int) -> str:
    """Redacted first, so that no secret is cut into pieces that look harmless."""
    if len(text) <= limit:
        return text
    text = redact(text[: limit + 100_000])
    return text if len(text) <= limit else text[:limit] + " …"


def _short_form(event: Event, checkout: Checkout) -> Event:
    if not event.tool:
        return msgspec.structs.replace(event, text=_cut(event.text, _TURN_CHARS))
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
        if any(map(arguments.get, _IN_BACKGROUND)):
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

        def store() -> Watermark:
            nonlocal started
            events = [
                (offset, event) for offset, event in waiting if not pauses.covers(self.paused, event.at)
            ]
            started = started or not all(map(_says_nothing, (event for _, event in events)))
            if not started:  # a session of only "ok" and our own words is not worth a file
                return mark
            stored = self._store(recorder(), events, known, wait)
            turn_ids.extend(id for offset, id in stored if offset >= turn.offset)
            waiting.clear()
            return msgspec.structs.replace(turn, stored=known.offset, ids=list(turn_ids))

        for line in sources.lines(self.host, self.path, mark.offset, mark.line):
            if isinstance(line.value, BadInput):
                self.report.skip(Problem.of(self.path, line.value))
                continue
            if line.start and reader.opens_turn(line.value):
                turn = Watermark(line.start, line.number - 1, copy.copy(reader.context))
                turn_ids.clear()
            for event in reader.read(line.value):
                waiting.append((line.start, self._prepared(event)))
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
            for event in reader.read(record | {"timestamp": record.get("timestamp") or at})
        )
        events = [(0, self._prepared(event)) for event in read if not pauses.covers(self.paused, event.at)]
        if not all(_says_nothing(event) for _, event in events):
            self._store(recorder(), events, Known(), wait)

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
    return event.derived or (not event.tool and is_acknowledgement(event.text))
