"""The claims that learning takes, and the results that it returns."""

from datetime import datetime
from typing import Literal

from msgspec import Struct


class Claim(Struct, frozen=True, forbid_unknown_fields=True):
    """Something that an agent says a session has shown."""

    text: str
    turn: str
    quote: str = ""
    kind: str = "fact"
    command: str = ""
    """The command that succeeded in that turn, if the claim is to be verified by it."""


class Dropped(Struct, frozen=True):
    """Something that learning did not store, and why."""

    text: str
    reason: str


class Learned(Struct):
    stored: list[str] = []
    """The ids of the memories that were written or changed."""
    dropped: list[Dropped] = []
    branch: str | None = None
    calls: int = 0
    replayed: int = 0
    warnings: list[str] = []

    def add(self, other: "Learned") -> None:
        self.stored += [id for id in other.stored if id not in self.stored]
        self.dropped += other.dropped
        self.warnings += other.warnings
        self.calls += other.calls
        self.replayed += other.replayed
        self.branch = other.branch or self.branch


class Turn(Struct, frozen=True):
    id: str
    speaker: str
    text: str


class Job(Struct, frozen=True, kw_only=True):
    """A model job: one queued task for the language model."""

    id: int
    project: str
    kind: str
    subject: str
    status: Literal["queued", "running", "done", "failed"]
    attempts: int
    queued: datetime
    error: str
    result: Learned | None


class SkillVersion(Struct, frozen=True, kw_only=True):
    version: int
    id: str
    status: str
    """`proposed`, `approved`, `on trial`, `applied`, `reverted` or `withdrawn`."""
    description: str
    body: str
    author: str
    at: datetime
    sources: tuple[str, ...]
    reason: str
    successes: int
    """How many uses were judged to have gone well while this version was on trial."""


class Skill(Struct, frozen=True, kw_only=True):
    name: str
    status: str
    """The status of the version in use; or else `proposed`, `uninstalled` or `retired`."""
    current: int | None
    everywhere: bool
    versions: list[SkillVersion]
    installed: list[str]
    warnings: list[str] = []
