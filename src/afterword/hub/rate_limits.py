"""Limits on the rate of requests. Each hub keeps its own, in memory."""

import threading
import time
from collections.abc import Hashable

_BURST_SECONDS = 10
_MAX_CALLERS = 100_000


class RateLimiter:
    """Lets each caller make `rate` requests a second, with bursts of up to ten seconds' worth."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._lock = threading.Lock()
        self._busy_until: dict[Hashable, float] = {}

    def is_over(self, caller: Hashable) -> bool:
        """Return whether the caller is over the limit."""
        return self._busy_until.get(caller, 0) - time.monotonic() > _BURST_SECONDS

    def count(self, caller: Hashable) -> None:
        """Count one request against the caller."""
        with self._lock:
            if len(self._busy_until) >= _MAX_CALLERS:
                self._busy_until.clear()
            self._busy_until[caller] = max(self._busy_until.get(caller, 0), time.monotonic()) + 1 / self.rate
