"""The snapshot: a shard as it was at one moment, for reading. Each passage is one row."""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import tantivy

from afterword.core import files, sqlite
from afterword.episodes.records import Episode
from afterword.index import phrases
from afterword.index.arrays import Array, Damaged, mapped
from afterword.index.catalog import CatalogItem, State
from afterword.index.episodes import Episodes
from afterword.index.passages import Passage, digest
from afterword.index.text import InvertedText, ScannedText
from afterword.index.vectors import Vectors

ROW = np.dtype(
    [
        ("start", "<u8"),  # where its term codes start
        ("digest", "<u8"),  # the digest of its text
        ("at", "<i8"),  # seconds since 1970, or 0
        ("item", "<i4"),  # the first row of its item
        ("source", "<i4"),  # the number of its session or memory
        ("previous", "<i4"),  # the row before it in that source, or -1
        ("offset", "<u4"),  # where its event starts in the session's file
        ("branch", "<u4"),
        ("speaker", "<u4"),
        ("kind", "<u4"),
        ("length", "<u2"),  # how many terms it has
        ("flags", "<u2"),
    ]
)
NOTE, TOOL, QUESTION, HIDDEN, ALONE, VERIFIED, LINKED, FILLER = (1 << bit for bit in range(8))
"""The flags of a row.

NOTE marks a memory, TOOL a tool call, and QUESTION a passage that ends with a question mark. HIDDEN marks a
held or rejected memory, or an event that is not evidence. ALONE marks an event that belongs to no session.
VERIFIED and LINKED mark a memory that is verified or has links. FILLER marks text that says little, such as
an acknowledgement or an automatic checkpoint.
"""
TELLTALE = 1 << 8
"""The flag of an edit or a failure, which are the tool calls that show what a piece of work was about."""
SHELVED = 1 << 9
"""The flag of text that is kept only for the record, such as a template or a turn that was rewound."""


class Snapshot:
    def __init__(
        self, folder: Path, database: sqlite3.Connection, state: bytes, text: tantivy.Index | None
    ) -> None:
        self.folder, self.raw_state, self._database = folder, state, database
        self.state = msgspec.json.decode(state, type=State)
        self.rows = mapped(folder / "rows", ROW, self.state.rows)
        self.codes = mapped(folder / "codes", np.uint32, self.state.terms)
        dropped = np.zeros(self.state.sources + 1, bool)
        query = "SELECT number FROM dropped WHERE number < ?"
        dropped[[number for (number,) in database.execute(query, [self.state.sources])]] = True
        self._sources = np.ascontiguousarray(self.rows["source"])
        self.alive: Array = ~dropped[self._sources]
        """For each row, whether its source is still in the index."""
        self.count = int(self.alive.sum())
        self._text = InvertedText(text) if text else ScannedText(self.rows["start"], self.codes)
        self._consulted: set[int] = set()
        self.episodes = Episodes(database, self._consulted)
        self._vectors: dict[str, tuple[str, Vectors]] = {}

    def check_text(self) -> None:
        """Raise `Damaged` if the text index lacks passages.

        The caller must hold the shard's lock, or a writer might be between its two commits.
        """
        if self._text.count < self.count:
            raise Damaged(f"the text index has {self._text.count} passages of {self.count}")

    def check_catalog(self) -> None:
        sqlite.check(self._database)

    @cached_property
    def following(self) -> Array:
        """For each row, the next row of its session or memory, or -1."""
        previous = self.rows["previous"]
        result = np.full(len(previous) + 1, -1, np.int32)
        result[previous] = np.arange(len(previous), dtype=np.int32)
        result[-1] = -1
        return result

    @cached_property
    def source_lengths(self) -> Array:
        """For each source, how many terms its live passages have."""
        return np.bincount(self._sources, self.rows["length"] * self.alive, self.state.sources)

    @cached_property
    def mean_length(self) -> float:
        return max(float(self.source_lengths.sum()), 1) / max(self.count, 1)

    def frequency(self, term: str) -> int:
        """Return how many passages contain the term."""
        return min(self._text.frequency(term), self.count)

    def matching(self, terms: Sequence[str], limit: int, required: str = "") -> Array:
        """Return up to `limit` rows that score best for the terms by BM25, and have the `required` term."""
        if not terms or not self.count:
            return np.zeros(0, int)
        rows = self._text.matching(terms, limit, required)
        return rows[rows < len(self.rows)]

    def codes_of(self, records: Array) -> Array:
        """Return the term codes of these rows' passages, one passage after another."""
        lengths = records["length"].astype(np.int64)
        shifts = records["start"].astype(np.int64) - (np.cumsum(lengths) - lengths)
        codes: Array = self.codes[np.arange(lengths.sum()) + np.repeat(shifts, lengths)]
        return codes

    def vectors(self, embedder_stamp: str) -> Vectors:
        folder = self.folder / "vectors" / embedder_stamp
        stamp = " ".join(files.stamp(file) for file in files.entries(folder))
        if embedder_stamp not in self._vectors or self._vectors[embedder_stamp][0] != stamp:
            self._vectors[embedder_stamp] = stamp, Vectors(folder, len(self.rows))
        return self._vectors[embedder_stamp][1]

    def count_missing(self, embedder_stamp: str) -> int:
        """Return how many passages have no vector from this embedder."""
        return self.count - int(np.count_nonzero(self.alive & self.vectors(embedder_stamp).present))

    def passage(self, row: int) -> Passage:
        passage = Passage(*self._one("SELECT text, heading FROM passages WHERE row = ?", row, str, str))
        if digest(passage.embedded) != self.rows["digest"][row]:
            raise Damaged("a passage is not what was written")
        return passage

    def context(self, row: int, reach: int) -> str:
        """Return a passage's text, with up to `reach` passages of the same item on each side."""
        first, items = max(0, row - reach), self.rows["item"]
        rows = first + np.flatnonzero(items[first : row + reach + 1] == items[row])
        return "\n".join(self.passage(each).text for each in rows.tolist())

    def item(self, row: int) -> CatalogItem:
        """Return the item that a row belongs to."""
        self._consulted.add(int(self._sources[row]))
        query = "SELECT data, checksum FROM items WHERE first_row = ?"
        data, checksum = self._one(query, int(self.rows["item"][row]), bytes, int)
        if zlib.crc32(data) != checksum:
            raise Damaged("an item is not what was written")
        return msgspec.json.decode(data, type=CatalogItem)

    def take_consulted(self) -> dict[str, str]:
        """Return the sessions' files that were read from since the last call, each with its indexed stamp."""
        numbers = sqlite.listed(self._consulted)
        self._consulted.clear()
        query = f"SELECT name, stamp FROM sources WHERE number {sqlite.AMONG} AND name LIKE 'sessions/%'"
        return dict(self._database.execute(query, [numbers]).fetchall())

    def _one(self, query: str, key: int, *types: type) -> tuple[Any, ...]:
        found = self._database.execute(query, [key]).fetchone() or ()
        if tuple(map(type, found)) != types:
            raise Damaged("the catalog lacks a row")
        return tuple(found)

    def row_of(self, id: str) -> int | None:
        """Return the first row of the item with this id, or None if it is not indexed."""
        query = "SELECT first_row FROM items WHERE id = ? AND first_row < ?"
        rows = [row for (row,) in self._database.execute(query, [id, len(self.rows)]) if self.alive[row]]
        return rows[0] if rows else None

    def episode(self, row: int) -> Episode | None:
        return self.episodes.around(int(self._sources[row]), int(self.rows["offset"][row]))

    def own_words(self, prompt: str, source: str) -> str:
        """Return a prompt without its templates. `source` is its session's file."""
        return phrases.own_words(self._database, prompt, source)

    def rows_in(self, source: str) -> Array:
        """Return the rows of one session's file."""
        found = self._database.execute("SELECT number FROM sources WHERE name = ?", [source]).fetchone()
        return np.flatnonzero(self._sources == found[0]) if found else np.zeros(0, int)

    def rows_of_episodes_touching(self, file: str) -> Iterator[Array]:
        """Yield the rows of each episode with a tool call on this file, or in this folder."""
        query = """
            SELECT DISTINCT source,
                (SELECT coalesce(max(start), 0) FROM episodes WHERE source = t.source AND start <= offset),
                (SELECT coalesce(min(start), 1 << 32) FROM episodes
                    WHERE source = t.source AND start > offset)
            FROM touched AS t WHERE instr('/' || file || '/', ?)"""
        spans = self._database.execute(query, [f"/{file.strip('/')}/"]).fetchall()
        order = np.argsort(self._sources, kind="stable")
        sources = self._sources[order]
        for source, start, end in spans:
            rows = order[np.searchsorted(sources, source) : np.searchsorted(sources, source, "right")]
            offsets = self.rows["offset"][rows].astype(np.int64)
            yield rows[(start <= offsets) & (offsets < end)]

    @cached_property
    def sessions(self) -> list[tuple[str, int, int]]:
        """Each session's file, the time of its last event, and its number of events, latest first."""
        last = np.zeros(self.state.sources, np.int64)
        np.maximum.at(last, self._sources, self.rows["at"])
        firsts = self._sources[self.rows["item"] == np.arange(len(self.rows))]
        times, counts = last.tolist(), np.bincount(firsts, minlength=len(last)).tolist()
        query = "SELECT name, number FROM sources WHERE name LIKE 'sessions/%' AND number < ? ORDER BY 2 DESC"
        found = ((name, times[n], counts[n]) for name, n in self._database.execute(query, [len(last)]))
        return sorted((each for each in found if each[2]), key=lambda each: -each[1])

    def count_items(self, *, notes: bool) -> int:
        """Return the number of memories if `notes` is true, and otherwise the number of events."""
        first = self.rows["item"] == np.arange(len(self.rows))
        return int((first & self.alive & ((self.rows["flags"] & NOTE > 0) == notes)).sum())
