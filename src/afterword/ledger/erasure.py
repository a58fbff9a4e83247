"""The removal of erased data from every page of the ledger's file."""

from collections.abc import Callable, Collection, Sequence
from sqlite3 import Connection

from afterword.core.sqlite import AMONG, flush, listed
from afterword.core.times import day_number


def erase(
    database: Connection,
    projects: Sequence[str],
    ids: Collection[str],
    is_erased: Callable[[str], bool],
    before: float,
) -> None:
    """Delete the rows of these memories and of erased conversations, and the projects' rows up to `before`.

    All the projects' queries are cleared too, because any of them may hold a part of the erased text.
    """
    among, gone = listed(projects), listed(ids)
    database.create_function("is_erased", 1, is_erased)
    with database:
        database.execute("BEGIN IMMEDIATE")
        database.execute(
            f"DELETE FROM sessions WHERE project {AMONG} AND (is_erased(conversation) OR started <= ?)",
            [among, before],
        )
        database.execute(f"DELETE FROM days WHERE project {AMONG} AND day <= ?", [among, day_number(before)])
        for table, time in (("memories", "first"), ("spells", "started")):
            database.execute(f"DELETE FROM {table} WHERE project {AMONG} AND {time} <= ?", [among, before])
        for table in ("candidates", "uses", "memories"):
            database.execute(f"DELETE FROM {table} WHERE memory_id {AMONG}", [gone])
        database.execute(f"UPDATE candidates SET consumed_by = NULL WHERE consumed_by {AMONG}", [gone])
        database.execute(f"UPDATE recalls SET query = '' WHERE project {AMONG} AND query != ''", [among])
    flush(database)
