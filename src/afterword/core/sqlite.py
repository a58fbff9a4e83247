"""Opening a SQLite file whose tables come from numbered migrations."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from sqlite3 import Connection

import msgspec

from afterword.core.deadline import LOCK_WAIT
from afterword.core.errors import AfterwordError, Busy
from afterword.core.files import make_folder

AMONG = "IN (SELECT value FROM json_each(?))"
"""SQL that tests whether a value is in a list. `listed` makes its parameter."""
IN_MEMORY = ":memory:"
_ENDINGS = ("-wal", "-shm", "")


class Corrupt(AfterwordError):
    """A database is damaged, and not merely locked, newer or on a full disk."""


class _Newer(sqlite3.DatabaseError):
    pass


def listed(values: Iterable[object]) -> str:
    """Return the values as the parameter of `AMONG`."""
    return msgspec.json.encode(list(values)).decode()


def connect(path: Path | str, migrations: Sequence[str], wait: float) -> Connection:
    """Open a database and migrate it. Deleted rows are overwritten. The caller begins any transaction."""
    database = sqlite3.connect(path, timeout=wait, isolation_level=None, check_same_thread=False)
    try:
        _migrate(database, migrations)
        database.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA fullfsync = ON")
    except sqlite3.Error:
        database.close()
        raise
    except UnicodeDecodeError:  # SQLite's message quotes the damaged bytes
        database.close()
        raise sqlite3.DatabaseError("it is damaged") from None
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
        raise _Newer("it was written by a newer Afterword")


def flush(database: Connection) -> None:
    """Empty the write-ahead log, which still holds what was deleted."""
    if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise sqlite3.OperationalError("it is locked by a reader")


def check(database: Connection) -> None:
    """Raise an error if the database fails SQLite's integrity check."""
    with suppress(UnicodeDecodeError):
        if database.execute("PRAGMA integrity_check").fetchone()[0] == "ok":
            return
    raise sqlite3.DatabaseError("it is damaged")


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 255


def is_busy(error: sqlite3.Error) -> bool:
    return "locked" in str(error)


def is_unwritable(error: sqlite3.Error) -> bool:
    return _code(error) in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def is_damage(error: sqlite3.Error) -> bool:
    unreachable = _code(error) in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM)
    return not (unreachable or is_busy(error) or is_unwritable(error) or isinstance(error, _Newer))


def fault(path: Path, error: sqlite3.Error, cure: str) -> AfterwordError:
    """Return the error to show for a SQLite error. `cure` is the advice to give if the file is damaged."""
    if is_busy(error):
        return Busy(f"{path} is locked by another process. Try again.")
    if is_damage(error):
        return Corrupt(f"{path} can't be used ({error}). {cure}.")
    step = "Upgrade Afterword" if isinstance(error, _Newer) else "Check its permissions and the free space"
    return AfterwordError(f"{path} can't be used ({error}). {step}.")


def open_existing(path: Path) -> closing[Connection]:
    """Open a database as it is, without making or migrating it."""
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", timeout=LOCK_WAIT, uri=True))


def copy(path: Path, target: Path) -> Path:
    """Copy a database as it is at one moment. If it can't be read, no file is left at `target`."""
    try:
        with open_existing(path) as database:
            database.execute("VACUUM INTO ?", [str(target)])
    except sqlite3.Error:
        delete(target)
    return target


def delete(path: Path) -> None:
    for ending in _ENDINGS:
        Path(f"{path}{ending}").unlink(missing_ok=True)


def move(path: Path, target: Path) -> None:
    make_folder(target.parent)
    for ending in _ENDINGS:
        with suppress(FileNotFoundError):
            Path(f"{path}{ending}").rename(f"{target}{ending}")
