"""The note of which sessions' files the latest events were appended to.

The journal can't say, as it holds no names. The note only spares the index a look at every file, so it may be
lost at any time.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword.core import files
from afterword.vault.scope import Scope

_MOST_BYTES = 64_000


class Append(Struct, frozen=True, array_like=True):
    entry: str
    """The hash of the journal entry that counts the events."""
    before: str
    """The stamp of the session folders before the append, as `after` is the stamp after it."""
    after: str
    names: list[str]


def _path(scope: Scope) -> Path:
    """All scopes share the file, so that no note outlives a project that is merged into another."""
    return scope.pending.with_name("appends")


def note(scope: Scope, entry: str, before: str, after: str, names: Iterable[str]) -> None:
    with suppress(OSError):
        line = msgspec.json.encode(Append(entry, before, after, [*names])) + b"\n"
        if files.append_lines(_path(scope), line, durable=False) > _MOST_BYTES:
            clear(scope)


def noted(scope: Scope, entries: Collection[str]) -> list[Append]:
    """Return the appends that are noted for the journal entries with these hashes, oldest first."""
    try:
        lines = _path(scope).read_bytes().splitlines() if entries else []
        wanted = (line for line in lines if line[2:66].decode() in entries)
        return [msgspec.json.decode(line, type=Append) for line in wanted]
    except (OSError, ValueError):
        return []


def clear(scope: Scope) -> None:
    _path(scope).unlink(missing_ok=True)
