"""Keeping track of which memory files may differ from the journal, so that only those need be read."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from msgspec import Struct

from afterword.core import files, inputs, packed
from afterword.core.deadline import Deadline
from afterword.core.records import Note
from afterword.gate.edits import Edits, find_edits
from afterword.index.manifest import Manifest
from afterword.vault import ignored, notes, sessions
from afterword.vault.file_watch import TRUSTED_SECONDS, Mark, Watcher
from afterword.vault.journal import START, Position

LARGE = 2000
"""In a scope with this many memories, to look at every file takes too long for every read."""
_FILE = "manifest-files-1.packed"
_ALWAYS_READ, _SECONDS_PER_FILE = 300, 0.002
_FRESH_SECONDS = 10
"""For how long one look at every file of a large scope serves the reads that follow."""


def files_within(deadline: Deadline) -> float:
    """Return how many memories can be read for the first time before a deadline."""
    return max(_ALWAYS_READ, deadline.left / _SECONDS_PER_FILE)


class _Agreement(Struct):
    """How the files stood to the journal at one position."""

    position: Position = START
    matched: dict[str, tuple[str, str]] = {}
    """For each file that shows a memory's current version, its stamp and the memory's id."""
    open_paths: set[str] = set()
    open_ids: set[str] = set()
    """The other files and live memories, which are looked at again each time."""


class Survey:
    """Finds one scope's hand edits."""

    def __init__(self, manifest: Manifest, watcher: Watcher | None, admit: Callable[[Note], None]) -> None:
        self._manifest, self._scope, self._watcher, self._admit = manifest, manifest.scope, watcher, admit
        self._path = manifest.folder / _FILE
        self._mark: Mark | None = None
        self._has_walked = self._is_swamped = False

    @cached_property
    def _agreed(self) -> _Agreement:
        return packed.read(self._path, _Agreement) or _Agreement()

    @property
    def is_large(self) -> bool:
        return len(self._scope.heads) >= LARGE

    @property
    def has_long_journal(self) -> bool:
        return self._scope.position.length >= LARGE

    @property
    def _age(self) -> float:
        """The seconds since any process last looked at every file."""
        return abs(time.time() - files.time_in(files.stamp(self._path)) / 1e9)

    @property
    def is_overdue(self) -> bool:
        """Whether it is time that a process with no deadline looked at every file."""
        is_old = self.is_large and self._age > (TRUSTED_SECONDS if self._mark else _FRESH_SECONDS)
        return is_old or self._is_swamped

    def distrust_watcher(self) -> None:
        self._mark = None

    def for_read(self, deadline: Deadline) -> Edits | None:
        """Return the edits as `edits` does, or None if looking for them is left to the background.

        A large scope that no watcher follows is not looked through for a hook, nor twice in a short time.
        """
        noticed = self._noticed(however_old=deadline.is_set and self.is_large)
        if noticed is None and self.is_large and not self._can_watch:
            if deadline.is_set:
                return None
            noticed = set() if self._age < _FRESH_SECONDS else None
        return self._compare(noticed, files_within(deadline))

    def edits(self) -> Edits | None:
        """Return how the files differ from the journal."""
        return self._compare(self._noticed(), math.inf)

    @property
    def _folders(self) -> list[str]:
        return [str(self._scope.folder), *self._scope.linked]

    @property
    def _can_watch(self) -> bool:
        return bool(self._watcher and self._watcher.can_watch(self._folders))

    def _noticed(self, *, however_old: bool = False) -> set[str] | None:
        """Return the files that the watcher has seen change, or None if it can't tell."""
        if not (self._watcher and self._mark) or (self._mark.has_expired and not however_old):
            return None
        paths, self._mark = self._watcher.since(self._mark, self._folders)
        return None if paths is None else {*map(self._name, paths)}

    def _name(self, path: str) -> str:
        """Return the path as a version has it: relative if it is in the scope's own folder."""
        own = os.path.join(self._scope.folder, "")
        return path.removeprefix(own).replace(os.sep, "/") if path.startswith(own) else path

    def _every_stamp(self) -> dict[str, str]:
        scope = self._scope
        if self._watcher:
            self._mark = self._watcher.mark(self._folders, skip=str(scope.folder / sessions.FOLDER))
        start = len(str(scope.folder)) + 1
        own = inputs.walk(scope.folder, notes.SUFFIXES, skip=sessions.FOLDER)
        stamps = {path[start:].replace(os.sep, "/"): files.stamp(path) for path in own}
        for folder in scope.linked:
            paths = list(inputs.walk(folder, notes.SUFFIXES))
            left_out = ignored.among_linked(folder, paths, self._manifest.folder / ignored.FILE)
            stamps.update((path, files.stamp(path)) for path in paths if path not in left_out)
        self._has_walked = True
        return stamps

    def _stamp(self, path: str) -> str:
        file = self._scope.file(path)
        is_memory = file.name.lower().endswith(notes.SUFFIXES) and not file.name.startswith(".")
        return files.stamp(file) if is_memory and not file.is_symlink() else ""

    def _suspects(self, noticed: set[str] | None) -> tuple[dict[str, str], set[str]]:
        """Return the stamps of the files that may have changed, and the memories that may have."""
        agreed, manifest = self._agreed, self._manifest
        changed = self._scope.changed_since(agreed.position)
        if changed is None:
            agreed.matched.clear()
            return self._every_stamp(), set(self._scope.heads)
        ids = changed | agreed.open_ids
        paths = {*agreed.open_paths, *(noticed or ()), *(card.path for card in map(manifest.of, ids) if card)}
        if changed:
            paths.update(path for path, (_, id) in agreed.matched.items() if id in changed)
        linked = (path for path in paths if os.path.isabs(path))
        # Only git knows which linked files count.
        if noticed is None or any(changed or path in noticed for path in linked):
            every = self._every_stamp()
            paths |= agreed.matched.keys() ^ every.keys()
            paths.update(path for path, (stamp, _) in agreed.matched.items() if every.get(path) != stamp)
            stamps = {path: every.get(path, "") for path in sorted(paths)}
        else:
            counting = (
                path for path in sorted(paths) if path in agreed.open_paths or not os.path.isabs(path)
            )
            stamps = {path: self._stamp(path) for path in counting}
        return stamps, ids | {agreed.matched.pop(path)[1] for path in paths if path in agreed.matched}

    def _compare(self, noticed: set[str] | None, most: float) -> Edits | None:
        """Return the edits among the suspects, or None if more than `most` files would have to be read."""
        agreed, scope, manifest = self._agreed, self._scope, self._manifest
        position, mark, was_open = scope.position, self._mark, bool(agreed.open_paths or agreed.open_ids)
        self._mark, self._has_walked = None, False
        stamps, ids = self._suspects(noticed)
        stamps = {path: stamp for path, stamp in stamps.items() if stamp}
        agreed.position, agreed.open_paths = position, set(stamps)
        agreed.open_ids = {*filter(scope.is_live, ids)}
        self._mark = self._mark or mark  # after an error above, the next look is at every file
        cards = filter(None, map(manifest.of, agreed.open_ids if len(stamps) > most else ()))
        self._is_swamped = (
            len(stamps) - sum(card.has_stamp(stamps.get(card.path, "")) for card in cards) > most
        )
        if self._is_swamped:
            return None
        if noticed is not None and not (stamps or agreed.open_ids):
            return Edits()
        edits = find_edits(manifest, self._admit, stamps, agreed.open_ids)
        agreed.matched |= edits.matched
        agreed.open_paths -= edits.matched.keys()
        agreed.open_ids -= {id for _, id in edits.matched.values()}
        # Other processes trust a look at every file for a while, so they must know what it left open.
        with suppress(OSError):
            if self._has_walked and (was_open or agreed.open_paths or agreed.open_ids):
                self.save()
            elif self._has_walked:
                os.utime(self._path)
        return edits

    @property
    def is_saved(self) -> bool:
        return not self.is_large or self._path.exists()

    def save(self) -> None:
        """Let other processes start from what is known of a large scope's files."""
        position = self._agreed.position
        if self.is_large:
            packed.write(self._path, self._agreed, lambda: self._scope.has_no_erasure_since(position))
