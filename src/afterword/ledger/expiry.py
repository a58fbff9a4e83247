"""Letting recalls expire.

Questions go by the clock. Rows go by the days on which the ledger was used, so a clock that leaps forward
deletes none.
"""

from math import ceil
from sqlite3 import Connection

from afterword.ledger.database import DAY
from afterword.vault.sqlite import AMONG, listed


def clear_questions(database: Connection, at: float, days: float) -> None:
    database.execute("UPDATE recalls SET query = '' WHERE at < ? AND query != ''", [at - days * DAY])


def _horizon(database: Connection, at: float, days: float) -> float:
    """The start of the last so many days of use before today; 0 if there have not been that many."""
    latest = "SELECT max(at) FROM recalls WHERE NOT expired AND at < ?"
    start = at // DAY * DAY
    for _ in range(ceil(days)):
        (before,) = database.execute(latest, [start]).fetchone()
        if before is None:
            return 0
        start = before // DAY * DAY
    return start


def expire(database: Connection, at: float, days: float, most: int) -> bool:
    """Whether there may be more. One that had an outcome stays, without its text, for the experiments."""
    clear_questions(database, at, days)
    old = "SELECT number FROM recalls WHERE NOT expired AND at < ? LIMIT ?"
    numbers = [number for (number,) in database.execute(old, [_horizon(database, at, days), most])]
    if not numbers:
        return False
    database.execute(
        f"""DELETE FROM recalls WHERE number {AMONG}
            AND NOT EXISTS (SELECT 1 FROM candidates WHERE recall = number AND used_after IS NOT NULL)""",
        [listed(numbers)],
    )
    database.execute(
        f"UPDATE recalls SET expired = 1, unanswered = 0 WHERE number {AMONG}", [listed(numbers)]
    )
    return len(numbers) == most
