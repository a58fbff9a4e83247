"""What the calls that correct and arrange a vault return. No hook needs them, or pays to load them."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from afterword.model.results import Detail


@dataclass(frozen=True, slots=True)
class Waiting:
    """Something for a person to rule on."""

    id: str
    action: str
    """What approving it does: `keep` for a held memory; else `forget`, `retract`, `reject` or `erase`."""
    by: str
    at: datetime
    item: Detail
    contests: list[Detail]
    """For an erasure, the other memories that would go with it."""
    diff: str
    events: int = 0
    """How many turns an erasure would take."""


@dataclass(slots=True)
class Erasure:
    memories: list[str] = field(default_factory=list)
    versions: int = 0
    events: int = 0
    held: list[str] = field(default_factory=list)
    """Memories that were derived from what is erased and from something else. They wait for review."""
    unreached: list[str] = field(default_factory=list)
    """Where copies may remain."""
    dry_run: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class LogEntry:
    entry: str
    operation: str
    """Shared by the entries of one command, such as an import."""
    at: datetime
    op: str
    ids: list[str]
    author: str
    role: str
    for_person: bool
    channel: str
    trust: str
    reason: str
    count: int
    branch: str
    everywhere: bool


@dataclass(frozen=True, slots=True)
class RefInfo:
    name: str
    made: datetime | None


@dataclass(frozen=True, slots=True)
class Difference:
    id: str
    change: Literal["added", "changed", "removed"]
    title: str
    diff: str


@dataclass(frozen=True, slots=True)
class Merge:
    changes: list[Difference]
    conflicts: list[Difference]
    """If there are any, nothing was changed."""
    dry_run: bool


@dataclass(frozen=True, slots=True)
class Undoing:
    memories: list[str]
    events: int
    others: int
    """Tombstones, branches and tags."""
    dry_run: bool


@dataclass(frozen=True, slots=True)
class Compaction:
    kept: int
    squashed: int
    """Versions that no read reaches any more, and that `gc` will sweep."""
    dry_run: bool


@dataclass(slots=True)
class Collection:
    reachable: int = 0
    swept: int = 0
    spared: int = 0
    """Unreachable, but young."""
    bytes: int = 0
    dry_run: bool = False


@dataclass(frozen=True, slots=True)
class Archive:
    path: str
    projects: list[str]
    memories: int
    events: int


@dataclass(frozen=True, slots=True)
class Violation:
    project: str
    id: str
    reason: str


@dataclass(frozen=True, slots=True)
class Declared:
    status: Literal["declared", "refused"]
    violators: list[Violation]
    """If the declaration was taken, they were retired."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Tracked:
    """A rule, a goal or a KPI."""

    id: str
    text: str
    status: str = ""
    version: int = 1
    owner: str = ""
    target: float | None = None
    current: float | None = None
    unit: str = ""
    history: list[tuple[datetime, str]] = field(default_factory=list)
    """A rule's wordings, or a KPI's values, oldest first."""


@dataclass(frozen=True, slots=True)
class Source:
    """Something on this machine that can be imported."""

    sort: str
    path: str
