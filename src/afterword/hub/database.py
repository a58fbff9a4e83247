"""Reaching the hub's database, and bringing its tables up to date."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg

from afterword.core.errors import AfterwordError
from afterword.core.text import one_line

Database = psycopg.Connection[tuple[Any, ...]]
Place = tuple[str, str]
"""The names of a workspace and of a project in it, which together select a project's rows."""
_MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = 0x61667465
"""The key of the advisory lock that a hub holds while it runs migrations."""
_PREPARATION = "CREATE EXTENSION vector; CREATE ROLE afterword_request; GRANT afterword_request TO that_user;"


class Denied(AfterwordError):
    """The refusal of a whole request, with its HTTP status.

    If one change caused the refusal, `source` is that change's entry in the sender's journal.
    """

    def __init__(self, status: int, reason: str, source: str = "") -> None:
        super().__init__(reason)
        self.status, self.source = status, source


@contextmanager
def opened(url: str) -> Iterator[Database]:
    """Yield a connection in one transaction, as the tables' owner, after running any due migrations."""
    try:
        with psycopg.connect(url, connect_timeout=10) as database:
            _migrate(database)
            yield database
    except psycopg.errors.InsufficientPrivilege as error:
        raise AfterwordError(
            f"the database's user lacks a privilege: {error.diag.message_primary}. Make it the database's "
            f"owner, and have a superuser run there, once: {_PREPARATION}"
        ) from None
    except psycopg.Error as error:
        raise AfterwordError(
            f"the database can't be used: {one_line(str(error), 300)}. Check its URL, and pgvector."
        ) from None


def _migrate(database: Database) -> None:
    database.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
    database.execute("CREATE TABLE IF NOT EXISTS migrations (number integer PRIMARY KEY)")
    done = {number for (number,) in database.execute("SELECT number FROM migrations")}
    known = {int(path.stem): path for path in sorted(_MIGRATIONS.glob("*.sql"))}
    if done - known.keys():
        raise AfterwordError(f"the database has migration {max(done)}, of a newer hub. Upgrade Afterword.")
    for number in sorted(known.keys() - done):
        database.execute(known[number].read_bytes())
        database.execute("INSERT INTO migrations VALUES (%s)", [number])


def enter(database: Database, workspace: str) -> None:
    """Confine the rest of the transaction to one workspace. No other's rows can be read or written."""
    database.execute(
        "SELECT set_config('afterword.workspace', %s, true), set_config('role', 'afterword_request', true)",
        [workspace],
    )


def columns(rows: Sequence[tuple[object, ...]]) -> list[list[object]]:
    """Turn rows into columns for `unnest`, so that one statement can insert them all."""
    return [list(each) for each in zip(*rows, strict=True)]
