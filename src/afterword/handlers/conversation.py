"""What a running conversation has been shown, and which files it is working on."""

import os
import time
from pathlib import Path

from msgspec import Struct

from afterword.core import files
from afterword.core.ids import stable_id

_FOLDER = "conversations-1"
_IDLE_SECONDS = 30 * 86400


class Conversation(Struct, omit_defaults=True):
    shown: list[int] = []
    files: list[str] = []
    told: list[str] = []
    """The memories that it was handed at its start."""
    ruled: list[str] = []
    """Those that it was handed at a tool call, each with a digest of the line or the subagent's id."""
    compacted: bool = False
    """It was compacted, and has had no start pack since. Some hosts compact as they exit."""


def _path(state: Path, session: str) -> Path:
    return state / _FOLDER / stable_id("c", session)


def load(state: Path, session: str) -> Conversation:
    return (files.read_record(_path(state, session), Conversation) if session else None) or Conversation()


def save(state: Path, session: str, conversation: Conversation) -> None:
    if session:
        files.write_record(_path(state, session), conversation, durable=False)


def reset(state: Path, session: str) -> None:
    _path(state, session).unlink(missing_ok=True)


def sweep(state: Path) -> None:
    for entry in files.entries(state / _FOLDER):
        if time.time() - os.path.getmtime(entry) > _IDLE_SECONDS:
            Path(entry).unlink(missing_ok=True)
