"""The embedding of the passages that wait for a vector. Each text is embedded once."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from afterword.core import files
from afterword.index import copying, vectors
from afterword.index.arrays import Array
from afterword.index.embedder import Embedder
from afterword.index.shard import Shard, noticing_damage
from afterword.index.snapshot import FILLER, NOTE, Snapshot

_PASSAGES_PER_SLICE = 128


def _most_wanted(snapshot: Snapshot, rows: Array) -> Array:
    """Return the rows to embed next: saved memories first, and then the newest passages."""
    is_saved = snapshot.rows["flags"][rows] & (NOTE | FILLER) == NOTE
    wanted: Array = rows[np.lexsort((rows, snapshot.rows["at"][rows], is_saved))[::-1][:_PASSAGES_PER_SLICE]]
    return wanted


def embed_missing(shard: Shard, embedder: Embedder, wait: float, threads: int = 1) -> Iterator[int]:
    """Embed the passages that wait for a vector, and yield how many are left before each slice.

    Several processes can share the work.
    """
    embed, seen = partial(embedder.embed, is_passage=True), None
    with ThreadPoolExecutor(threads) as pool:
        while True:
            with files.locked(shard.folder / "vector-lock", wait), noticing_damage():
                if not (snapshot := shard.snapshot()):
                    return
                if snapshot is not seen:  # a new passage may have the text of an old one
                    copying.copy_vectors(seen := snapshot, snapshot, [embedder.stamp])
                if not len(rows := snapshot.vectors(embedder.stamp).missing):
                    return
                yield len(rows)
                alike = copying.by_text(snapshot, rows, snapshot.rows["digest"][_most_wanted(snapshot, rows)])
                texts = [snapshot.passage(some[0]).embedded for some in alike.values()]
                embeddings = [embed(texts[0]), *pool.map(embed, texts[1:])]
                if (snapshot.folder / "rows").exists():  # it is gone if a rebuild replaced this generation
                    slots = [snapshot.rows["slot"][some].tolist() for some in alike.values()]
                    stored = list(map(vectors.quantise, embeddings))
                    vectors.write(snapshot.folder / "vectors" / embedder.stamp, slots, stored)
