"""Letting recalls expire. Their counts were folded in as they were written, so no clock can lose those."""

from sqlite3 import Connection

from afterword.core.sqlite import AMONG, listed
from afterword.ledger.database import DAY


def clear_questions(database: Connection, at: float, days: float) -> None:
    database.execute("UPDATE recalls SET query = '' WHERE at < ? AND query != ''", [at - days * DAY])


def expire(database: Connection, at: float, days: float, most: int) -> bool:
    """Whether there may be more. One that had an outcome stays, without its text, for the experiments."""
    clear_questions(database, at, days)
    old = "SELECT number FROM recalls WHERE NOT expired AND at < ? LIMIT ?"
    numbers = [number for (number,) in database.execute(old, [at - days * DAY, most])]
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
