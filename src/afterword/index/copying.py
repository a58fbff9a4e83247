"""Giving passages the vectors that were made for the same text elsewhere."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from afterword.index import vectors
from afterword.index.arrays import Array
from afterword.index.snapshot import Snapshot

_AT_ONCE = 10_000


def by_text(snapshot: Snapshot, rows: Array, digests: Array) -> dict[int, list[int]]:
    """Return those of the rows whose text has one of the digests, grouped by it."""
    rows, groups = rows[np.isin(snapshot.rows["digest"][rows], digests)], defaultdict(list)
    for row, digest in zip(rows.tolist(), snapshot.rows["digest"][rows].tolist(), strict=True):
        groups[digest].append(row)
    return groups


def copy_vectors(old: Snapshot, new: Snapshot, embedder_stamps: Iterable[str]) -> None:
    """Give each passage of `new` the intact vectors that `old` has for the same text.

    The two may be one snapshot. The caller must hold the vector lock of `new`, if others can write to it.
    """
    for stamp in embedder_stamps:
        if not len(lacking := new.vectors(stamp).missing):
            continue
        known = old.vectors(stamp)
        givers = by_text(old, known.present(), new.rows["digest"][lacking])
        takers = list(by_text(new, lacking, np.array([*givers], np.uint64)).items())
        for start in range(0, len(takers), _AT_ONCE):
            slots, stored = [], []
            for digest, rows in takers[start : start + _AT_ONCE]:
                if found := next(filter(None, map(known.stored, givers[digest])), None):
                    slots.append(new.rows["slot"][rows].tolist())
                    stored.append(found if old.folder == new.folder else found._replace(start=None))
            if stored:
                vectors.write(new.folder / "vectors" / stamp, slots, stored)
