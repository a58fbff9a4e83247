"""One embedder's vectors for a shard's passages, which can be filled in any order.

Each passage that gains from a vector has a slot. The vector is stored there in three forms: a sign bit for
each dimension, for a fast scan; 8 bits for each dimension, to score the nearest again; and sign bits for its
most telling tokens, for late interaction. Passages with the same text share those of the tokens.
"""

import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from afterword.core import files
from afterword.index.arrays import Array, Damaged, Reader, mapped, write_at
from afterword.index.embedder import Embedding, Floats

BLOCK = 2048
"""The slots in a block.

Sign bits are stored by block and then by 64-bit word, which numpy scans twice as fast as by slot.
"""
_TOKENS = 28
"""The most tokens of a passage that are stored."""
_SPAN = np.dtype([("start", "<u4"), ("scale", "<f4"), ("checksum", "<u4"), ("count", "<u4")])
"""Where a slot's tokens are, and more. The count, which says that the slot is filled, is written last."""
_FILES = ("spans", "values", "signs", "tokens", "dimensions")
_SCAN_BLOCKS = 16
_CENTRE_SAMPLE = 1000
_CENTRE_DAMPING = 100


class StoredVectors(NamedTuple):
    """One passage's 8-bit vector, the scale that restores its size, and its tokens' sign bits."""

    values: Array
    scale: float
    tokens: Array
    start: int | None = None
    """Where the file of tokens has them already."""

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
    """Return what is stored of an embedding.

    A long passage keeps each of its rarest tokens once. A vocabulary lists the common tokens first.
    """
    scale = float(np.abs(embedding.vector).max()) / 127 or 1.0
    values, tokens = np.round(embedding.vector / scale).astype(np.int8), embedding.tokens
    if len(tokens) > _TOKENS:
        tokens = tokens[np.unique(embedding.ids, return_index=True)[1][-_TOKENS:]]
    return StoredVectors(values, scale, sign_bits(tokens))


def stamps(folder: Path) -> list[str]:
    """Return a value that changes whenever the vectors in a folder do."""
    return [files.stamp(f"{folder}/{name}") for name in _FILES]


class _Files:
    """The files of the vectors, open for reading."""

    def __init__(self, folder: Path) -> None:
        self.dimensions = files.read_record(folder / "dimensions", int) or 0
        self.words = -(-self.dimensions // 64)
        capacity = (folder / "spans").stat().st_size // _SPAN.itemsize if self.dimensions else 0
        if capacity % BLOCK or (not self.dimensions and (folder / "dimensions").exists()):
            raise Damaged("the vectors are cut short")
        self.spans = mapped(folder / "spans", _SPAN, capacity)
        if capacity and (folder / "values").stat().st_size < capacity * self.dimensions:
            raise Damaged("the vectors are cut short")
        signs = mapped(folder / "signs", np.uint64, capacity * self.words)
        self.signs = signs.reshape(capacity // BLOCK, self.words, BLOCK)
        self._folder = folder

    @cached_property
    def _values(self) -> Reader:
        return Reader(self._folder / "values")

    def values(self, slots: Array) -> Array:
        """Return the 8-bit vector of each of these filled slots."""
        data = self._values.gather(
            (slots.astype(int) * self.dimensions).tolist(), [self.dimensions] * len(slots)
        )
        return np.frombuffer(data, np.int8).reshape(len(slots), self.dimensions)

    @cached_property
    def tokens(self) -> Reader:
        return Reader(self._folder / "tokens")


def _shapes(stamps: Sequence[str]) -> list[object]:
    """Return a value that stays the same while the mapped files are only written within."""
    return [*map(files.inode_in, stamps), *map(files.size_in, stamps[:3])]


class Vectors:
    """A read-only view of the vectors as they were when it was made."""

    def __init__(
        self, folder: Path, rows: Array, slots: Array, alive: Array, earlier: "Vectors | None" = None
    ) -> None:
        """`slots` has the row of each slot. What `earlier` knows is not looked at again."""
        self.folder, self.stamps = folder, stamps(folder)
        self.rows, self._slot_of, self._slots, self._alive = rows, rows["slot"], slots, alive
        if earlier and (_shapes(earlier.stamps) != _shapes(self.stamps) or len(earlier._slots) > len(slots)):
            earlier = None
        self._files: _Files = earlier._files if earlier else _Files(folder)
        self.dimensions, spans = self._files.dimensions, self._files.spans
        self._filled: Array = np.zeros(len(slots) + 1, bool)
        """For each slot, whether it has a vector. The extra last value is for the rows that have no slot."""
        self._tokens_end: int = earlier._tokens_end if earlier else 0
        if earlier:
            self._filled[: len(earlier._filled)] = earlier._filled
        unsure = np.flatnonzero(~self._filled[: min(len(slots), len(spans))])
        counts = spans["count"][unsure]
        self._filled[unsure] = counts > 0
        self._tokens_end = int(
            (spans["start"][unsure].astype(np.int64) + counts).max(initial=self._tokens_end)
        )
        if self._tokens_end and (folder / "tokens").stat().st_size < self._tokens_end * self._files.words * 8:
            raise Damaged("the token vectors are cut short")
        self._empty = np.flatnonzero(~self._filled[:-1])
        self.count = len(slots) - len(self._empty)
        self.missing: Array = slots[self._empty][alive[slots[self._empty]]].astype(int)
        """The live rows that wait for a vector."""
        known = earlier._centre if earlier and self.count > _CENTRE_SAMPLE else None
        self._centre: tuple[int, Floats] | None = known if known and self.count < 1.02 * known[0] else None

    def has(self, rows: Array) -> Array:
        """Return whether each row has a vector."""
        found: Array = self._filled[self._slot_of[rows]]
        return found

    def present(self) -> Array:
        """Return the rows that have a vector, dead ones included."""
        rows: Array = self._slots[self._filled[:-1]].astype(int)
        return rows

    def nearest(self, vector: Floats, count: int) -> Array:
        """Return about `count` rows that are nearest to the vector by sign bits, in no promised order."""
        if self.count <= count:
            return self.present()
        query, signs = sign_bits(vector)[None, :, None], self._files.signs
        distances = np.empty((len(signs), BLOCK), np.uint16)
        for start in range(0, len(signs), _SCAN_BLOCKS):  # slices that stay in the CPU's cache
            blocks = slice(start, start + _SCAN_BLOCKS)
            np.bitwise_count(signs[blocks] ^ query).sum(axis=1, dtype=np.uint16, out=distances[blocks])
        flat = distances.ravel()[: len(self._slots)]
        flat[self._empty[self._empty < len(flat)]] = 2**16 - 1
        # A sample gives a bound that few rows pass, which is cheaper than partitioning them all.
        step = max(1, len(flat) // (count * 40))
        bound = np.partition(flat[::step], rank := min(len(flat[::step]) - 1, 2 * count // step + 8))[rank]
        near = np.flatnonzero(flat <= min(bound, 2**16 - 2))
        rows: Array = self._slots[near[np.argsort(flat[near], kind="stable")[:count]]].astype(int)
        return rows

    def of(self, rows: Array) -> Floats:
        """Return each row's vector. A row that has none gets zeros."""
        result, slots = np.zeros((len(rows), self.dimensions), np.float32), self._slot_of[rows]
        present = self._filled[slots]
        if len(slots := slots[present]):
            result[present] = self._files.values(slots) * self._files.spans["scale"][slots, None]
        return result

    @property
    def centre(self) -> Floats:
        """The mean of a sample of the vectors. A large index keeps it until it has grown by a fiftieth.

        It is drawn towards zero in a small index, where the mean would only repeat the few passages there.
        """
        if not self._centre:
            rows = self._slots[:: len(self._slots) // _CENTRE_SAMPLE + 1]
            rows = rows[self.has(rows) & self._alive[rows]]
            self._centre = self.count, self.of(rows).sum(axis=0) / np.float32(len(rows) + _CENTRE_DAMPING)
        return self._centre[1]

    def tokens(self, rows: Array) -> tuple[Array, Array]:
        """Return the sign bits of the rows' tokens, one row after another, and each row's token count."""
        spans, words = self._files.spans[self._slot_of[rows]], self._files.words
        starts, counts = spans["start"].astype(int), spans["count"].astype(int)
        data = self._files.tokens.gather((starts * words * 8).tolist(), (counts * words * 8).tolist())
        return np.frombuffer(data, np.uint64).reshape(-1, words), counts

    def stored(self, row: int) -> StoredVectors | None:
        """Return what is stored for a row that has a vector, or None if that fails its checksum."""
        slot = self._slot_of[row]
        start, scale, checksum, _ = self._files.spans[slot].item()
        stored = StoredVectors(
            self._files.values(np.array([slot]))[0], scale, self.tokens(np.array([row]))[0], start
        )
        signs = self._files.signs[slot // BLOCK, :, slot % BLOCK]
        return stored if stored.checksum == checksum and all(signs == sign_bits(stored.values)) else None

    def blank(self, rows: Array) -> None:
        """Overwrite the vectors of these dead rows, and every token that no live row has.

        A write that was cut short may have filled a slot, or added tokens, without saying so in a span.
        """
        spans, words, dimensions = self._files.spans, self._files.words, self.dimensions
        slots = self._slot_of[rows]
        slots = slots[slots >= 0].tolist()
        blanks = [(slot * _SPAN.itemsize + 4, bytes(8)) for slot in slots]  # the scale and the checksum
        signs = [(place, bytes(8)) for slot in slots for place in _sign_places(slot, words)]
        values = [(slot * dimensions, bytes(dimensions)) for slot in slots]
        live = spans[np.flatnonzero(self._filled[:-1] & self._alive[self._slots])]
        starts = live["start"].astype(np.int64) * (words * 8)
        ends = np.sort(starts + live["count"] * (words * 8))
        gaps = np.stack([np.append(0, ends), np.append(np.sort(starts), self._files.tokens.size())], axis=1)
        unused = (
            (at, self._files.tokens.read(at, end - at)) for at, end in gaps[gaps[:, 0] < gaps[:, 1]].tolist()
        )
        tokens = [(at, bytes(len(data))) for at, data in unused if data.strip(b"\0")]
        for name, pieces in (("values", values), ("signs", signs), ("tokens", tokens), ("spans", blanks)):
            size = (self.folder / name).stat().st_size
            if within := [piece for piece in pieces if piece[0] < size]:
                write_at(self.folder / name, within)


def _sign_places(slot: int, words: int) -> Iterator[int]:
    """Yield the offset of each word of a slot's sign bits."""
    return (((slot // BLOCK * words + word) * BLOCK + slot % BLOCK) * 8 for word in range(words))


def write(folder: Path, slots: Sequence[Sequence[int]], stored: Sequence[StoredVectors]) -> None:
    """Store each of the vectors in each of its slots. The caller must hold the shard's vector lock.

    A slot counts as filled once its span is written, so the spans are written last.
    """
    dimensions, words = len(stored[0].values), stored[0].tokens.shape[1]
    capacity = (max(map(max, slots)) // BLOCK + 1) * BLOCK
    tokens = files.make_folder(folder) / "tokens"
    end = -(-tokens.stat().st_size // (words * 8)) if tokens.exists() else 0
    write_at(
        tokens, [(end * words * 8, b"".join(each.tokens.tobytes() for each in stored if each.start is None))]
    )
    values, signs, spans = [], list[tuple[int, bytes]](), []
    for some, each in zip(slots, stored, strict=True):
        start = end if each.start is None else each.start
        end += len(each.tokens) if each.start is None else 0
        span = np.array((start, each.scale, each.checksum, len(each.tokens)), _SPAN).tobytes()
        bits = [word.tobytes() for word in sign_bits(each.values)]
        for slot in some:
            values.append((slot * dimensions, each.values.tobytes()))
            signs += zip(_sign_places(slot, words), bits, strict=True)
            spans.append((slot * _SPAN.itemsize, span))
    write_at(folder / "values", values, capacity * dimensions)
    write_at(folder / "signs", signs, capacity * words * 8)
    write_at(folder / "spans", spans, capacity * _SPAN.itemsize)
    if not (folder / "dimensions").exists():
        files.write_record(folder / "dimensions", dimensions)
