"""The folder of the mount's answers to tool calls.

It holds the files that rewritten tool calls read, and the changes that wait for the host to let a tool call
run.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from afterword.core import files
from afterword.home.home import Home

PREFIX = "memory-"
WAITING = ".waiting"
"""The suffix of a file that holds waiting changes."""
_KEPT_SECONDS = 600


def folder(home: Home) -> Path:
    """Return the folder of answers.

    With `PREFIX`, a path in it contains "afterword/memory", which Claude Code's hooks filter on.
    """
    return home.path("mount-answers")


def sweep(home: Home) -> None:
    """Delete the answers and waiting changes that are too old to be used."""
    for entry in files.entries(folder(home)):
        with suppress(OSError):
            if abs(time.time() - entry.stat().st_mtime) >= _KEPT_SECONDS:
                os.unlink(entry)
