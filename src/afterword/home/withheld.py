"""The record of what was kept out of the vault, so that no later reading of a transcript brings it in.

It holds times and digests of ids, and no text. A *lasting* row holds against everything. Any other row
comes from the `capture` switch, and the person's own import ignores it.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from afterword.core import files, sqlite
from afterword.core.ids import stable_id
from afterword.core.times import now
from afterword.home.home import Home

_MIGRATIONS = (
    """CREATE TABLE sessions (
           session TEXT NOT NULL, lasting INTEGER NOT NULL, until REAL NOT NULL, is_open INTEGER NOT NULL,
           PRIMARY KEY (session, lasting)) WITHOUT ROWID;
       CREATE TABLE marks (mark TEXT PRIMARY KEY, lasting INTEGER NOT NULL) WITHOUT ROWID;""",
)
_KEEP_SESSION = """INSERT INTO sessions VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
                   SET until = max(until, excluded.until), is_open = max(is_open, excluded.is_open)"""
_KEEP_MARK = """INSERT INTO marks VALUES (?, ?) ON CONFLICT DO UPDATE
                SET lasting = 1 WHERE excluded.lasting AND NOT lasting"""
_CURE = (
    "It says what was kept out, so nothing is captured. Restore it from a backup, or delete it and accept "
    "that an import may store those turns"
)
_WAIT = 0.5
_FOR_EVER = datetime.max.replace(tzinfo=UTC)


class Withheld:
    """The sessions that ran while capture was off, and marks of the events that were left out.

    The database is made only once there is something to keep.
    """

    def __init__(self, home: Home, path: Path | None = None) -> None:
        self._path = path or home.path("withheld")
        self._database: Connection | None = None
        self._is_made = self._path.exists()
        self._unsaved: dict[str, bool] = {}

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    @contextmanager
    def _opened(self) -> Iterator[Connection]:
        try:
            if not self._database:
                files.make_folder(self._path.parent)
                self._database, self._is_made = sqlite.connect(self._path, _MIGRATIONS, _WAIT), True
            yield self._database
        except sqlite3.Error as error:
            raise sqlite.fault(self._path, error, _CURE) from None

    def _rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        if not self._is_made:
            return []
        with self._opened() as database:
            return database.execute(query, values).fetchall()

    def _write(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            with self._opened() as database, database:
                database.execute("BEGIN IMMEDIATE")
                database.executemany(statement, rows)

    def check(self) -> None:
        """Raise an error if the database is damaged."""
        if self._is_made:
            with self._opened() as database:
                sqlite.check(database)

    def until(self, session: str) -> dict[bool, datetime]:
        """Return the time up to which a session is withheld, by whether that is lasting."""
        rows = self._rows("SELECT * FROM sessions WHERE session = ?", stable_id("", session))
        return {
            bool(row["lasting"]): _FOR_EVER if row["is_open"] else datetime.fromtimestamp(row["until"], UTC)
            for row in rows
        }

    def withhold(self, session: str, *, lasting: bool, onwards: bool = False) -> None:
        """Withhold what a session has said so far and, with `onwards`, all that it says until `resume`."""
        if self.until(session).get(lasting) != _FOR_EVER:
            self._write(_KEEP_SESSION, [(stable_id("", session), lasting, now().timestamp(), onwards)])

    def resume(self, session: str, *, lasting: bool) -> None:
        """Stop withholding what a session says from now on."""
        if self.until(session).get(lasting) == _FOR_EVER:
            self._write(
                "UPDATE sessions SET until = max(until, ?), is_open = 0 WHERE session = ? AND lasting = ?",
                [(now().timestamp(), stable_id("", session), lasting)],
            )

    def mark(self, *parts: str, lasting: bool = True) -> None:
        """Mark the thing that `parts` identify. Only this object knows of the mark until `save`."""
        key = stable_id("", *parts)
        self._unsaved[key] = lasting or self._unsaved.get(key, False)

    def marked(self, *parts: str) -> bool | None:
        """Return whether the mark on something is lasting, or None if it has none."""
        if not self._is_made and not self._unsaved:
            return None
        key = stable_id("", *parts)
        found = [bool(row[0]) for row in self._rows("SELECT lasting FROM marks WHERE mark = ?", key)]
        return max([*found, self._unsaved[key]] if key in self._unsaved else found, default=None)

    def save(self) -> None:
        self._write(_KEEP_MARK, [*self._unsaved.items()])
        self._unsaved.clear()


def check(home: Home) -> None:
    with closing(Withheld(home)) as withheld:
        withheld.check()


def absorb(home: Home, path: Path) -> None:
    """Add the rows of another home's record, such as a backup's, to this home's."""
    with closing(Withheld(home)) as ours, closing(Withheld(home, path)) as theirs:
        ours._write(_KEEP_SESSION, [*map(tuple, theirs._rows("SELECT * FROM sessions"))])
        ours._write(_KEEP_MARK, [*map(tuple, theirs._rows("SELECT * FROM marks"))])
