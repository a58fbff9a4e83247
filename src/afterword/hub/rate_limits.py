"""Limits on the rate of requests. Each hub keeps its own, in memory."""

import threading
import time
from collections.abc import Hashable

_BURST_SECONDS = 10
_CALLERS = 100_000


class Pace:
    """Each caller may make `rate` requests in a second, and ten seconds' worth at once."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._lock = threading.Lock()
        self._busy_until: dict[Hashable, float] = {}

    def is_over(self, caller: Hashable) -> bool:
        return self._busy_until.get(caller, 0) - time.monotonic() > _BURST_SECONDS

    def count(self, caller: Hashable) -> None:
        with self._lock:
            if len(self._busy_until) >= _CALLERS:
                self._busy_until.clear()
            self._busy_until[caller] = max(self._busy_until.get(caller, 0), time.monotonic()) + 1 / self.rate
