"""How long a workspace keeps its members' raw sessions. Memories and the log never expire."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

import psycopg
from psycopg_pool import ConnectionPool

from afterword.core.errors import NotFound
from afterword.hub.database import Database

_SWEEP_SECONDS = 3600
_DELETED_AT_ONCE = 5000
_CUTOFF = "now() - days * interval '1 day'"


def keep_for(database: Database, workspace: str, days: float | None) -> None:
    """Set for how many days a workspace keeps a turn, or with None, have it keep them all."""
    if not database.execute("SELECT 1 FROM members WHERE workspace = %s LIMIT 1", [workspace]).fetchone():
        raise NotFound(f"the hub has no workspace {workspace[:64]!r}. Check the name.")
    database.execute("DELETE FROM retention WHERE workspace = %s", [workspace])
    if days is not None:
        database.execute("INSERT INTO retention VALUES (%s, %s)", [workspace, days])


def cutoff(database: Database, workspace: str) -> datetime | None:
    """Return the time before which a workspace keeps no turn, or None if it keeps them all."""
    row = database.execute(f"SELECT {_CUTOFF} FROM retention WHERE workspace = %s", [workspace]).fetchone()
    return row[0] if row else None


def expire(database: Database, workspace: str) -> int:
    """Delete a workspace's passages that are too old, and return how many. It commits as it goes.

    A turn's age counts from when it was said, or from its arrival if that is earlier or all that is known.
    """
    total = 0
    while before := cutoff(database, workspace):
        (row,) = database.execute(
            """WITH gone AS (
                DELETE FROM passages WHERE ctid = ANY(ARRAY(
                    SELECT ctid FROM passages
                    WHERE workspace = %(workspace)s AND least(at, received) < %(before)s
                    LIMIT %(limit)s FOR UPDATE SKIP LOCKED
                )) RETURNING workspace, project, event, at
            ), noted AS (
                INSERT INTO expired SELECT workspace, project, event FROM gone
                WHERE at IS NULL OR at >= %(before)s ON CONFLICT DO NOTHING
            ) SELECT count(*) FROM gone""",
            {"workspace": workspace, "before": before, "limit": _DELETED_AT_ONCE},
        )
        database.commit()
        total += row[0]
        if row[0] < _DELETED_AT_ONCE:
            break
    return total


def _sweep(pool: ConnectionPool) -> None:
    try:
        with pool.connection() as database:
            for (workspace,) in database.execute("SELECT workspace FROM retention").fetchall():
                expire(database, workspace)
    except psycopg.Error as error:
        logging.getLogger(__name__).warning("Old sessions stay until the next try, in an hour: %s", error)


@contextmanager
def sweeping(pool: ConnectionPool) -> Iterator[None]:
    """Delete every workspace's old passages in the background: at once, and then each hour."""
    is_over = threading.Event()

    def work() -> None:
        _sweep(pool)
        while not is_over.wait(_SWEEP_SECONDS):
            _sweep(pool)

    threading.Thread(target=work, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()
