"""The teams that the person has joined, and the projects that they share.

This record is kept in `state/`, where no repository, synced vault or `auto.md` has a say.
The number in each file's name is its format. A change that an older Afterword would misread needs a new one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from afterword.core import files
from afterword.core.ids import stable_id
from afterword.core.team import Member, Role
from afterword.home.home import Home


class Team(Struct, frozen=True):
    url: str
    token: str
    member: Member


class Share(Struct, frozen=True, kw_only=True):
    """The person's choice of how one project is shared."""

    workspace: str
    name: str
    """The project's name on the hub."""
    since: int
    """The journal's clock when the project was first shared. Older tombstones are not sent."""
    summaries: bool = False
    sessions: bool = False
    had_sessions: bool = False
    """Whether sessions were ever shared, and so whether the hub must be told of events taken back."""
    background: bool = False
    is_on: bool = True


class Consent(Struct):
    teams: dict[str, Team] = {}
    """The teams that were joined, by workspace."""
    shares: dict[str, Share] = {}
    """The projects that are or were shared, by project id."""

    def of(self, project: str) -> tuple[Team, Share] | None:
        """Return the team and the share of the project with this id, or None if it is not shared now."""
        share = self.shares.get(project)
        if share and share.is_on and share.workspace in self.teams:
            return self.teams[share.workspace], share
        return None


class Unreviewed(Struct, frozen=True):
    version: str
    author: str
    at: datetime


class Progress(Struct):
    """How far the syncing of one project has got."""

    synced: datetime | None = None
    fault: str | None = None
    sessions: dict[str, tuple[int, int]] = {}
    """For each session's file, its inode and how much of it has been sent."""
    turns_since: datetime | None = None
    """The turns before this time are too old for the hub. They were never sent, or have expired there."""
    refused: set[str] = set()
    """The operations whose tombstones the hub turned down."""
    role: Role | None = None
    """The member's role at the last sync."""
    to_review: list[Unreviewed] = []
    """Other members' versions that wait for a reviewer, if the member is one."""


def load(home: Home) -> Consent:
    return files.require_record(home.path("teams"), Consent) or Consent()


@contextmanager
def changing(home: Home) -> Iterator[Consent]:
    """Yield the consent under its lock, and save it afterwards."""
    with home.lock("teams", 10):
        yield (consent := load(home))
        files.write_record(home.path("teams"), consent)


def folder(home: Home, project: str, team: Team, share: Share) -> Path:
    """Return the folder for a share's copy of the hub's log, its progress, and its unsent skill outcomes."""
    return home.path("hub-logs") / stable_id("", project, team.url, share.workspace, share.name)


def progress(folder: Path) -> Progress:
    return files.read_record(folder / "progress.json", Progress) or Progress()


def save_progress(folder: Path, done: Progress) -> None:
    files.write_record(folder / "progress.json", done, durable=False)
