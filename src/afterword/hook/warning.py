"""Showing a warning about a lasting fault once a day, and not at every prompt."""

import os
import time
import zlib

_QUIET_SECONDS = 86400
_SLOTS = 256


def is_news(home: str, warning: str) -> bool:
    """Return whether this warning has not been shown for a day, and mark it as shown.

    The marks go to the temporary folder if the home can't be written, which is itself worth a warning.
    """
    gist = "".join(c for c in warning.partition("(")[0].partition(": ")[0] if not c.isdigit())
    name = f"{zlib.crc32(gist.encode(errors='replace')) % _SLOTS:02x}"
    temporary = os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp"
    spare = os.path.join(temporary, f"afterword-{zlib.crc32(os.fsencode(home)):08x}")
    for parents in ([home, os.path.join(home, "state"), os.path.join(home, "state", "warned")], [spare]):
        mark = os.path.join(parents[-1], name)
        try:
            if os.path.lexists(mark):
                if abs(time.time() - os.lstat(mark).st_mtime) < _QUIET_SECONDS:
                    return False
                os.unlink(mark)
            for folder in parents:
                os.makedirs(folder, 0o700, exist_ok=True)
            os.close(os.open(mark, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            return True
        except OSError:
            continue
    return False
