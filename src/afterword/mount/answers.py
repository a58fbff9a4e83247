"""The files that a rewritten tool call reads, and the changes that wait for its host to let it run."""

import os
import time
from contextlib import suppress
from pathlib import Path

from afterword.core import files
from afterword.core.settings import Settings

PREFIX = "memory-"
WAITING = ".waiting"
_SECONDS = 600


def folder(settings: Settings) -> Path:
    """With the prefix, a path here holds "afterword/memory", which Claude Code's hooks filter on."""
    return settings.state / "afterword"


def sweep(settings: Settings, seconds: float = _SECONDS) -> None:
    for entry in files.entries(folder(settings)):
        with suppress(OSError):
            if abs(time.time() - entry.stat().st_mtime) >= seconds:
                os.unlink(entry)
