"""Opening a SQLite file whose tables come from numbered migrations."""

import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path
from sqlite3 import Connection

import msgspec

from afterword.model.errors import AfterwordError, Busy

AMONG = "IN (SELECT value FROM json_each(?))"
"""Its parameter is made by `listed`."""
IN_MEMORY = ":memory:"


def listed(values: Iterable[object]) -> str:
    return msgspec.json.encode(list(values)).decode()


def connect(path: Path | str, migrations: Sequence[str], wait: float) -> Connection:
    """What is deleted is overwritten. Transactions are the caller's to begin."""
    database = sqlite3.connect(path, wait, isolation_level=None, check_same_thread=False)
    try:
        _migrate(database, migrations)
        database.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
    except sqlite3.Error:
        database.close()
        raise
    database.row_factory = sqlite3.Row
    return database


def _migrate(database: Connection, migrations: Sequence[str]) -> None:
    def version() -> int:
        return int(database.execute("PRAGMA user_version").fetchone()[0])

    while (current := version()) < len(migrations):
        try:
            database.execute("PRAGMA journal_mode = WAL")
            database.executescript(
                f"BEGIN IMMEDIATE; {migrations[current]} PRAGMA user_version = {current + 1}; COMMIT"
            )
        except sqlite3.OperationalError:
            database.rollback()
            if version() == current:  # else another process got there first
                raise
    if current > len(migrations):
        raise sqlite3.DatabaseError("it was written by a newer Afterword")


def flush(database: Connection) -> None:
    """Empty the write-ahead log, which still holds what was deleted."""
    if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise sqlite3.OperationalError("it is locked by a reader")


def fault(path: Path, error: sqlite3.Error, cure: str) -> AfterwordError:
    if "locked" in str(error):
        return Busy(f"{path} is locked by another process. Try again.")
    return AfterwordError(f"{path} can't be used ({error}). {cure}.")


def delete(path: Path) -> None:
    for ending in ("-wal", "-shm", ""):
        Path(f"{path}{ending}").unlink(missing_ok=True)
