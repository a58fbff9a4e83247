"""Estimates with 95% confidence intervals."""

from collections.abc import Sequence
from math import log, sqrt

from afterword.core.measurements import Estimate

Z = 1.96
ALPHA = 0.05
_TIGHTEST_AT = 200
"""The number of observations around which `anytime_z` is smallest."""


def anytime_z(count: int, alpha: float = ALPHA) -> float:
    """Return what to use in place of `Z` for a result that is checked repeatedly until it is significant.

    This is Robbins's normal-mixture boundary: the chance that it is ever crossed by luck is at most alpha.
    """
    spread = 10 * max(count, 1) / _TIGHTEST_AT
    return sqrt((1 + 1 / spread) * log((1 + spread) / alpha**2))


def estimate(value: float, low: float, high: float) -> Estimate:
    return Estimate(round(value, 4), round(low, 4), round(high, 4))


def of_share(part: float, count: int, z: float = Z) -> Estimate:
    """Return a share with Wilson's interval. For a mean of values between 0 and 1, the interval errs wide."""
    if not count:
        return Estimate(0, 0, 1)
    share, pull = part / count, z * z / count
    half = z * sqrt(share * (1 - share) / count + pull / count / 4)
    centre = share + pull / 2
    return estimate(share, max(0, (centre - half) / (1 + pull)), (centre + half) / (1 + pull))


def of_differences(values: Sequence[float], count: int) -> Estimate:
    """Return the mean of `count` differences between -1 and 1. Those that are not in `values` are 0.

    Half an observation at each extreme keeps a handful that happen to agree from looking certain.
    """
    if not count:
        return Estimate(0, -1, 1)
    mean = sum(values) / count
    squares = sum(value * value for value in values) - count * mean * mean + 1
    half = Z * sqrt(squares / max(count - 1, 1) / count)
    return estimate(mean, max(mean - half, -1), min(mean + half, 1))
