"""How available a memory is, worked out from its deliberate uses by ACT-R's model of human memory.

A memory counts once for each session that used it, so nothing is gained by repeating a use or its evidence.
"""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from math import log1p
from sqlite3 import Connection
from statistics import fmean

from afterword.core.sqlite import AMONG, listed

FEATURES = ("activation", "storage", "spreading")
_DECAY = 0.5
_LEAST_HOURS = 1 / 60
_SPREADING_SOURCES = 10


class UseHistory:
    """The uses in the ledger. A question about any moment is answered only from the uses before it."""

    def __init__(self, database: Connection, projects: Sequence[str]) -> None:
        self._database, self._projects = database, listed(projects)
        self._uses: dict[str, dict[int, float]] = {}
        self._used_in: dict[int | None, list[tuple[str, float]]] = {}

    def features(self, memory_id: str, session: int | None, at: float, idle: float) -> dict[str, float]:
        """Return a memory's features of use at the time `at`, or none if it was never used.

        No feature is negative, so a use never ranks a memory below an unused one. `idle` is how much an hour
        without work counts towards a use's age.
        """
        if not (uses := self._before(memory_id, at)):
            return {}
        ages = (max(self._hours(then, at, idle), _LEAST_HOURS) for then in uses.values())
        return {
            "activation": log1p(sum(age**-_DECAY for age in ages)),
            "storage": log1p(len(uses)),
            "spreading": self._spreading(memory_id, session, at),
        }

    def _before(self, memory_id: str, at: float) -> dict[int, float]:
        """Return the time of each session's first use of the memory, if that was before `at`."""
        if memory_id not in self._uses:
            self._uses[memory_id] = dict(
                self._database.execute(
                    f"""SELECT session, min(at) FROM uses CROSS JOIN sessions ON id = session
                        WHERE memory_id = ? AND project {AMONG} GROUP BY session""",
                    [memory_id, self._projects],
                )
            )
        return {session: then for session, then in self._uses[memory_id].items() if then < at}

    def _spreading(self, memory_id: str, session: int | None, at: float) -> float:
        """Return how often this memory was used together with the ones that this session has used.

        For each of those, take the share of its other sessions that also used this memory. Return the mean.
        """
        if session not in self._used_in:
            used = "SELECT memory_id, min(at) FROM uses WHERE session = ? GROUP BY 1 ORDER BY 2"
            self._used_in[session] = self._database.execute(used, [session]).fetchall()
        sources = [id for id, then in self._used_in[session] if then < at and id != memory_id][
            -_SPREADING_SOURCES:
        ]
        own = self._before(memory_id, at).keys()
        fans = [self._before(id, at).keys() - {session} for id in sources]
        return fmean(len(fan & own) / max(len(fan), 1) for fan in fans) if fans else 0

    def _hours(self, start: float, end: float, idle: float) -> float:
        active = self._active_until(end) - self._active_until(start)
        return (active + idle * (end - start - active)) / 3600

    @cached_property
    def _spells(self) -> list[tuple[float, float, float]]:
        """The spells of work, without overlaps: each one's start, its end, and the active time before it."""
        spells = []
        end = total = 0.0
        ordered = f"SELECT started, ended FROM spells WHERE project {AMONG} ORDER BY started"
        for started, ended in self._database.execute(ordered, [self._projects]):
            if ended > end:
                start = max(started, end)
                spells.append((start, ended, total))
                total = total + ended - start
                end = ended
        return spells

    def _active_until(self, at: float) -> float:
        if not (place := bisect_right(self._spells, at, key=lambda spell: spell[0])):
            return 0
        start, end, before = self._spells[place - 1]
        return before + min(at, end) - start
