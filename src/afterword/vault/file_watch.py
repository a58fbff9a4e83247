"""Telling that no file has changed without looking at each, by means of inotify.

Only Linux reports changes at once and in order, so other systems get no watcher.
"""

import os
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from afterword.core import files
from afterword.core.inputs import SKIPPED_FOLDERS

_LOCAL = frozenset({"bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"})
"""The file systems that can be watched. On any other, another machine may write unnoticed."""
_TRUSTED_SECONDS = 600
"""How long a mark lasts. It must expire, as a write through a hard link elsewhere is not reported."""


class Mark(NamedTuple):
    """The state of the watched folders at one moment."""

    changes: int
    stamps: list[str]
    until: float


def _is_local(folder: str) -> bool:
    path, found = Path(folder).resolve(), (0, "")
    for line in os.fsdecode(Path("/proc/self/mounts").read_bytes()).splitlines():
        _, written, system, *_ = line.split(" ")
        point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), written)
        if path.is_relative_to(point) and len(point) >= found[0]:
            found = len(point), system
    return found[1] in _LOCAL


class Watcher:
    """Watches folders. Take a mark, then read the files: while the mark holds, they are unchanged."""

    def __init__(self) -> None:
        from inotify_simple import INotify, flags

        self._events, self._changes = INotify(), 0
        self._mask = flags.CREATE | flags.DELETE | flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE
        self._mask |= flags.MOVED_FROM | flags.MOVED_TO

    def mark(self, folders: Sequence[str], skip: str) -> Mark | None:
        """Watch the folders, except `skip`, and return a mark. Return None if any can't be watched."""
        mark = Mark(self._count(), [*map(files.stamp, folders)], time.monotonic() + _TRUSTED_SECONDS)
        present = [folder for folder, stamp in zip(folders, mark.stamps, strict=True) if stamp]
        try:
            for folder in present:
                self._watch(folder, skip)
            return mark if all(map(_is_local, present)) else None
        except OSError:  # as when the system allows no more watches
            return None

    def holds(self, mark: Mark, folders: Sequence[str]) -> bool:
        """Return whether nothing has changed since the mark.

        The folders' own stamps show whether one of them was created or replaced.
        """
        is_quiet = mark.changes == self._count() and time.monotonic() < mark.until
        return is_quiet and mark.stamps == [*map(files.stamp, folders)]

    def _watch(self, folder: str, skip: str) -> None:
        """Watch a folder and its subfolders. Each is watched before it is listed, to miss nothing new."""
        self._events.add_watch(folder, self._mask)
        with os.scandir(folder) as entries:
            inner = [entry for entry in entries if entry.is_dir(follow_symlinks=False)]
        for entry in inner:
            if entry.path != skip and not entry.name.startswith(".") and entry.name not in SKIPPED_FOLDERS:
                self._watch(entry.path, skip)

    def _count(self) -> int:
        self._changes += len(self._events.read(timeout=0))
        return self._changes


def watcher() -> Watcher | None:
    try:
        return Watcher() if sys.platform == "linux" else None
    except (ImportError, OSError):
        return None
