"""The check of a whole shard against its checksums. A query checks only the passages that it returns."""

import zlib

import numpy as np

from afterword.core import files
from afterword.index.arrays import Damaged
from afterword.index.shard import Shard, noticing_damage
from afterword.index.snapshot import Snapshot


def verify(shard: Shard, wait: float) -> None:
    """Raise `Damaged` if any part of the shard fails its checksum."""
    shard.close()  # an open shard may have cached data from before the damage
    if not shard.folder.exists():
        return
    with (
        files.locked(shard.folder / "lock", wait),
        files.locked(shard.folder / "vector-lock", wait),
        noticing_damage(),
    ):
        if snapshot := shard.snapshot():
            snapshot.check_catalog()
            snapshot.episodes.check()
            _check_rows(snapshot)
            for segment in snapshot.state.segments:
                if zlib.crc32((snapshot.folder / segment.name).read_bytes()) != segment.checksum:
                    raise Damaged("the text index is not what was written")
            for vectors in map(snapshot.vectors, snapshot.embedder_stamps()):
                rows = vectors.present()
                if not all(map(vectors.stored, rows[snapshot.alive[rows]].tolist())):
                    raise Damaged("a vector is not what was written")


def _check_rows(snapshot: Snapshot) -> None:
    for first, end, checksum in snapshot.runs():
        rows = snapshot.rows[first:end]
        start = int(rows["start"][0])
        if (
            zlib.crc32(rows.tobytes() + snapshot.codes[start : start + int(rows["length"].sum())].tobytes())
            != checksum
        ):
            raise Damaged("the rows are not what was written")
        for row, item in enumerate(rows["item"].tolist(), first):
            snapshot.passage(row)
            if row == item:
                snapshot.item(row)
    if not np.array_equal(snapshot.slots, np.flatnonzero(snapshot.rows["slot"] >= 0)):
        raise Damaged("the slots are not what was written")
