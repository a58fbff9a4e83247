"""The shard: the files of one project's index.

A shard also holds the global memories, so that their scores compare with the project's. Any process may read
it, and whichever process gets its lock brings it up to date. A rebuild makes a new generation, which readers
notice at their next query.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from afterword.core import files, sqlite
from afterword.core.errors import Busy
from afterword.core.ids import random_id
from afterword.index import catalog, postings, scrubbing
from afterword.index.arrays import Damaged
from afterword.index.copying import copy_vectors
from afterword.index.snapshot import Snapshot
from afterword.index.update import Update, positions
from afterword.vault.refs import HEAD
from afterword.vault.scope import Scope

# Part of the folder's name: raise it when the analyser, passages, episodes or a file's layout change.
LAYOUT = 8
SLICE = 10_000
"""How many passages one transaction indexes."""
ASIDE = ".at"
"""The suffix of the folder of the second shard, which serves reads at points other than the head."""


@contextmanager
def noticing_damage() -> Iterator[None]:
    """Turn the many errors of SQLite, numpy and the decoders into `Damaged`, `Busy` or `OSError`."""
    try:
        yield
    except sqlite3.Error as error:
        if sqlite.is_busy(error):
            raise Busy("another process holds the index. Try again when it has finished.") from None
        if sqlite.is_unwritable(error):
            raise OSError(0, f"the index can't be written ({error})") from None
        raise Damaged(str(error)) from error
    except (FileNotFoundError, IndexError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise Damaged(str(error)) from error
    except ValueError as error:
        if type(error) is not ValueError:  # numpy raises a plain one for arrays that don't fit
            raise
        raise Damaged(str(error)) from error


class Generation:
    """One complete build of a shard, in a folder of its own, with its catalog open."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder = files.make_folder(folder) if create else folder
        self.database, self.is_writable = catalog.connect(folder, create=create)
        self._snapshot: Snapshot | None = None

    def snapshot(self) -> Snapshot:
        while True:
            state = catalog.read_state(self.database)
            try:
                if not self._snapshot or self._snapshot.raw_state != state:
                    self._snapshot = Snapshot(self.folder, self.database, state, self._snapshot)
                self._snapshot.check_sizes()
                return self._snapshot
            except FileNotFoundError:
                if catalog.read_state(self.database) == state:  # or else a writer has just replaced a segment
                    raise

    def update(
        self, scopes: Sequence[Scope], limit: int, *, rescan: bool = False, verify: bool = False
    ) -> int:
        """Index up to `limit` passages. Return a rough measure of the work left, which is 0 if none is.

        `verify` first drops each source whose bytes in the vault are not those that were indexed.
        """
        if not self.is_writable:
            raise OSError(0, "the index can't be written", str(self.folder))
        for scope in scopes:
            scope.refresh()
        before = self.snapshot().state.segments
        self.database.execute("BEGIN IMMEDIATE")
        with self.database:
            update = Update(self.folder, self.database, limit)
            if verify:
                update.drop_altered(scopes)
            update.run(scopes, rescan=rescan)
        if update.state.segments != before:
            postings.remove_others(self.folder, update.state.segments)
        return update.left


class Shard:
    def __init__(self, cache: Path, scopes: Sequence[Scope]) -> None:
        """Reads at points other than the head share a second shard, which follows the latest such read."""
        self.scopes = scopes
        self.folder = cache / (scopes[0].id + ("" if scopes[0].point == HEAD else ASIDE)) / f"index-{LAYOUT}"
        self._open: Generation | None = None

    def close(self) -> None:
        if self._open:
            self._open.database.close()
        self._open = None

    def _current_name(self) -> str | None:
        return files.read_record(self.folder / "current", str)

    def _generation(self) -> Generation | None:
        name = self._current_name()
        if not self._open or self._open.folder.name != name:
            self.close()
            self._open = Generation(self.folder / name) if name and name.isalnum() else None
        return self._open

    def snapshot(self) -> Snapshot | None:
        """Return what is indexed now, or None if the index has not been built."""
        with noticing_damage():
            generation = self._generation()
            return generation.snapshot() if generation else None

    def is_current(self, snapshot: Snapshot) -> bool:
        return (snapshot.state.notes, snapshot.state.sessions) == positions(self.scopes)

    def catch_up(self, wait: float, limit: int = SLICE, *, rescan: bool = False) -> int:
        """Index one slice, and return a rough measure of the work left.

        `rescan` also looks for session files that were edited in place.
        """
        if self._open and not self._open.is_writable:  # there may be room to write by now
            self.close()
        with files.locked(self.folder / "lock", wait), noticing_damage():
            if not (generation := self._generation()):
                generation = self._publish(self._begin())
            return generation.update(self.scopes, limit, rescan=rescan)

    def forget(self, wait: float) -> None:
        """Catch up with the vault, and destroy all that the shard holds of what is no longer there."""
        self.close()
        try:
            with files.locked(self.folder / "lock", wait), noticing_damage():
                if not (generation := self._generation()):
                    return
                left = generation.update(self.scopes, SLICE, rescan=True, verify=True)
                while left:
                    left = generation.update(self.scopes, SLICE)
                with files.locked(self.folder / "vector-lock", wait):
                    scrubbing.scrub(generation.snapshot(), generation.database)
        except (Damaged, Busy):  # A new generation needs neither sound files nor their readers' leave.
            list(self.rebuild(wait, keep_vectors=True))

    def has_moved_on(self, snapshot: Snapshot) -> bool:
        """Return whether the shard has changed since a snapshot, whose dead rows may then be overwritten."""
        self.close()
        try:
            newer = self.snapshot()
        except Damaged:
            return False
        return not newer or (newer.folder, newer.raw_state) != (snapshot.folder, snapshot.raw_state)

    def discard(self, wait: float) -> None:
        """Forget a damaged index, unless another process has already replaced it."""
        damaged = self._open.folder.name if self._open else self._current_name()
        self.close()
        with files.locked(self.folder / "lock", wait):
            if self._current_name() == damaged:
                (self.folder / "current").unlink(missing_ok=True)

    def delete(self) -> None:
        self.close()
        for folder in (self.folder.parent, f"{self.folder.parent}{ASIDE}"):
            shutil.rmtree(folder, ignore_errors=True)

    def rebuild(self, wait: float, *, keep_vectors: bool) -> Iterator[int]:
        """Build a new generation while readers use the old one. Yield the work left after each slice."""
        with files.locked(self.folder / "lock", wait), noticing_damage():
            new = self._begin()
            try:
                while left := new.update(self.scopes, SLICE):
                    yield left
                with suppress(Damaged), noticing_damage():  # unreadable vectors are embedded again later
                    if keep_vectors and (old := self._generation()):
                        copy_vectors(known := old.snapshot(), new.snapshot(), known.embedder_stamps())
            except BaseException:
                new.database.close()
                shutil.rmtree(new.folder, ignore_errors=True)
                raise
            self._publish(new)

    def _begin(self) -> Generation:
        self._remove_all_but(self._current_name())  # the leftovers of interrupted builds
        return Generation(self.folder / random_id("g"), create=True)

    def _publish(self, generation: Generation) -> Generation:
        files.write_record(self.folder / "current", generation.folder.name)
        self.close()
        self._open = generation
        self._remove_all_but(generation.folder.name)
        return generation

    def sweep(self, wait: float) -> list[Path]:
        """Remove older generations and segments, and return those that Windows keeps as they are open."""
        if not self.folder.exists():
            return []
        with files.locked(self.folder / "lock", wait):
            self._remove_all_but(current := self._current_name())
            folders = (Path(entry) for entry in files.entries(self.folder) if entry.is_dir())
            left = [folder for folder in folders if folder.name != current]
            with suppress(Damaged):
                if snapshot := self.snapshot():
                    left += postings.remove_others(snapshot.folder, snapshot.state.segments)
            self.close()
            return left

    def _remove_all_but(self, generation: str | None) -> None:
        """Remove every other generation, and the shards of other layouts."""
        for entry in (*files.entries(self.folder), *files.entries(self.folder.parent)):
            if entry.is_dir() and entry.name not in (generation, self.folder.name):
                shutil.rmtree(entry.path, ignore_errors=True)

    @property
    def writable(self) -> bool:
        return os.access(next(p for p in (self.folder, *self.folder.parents) if p.exists()), os.W_OK)


def is_bloated(snapshot: Snapshot) -> bool:
    """Return whether most rows are dead. The rows of old versions stay in the files until a rebuild."""
    return len(snapshot.rows) > 2 * snapshot.count + 500
