"""Session files: one JSON line for each event."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from afterword.core.errors import Problem
from afterword.core.files import entries, stamp, whole_lines
from afterword.core.ids import stable_id
from afterword.core.records import Event
from afterword.vault import conflicts
from afterword.vault.notes import slug
from afterword.vault.scope import FORGOTTEN, Scope

FOLDER = "sessions"
_PLAIN = re.compile(r"[a-z0-9_/-]+(\.[a-z0-9]+)?\.jsonl")
_CHECKED_BYTES = 4096
_DECODER = msgspec.json.Decoder(Event)


def name_of(host: str, session: str) -> str:
    """The file, relative to the scope. Ids that differ never share one, even if only in case."""
    safe = slug(session, 40)
    if safe != session or not re.fullmatch(r"[a-z0-9_-]+", session):
        safe = f"{safe}.{stable_id('', session)}"
    return f"{FOLDER}/{slug(host)}/{safe}.jsonl"


def names_of(scope: Scope, session: str) -> list[str]:
    """Return the session's file under each host that has one."""
    names = (name_of(host.name, session) for host in entries(scope.folder / FOLDER))
    return [name for name in names if scope.file(name).exists()]


def _files(scope: Scope) -> Iterator[tuple[str, os.DirEntry[str]]]:
    for host in entries(scope.folder / FOLDER):
        for file in entries(host.path):
            if file.name.endswith(".jsonl"):
                yield f"{FOLDER}/{host.name}/{file.name}", file


def _is_copy(scope: Scope, name: str) -> bool:
    return not _PLAIN.fullmatch(name) and conflicts.original_of(scope.folder, name) != name


def stamps(scope: Scope) -> dict[str, str]:
    return {name: stamp(file) for name, file in _files(scope) if not _is_copy(scope, name)}


def copies(scope: Scope) -> list[Path]:
    """A sync tool's conflict copies. They are not read as sessions, which would double their events."""
    return [Path(file) for name, file in _files(scope) if _is_copy(scope, name)]


def every_file(scope: Scope) -> list[Path]:
    """All that hold events, whether those count or not."""
    return [*(Path(file) for _, file in _files(scope)), *withdrawn(scope)]


def folder_stamps(scope: Scope) -> str:
    """Changes when a session's file is added, replaced or removed, at the cost of one call for each host."""
    return " ".join(stamp(host) for host in entries(scope.folder / FOLDER))


def withdrawn(scope: Scope) -> list[Path]:
    return [Path(entry) for entry in entries(scope.folder / FORGOTTEN) if entry.name.endswith(".jsonl")]


def decode(line: bytes) -> Event | None:
    try:
        return _DECODER.decode(line)
    except (ValueError, RecursionError):
        return None


def read(path: Path | str, offset: int = 0) -> Iterator[tuple[int, Event | None]]:
    """Each line's end and its event, or None if the line is damaged."""
    return ((end, decode(line)) for end, line in whole_lines(path, offset) if not line.isspace())


def checksum_before(path: Path, offset: int) -> int:
    """Of the bytes just before an offset. It stays the same as long as the file is only appended to."""
    if not offset or not path.exists():
        return 0
    with open(path, "rb") as file:
        start = file.seek(max(offset - _CHECKED_BYTES, 0))
        return zlib.crc32(file.read(offset - start))


def events_in(paths: Iterable[Path]) -> Iterator[Event]:
    return (event for path in paths for _, event in read(path) if event)


def last_events(path: Path, size: int) -> list[Event]:
    """Those within so many bytes of the end."""
    start = max(path.stat().st_size - size, 0) if path.exists() else 0
    return [event for _, event in read(path, start) if event]


def paths(scope: Scope) -> list[Path]:
    return [*map(scope.file, stamps(scope))]


def verify(scope: Scope) -> Iterator[Problem]:
    for name in stamps(scope):
        for number, (_, event) in enumerate(read(scope.file(name)), 1):
            if event is None:
                yield Problem(str(scope.file(name)), number, "this is not an event. Correct or remove it.")
