"""Storing a transcript's events, from where the last reading stopped."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from afterword.capture import forks
from afterword.capture.corrections import Reading
from afterword.core.errors import BadInput, Problem, Refused
from afterword.core.records import REPEAT, Event
from afterword.core.results import Imported
from afterword.core.text import is_acknowledgement
from afterword.core.times import iso, now
from afterword.gate.checks import admit_event
from afterword.gate.events import Known, Recorder
from afterword.gate.redaction import redact
from afterword.gate.rereadings import among_turns
from afterword.home import pauses
from afterword.home.pauses import Pause
from afterword.hosts import rewinds, sources
from afterword.hosts.failures import error_lines
from afterword.hosts.host import Host
from afterword.hosts.records import Record
from afterword.hosts.rewinds import IsRewound
from afterword.hosts.transcript import Context, Reader, command_of, runs_in_background
from afterword.vault import sessions
from afterword.vault.checkout import Checkout
from afterword.vault.scope import Scope

_TURN_CHARS = 50_000
_COMMAND_CHARS = 400
_SLICE_BYTES = 2_000_000
_SLICE_EVENTS = 500
_FORM_CHARS = {"plan": 30_000, "commit": 10_000, "pull-request": 10_000, "report": 20_000,
               "compaction": 20_000, "recap": 2_000, "title": 200}  # fmt: skip
_SUMMING_UP = ("compaction", "recap", "title")


class Watermark(Struct, omit_defaults=True):
    """How far a transcript has been read. It holds none of the transcript's text.

    Reading resumes at the start of the last turn, which may have been unfinished.
    """

    offset: int = 0
    line: int = 0
    context: Context = field(default_factory=Context)
    stored: int = 0
    """The size of the session's file in the vault."""
    ids: list[str] = []
    """The ids of the events from `offset` on that are already in the session's file."""
    was_paused: bool = False
    """Whether a pause left something out. The host's summaries of the session are then left out too."""
    checksum: int = 0
    """The checksum of the end of the session's file in the vault."""
    may_have_rewound: bool = False
    may_be_fork: bool = True
    """Whether the session has yet to be compared with the others, to find the turns that it copied."""


def _cut(text: str, limit: int) -> str:
    """Return the text cut to `limit`. It is redacted first, so that no cut hides a secret from redaction."""
    if len(text) <= limit:
        return text
    text = redact(text[: limit + 100_000])
    return text if len(text) <= limit else text[:limit] + " …"


def _short_form(event: Event, checkout: Checkout) -> Event:
    """Return the event as it is stored: with its texts shortened, and its paths relative to the checkout."""
    if not event.tool:
        text = _cut(event.text, _FORM_CHARS.get(event.form, _TURN_CHARS))
        return replace(event, text=text, about=_cut(event.about, _COMMAND_CHARS))
    files = tuple(map(checkout.relative, event.files))
    text = " ".join(filter(None, (_cut(event.text, _COMMAND_CHARS), *files)))
    folder = checkout.relative(event.folder) if event.folder else "."
    folder = "" if folder == "." else folder
    return replace(event, text=text, files=files, folder=folder, error=error_lines(event.error))


class _BackgroundCommands:
    """A witness that notes background commands, which a host reports as successes however they end."""

    def __init__(self) -> None:
        self._started: set[tuple[datetime | None, str]] = set()

    def called(self, at: datetime | None, name: str, arguments: Record) -> None:
        if runs_in_background(arguments):
            self._started.add((at, command_of(arguments)))

    def received(self, text: str) -> None: ...

    def spent(self, request: str, tokens: int) -> None: ...

    def marked(self, event: Event) -> Event:
        """Return the event, with `&` after its command if that was started in the background."""
        if event.tool and not event.failed and (event.at, event.text) in self._started:
            return replace(event, text=f"{event.text.rstrip(' &')} &")
        return event


class _Pending(NamedTuple):
    """An event that has been read and not yet stored, with the offset of its record."""

    offset: int
    event: Event
    source: Event | None = None
    """The tool call or the turn that the event was drawn from."""


class Capture:
    """Reads one transcript and stores its events.

    Given a `reading`, it also notes there all that it reads, and uses that to correct the events that are
    already stored.
    """

    def __init__(
        self,
        host: Host,
        path: Path,
        checkout: Checkout,
        paused: Sequence[Pause],
        report: Imported,
        reading: Reading | None = None,
        *,
        keeps_changes: bool,
    ) -> None:
        self.host, self.path, self.checkout, self.paused, self.report = host, path, checkout, paused, report
        self.file = ""
        """The name of the session's file, once there is something to keep."""
        self._reading, self._keeps_changes = reading, keeps_changes
        self._background = _BackgroundCommands()
        self._was_paused = False

    def _reader(self, context: Context) -> Reader:
        reader = self.host.reader(context)
        reader.witness = self._background
        return reader

    def run(
        self, mark: Watermark, recorder: Callable[[], Recorder], wait: float
    ) -> Iterator[tuple[Watermark, bool]]:
        """Store the events from `mark` on. After each slice, yield the watermark and whether it is the last.

        `recorder` is called only if there is something to keep.
        """
        reader = self._reader(copy.copy(mark.context))
        reader.may_have_rewound |= mark.may_have_rewound
        turn, turn_ids, slice_start = mark, list[str](), mark.offset
        waiting: list[_Pending] = []
        known, started = Known(mark.stored, set(mark.ids), mark.checksum), bool(mark.stored)
        self._was_paused = mark.was_paused

        def store() -> Watermark:
            nonlocal started
            started = started or not all(_says_nothing(each.event) for each in waiting)
            if not started:  # a session of only "ok" and Afterword's own words is not worth a file
                return mark
            stored = self._store(recorder(), waiting, reader.context, known, wait)
            turn_ids.extend(id for offset, id in stored if offset >= turn.offset)
            waiting.clear()
            return replace(
                turn,
                stored=known.offset,
                checksum=known.checksum,
                ids=list(turn_ids),
                was_paused=self._was_paused,
                may_have_rewound=reader.may_have_rewound,
                may_be_fork=mark.may_be_fork,
            )

        for line in sources.lines(self.host, self.path, mark.offset, mark.line):
            if isinstance(line.value, BadInput):
                self.report.skip(Problem.of(self.path, line.value))
                continue
            if line.start and reader.opens_turn(line.value):
                turn = Watermark(line.start, line.number - 1, copy.copy(reader.context))
                turn_ids.clear()
            for each in self._read(reader, line.value, line.start, waiting):
                waiting.append(each)
                # Slices are also cut by count, as a database's rows have no size and an export is one line.
                if len(waiting) % _SLICE_EVENTS == 0:
                    yield store(), False
            if line.end - slice_start > _SLICE_BYTES:
                slice_start = line.end
                yield store(), False
        end = store()
        if started:
            self._settle(recorder(), reader.context, end, wait)
            end = replace(end, may_have_rewound=False, may_be_fork=False)
        yield end, True

    def take(
        self, records: Sequence[Record], context: Context, recorder: Callable[[], Recorder], wait: float
    ) -> None:
        """Store the events in records that came in a hook's payload."""
        reader, at = self._reader(context), iso(now())
        timed = (record | {"timestamp": record.get("timestamp") or at} for record in records)
        read = [each for record in timed for each in self._read(reader, record, 0, [])]
        if not all(_says_nothing(each.event) for each in read):
            self._store(recorder(), read, context, Known(), wait)

    def _read(
        self, reader: Reader, record: Record, offset: int, waiting: list[_Pending]
    ) -> Iterator[_Pending]:
        """Yield a record's events in the form in which they are stored, except those that a pause covers."""
        source = None
        for found in reader.read(record):
            event, named = self._prepared(found), reader.id_sources.get(found, found)
            if named is not found or reader.context.apart:
                event = replace(event, id=self._id_of(named, reader.context))
            is_drawn = bool(event.form or event.about) and event.form != "title"
            origin = source if is_drawn else None
            if any(pauses.covers(self.paused, each.at) for each in (event, origin or event)):
                self._was_paused = True
            elif not (self._was_paused and event.form in _SUMMING_UP):
                yield _Pending(offset, event, origin)
            source = origin or event
        for each in reader.dismissed:
            self._dismiss(each, reader.context, waiting)
        reader.dismissed.clear()
        reader.id_sources.clear()

    def _dismiss(self, event: Event, context: Context, waiting: list[_Pending]) -> None:
        """Note a message that is not stored.

        If it repeats a prompt, it becomes the source of the event that is stored in its place, so that a
        ruling on the repeat also holds for that event.
        """
        if self._reading:
            self._reading.dismissed[self._id_of(event, context)] = event.demoted
        if event.demoted == REPEAT and (
            same := [n for n, each in enumerate(waiting) if each.event.text == event.text]
        ):
            waiting[same[-1]] = waiting[same[-1]]._replace(source=self._prepared(event))

    def _id_of(self, event: Event, context: Context) -> str:
        if context.apart:
            event = replace(event, session=event.agent, agent="")
        return _content_id(self._prepared(event))

    def _prepared(self, event: Event) -> Event:
        event = self._background.marked(event)
        if event.change and not self._keeps_changes:
            event = replace(event, change="", change_for="")
        if self.host.by_text and not event.at:  # the file's last change is the best estimate
            event = replace(event, at=datetime.fromtimestamp(sources.changed_at(self.path), UTC))
        return _short_form(event, self.checkout)

    def _session(self, scope: Scope, context: Context) -> str:
        """Return the session to store under. A subagent joins its parent, unless it has a file already."""
        has_file = context.apart and scope.file(sessions.name_of(self.host.name, context.agent)).exists()
        return context.agent if has_file else context.session

    def _store(
        self, recorder: Recorder, read: list[_Pending], context: Context, known: Known, wait: float
    ) -> list[tuple[int, str]]:
        """Store the events, and return the offset and id of each that was admitted.

        An event is left out if it was drawn from one that has been forgotten or erased.
        """
        admitted, session = [], self._session(recorder.gate.scope, context)
        for offset, event, source in read:
            if source and recorder.is_ruled_out(source.id or _content_id(source)):
                continue
            try:
                placed = replace(event, session=session) if context.apart else event
                admitted.append((offset, recorder.admit(placed)))
            except Refused as refusal:
                self.report.skip(Problem.of(self.path, refusal))
        if admitted:
            self.file = sessions.name_of(self.host.name, admitted[0][1].session)
            recorder.resume(self.file, known)
            if self.host.by_text:
                stored = sessions.events_in([recorder.gate.scope.file(self.file)])
                is_stored = among_turns(stored)
                admitted = [(offset, e) for offset, e in admitted if not is_stored(e)]
            elif self._reading:
                self._reading.events |= {each.id: each for _, each in admitted}
        new = recorder.store((event for _, event in admitted), wait)
        self.report.imported += new
        self.report.skipped += len(admitted) - new
        return [(offset, event.id) for offset, event in admitted]

    def _settle(self, recorder: Recorder, context: Context, mark: Watermark, wait: float) -> None:
        """Demote what was rewound or copied. An import looks for copies once, when it has read everything."""
        self.file = self.file or sessions.name_of(self.host.name, self._session(recorder.gate.scope, context))
        is_rewound = None
        if mark.may_have_rewound and not context.agent:
            values = (line.value for line in sources.lines(self.host, self.path))
            records = (value for value in values if isinstance(value, dict))
            is_rewound = self.host.reader(Context(context.session)).rewound(records)
        revised = self.revise(recorder, self.file, wait, is_rewound) if is_rewound or self._reading else 0
        if (revised or mark.may_be_fork) and not (self._reading or context.agent):
            forks.demote_copies(recorder, self.host, [self.file], wait)

    def revise(self, recorder: Recorder, file: str, wait: float, is_rewound: IsRewound | None = None) -> int:
        """Correct a session's file by what has been read, and return how many events changed."""

        def revision(files: Mapping[str, Sequence[Event]]) -> dict[str, list[Event]]:
            events = self._reading.applied_to(files[file]) if self._reading else files[file]
            return {file: rewinds.marked(events, is_rewound)}

        self.report.revised += (count := recorder.revise([file], revision, wait))
        return count


def _content_id(event: Event) -> str:
    """Return the id that the event would be stored under, or "" if the gate would refuse it."""
    with suppress(Refused):
        return admit_event(event, "").id
    return ""


def _says_nothing(event: Event) -> bool:
    is_only_assent = not event.tool and is_acknowledgement(event.text)
    return not event.is_evidence or event.form == "title" or is_only_assent
