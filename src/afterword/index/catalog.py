"""The shard's SQLite database: its items, their passages, the episodes, and how far each source is indexed.

A source is a session's file, or one version of a memory. A change to the shard takes effect when the catalog
commits: readers ignore rows in the other files that the catalog does not count yet.
"""

import os
import sqlite3
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword.core import sqlite
from afterword.vault.journal import Position

FILE = "catalog.db"
_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE state (data BLOB NOT NULL);
CREATE TABLE sources (
    name TEXT PRIMARY KEY, number INTEGER NOT NULL, stamp TEXT NOT NULL,
    offset INTEGER NOT NULL, checksum INTEGER NOT NULL, last_rows BLOB NOT NULL
);
CREATE TABLE items (first_row INTEGER PRIMARY KEY, id TEXT NOT NULL, data BLOB NOT NULL, checksum INTEGER);
CREATE INDEX items_by_id ON items (id);
CREATE TABLE passages (row INTEGER PRIMARY KEY, heading TEXT NOT NULL, text TEXT NOT NULL);
CREATE TABLE dropped (number INTEGER PRIMARY KEY);
CREATE TABLE episodes (
    source INTEGER, start INTEGER, ended REAL NOT NULL, branch TEXT NOT NULL, checksum INTEGER,
    data BLOB NOT NULL, PRIMARY KEY (source, start)
);
CREATE INDEX episodes_by_time ON episodes (ended);
CREATE INDEX episodes_by_branch ON episodes (branch, ended);
CREATE TABLE touched (
    source INTEGER, offset INTEGER, file TEXT, edited INTEGER NOT NULL, PRIMARY KEY (source, offset, file)
) WITHOUT ROWID;
CREATE INDEX edits_by_file ON touched (file, edited) WHERE edited > 0;
CREATE TABLE phrases (digest INTEGER, source TEXT, PRIMARY KEY (digest, source)) WITHOUT ROWID;
CREATE INDEX phrases_by_source ON phrases (source);
"""


class State(Struct):
    """How many rows, terms and sources the shard holds, and how much of the vault they cover."""

    rows: int = 0
    terms: int = 0
    sources: int = 0
    notes: str = ""
    """The revision of the journals that is indexed."""
    positions: dict[str, Position] = {}
    """For each scope, how far its journal went when all its memories were last indexed."""
    sessions: str = ""
    """The stamp of the session folders that is indexed."""
    checksums: tuple[int, int] = (0, 0)
    """The CRC-32 of the file of rows, and that of the file of term codes."""
    speakers: set[str] = set()


class CatalogItem(Struct, frozen=True, array_like=True):
    """An item as the catalog stores it, without its text."""

    id: str
    kind: str
    source: str
    """The session's file, or else the memory's scope and object joined by a colon."""
    offset: int = 0
    title: str = ""
    trust: str = "asserted"
    author: str = ""
    at: datetime | None = None
    session: str | None = None
    source_id: str | None = None
    host: str | None = None
    branch: str | None = None
    batch: str = ""


def connect(folder: Path, *, create: bool = False) -> tuple[sqlite3.Connection, bool]:
    """Open the catalog, and return the connection and whether it is writable.

    In a sandbox or on a full disk, a WAL database opens only as immutable.
    """
    if create or os.access(folder, os.W_OK):
        try:
            return _connect(folder, "mode=rwc" if create else "mode=rw"), True
        except sqlite3.Error as error:
            if create or not sqlite.is_unwritable(error):
                raise
        return _connect(folder, "immutable=1"), False
    return _connect(folder, "mode=ro" if (folder / f"{FILE}-wal").exists() else "immutable=1"), False


def _connect(folder: Path, mode: str) -> sqlite3.Connection:
    database = sqlite3.connect(
        f"{(folder / FILE).as_uri()}?{mode}",
        uri=True,
        timeout=0.1,
        isolation_level=None,
        check_same_thread=False,
    )
    try:
        if mode == "mode=rwc":
            database.executescript(_SCHEMA)
            database.execute("INSERT INTO state VALUES (?)", [msgspec.json.encode(State())])
        database.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4000000")
    except BaseException:
        database.close()
        raise
    return database


def read_state(database: sqlite3.Connection) -> bytes:
    """Return the catalog's `State`, still encoded as JSON."""
    data: bytes = database.execute("SELECT data FROM state").fetchone()[0]
    return data
