"""The record of which erasures this home's `cache/` and `state/` have been purged of.

An erasure can come from another home that shares the vault, or by git, a restore or a sync, so the journals
are the only place to learn of it. Every call asks, so only their newest bytes are read.
"""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from afterword.core import files
from afterword.home.home import Home
from afterword.vault import journal
from afterword.vault.scope import GLOBAL

_ERASES = b'"op":"erase"'
_READ_AGAIN = 32_000
"""How many bytes of a chain are read again at each call, to spare most calls a write."""


class _Place(NamedTuple):
    offset: int = 0
    checksum: int = 0


class Purges(Struct, omit_defaults=True):
    done: dict[str, set[str]] = {}
    """For each scope, the hashes of the journal entries that have been dealt with."""
    read: dict[str, _Place] = {}
    """For each chain, the place before which it has no others."""
    held_open: bool = False
    """Whether a folder could not be removed, because another process had it open."""


def load(home: Home) -> Purges:
    return files.read_record(home.path("purges"), Purges) or Purges()


def save(home: Home, record: Purges) -> None:
    files.write_record(home.path("purges"), record, durable=False)


def start_over(home: Home) -> None:
    """Have every erasure dealt with again, because older stores have come back."""
    home.path("purges").unlink(missing_ok=True)


def behind(home: Home, record: Purges) -> set[str]:
    """Return the ids of the scopes whose journals have erasures that the record lacks."""
    found, places = set(), {}
    for scope in files.entries(home.vault.internals / "journal"):
        for chain in (each for each in files.entries(scope.path) if each.name.endswith(".jsonl")):
            name, path = f"{scope.name}/{files.printable(chain.name)}", Path(chain)
            start, checksum = record.read.get(name, _Place())
            start = start if files.checksum_before(path, start) == checksum else 0
            with open(path, "rb") as file:
                file.seek(start)
                tail = file.read()
            if not _erasures_in(tail) <= record.done.get(scope.name, set()):
                found.add(scope.name)
            elif (length := tail.rfind(b"\n") + 1) > _READ_AGAIN:
                places[name] = _Place(start + length, files.checksum_before(path, start + length))
    if places:
        record.read |= places
        with suppress(OSError):
            save(home, record)
    return found & {GLOBAL, *(project.id for project in home.projects.all())} if found else found


def _erasures_in(data: bytes) -> set[str]:
    lines = (line for line in data.split(b"\n") if _ERASES in line) if _ERASES in data else ()
    return {entry.hash for entry in map(journal.decode, lines) if entry and entry.op == "erase"}
