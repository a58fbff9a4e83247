"""Counting the day's tokens against the cap, and pausing the use of the model after a fault."""

from datetime import UTC, datetime
from sqlite3 import Connection

from afterword.core.errors import AfterwordError
from afterword.core.results import Meter
from afterword.core.settings import Settings
from afterword.core.times import date_of, day_number, now, start_of
from afterword.llm.seams import Unavailable

_FIRST_WAIT = 30
_LONGEST_WAIT = 3600
_CLOCK_SLACK = 60


class OverCap(Unavailable):
    """The next request could take today's tokens over the cap."""


def _today() -> str:
    return date_of(day_number(now().timestamp())).isoformat()


def _spent(database: Connection) -> tuple[int, int]:
    """Return today's counts of tokens and calls."""
    row = database.execute("SELECT tokens, calls FROM meter WHERE day = ?", [_today()]).fetchone()
    return (row["tokens"], row["calls"]) if row else (0, 0)


def left(database: Connection, cap: int) -> int:
    """Return how many more tokens may be spent today."""
    return cap - _spent(database)[0]


def charge(database: Connection, tokens: int, calls: int = 0) -> None:
    """Add to today's counts. A negative number is a refund."""
    database.execute(
        """INSERT INTO meter VALUES (?1, max(?2, 0), max(?3, 0))
           ON CONFLICT (day) DO UPDATE SET tokens = max(tokens + ?2, 0), calls = max(calls + ?3, 0)""",
        [_today(), tokens, calls],
    )


def reserve(database: Connection, tokens: int, cap: int) -> None:
    """Charge the most that a request can cost, or raise if that is over the cap.

    The charge comes before the request, so that not even a crash can pass the cap.
    """
    spent, at = _spent(database)[0], now().timestamp()
    if tokens > cap:  # no wait can help, so the queue is not paused
        raise AfterwordError(
            f"one call may take {tokens:,} tokens, and a whole day has {cap:,}. "
            "To run it, raise `model_tokens`."
        )
    if spent + tokens > cap:
        raise OverCap(
            f"{spent:,} of today's {cap:,} tokens are spent, and the next call may take {tokens:,}. "
            "Wait for tomorrow, or raise `model_tokens`.",
            start_of(day_number(at) + 1) - at,
        )
    charge(database, tokens, 1)


def faults(database: Connection) -> int:
    """Return how many faults there have been since the model last answered."""
    return int(next(database.execute("SELECT faults FROM pause"), (0,))[0])


def pause(database: Connection, fault: Unavailable) -> None:
    """Pause the use of the model after a fault.

    A wait that the server named is firm, and holds for every job. Any other wait holds only for background
    jobs, and doubles with each fault unless the fault gives its length.
    """
    count = faults(database)
    wait = min(_FIRST_WAIT * 2 ** min(count, 20), _LONGEST_WAIT) if fault.wait is None else fault.wait
    firm = fault.wait is not None and not isinstance(fault, OverCap)
    at = now().timestamp()
    database.execute(
        "INSERT OR REPLACE INTO pause (rowid, since, until, firm, faults, reason) VALUES (1, ?, ?, ?, ?, ?)",
        [at, at + wait, firm, count + 1, str(fault)],
    )


def lift(database: Connection) -> None:
    """End the wait but keep the count of faults, as the model has not answered yet."""
    database.execute("UPDATE pause SET until = 0")


def resume(database: Connection) -> None:
    """End the pause and forget the faults, as the model has answered."""
    database.execute("DELETE FROM pause")


def wait_left(database: Connection, *, firm_only: bool) -> float:
    """Return how many seconds of the pause are left.

    A pause that has not begun yet means that the clock was moved back, and counts as over.
    """
    row = database.execute("SELECT since, until FROM pause WHERE firm OR NOT ?", [firm_only]).fetchone()
    at = now().timestamp()
    return float(row["until"]) - at if row and row["since"] - _CLOCK_SLACK <= at < row["until"] else 0


def read(database: Connection, settings: Settings) -> Meter:
    tokens, calls = _spent(database)
    wait = wait_left(database, firm_only=False)
    counts = dict(database.execute("SELECT status, count(*) FROM jobs GROUP BY 1").fetchall())
    return Meter(
        model=settings.model or "the server's default",
        tokens=tokens,
        cap=settings.model_tokens,
        calls=calls,
        waiting=counts.get("queued", 0) + counts.get("running", 0),
        failed=counts.get("failed", 0),
        paused_until=datetime.fromtimestamp(round(now().timestamp() + wait), UTC) if wait else None,
        reason=next(database.execute("SELECT reason FROM pause"), [""])[0],
    )
