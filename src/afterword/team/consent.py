"""The teams that the person has joined, and the projects that they share.

It is kept in `state/`, where no repository, synced vault or `auto.md` has a say.
The number in each file's name is its format: one that an older Afterword would misread takes the next.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from afterword.core import files
from afterword.core.ids import stable_id
from afterword.core.team import Member
from afterword.home.home import Home


class Team(Struct, frozen=True):
    url: str
    token: str
    member: Member


class Share(Struct, frozen=True, kw_only=True):
    workspace: str
    name: str
    """The project's, on the hub."""
    since: int
    """The journal's clock when it was first shared. Older tombstones are no business of the team's."""
    summaries: bool = False
    sessions: bool = False
    had_sessions: bool = False
    """Whether they were ever shared, and so whether the hub must be told of those taken back."""
    background: bool = False
    is_on: bool = True


class Consent(Struct):
    teams: dict[str, Team] = {}
    """By workspace."""
    shares: dict[str, Share] = {}
    """By project id."""

    def of(self, project: str) -> tuple[Team, Share] | None:
        share = self.shares.get(project)
        if share and share.is_on and share.workspace in self.teams:
            return self.teams[share.workspace], share
        return None


class Progress(Struct):
    synced: datetime | None = None
    fault: str | None = None
    sessions: dict[str, tuple[int, int]] = {}
    """For each session's file, its inode and how much of it has been sent."""
    refused: set[str] = set()
    """The rulings that the hub turned down."""


def load(home: Home) -> Consent:
    return files.require_record(home.path("teams"), Consent) or Consent()


@contextmanager
def changing(home: Home) -> Iterator[Consent]:
    with home.lock("teams", 10):
        yield (consent := load(home))
        files.write_record(home.path("teams"), consent)


def folder(home: Home, project: str, team: Team, share: Share) -> Path:
    """For the copy of the hub's log, the progress, and the outcomes that wait to be sent."""
    return home.path("hub-logs") / stable_id("", project, team.url, share.workspace, share.name)


def progress(folder: Path) -> Progress:
    return files.read_record(folder / "progress.json", Progress) or Progress()


def save_progress(folder: Path, done: Progress) -> None:
    files.write_record(folder / "progress.json", done, durable=False)
