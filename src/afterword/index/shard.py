"""The shard: the files of one project's index.

A shard also holds the global memories, so that their scores compare with the project's. Any process may read
it, and whichever process gets its lock brings it up to date. A rebuild makes a new generation, which readers
notice at their next query.
"""

import errno
import os
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import numpy as np
import tantivy

from afterword.core import files, sqlite
from afterword.core.errors import Busy
from afterword.core.ids import random_id
from afterword.index import catalog, vectors
from afterword.index.arrays import Damaged
from afterword.index.snapshot import Snapshot
from afterword.index.text import text_schema
from afterword.index.update import Update, positions
from afterword.vault.refs import HEAD
from afterword.vault.scope import Scope

# Part of the folder's name: raise it when the analyser, passages, episodes or a file's layout change.
LAYOUT = 7
SLICE = 10_000
"""How many passages one transaction indexes."""
ASIDE = ".at"
"""The suffix of the folder of the second shard, which serves reads at points other than the head."""
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def noticing_damage() -> Iterator[None]:
    """Turn the many errors of SQLite, tantivy and the decoders into `Damaged`, `Busy` or `OSError`."""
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
    except BaseException as error:
        # tantivy raises a plain ValueError, or a panic, which is no Exception.
        if type(error).__name__ not in ("ValueError", "PanicException"):
            raise
        if any(os.strerror(code) in str(error) for code in _NO_ROOM):
            raise OSError(0, "the index can't be written (the disk is full)") from None
        raise Damaged(str(error)) from error


class Generation:
    """One complete build of a shard, in a folder of its own, with its catalog and text index open."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder = folder
        if create:
            files.make_folder(folder / "text")
        self.database, is_writable = catalog.connect(folder, create=create)
        try:
            path = str(folder / "text")
            self.text = None
            if is_writable:
                self.text = tantivy.Index(text_schema(), path) if create else tantivy.Index.open(path)
                self.text.config_reader("manual")
        except BaseException:
            self.database.close()
            raise
        self._snapshot: Snapshot | None = None
        self._sizes: dict[str, int] = {}

    def snapshot(self) -> Snapshot:
        self._check_sizes()
        state = catalog.read_state(self.database)
        if not self._snapshot or self._snapshot.raw_state != state:
            self._snapshot = Snapshot(self.folder, self.database, state, self.text)
        return self._snapshot

    def _check_sizes(self) -> None:
        """Raise `Damaged` if a file has shrunk: reading a mapped file past its end kills the process."""
        sizes = {}
        for entry in (*files.entries(self.folder), *files.entries(self.folder / "text")):
            # On many file systems, a folder's own size falls when a file leaves it.
            if not (entry.is_dir() or entry.name.startswith((".", "meta.", f"{catalog.FILE}-"))):
                with suppress(FileNotFoundError):  # a segment that was merged away
                    sizes[entry.path] = entry.stat().st_size
                    if sizes[entry.path] < self._sizes.get(entry.path, 0):
                        raise Damaged(f"{entry.name} is cut short")
        if str(self.folder / catalog.FILE) not in sizes:
            raise Damaged("the catalog is gone")
        self._sizes = sizes

    def update(self, scopes: Sequence[Scope], limit: int, *, rescan: bool = False) -> int:
        """Index up to `limit` passages. Return a rough measure of the work left, which is 0 if none is."""
        if not self.text:
            raise OSError(0, "the index can't be written", str(self.folder))
        for scope in scopes:
            scope.refresh()
        self.database.execute("BEGIN IMMEDIATE")
        with self.database:
            update = Update(self.folder, self.database, self.text, limit)
            update.run(scopes, rescan=rescan)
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
        if self._open and not self._open.text:  # there may be room to write by now
            self.close()
        with files.locked(self.folder / "lock", wait), noticing_damage():
            if not (generation := self._generation()):
                generation = self._publish(self._begin())
            left = generation.update(self.scopes, limit, rescan=rescan)
            generation.snapshot().check_text()
            return left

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
                new.snapshot().check_text()
                with suppress(Damaged), noticing_damage():  # unreadable vectors are embedded again later
                    if keep_vectors and (old := self._generation()):
                        copy_vectors(old.snapshot(), new.snapshot())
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
        """Remove the older generations, and return those that stay because Windows deletes no open file."""
        if not self.folder.exists():
            return []
        with files.locked(self.folder / "lock", wait):
            self._remove_all_but(current := self._current_name())
            folders = (Path(entry) for entry in files.entries(self.folder) if entry.is_dir())
            return [folder for folder in folders if folder.name != current]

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


def copy_vectors(old: Snapshot, new: Snapshot) -> None:
    """Give each passage of `new` the intact vectors that `old` has for the same text."""
    for entry in files.entries(old.folder / "vectors"):
        old_vectors = old.vectors(entry.name)
        rows = np.flatnonzero(old_vectors.present)
        by_digest = dict(zip(old.rows["digest"][rows].tolist(), rows.tolist(), strict=True))
        lacking = np.flatnonzero(new.alive & ~new.vectors(entry.name).present)
        wanted = zip(lacking.tolist(), new.rows["digest"][lacking].tolist(), strict=True)
        pairs = [(row, by_digest[digest]) for row, digest in wanted if digest in by_digest]
        pairs = [(row, source) for row, source in pairs if old_vectors.is_intact(source)]
        for start in range(0, len(pairs), SLICE):
            some = pairs[start : start + SLICE]
            stored = [old_vectors.stored(source) for _, source in some]
            vectors.write(new.folder / "vectors" / entry.name, [row for row, _ in some], stored)
