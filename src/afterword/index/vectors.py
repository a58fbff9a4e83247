"""One embedder's vectors for a shard's passages, which can be filled in any order.

Each passage is stored in three forms: a sign bit for each dimension, for a fast scan; 8 bits for each
dimension, to score the nearest again; and sign bits for each of its tokens, for late interaction.
"""

import zlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from afterword.core import files
from afterword.index.arrays import Array, Damaged, mapped, write_at
from afterword.index.embedder import Embedding, Floats

BLOCK = 2048
"""The rows in a block.

Sign bits are stored by block and then by 64-bit word, which numpy scans twice as fast as by row.
"""
_SPAN = np.dtype([("start", "<u4"), ("count", "<u4"), ("scale", "<f4"), ("checksum", "<u4")])
_SCAN_BLOCKS = 16
_CENTRE_SAMPLE = 1000
_CENTRE_DAMPING = 100


class StoredVectors(NamedTuple):
    """One passage's 8-bit vector, the scale that restores its size, and its tokens' sign bits."""

    values: Array
    scale: float
    tokens: Array

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.values.tobytes() + np.float32(self.scale).tobytes() + self.tokens.tobytes())


def sign_bits(vectors: Array) -> Array:
    """Return the signs of each vector's dimensions, packed into 64-bit words."""
    bits = np.packbits(vectors > 0, axis=-1)
    if extra := -bits.shape[-1] % 8:
        bits = np.concatenate([bits, np.zeros((*bits.shape[:-1], extra), np.uint8)], axis=-1)
    return bits.view(np.uint64)


def quantise(embedding: Embedding) -> StoredVectors:
    scale = float(np.abs(embedding.vector).max()) / 127 or 1.0
    values = np.round(embedding.vector / scale).astype(np.int8)
    return StoredVectors(values, scale, sign_bits(embedding.tokens))


class Vectors:
    """A read-only view of the vectors as they were when it was made."""

    def __init__(self, folder: Path, rows: int) -> None:
        self.folder = folder
        self.dimensions = files.read_record(folder / "dimensions", int) or 0
        self._words = -(-self.dimensions // 64)
        capacity = (folder / "spans").stat().st_size // _SPAN.itemsize if self.dimensions else 0
        if capacity % BLOCK or (not self.dimensions and (folder / "dimensions").exists()):
            raise Damaged("the vectors are cut short")
        self._spans = mapped(folder / "spans", _SPAN, capacity)[:rows]
        self.present = np.zeros(rows, bool)
        self.present[: len(self._spans)] = self._spans["count"] > 0
        self.count = int(self.present.sum())
        if self.count:
            values = mapped(folder / "values", np.int8, capacity * self.dimensions)
            signs = mapped(folder / "signs", np.uint64, capacity * self._words)
            self._values, self._signs = values.reshape(capacity, -1), signs.reshape(-1, self._words, BLOCK)
            end = int((self._spans["start"].astype(np.int64) + self._spans["count"]).max())
            if (folder / "tokens").stat().st_size < end * self._words * 8:
                raise Damaged("the token vectors are cut short")

    def nearest(self, vector: Floats, count: int) -> Array:
        """Return about `count` rows that are nearest to the vector by sign bits, in no promised order."""
        if self.count <= count:
            return np.flatnonzero(self.present)
        query = sign_bits(vector)[None, :, None]
        distances = np.empty((len(self._signs), BLOCK), np.uint16)
        for start in range(0, len(self._signs), _SCAN_BLOCKS):  # slices that stay in the CPU's cache
            blocks = slice(start, start + _SCAN_BLOCKS)
            np.bitwise_count(self._signs[blocks] ^ query).sum(axis=1, dtype=np.uint16, out=distances[blocks])
        flat = distances.ravel()[: len(self._spans)]
        if self.count < len(flat):
            flat[~self.present[: len(flat)]] = 2**16 - 1
        # A sample gives a bound that few rows pass, which is cheaper than partitioning them all.
        step = max(1, len(flat) // (count * 40))
        bound = np.partition(flat[::step], rank := min(len(flat[::step]) - 1, 2 * count // step + 8))[rank]
        rows = np.flatnonzero(flat <= min(bound, 2**16 - 2))
        return rows[np.argsort(flat[rows], kind="stable")[:count]]

    def cosines(self, vector: Floats, rows: Array) -> Array:
        """Return the cosine of the vector with each row. A row that has no vector yet gets zero."""
        result, present = np.zeros(len(rows), np.float32), self.present[rows]
        if len(rows := rows[present]):
            result[present] = self._values[rows].astype(np.float32) @ vector * self._spans["scale"][rows]
        return result

    @cached_property
    def centre(self) -> Floats:
        """The mean of a sample of the vectors.

        It is drawn towards zero in a small index, where the mean would only repeat the few passages there.
        """
        rows = np.flatnonzero(self.present)
        rows = rows[:: len(rows) // _CENTRE_SAMPLE + 1]
        total: Floats = self._spans["scale"][rows] @ self._values[rows].astype(np.float32)
        return total / np.float32(len(rows) + _CENTRE_DAMPING)

    def tokens(self, rows: Array) -> tuple[Array, Array]:
        """Return the sign bits of the rows' tokens, one row after another, and each row's token count.

        The file is read and not mapped, because it is most of a shard and would stay resident.
        """
        spans, size, pieces = self._spans[rows], self._words * 8, []
        with open(self.folder / "tokens", "rb", buffering=0) as file:
            for start, count in zip(spans["start"].tolist(), spans["count"].tolist(), strict=True):
                file.seek(start * size)
                pieces.append(file.read(count * size))
        return np.frombuffer(b"".join(pieces), np.uint64).reshape(-1, self._words), spans["count"].astype(int)

    def stored(self, row: int) -> StoredVectors:
        tokens, _ = self.tokens(np.array([row]))
        return StoredVectors(self._values[row], float(self._spans["scale"][row]), tokens)

    def is_intact(self, row: int) -> bool:
        stored, signs = self.stored(row), self._signs[row // BLOCK, :, row % BLOCK]
        return stored.checksum == int(self._spans["checksum"][row]) and all(signs == sign_bits(stored.values))


def write(folder: Path, rows: Sequence[int], stored: Sequence[StoredVectors]) -> None:
    """Store the vectors of these rows. The caller must hold the shard's vector lock.

    A row counts as present once its span is written, so the spans are written last.
    """
    dimensions, words = len(stored[0].values), stored[0].tokens.shape[1]
    capacity = (max(rows) // BLOCK + 1) * BLOCK
    tokens = files.make_folder(folder) / "tokens"
    start = -(-tokens.stat().st_size // (words * 8)) if tokens.exists() else 0
    write_at(tokens, [(start * words * 8, b"".join(each.tokens.tobytes() for each in stored))])
    values, signs, spans = [], [], []
    for row, each in zip(rows, stored, strict=True):
        values.append((row * dimensions, each.values.tobytes()))
        for word, bits in enumerate(sign_bits(each.values)):
            signs.append((((row // BLOCK * words + word) * BLOCK + row % BLOCK) * 8, bits.tobytes()))
        span = np.array((start, len(each.tokens), each.scale, each.checksum), _SPAN)
        spans.append((row * _SPAN.itemsize, span.tobytes()))
        start += len(each.tokens)
    write_at(folder / "values", values, capacity * dimensions)
    write_at(folder / "signs", signs, capacity * words * 8)
    write_at(folder / "spans", spans, capacity * _SPAN.itemsize)
    if not (folder / "dimensions").exists():
        files.write_record(folder / "dimensions", dimensions)
