"""The shard's SQLite database: its items, their passages, and how far each source is indexed.

Its commit is the shard's commit. Rows in the other files beyond its count don't exist yet.
"""

import os
import sqlite3
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

FILE = "catalog.db"
_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE state (data BLOB NOT NULL);
CREATE TABLE sources (
    name TEXT PRIMARY KEY, number INTEGER NOT NULL, stamp TEXT NOT NULL,
    offset INTEGER NOT NULL, checksum INTEGER NOT NULL, last_rows BLOB NOT NULL
);
CREATE TABLE items (first_row INTEGER PRIMARY KEY, id TEXT NOT NULL, data BLOB NOT NULL);
CREATE INDEX items_by_id ON items (id);
CREATE TABLE passages (row INTEGER PRIMARY KEY, heading TEXT NOT NULL, text TEXT NOT NULL);
CREATE TABLE dropped (number INTEGER PRIMARY KEY);
"""


class State(Struct):
    rows: int = 0
    terms: int = 0
    sources: int = 0
    notes: str = ""
    """The revision of the journals that is indexed."""
    sessions: str = ""
    speakers: set[str] = set()


class Listed(Struct, frozen=True, array_like=True):
    """An item without its text."""

    id: str
    kind: str
    source: str
    """The session's file; or the memory's scope and object, joined by a colon."""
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


def connect(folder: Path, *, create: bool = False) -> sqlite3.Connection:
    # In a host's sandbox nothing can be written, and a WAL database then opens only as immutable.
    mode = "mode=rwc" if create else "mode=rw" if os.access(folder, os.W_OK) else "immutable=1"
    if mode == "immutable=1" and (folder / f"{FILE}-wal").exists():
        mode = "mode=ro"
    database = sqlite3.connect(
        f"{(folder / FILE).as_uri()}?{mode}",
        uri=True,
        timeout=0.1,
        isolation_level=None,
        check_same_thread=False,
    )
    if create:
        database.executescript(_SCHEMA)
        database.execute("INSERT INTO state VALUES (?)", [msgspec.json.encode(State())])
    database.execute("PRAGMA synchronous = NORMAL")
    database.execute("PRAGMA journal_size_limit = 4000000")
    return database


def read_state(database: sqlite3.Connection) -> bytes:
    data: bytes = database.execute("SELECT data FROM state").fetchone()[0]
    return data
