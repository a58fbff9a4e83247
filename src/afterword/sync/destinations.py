"""The destinations that the person has agreed to, and how the last sync with each went.

This is kept in `state/`, where no repository, synced vault or `auto.md` has a say.
"""

import os
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from afterword.core import files
from afterword.core.errors import UsageError
from afterword.core.ids import stable_id
from afterword.core.sync import DestinationStatus
from afterword.home.call import Call
from afterword.home.home import Home

_REMOTE = re.compile(r"((?:\w[\w.@-]*@)?(?:\w[\w.-]*|\[[0-9A-Fa-f:.]+\])):(.*)", re.S)


class Destination(Struct, frozen=True, omit_defaults=True):
    place: str
    """An absolute path, or HOST:PATH."""
    key: str = ""
    background: bool = False
    only: tuple[str, ...] = ()
    """The names of the projects that it gets. If there are none, it gets every project."""

    @property
    def remote(self) -> tuple[str, str] | None:
        """The host and the path there, or None for a folder on this machine."""
        found = None if os.path.splitdrive(self.place)[0] else _REMOTE.fullmatch(self.place)
        return (re.sub(r"[][]", "", found[1]), found[2]) if found else None


def place_of(call: Call, given: str) -> str:
    """Return the one spelling by which a destination is known."""
    if remote := Destination(given).remote:
        if remote[1].startswith("//") or not remote[1].strip("/~"):
            raise UsageError(
                f"{given[:80]!r} names no folder. Write FOLDER or HOST:PATH, as in desk:afterword-sync."
            )
        return given.rstrip("/")
    if not given.strip():
        raise UsageError("the destination is empty. Write FOLDER or HOST:PATH.")
    path = Path(call.cwd, os.path.expanduser(given)).resolve()
    for own in (call.home.vault.root, Path(call.home.settings.home)):
        if path.is_relative_to(own.resolve()):
            raise UsageError(f"{path} is inside {own}. Choose a folder outside it.")
    if path.is_file():
        raise UsageError(f"{path} is a file. Name a folder.")
    return str(path)


def load(home: Home) -> dict[str, Destination]:
    known = files.require_record(home.path("destinations"), list[Destination]) or []
    return {each.place: each for each in known}


def is_known(call: Call, given: str) -> bool:
    return place_of(call, given) in load(call.home)


def keep(home: Home, destination: Destination) -> None:
    known = load(home)
    if known.get(destination.place) != destination:
        files.write_record(home.path("destinations"), [*(known | {destination.place: destination}).values()])


def drop(home: Home, place: str) -> None:
    files.write_record(home.path("destinations"), [d for d in load(home).values() if d.place != place])
    shutil.rmtree(records_of(home, place), ignore_errors=True)


def records_of(home: Home, place: str) -> Path:
    """Return the folder that has a destination's progress and the outcome of its last sync."""
    return home.path("sync-progress") / stable_id("", place, home.settings.vault)


def record_outcome(home: Home, place: str, fault: str | None) -> None:
    folder = files.make_folder(records_of(home, place))
    if fault:
        files.write_record(folder / "fault.json", fault, durable=False)
    else:
        (folder / "fault.json").unlink(missing_ok=True)
        (folder / "worked").touch()


def states(home: Home) -> list[DestinationStatus]:
    found = []
    for each in load(home).values():
        folder = records_of(home, each.place)
        seconds = files.time_in(files.stamp(folder / "worked")) // 10**9
        worked = datetime.fromtimestamp(seconds, UTC) if seconds else None
        fault = files.read_record(folder / "fault.json", str)
        found.append(DestinationStatus(each.place, bool(each.key), each.background, worked, fault))
    return found
