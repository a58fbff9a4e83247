"""The check of a whole shard against its checksums. A query checks only the passages that it returns."""

import struct
import zlib
from pathlib import Path

import msgspec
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
            snapshot.check_text()
            snapshot.check_catalog()
            snapshot.episodes.check()
            _check_rows(snapshot)
            _check_segments(snapshot.folder / "text")
            for entry in files.entries(snapshot.folder / "vectors"):
                vectors = snapshot.vectors(entry.name)
                if not all(map(vectors.is_intact, np.flatnonzero(vectors.present).tolist())):
                    raise Damaged("a vector is not what was written")


def _check_rows(snapshot: Snapshot) -> None:
    if (zlib.crc32(snapshot.rows.data), zlib.crc32(snapshot.codes.data)) != snapshot.state.checksums:
        raise Damaged("the rows are not what was written")
    for row, first in enumerate(snapshot.rows["item"].tolist()):
        snapshot.passage(row)
        if row == first:
            snapshot.item(row)


def _check_segments(folder: Path) -> None:
    """Check the files of the text index, which tantivy's Python binding has no way to do.

    tantivy ends each file with its checksum as JSON, that JSON's length and a magic number.
    """
    meta = msgspec.json.decode((folder / "meta.json").read_bytes())
    in_use = tuple(segment["segment_id"].replace("-", "") for segment in meta["segments"])
    for entry in files.entries(folder):
        if entry.name.startswith(in_use):
            data = Path(entry).read_bytes()
            end = len(data) - 8 - struct.unpack("<I", data[-8:-4])[0] if len(data) >= 8 else 0
            if msgspec.json.decode(data[end:-8]).get("crc") != zlib.crc32(memoryview(data)[:end]):
                raise Damaged(f"{entry.name} is not what was written")
