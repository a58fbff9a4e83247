"""The shard's SQLite database: its episodes, the rows of each source, and how far each source is indexed.

A source is a session's file, or one version of a memory. A run is the rows that one update added for it. A
change to the shard takes effect when the catalog commits: readers ignore rows in the other files that the
catalog does not count yet.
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
    offset INTEGER NOT NULL, ending INTEGER NOT NULL, checksum INTEGER NOT NULL, is_stale INTEGER NOT NULL,
    last_rows BLOB NOT NULL
);
CREATE INDEX sources_by_number ON sources (number);
CREATE TABLE items (id TEXT, row INTEGER, PRIMARY KEY (id, row)) WITHOUT ROWID;
CREATE TABLE runs (
    source INTEGER, first INTEGER, end INTEGER NOT NULL, terms INTEGER NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (source, first)
) WITHOUT ROWID;
CREATE TABLE dropped (number INTEGER PRIMARY KEY, first INTEGER NOT NULL, end INTEGER NOT NULL);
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


Chains = dict[str, tuple[int, str]]
"""For each of a journal's files, an offset and the hash of the entry that ends there."""


class Segment(Struct, frozen=True, array_like=True):
    """A file of the text index, which covers the rows from `first` up to `end`."""

    name: str
    first: int
    end: int
    size: int
    checksum: int


class State(Struct):
    """How much each of the shard's files holds, and how much of the vault they cover."""

    rows: int = 0
    terms: int = 0
    text_bytes: int = 0
    slots: int = 0
    sources: int = 0
    segments: list[Segment] = []
    dropped: int = 0
    """How many runs are dead. The first `scrubbed` of them have been overwritten."""
    scrubbed: int = 0
    dead_terms: int = 0
    notes: str = ""
    """The revision of the journals that is indexed."""
    awaited: set[str] = set()
    """The memories whose objects had not arrived, as when a file-sync service delivers the journal first."""
    positions: dict[str, Position] = {}
    """For each scope, how far its journal went when all its memories were last indexed."""
    sessions: str = ""
    """The position in the journal and the stamp of the session folders that are indexed."""
    chains: Chains = {}
    folders: str = ""
    speakers: set[str] = set()


class CatalogItem(Struct, frozen=True, array_like=True):
    """An item as the index stores it, without its text."""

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


def write_state(database: sqlite3.Connection, state: State) -> None:
    database.execute("UPDATE state SET data = ?", [msgspec.json.encode(state, order="sorted")])


def check(database: sqlite3.Connection) -> None:
    """Raise an error if the catalog is damaged. SQLite's own check misses a changed word in the schema."""
    sqlite.check(database)
    statements = database.execute("SELECT CAST(sql AS BLOB) FROM sqlite_master WHERE sql IS NOT NULL")
    if not all(each + b";" in _SCHEMA.encode() for (each,) in statements):
        raise sqlite3.DatabaseError("its schema is not what was written")


def read_state(database: sqlite3.Connection) -> bytes:
    """Return the catalog's `State`, still encoded as JSON."""
    data: bytes = database.execute("SELECT data FROM state").fetchone()[0]
    return data
