"""The connection to the ledger. Writing is best effort: no fault here may fail or slow a recall."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

from afterword.core import files
from afterword.core.sqlite import IN_MEMORY, connect, delete, fault
from afterword.ledger.schema import MIGRATIONS

T = TypeVar("T")
FILE = "ledger.db"
DAY = 86400
_ATTEMPT_WAIT_SECONDS = 0.01
_REQUIRED_WAIT_SECONDS = 10


def _connect(path: Path | str, wait: float) -> Connection:
    database = connect(path, MIGRATIONS, wait)
    database.executescript(
        "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 200; PRAGMA journal_size_limit = 4000000"
    )
    return database


class Ledger:
    """The ledger's database, which is opened when first used, and again if its file is replaced."""

    def __init__(self, state: Path) -> None:
        self.path = state / FILE
        self._database: Connection | None = None
        self._inode = 0

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _open(self, wait: float) -> Connection:
        if not self.path.exists():
            self.close()
            files.make_folder(self.path.parent)
            self.path.touch(0o600)
        inode = os.stat(self.path).st_ino
        if inode != self._inode or not self._database:
            self.close()
            self._database, self._inode = _connect(self.path, wait), inode
        self._database.execute(f"PRAGMA busy_timeout = {wait * 1000:.0f}")
        return self._database

    def attempt(self, work: Callable[[Connection], T], *, writes: bool = True) -> T | None:
        """Run `work` in one transaction and return its result, or None if the ledger is busy or faulty."""
        if not writes and not self.path.exists():
            return None
        try:
            with self._open(_ATTEMPT_WAIT_SECONDS) as database:
                database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                return work(database)
        except (sqlite3.Error, OSError, UnicodeError):
            self.close()
            return None

    @contextmanager
    def required(self) -> Iterator[Connection]:
        """Open the ledger for a caller who can't do without it, and wait if it is locked.

        Unlike in `attempt`, a fault raises an error. A missing file reads as an empty ledger.
        """
        try:
            if self.path.exists():
                yield self._open(_REQUIRED_WAIT_SECONDS)
            else:
                with closing(_connect(IN_MEMORY, 0)) as empty:
                    yield empty
        except sqlite3.Error as error:
            self.close()
            raise fault(self.path, error, "Delete it to start a new one; no memory is lost with it") from None

    def delete(self) -> None:
        self.close()
        delete(self.path)

    def check(self) -> None:
        with self.required() as database:
            database.execute("SELECT 1 FROM sessions, recalls, candidates, uses, days LIMIT 1")
            if database.execute("PRAGMA quick_check").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("it is damaged")
