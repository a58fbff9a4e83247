"""Telling which files have changed without looking at each, by means of inotify.

Only Linux reports changes at once and in order, so other systems get no watcher.
"""

import os
import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from afterword.core import files
from afterword.core.inputs import SKIPPED_FOLDERS

_LOCAL = frozenset({"bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"})
"""The file systems that can be watched. On any other, another machine may write unnoticed."""
_KEPT_CHANGES = 20_000
TRUSTED_SECONDS = 600
"""How long a mark lasts. It must expire, as a write through a hard link elsewhere is not reported."""


class Mark(NamedTuple):
    """The state of the watched folders at one moment."""

    changes: int
    stamps: list[str]
    until: float

    @property
    def has_expired(self) -> bool:
        return time.monotonic() >= self.until


def _is_local(folder: str) -> bool:
    path, found = Path(folder).resolve(), (0, "")
    for line in os.fsdecode(Path("/proc/self/mounts").read_bytes()).splitlines():
        _, written, system, *_ = line.split(" ")
        point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), written)
        if path.is_relative_to(point) and len(point) >= found[0]:
            found = len(point), system
    return found[1] in _LOCAL


class Watcher:
    """Watches folders. Take a mark, then read the files: `since` names those that have changed after that."""

    def __init__(self) -> None:
        from inotify_simple import INotify, flags

        self._events = INotify()
        self._mask = flags.CREATE | flags.DELETE | flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE
        self._mask |= flags.MOVED_FROM | flags.MOVED_TO
        self._of_folder = flags.ISDIR | flags.IGNORED
        self._folders: dict[int, set[str]] = {}
        """The paths by which each watch was asked for. Two scopes may link the same folder."""
        self._changes: list[tuple[str, bool]] = []
        """The path of each recent change, and whether that is a file."""
        self._dropped = 0
        self._refused: set[str] = set()

    def can_watch(self, folders: Sequence[str]) -> bool:
        """Return False if one of the folders could not be watched when that was last tried."""
        return self._refused.isdisjoint(folders)

    def mark(self, folders: Sequence[str], skip: str) -> Mark | None:
        """Watch the folders, except `skip`, and return a mark. Return None if any can't be watched."""
        mark = Mark(self._count(), [*map(files.stamp, folders)], time.monotonic() + TRUSTED_SECONDS)
        present = [folder for folder, stamp in zip(folders, mark.stamps, strict=True) if stamp]
        self._refused.update(folders)
        with suppress(OSError):  # as when the system allows no more watches
            for folder in present:
                self._watch(folder, skip)
            if all(map(_is_local, present)):
                self._refused.difference_update(folders)
                return mark
        return None

    def since(self, mark: Mark, folders: Sequence[str]) -> tuple[set[str] | None, Mark]:
        """Return the files in the folders that have changed since the mark, and a mark for now.

        The files are None if they are not all known, as when a folder was moved. The folders' own stamps
        show whether one of them was created or replaced.
        """
        later = mark._replace(changes=self._count())
        if mark.changes < self._dropped or mark.stamps != [*map(files.stamp, folders)]:
            return None, later
        inside = tuple(os.path.join(folder, "") for folder in folders)
        ours = [each for each in self._changes[mark.changes - self._dropped :] if each[0].startswith(inside)]
        return ({path for path, _ in ours} if all(is_file for _, is_file in ours) else None), later

    def _watch(self, folder: str, skip: str) -> None:
        """Watch a folder and its subfolders. Each is watched before it is listed, to miss nothing new."""
        self._folders.setdefault(self._events.add_watch(folder, self._mask), set()).add(folder)
        with os.scandir(folder) as entries:
            inner = [entry for entry in entries if entry.is_dir(follow_symlinks=False)]
        for entry in inner:
            if entry.path != skip and not entry.name.startswith(".") and entry.name not in SKIPPED_FOLDERS:
                self._watch(entry.path, skip)

    def _count(self) -> int:
        events = self._events.read(timeout=0)
        for event in events:
            paths = (os.path.join(folder, event.name) for folder in self._folders.get(event.wd, ()))
            self._changes += ((path, not event.mask & self._of_folder) for path in paths)
        if len(self._changes) > _KEPT_CHANGES or any(
            event.wd < 0 for event in events
        ):  # the queue overflowed
            self._dropped, self._changes = self._dropped + len(self._changes) + 1, []
        return self._dropped + len(self._changes)


def watcher() -> Watcher | None:
    try:
        return Watcher() if sys.platform == "linux" else None
    except (ImportError, OSError):
        return None
