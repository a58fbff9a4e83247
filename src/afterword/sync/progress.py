"""What this machine knows that a destination holds. It has ids and digests, and no text.

It is saved after the work that it records. If it is lost, things are sent again, and nothing doubles.
"""

from collections.abc import Container, Iterable
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from afterword.core import files
from afterword.core.ids import stable_id
from afterword.core.times import now
from afterword.vault.journal import LINK, Entry


class SessionMark(Struct, frozen=True, array_like=True):
    """How much of a session's file the destination has."""

    stamp: str = ""
    offset: int = 0
    checksum: int = 0


class ScopeProgress(Struct):
    parcels: set[str] = set()
    """The scope's latest parcels. The next one that is written comes after them."""
    tips: set[str] = set()
    """The hashes of the last journal entries that the destination has. It has all before them too."""
    sessions: dict[str, SessionMark] = {}
    aliases: set[str] = set()
    """Digests of the names by which the destination knows the project."""
    stamp: str = ""
    """The state of the journal and the refs when they were last looked through."""
    since: datetime | None = None
    """When this machine first sent or took one of the scope's parcels."""
    bare: dict[str, str] = {}
    """The entries that the destination has without their objects, each with its object's name."""

    def add_parcel(self, id: str, after: Iterable[str]) -> None:
        self.parcels = self.parcels.difference(after) | {id}
        self.since = self.since or now()

    def add_entries(self, entries: list[Entry], objects: Container[str]) -> None:
        """Note that the destination has these entries and objects. Git carries entries without theirs."""
        for entry in entries:
            if entry.object in objects:
                self.bare.pop(entry.hash, None)
            elif entry.object and entry.channel != LINK:
                self.bare[entry.hash] = entry.object
        self.tips = (self.tips | {each.hash for each in entries}) - {each.prev for each in entries}

    def mark_of(self, name: str) -> SessionMark:
        return self.sessions.get(stable_id("", name), SessionMark())

    def mark(self, name: str, path: Path, stamp: str, offset: int) -> None:
        self.sessions[stable_id("", name)] = SessionMark(stamp, offset, files.checksum_before(path, offset))


class Progress(Struct):
    applied: set[str] = set()
    """The parcels whose content this machine has."""
    covered: set[str] = set()
    checked: dict[str, tuple[str, str]] = {}
    """For each file, its scope, and a digest of the erasures of which it is known to hold nothing."""
    scopes: dict[str, ScopeProgress] = {}

    def of(self, scope: str) -> ScopeProgress:
        return self.scopes.setdefault(scope, ScopeProgress())


def load(folder: Path) -> Progress:
    return files.read_record(folder / "progress.json", Progress) or Progress()


def save(folder: Path, progress: Progress) -> None:
    if progress != load(folder):
        files.write_record(folder / "progress.json", progress)
