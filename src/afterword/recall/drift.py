"""Checks of whether the files that a memory is about are still as they were."""

import os
import zlib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from afterword.core import inputs
from afterword.core.errors import BadInput
from afterword.core.results import Hit
from afterword.index.cards import Card
from afterword.index.standing import Standing
from afterword.recall.pack import caveats

_SAMPLED_LINES = 16
_MAX_FILE_BYTES = 2_000_000
_CHECKED_PATHS = 5
UNKNOWN = "none"
"""The fingerprint of a file that is empty or can't be read."""


def _lines(path: Path) -> set[int] | None:
    try:
        text = inputs.read_text(path, _MAX_FILE_BYTES)
    except (OSError, ValueError, BadInput):
        return None
    return {zlib.crc32(line.encode()) >> 12 for line in map(str.strip, text.splitlines()) if line}


def fingerprint(root: Path, path: str) -> str:
    """Return how many distinct lines a file has, and short hashes of a fair sample of them, as one string."""
    lines = _lines(root / path)
    return (
        "-".join(f"{each:x}" for each in (len(lines), *sorted(lines)[:_SAMPLED_LINES])) if lines else UNKNOWN
    )


def _has_drifted(path: Path, then: str) -> bool:
    try:
        count, *sample = (int(each, 16) for each in then.split("-"))
    except ValueError:
        return False
    if not sample or (lines := _lines(path)) is None:
        return False
    kept = count * len(lines.intersection(sample)) / len(sample)
    return kept < 0.5 * count or kept < 0.25 * len(lines)


def _caveat(root: Path, card: Card) -> str:
    """Return a warning if one of a memory's files is gone or has changed a lot, or else an empty string.

    A checkpoint gets none, because it lists work in progress, which is meant to change.
    """
    if card.kind == "checkpoint":
        return ""
    prints = dict(zip(card.paths, card.fingerprints, strict=False))
    for path in card.paths[:_CHECKED_PATHS]:
        if not any(mark in path for mark in "*?") and not os.path.lexists(root / path):
            return f"{path} is gone"
        if _has_drifted(root / path, prints.get(path, UNKNOWN)):
            return f"{path} has changed a lot since"
    return ""


class Code(Protocol):
    """The code in the reader's checkout. `root` is None if the reader is not in the project's checkout."""

    root: Path | None

    def staleness(self, card: Card) -> str:
        """Return a warning if a symbol that the memory names has changed or gone, or else an empty string."""


def marked(hit: Hit, standing: Standing, code: Code | None) -> Hit:
    """Return the hit, with a caveat if its files or symbols have drifted."""
    filed = standing.filed.get(hit.id)
    if not (filed and code and code.root):
        return hit
    note = _caveat(code.root, filed.card) or code.staleness(filed.card)
    return replace(hit, caveat=caveats(hit.caveat, note))


def covers(pattern: str, path: str) -> bool:
    """Return whether a pattern covers a path.

    It is a file, folder or glob, from the top of the repository.
    """
    pattern = pattern.removeprefix("./").rstrip("/")
    if path == pattern or path.startswith(f"{pattern}/"):
        return True
    return fnmatchcase(path, pattern) or fnmatchcase(path, pattern.replace("**/", ""))
