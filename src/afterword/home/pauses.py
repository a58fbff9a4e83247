"""Times when the person asked not to be recorded. They are kept, so that no later import brings them in."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from afterword.core import files

Where = Literal["session", "folder", "everywhere"]
FILE = "pauses-1.json"


class Pause(Struct, frozen=True):
    where: Where
    target: str
    start: datetime
    end: datetime | None = None

    def reaches(self, session: str, cwd: str) -> bool:
        if self.where == "folder":
            return bool(cwd) and Path(cwd).resolve().is_relative_to(self.target)
        return self.where == "everywhere" or self.target == session


def load(state: Path) -> list[Pause]:
    return files.require_record(state / FILE, list[Pause]) or []


def covers(pauses: Sequence[Pause], at: datetime | None) -> bool:
    """With no time to go by, any pause counts."""
    return any(not at or (pause.start <= at and (not pause.end or at < pause.end)) for pause in pauses)


def begin(state: Path, pause: Pause) -> None:
    with files.locked(state / "locks" / "pauses", 10):
        pauses = load(state)
        if not any(not old.end and (old.where, old.target) == (pause.where, pause.target) for old in pauses):
            files.write_record(state / FILE, [*pauses, pause])


def end(state: Path, ending: Sequence[Pause], now: datetime) -> None:
    with files.locked(state / "locks" / "pauses", 10):
        files.write_record(state / FILE, [replace(p, end=now) if p in ending else p for p in load(state)])
