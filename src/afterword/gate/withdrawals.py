"""Moving the events of an undone operation out of their sessions, and back. Either can be run again."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec

from afterword.core import files
from afterword.core.records import Event
from afterword.vault import sessions
from afterword.vault.writer import Writer


def set_aside(writer: Writer, batch: str, among: Iterable[Path]) -> None:
    """Move an operation's events from these session files to a file of their own."""
    aside = writer.scope.withdrawn(batch)
    paths = [path for path in among if path.exists() and batch.encode() in path.read_bytes()]
    events = {event.id: event for event in sessions.events_in([aside, *paths]) if event.batch == batch}
    files.write_atomic(aside, msgspec.json.Encoder().encode_lines(list(events.values())))
    for path in paths:
        writer.sift(path, lambda line: not (isinstance(line, Event) and line.batch == batch))


def put_back(writer: Writer, batch: str) -> None:
    """Copy an operation's withdrawn events back into their sessions."""
    by_file = defaultdict(list)
    for event in sessions.events_in([writer.scope.withdrawn(batch)]):
        by_file[sessions.name_of(event.host, event.session)].append(event)
    for name, events in by_file.items():
        present = {event.id for event in sessions.events_in([writer.scope.file(name)])}
        writer.append(name, [event for event in events if event.id not in present])
