"""Comparing the conversations that were given memory with those that were not."""

from collections.abc import Sequence
from math import ceil, sqrt
from sqlite3 import Connection
from statistics import fmean
from typing import Literal

from afterword.core.measurements import Effect, Holdout
from afterword.experiments import intervals

MEASURES = ("tool_calls", "failed_commands", "dead_ends", "tokens")
_LEAST_PER_ARM = 10
_CAP_QUANTILE = 0.95
_WORTH_FINDING = 0.25
"""The smallest effect that a trial should be able to find, as a share of the mean."""
_POWER = 0.84
"""The normal quantile for finding an effect four times in five."""


def report(database: Connection, running_share: float) -> Holdout:
    """Return the holdout's effect on each measure. `running_share` is 0 if no trial is running.

    Only conversations that were drawn with the same share are compared, as work differs from one period to
    the next.
    """
    latest = database.execute("SELECT holdout FROM sessions WHERE holdout ORDER BY id DESC").fetchone()
    share = running_share or (latest[0] if latest else 0)
    rows = database.execute(
        f"""SELECT held_out, {", ".join(f"sum({name}) AS {name}" for name in MEASURES)}
            FROM sessions JOIN transcripts ON session = id
            WHERE holdout AND holdout = ? AND ended IS NOT NULL GROUP BY id""",
        [share],
    ).fetchall()
    arms = [[row for row in rows if row["held_out"] == held_out] for held_out in (False, True)]
    effects = {}
    for name in MEASURES:
        # No tokens means that the transcript does not count them.
        given, withheld = ([row[name] for row in arm if row[name] or name != "tokens"] for arm in arms)
        effects[name] = effect(given, withheld, share)
    return Holdout(
        running=bool(running_share),
        share=share,
        with_memory=len(arms[0]),
        without=len(arms[1]),
        effects=effects,
    )


def effect(given: Sequence[float], withheld: Sequence[float], share: float) -> Effect:
    """Compare one measure between the conversations that were given memory and those that were not.

    The largest twentieth of all values is capped, or one long conversation would drown the rest.
    """
    count = len(given) + len(withheld)
    cap = max(sorted([*given, *withheld])[int(_CAP_QUANTILE * (count - 1))], 1) if count else 0
    arms = [[min(value, cap) for value in arm] for arm in (given, withheld)]
    with_memory, without = (round(fmean(arm), 3) if arm else None for arm in arms)
    difference = None
    verdict: Literal["fewer", "more", "undecided"] = "undecided"
    is_enough = min(map(len, arms)) >= _LEAST_PER_ARM and any(map(any, arms))
    if with_memory is None or without is None or not is_enough:
        more = _short_of_least(len(given), len(withheld), share)
    else:
        change = with_memory - without
        error = _standard_error(arms, (with_memory, without))
        z = intervals.anytime_z(count, intervals.ALPHA / len(MEASURES))
        difference = intervals.estimate(change, change - z * error, change + z * error)
        if difference.high < 0 or difference.low > 0:
            verdict = "fewer" if change < 0 else "more"
            more = 0
        else:
            wanted = _WORTH_FINDING * fmean([*arms[0], *arms[1]])
            more = max(0, ceil(count * ((z + _POWER) * error / wanted) ** 2) - count) if wanted else None
    return Effect(
        with_memory=with_memory, without=without, difference=difference, verdict=verdict, more_needed=more
    )


def _short_of_least(given: int, withheld: int, share: float) -> int | None:
    """Return how many more conversations would fill both arms, or None if they are full or no trial ran."""
    if not share:
        return None
    return max(ceil(max(_LEAST_PER_ARM - withheld, 0) / share), _LEAST_PER_ARM - given) or None


def _standard_error(arms: Sequence[Sequence[float]], means: Sequence[float]) -> float:
    """Return the standard error of the difference between the arms' means.

    A small arm of skewed counts often looks steadier than it is, so the pooled spread is a floor.
    """
    squares = [sum((value - mean) ** 2 for value in arm) for arm, mean in zip(arms, means, strict=True)]
    pooled = sum(squares) / (sum(map(len, arms)) - 2) * sum(1 / len(arm) for arm in arms)
    apart = sum(each / (len(arm) - 1) / len(arm) for each, arm in zip(squares, arms, strict=True))
    return sqrt(max(pooled, apart))
