"""Clearing what was erased from the ledger's every page."""

from collections.abc import Callable, Collection, Sequence
from sqlite3 import Connection

from afterword.core.sqlite import AMONG, flush, listed
from afterword.ledger.database import DAY


def erase(
    database: Connection,
    projects: Sequence[str],
    ids: Collection[str],
    is_erased: Callable[[str], bool],
    before: float,
) -> None:
    """The rows of these ids and of erased conversations, and all that the projects have up to a time.

    Any of their questions may hold a part of the erased text, so none is kept.
    """
    among, gone = listed(projects), listed(ids)
    database.create_function("is_erased", 1, is_erased)
    with database:
        database.execute("BEGIN IMMEDIATE")
        database.execute(
            f"DELETE FROM sessions WHERE project {AMONG} AND (is_erased(conversation) OR started <= ?)",
            [among, before],
        )
        for table, time in (("days", f"day * {DAY}"), ("memories", "first"), ("spells", "started")):
            database.execute(f"DELETE FROM {table} WHERE project {AMONG} AND {time} <= ?", [among, before])
        for table in ("candidates", "uses", "memories"):
            database.execute(f"DELETE FROM {table} WHERE memory_id {AMONG}", [gone])
        database.execute(f"UPDATE candidates SET consumed_by = NULL WHERE consumed_by {AMONG}", [gone])
        database.execute(f"UPDATE recalls SET query = '' WHERE project {AMONG} AND query != ''", [among])
    flush(database)
