"""The removal of erased data from the ledger."""

from collections.abc import Callable, Collection, Sequence
from sqlite3 import Connection

from afterword.core.sqlite import AMONG, listed
from afterword.core.times import now
from afterword.ledger.database import DAY


def erase(
    database: Connection,
    projects: Sequence[str],
    ids: Collection[str],
    is_erased: Callable[[str], bool],
    before: float,
) -> None:
    """Delete the rows of these memories and erased conversations, and the projects' rows up to `before`."""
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


def clear_texts(
    database: Connection, projects: Sequence[str], holds_erased: Callable[[str], bool], until: float
) -> None:
    """Clear every query and bookmark's name that holds erased text.

    The projects' queries up to `until` all go, because any of them may hold a part of it. So do those that
    are dated in the future, since the clock has been moved.
    """
    database.create_function("holds_erased", 1, holds_erased)
    with database:
        database.execute("BEGIN IMMEDIATE")
        database.execute(
            f"""UPDATE recalls SET query = '' WHERE query != ''
                AND (project {AMONG} AND (at <= ? OR at > ?) OR holds_erased(query))""",
            [listed(projects), until, now().timestamp()],
        )
        database.execute(
            """UPDATE transcripts
               SET mark = json_remove(mark, '$.context.branch', '$.context.cwd', '$.context.remote')
               WHERE holds_erased(mark)"""
        )
