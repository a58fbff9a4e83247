"""The count of hooks that missed their deadline. The hook imports this, so it imports next to nothing."""

import os
import time

DAYS = 7
_MOST_BYTES = 100_000


def _path(home: str) -> str:
    return os.path.join(home, "state", "missed")


def note(home: str) -> None:
    """Record a miss as a line with its time. It never fails."""
    try:
        os.makedirs(os.path.dirname(_path(home)), 0o700, exist_ok=True)
        with open(os.open(_path(home), os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "a+b") as file:
            if file.tell() > _MOST_BYTES:
                kept = b"".join(b"%d\n" % each for each in recent(home)[-_MOST_BYTES // 20 :])
                file.truncate(0)
                file.write(kept)
            file.write(b"%d\n" % time.time())
    except OSError:
        pass


def recent(home: str) -> list[int]:
    """Return the times of the misses in the last `DAYS` days, oldest first."""
    try:
        with open(_path(home), "rb") as file:
            times = [int(line) for line in file.read().split() if line.isdigit() and len(line) < 12]
    except OSError:
        return []
    return [each for each in times if each > time.time() - DAYS * 86400]
