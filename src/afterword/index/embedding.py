"""The embedding of the passages that have no vector yet, newest first."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from afterword.core import files
from afterword.index import vectors
from afterword.index.arrays import Array, top
from afterword.index.embedder import Embedder
from afterword.index.shard import Shard, noticing_damage
from afterword.index.snapshot import Snapshot

_PASSAGES_PER_SLICE = 128


def missing(snapshot: Snapshot, embedder: Embedder) -> Array:
    return np.flatnonzero(snapshot.alive & ~snapshot.vectors(embedder.stamp).present)


def embed_missing(shard: Shard, embedder: Embedder, wait: float, threads: int = 1) -> Iterator[int]:
    """Embed the passages that lack a vector, and yield how many are left before each slice.

    Several processes can share the work.
    """
    embed = partial(embedder.embed, is_passage=True)
    with ThreadPoolExecutor(threads) as pool:
        while True:
            with files.locked(shard.folder / "vector-lock", wait), noticing_damage():
                if not (snapshot := shard.snapshot()) or not len(rows := missing(snapshot, embedder)):
                    return
                yield len(rows)
                rows = rows[::-1][top(snapshot.rows["at"][rows[::-1]], _PASSAGES_PER_SLICE)].tolist()
                texts = [snapshot.passage(row).embedded for row in rows]
                embeddings = [embed(texts[0]), *pool.map(embed, texts[1:])]
                if (snapshot.folder / "rows").exists():  # it is gone if a rebuild replaced this generation
                    stored = list(map(vectors.quantise, embeddings))
                    vectors.write(snapshot.folder / "vectors" / embedder.stamp, rows, stored)
