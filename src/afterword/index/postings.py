"""The text index, which finds the passages that contain some terms.

It is a list of segments, each of which inverts the term codes of a range of rows. A segment can be made again
from those codes in a moment, which is how an erasure takes terms out of it.
"""

import math
import zlib
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from afterword.core.ids import random_id
from afterword.index.arrays import Array, Damaged, mapped, write_at
from afterword.index.catalog import Segment

SAVED = "=="
"""A term that no text gives. It is added to the passages of the memories that someone saved."""
K1, B = 1.2, 0.75
"""The constants of BM25."""
_PREFIX = "terms-"
_LEAST_ROWS = 256
"""Until there are this many new rows, each reader inverts them for itself."""
_MOST_ROWS = 1 << 15
_REMEMBERED_TERMS = 1000


def _inverted(rows: Array, codes: Array, first: int, end: int) -> bytes:
    """Return the bytes of the segment for a range of rows.

    They are the number of terms, their sorted codes, where each one's postings start, and then each posting's
    row and its weight by BM25.
    """
    lengths = rows["length"][first:end].astype(np.int64)
    start = int(rows["start"][first]) if end > first else 0
    keys = codes[start : start + int(lengths.sum())].astype(np.uint64) << np.uint64(16)
    keys |= np.repeat(np.arange(end - first, dtype=np.uint16), lengths)
    keys.sort()
    keys = keys[np.searchsorted(keys, np.uint64(1 << 16)) :]  # the codes of erased passages are zero
    edges = _edges(keys)
    keys, counts = keys[edges[:-1]], np.diff(edges).astype(np.float32)
    places, terms = keys.astype(np.uint16), (keys >> np.uint64(16)).astype(np.uint32)
    damping = (K1 * (1 - B + B * lengths * len(rows) / max(len(codes), 1))).astype(np.float32)
    weights = np.ceil(255 * counts / (counts + damping[places])).astype(np.uint8)
    starts = _edges(terms).astype(np.uint32)
    parts = np.uint32(len(starts) - 1), terms[starts[:-1]], starts, places, weights
    return b"".join(part.tobytes() for part in parts)


def _edges(values: Array) -> Array:
    """Return where each run of equal values starts, and then where the last one ends."""
    changes = np.ones(len(values) + 1, bool)
    changes[1:-1] = values[1:] != values[:-1]
    return np.flatnonzero(changes)


def write(folder: Path, rows: Array, codes: Array, first: int, end: int) -> Segment:
    """Store a segment for a range of rows, under a new name, as readers may have the last one open."""
    data, name = _inverted(rows, codes, first, end), _PREFIX + random_id("")
    write_at(folder / name, [(0, data)])
    return Segment(name, first, end, len(data), zlib.crc32(data))


def extended(folder: Path, segments: Sequence[Segment], rows: Array, codes: Array) -> list[Segment]:
    """Return the segments after any that the new rows need are stored. Small ones are joined as they grow."""
    kept = list(segments)
    while len(rows) - (first := kept[-1].end if kept else 0) >= _LEAST_ROWS:
        end = min(len(rows), first + _MOST_ROWS)
        while kept and first - kept[-1].first <= 2 * (end - first) and end - kept[-1].first <= _MOST_ROWS:
            first = kept.pop().first
        kept.append(write(folder, rows, codes, first, end))
    return kept


def remove_others(folder: Path, segments: Sequence[Segment]) -> list[Path]:
    """Remove every other segment's file, and return those that stay because Windows deletes no open file."""
    others = {*folder.glob(f"{_PREFIX}*")} - {folder / each.name for each in segments}
    for path in others:
        with suppress(PermissionError):
            path.unlink(missing_ok=True)
    return sorted(filter(Path.exists, others))


class _Part:
    """One segment, open for reading."""

    def __init__(self, data: Array, first: int, end: int) -> None:
        self.first, self.end = first, end
        count = int(data[:4].view(np.uint32)[0])
        table, rest = data[4 : 8 * count + 8].view(np.uint32), data[8 * count + 8 :]
        self._codes, self._starts = table[:count].data, table[count:].data
        if len(table) != 2 * count + 1 or 3 * self._starts[-1] != len(rest):
            raise Damaged("the text index is not what was written")
        self.places, self.weights = rest[: len(rest) // 3 * 2].view(np.uint16), rest[len(rest) // 3 * 2 :]

    def find(self, code: int) -> slice:
        """Return which postings are a term's."""
        at = bisect_left(self._codes, code)
        is_here = at < len(self._codes) and self._codes[at] == code
        return slice(self._starts[at], self._starts[at + 1]) if is_here else slice(0, 0)


class Postings:
    """The text index of one snapshot. Dead rows count for nothing."""

    def __init__(
        self,
        folder: Path,
        segments: Sequence[Segment],
        rows: Array,
        codes: Array,
        alive: Array,
        earlier: "Postings | None",
    ) -> None:
        """The segments that `earlier` has open are not opened again."""
        known: dict[Segment, _Part] = earlier._stored if earlier else {}
        self._stored: dict[Segment, _Part] = {
            each: known.get(each)
            or _Part(mapped(folder / each.name, np.uint8, each.size), each.first, each.end)
            for each in segments
        }
        self._rows, self._codes, self._alive = rows, codes, alive
        self._parts: list[tuple[_Part, Array | None]] = []
        self._found: dict[int, tuple[int, list[slice]]] = {}

    def _each(self) -> list[tuple[_Part, Array | None]]:
        """Return each segment, and one for the newest rows, with its live rows if it has any dead ones."""
        if not self._parts:
            first, end = max((each.end for each in self._stored), default=0), len(self._rows)
            newest = _Part(
                np.frombuffer(_inverted(self._rows, self._codes, first, end), np.uint8), first, end
            )
            parts = ((part, self._alive[part.first : part.end]) for part in (*self._stored.values(), newest))
            self._parts = [(part, None if alive.all() else alive) for part, alive in parts]
        return self._parts

    def _find(self, code: int) -> tuple[int, list[slice]]:
        """Return how many live rows have a term, and which postings of each segment are its own."""
        if code not in self._found:
            if len(self._found) > _REMEMBERED_TERMS:
                self._found.clear()
            total, found = 0, [part.find(code) for part, _ in self._each()]
            for (part, alive), each in zip(self._each(), found, strict=True):
                places = part.places[each]
                total += len(places) if alive is None else int(np.count_nonzero(alive.take(places)))
            self._found[code] = total, found
        return self._found[code]

    def frequency(self, code: int) -> int:
        """Return how many passages contain a term."""
        return self._find(code)[0]

    def rows_with(self, code: int) -> Array:
        """Return the rows that contain a term."""
        rows = np.concatenate(
            [part.places[part.find(code)].astype(int) + part.first for part, _ in self._each()]
        )
        live: Array = rows[self._alive[rows]]
        return live

    def scores(self, codes: Sequence[int], count: int) -> Array:
        """Return every row's BM25 score for some terms. `count` is the number of live rows."""
        rarities = np.array([math.log((count + 1) / (self.frequency(code) + 0.5)) for code in codes])
        scores = np.zeros(len(self._rows), np.float32)
        by_part = zip(*(self._find(code)[1] for code in codes), strict=True)
        for (part, alive), found in zip(self._each(), by_part, strict=False):  # with no term, there are none
            weights = [part.weights[each] for each in found]
            places = np.concatenate([part.places[each] for each in found])
            shares = np.repeat(rarities, [*map(len, weights)]) * np.concatenate(weights)
            sums = np.bincount(places, shares, part.end - part.first)
            scores[part.first : part.end] = sums if alive is None else sums * alive
        return scores
