"""Destroying what a shard's files still hold of the sources that it has dropped.

No row moves. Its text, terms and vectors are overwritten with zeros, and only its sizes and place are left.
The catalog records last how far that has got, so work that was cut short is done again.
"""

import shutil
from pathlib import Path
from sqlite3 import Connection

import msgspec
import numpy as np

from afterword.core import sqlite
from afterword.index import catalog, copying, postings, texts
from afterword.index.arrays import Array, write_at
from afterword.index.catalog import State
from afterword.index.snapshot import ROW, Snapshot
from afterword.language.analyser import term_code

_TELLING_FIELDS = ("digest", "at", "branch", "speaker", "kind", "flags")
_READERS_WAIT_MS = 2000


def scrub(snapshot: Snapshot, database: Connection) -> None:
    """Leave no trace of the dead rows in any file. The caller must hold both of the shard's locks."""
    state = msgspec.json.decode(snapshot.raw_state, type=State)
    query = "SELECT first, end FROM dropped WHERE number >= ?"
    runs = database.execute(query, [state.scrubbed]).fetchall()
    _blank_vectors(snapshot, np.concatenate([np.arange(0), *(np.arange(*run) for run in runs)]))
    _blank_rows(snapshot, runs)
    state.segments = [
        postings.write(snapshot.folder, snapshot.rows, snapshot.codes, each.first, each.end)
        if any(first < each.end and each.first < end for first, end in runs)
        else each
        for each in state.segments
    ]
    speaking = set(np.unique(snapshot.rows["speaker"][snapshot.alive]).tolist())
    state.speakers = {name for name in state.speakers if term_code(name) in speaking}
    state.scrubbed = state.dropped
    database.execute("BEGIN IMMEDIATE")
    with database:
        if runs:
            database.execute(
                f"DELETE FROM items WHERE row {sqlite.AMONG}", [sqlite.listed(_dead_items(snapshot, runs))]
            )
        catalog.write_state(database, state)
    postings.remove_others(snapshot.folder, state.segments)
    _rewrite_catalog(database)


def _dead_items(snapshot: Snapshot, runs: list[tuple[int, int]]) -> set[int]:
    return {item for first, end in runs for item in snapshot.rows["item"][first:end].tolist()}


def _blank_vectors(snapshot: Snapshot, rows: Array) -> None:
    """A session that lost one turn is indexed again, so its other turns first get their vectors back."""
    for stamp in snapshot.embedder_stamps():
        if snapshot.vectors(stamp).dimensions:
            copying.copy_vectors(snapshot, snapshot, [stamp])
            snapshot.vectors(stamp, afresh=True).blank(rows)
        else:  # its first write was cut short
            shutil.rmtree(snapshot.folder / "vectors" / stamp)


def _blank_rows(snapshot: Snapshot, runs: list[tuple[int, int]]) -> None:
    rows, codes, words, state = [], [], [], snapshot.state
    for first, end in runs:
        records = snapshot.rows[first:end].copy()
        for name in _TELLING_FIELDS:
            records[name] = 0
        rows.append((first * ROW.itemsize, records.tobytes()))
        codes.append((int(records["start"][0]) * 4, bytes(int(records["length"].sum()) * 4)))
        start = _text_end(snapshot.rows[first - 1]) if first else 0
        words.append((start, bytes(_text_end(records[-1]) - start)))
    _write(snapshot.folder / texts.FILE, words, state.text_bytes)
    _write(snapshot.folder / "codes", codes, state.terms * 4)
    _write(snapshot.folder / "rows", rows, state.rows * ROW.itemsize)


def _text_end(record: Array) -> int:
    return int(record["text"]) + int(record["size"])


def _write(path: Path, pieces: list[tuple[int, bytes]], counted: int) -> None:
    """Write the pieces, and zeros over what an update that was cut short left beyond the `counted` bytes."""
    extra = path.stat().st_size - counted if path.exists() else 0
    if pieces or extra:
        write_at(path, [*pieces, (counted, bytes(extra))])


def _rewrite_catalog(database: Connection) -> None:
    """SQLite leaves copies of a row in pages that it has rearranged, even with `secure_delete`."""
    (usual,) = database.execute("PRAGMA busy_timeout").fetchone()
    database.execute(f"PRAGMA busy_timeout = {_READERS_WAIT_MS}")
    try:
        database.execute("VACUUM")
        sqlite.flush(database)
    finally:
        database.execute(f"PRAGMA busy_timeout = {usual}")
