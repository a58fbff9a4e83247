"""How long a call may work, and how long it may wait for a lock."""

import math
import time
from typing import NamedTuple

LOCK_WAIT = 30.0
clock = time.monotonic
"""Tests put another clock here."""


class Deadline(NamedTuple):
    """A deadline stops new work from starting. It never interrupts a step, so nothing is left half done."""

    at: float = math.inf
    wait: float = LOCK_WAIT
    """The seconds to wait for any one lock."""
    pace: float = 1
    """How many times its usual time each step may take, as when a person has given hooks longer."""

    @classmethod
    def after(cls, seconds: float, wait: float = LOCK_WAIT) -> "Deadline":
        return cls(clock() + seconds, wait)

    def within(self, seconds: float) -> "Deadline":
        """Return the deadline for one step, which may take `seconds` at most."""
        return self._replace(at=min(self.at, clock() + seconds * self.pace))

    def later(self, seconds: float) -> "Deadline":
        return self._replace(at=self.at + seconds * self.pace)

    @property
    def is_set(self) -> bool:
        return self.at != math.inf

    @property
    def left(self) -> float:
        return self.at - clock()

    @property
    def has_passed(self) -> bool:
        return self.left < 0


NO_DEADLINE = Deadline()
