"""The readout of what memory cost, and what came of it. It reads only the lasting counts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from sqlite3 import Connection, Row
from statistics import median

from afterword.ledger.database import AMONG, DAY, listed
from afterword.ledger.observations import moment
from afterword.ledger.recalls import HOOKS, KINDS
from afterword.model.measurements import Gaps, MemoryUse, Tally, Unanswered, Usage

_LISTED = 10
_OFTEN = 5
_TRIED = 200


def tally(rows: Sequence[Row]) -> Tally:
    sums = {name: sum(row[name] for row in rows) for name in Tally.__slots__ if name != "unknown"}
    return Tally(**sums, unknown=sums["delivered"] - sums["used"])


def readout(
    database: Connection,
    projects: Sequence[str],
    days: int,
    now: float,
    title_of: Callable[[str], str | None],
) -> Usage:
    """`title_of` gives None for what no longer holds."""
    span = range(int(now // DAY) - days + 1, int(now // DAY) + 1)
    within = listed(projects), span.start * DAY
    rows = database.execute(
        f"SELECT * FROM days WHERE project {AMONG} AND day * {DAY} >= ?", within
    ).fetchall()
    hooked = [row for row in rows if row["kind"] in HOOKS]
    by_kind = {kind: tally(some) for kind in KINDS if (some := [row for row in rows if row["kind"] == kind])}
    spans = database.execute(
        f"SELECT started, coalesce(ended, seen) FROM sessions WHERE project {AMONG} AND seen >= ? ORDER BY 1",
        within,
    ).fetchall()
    unanswered = database.execute(
        f"""SELECT query, count(*) FROM recalls
            WHERE unanswered AND project {AMONG} AND at >= ? AND query != ''
            GROUP BY lower(query) ORDER BY 2 DESC, max(at) DESC LIMIT {_LISTED}""",
        within,
    )

    def memories(test: str, order: str) -> list[MemoryUse]:
        sums = ", ".join(
            f"sum({name}) AS {name}" for name in ("delivered", "opened", "cited", "consumed", "used")
        )
        found = database.execute(
            f"""SELECT memory_id AS id, max(last) AS last, {sums} FROM memories WHERE project {AMONG}
                GROUP BY memory_id HAVING max(last) >= ? AND {test}
                ORDER BY {order}, 2 DESC LIMIT {_TRIED}""",
            within,
        )
        return list(islice(_titled(found.fetchall(), title_of), _LISTED))

    return Usage(
        since=moment(span.start * DAY).date(),
        sessions=len(spans),
        injected=tally(hooked),
        hooks={kind: each for kind, each in by_kind.items() if kind in HOOKS},
        calls={kind: each for kind, each in by_kind.items() if kind not in HOOKS},
        days={moment(day * DAY).date(): tally([row for row in hooked if row["day"] == day]) for day in span},
        unanswered=[Unanswered(*row) for row in unanswered],
        earning=memories("sum(used)", "sum(used) DESC, sum(delivered)"),
        unproven=memories(f"NOT sum(used) AND sum(delivered) >= {_OFTEN}", "sum(delivered) DESC"),
        gaps=_gaps(spans),
    )


def _titled(rows: Iterable[Row], title_of: Callable[[str], str | None]) -> Iterator[MemoryUse]:
    for row in rows:
        if (title := title_of(row["id"])) is not None:
            yield replace(MemoryUse(**dict(row), title=title), last=moment(row["last"]))


def _gaps(spans: Sequence[Row]) -> Gaps:
    gaps, busy_until = [], None
    for start, end in spans:
        if busy_until is not None and start > busy_until:
            gaps.append(round(start - busy_until))
        busy_until = max(end, busy_until or end)
    if not gaps:
        return Gaps(0, None, None, None)
    return Gaps(len(gaps), median(gaps), sorted(gaps)[int(0.9 * len(gaps))], max(gaps))
