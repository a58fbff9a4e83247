"""Recognising the conflict copies and merge markers that sync tools and git leave behind."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from afterword.core import files

_CERTAIN = re.compile(
    r" \((?:[^()]*['’]s )?conflicted copy(?:[^()]*\d\d[^()]*)?(?: ?\(\d+\))?\)"  # Dropbox, Nextcloud
    r"| \([^()]*conflicted copy \d{4}-\d\d-\d\d[^()]*\)| \(case conflict(?: \d+)?\)"
    r"|(?-i:-(?:DESKTOP|LAPTOP)-[0-9A-Z]{7,8})(?:-\d+)?(?=\.\w+$|$)"  # OneDrive, with Windows' own names
    r"|\.sync-conflict-\d{8}-\d{6}(?:-\w{7})?"  # Syncthing
    r"|_conflict-\d{8}-\d{6}",  # ownCloud
    re.I,
)
"""Marks in a file's name that only a sync tool would add."""
_POSSIBLE = re.compile(
    r" \d+$"  # iCloud
    r"| \(\d+\)$"  # Google Drive
    r"|-(?=DESKTOP-|LAPTOP-|[\w’' -]{0,40}(?:-PC|MacBook|iMac))"  # OneDrive adds the computer's name
)
"""Marks that a sync tool adds, but that a person might also have typed."""
_FENCED = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)", re.M | re.S)
_MARKER = re.compile(r"^(?:<{7}|>{7}) ", re.M)


@dataclass(frozen=True, slots=True)
class ConflictCopy:
    path: Path
    original: Path


def possible_originals(name: str) -> Iterator[str]:
    """Yield the names that `name` could be a copy of, such as "plan.md" for "plan 2.md"."""
    stem, suffix = os.path.splitext(name)
    return (stem[: mark.start()] + suffix for mark in _POSSIBLE.finditer(stem, 1))


def original_of(root: Path, path: str, may_have_copies: Callable[[str], bool] = bool) -> str:
    """Return the relative path that `path` is a conflict copy of, or `path` itself if it is not a copy.

    The copy may be one of its folders. A person could have chosen a name like "plan 2.md", so such a name
    counts only if the original exists and `may_have_copies` accepts it.
    """
    above = ""
    for name in path.split("/"):
        bare = _CERTAIN.sub("", name)
        if not bare.strip("."):
            bare = name
        present = (each for each in possible_originals(bare) if os.path.lexists(root / above / each))
        above += next((each for each in present if may_have_copies(above + each)), bare) + "/"
    return above.removesuffix("/")


def copies_in(root: Path, may_have_copies: Callable[[str], bool], below: str = "") -> Iterator[ConflictCopy]:
    for entry in files.entries(root / below):
        path = below + entry.name
        if entry.is_symlink() or entry.name == ".git":
            continue
        if entry.is_dir():
            yield from copies_in(root, may_have_copies, f"{path}/")
        elif (original := original_of(root, path, may_have_copies)) != path:
            yield ConflictCopy(root / path, root / original)


def has_merge_markers(markdown: str) -> bool:
    """Return whether the text has git's merge markers. Markers in a code block are only an example."""
    return "<<<<<<< " in markdown and len(set(_MARKER.findall(_FENCED.sub("", markdown)))) == 2
