"""The messages between a hub and its clients, and the results of the team commands.

A record that the hub stores refuses an unknown field, as dropping the field would lose it. Any other record
ignores unknown fields, so a later version may add one there if it is safe to ignore.
"""

import hashlib
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

Role = Literal["reader", "writer", "reviewer", "admin"]
ROLES: tuple[Role, ...] = ("reader", "writer", "reviewer", "admin")
Op = Literal["put", "forget", "reject", "erase", "lift", "approve", "withdraw", "success", "failure"]
Key = Annotated[str, Meta(pattern=r"\A[0-9a-z]{0,64}\Z")]
Name = Annotated[str, Meta(pattern=r"\A\w[\w.@-]{0,63}\Z")]
Label = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f]{1,300}\Z")]
Days = Annotated[float, Meta(gt=0, le=36_500)]
DIMENSIONS = 384
Vector = Annotated[bytes, Meta(min_length=DIMENSIONS, max_length=DIMENSIONS)]
"""An embedding, with each dimension as a signed byte."""
BATCH = 500
"""The most changes, objects or passages in one request."""
BODY_BYTES = 8_000_000
PASSAGE_CHARS = 2000
HITS = 100
WORKSPACE_HEADER = "afterword-workspace"
VERSION_HEADER = "afterword-version"


def outranks(one: Role, other: Role) -> bool:
    return ROLES.index(one) > ROLES.index(other)


class Change(Struct, frozen=True, omit_defaults=True, kw_only=True, forbid_unknown_fields=True):
    """An entry in a project's log on the hub. As in a vault's journal, it holds no text.

    Its hash covers the fields in this order, less those that have their default. Neither may ever change.
    """

    format: Literal[1] = 1
    hash: Key = ""
    prev: Key = ""
    """The hash of the change that the same replica sent before this one."""
    replica: Key = ""
    source: Key = ""
    """The hash of the entry in that replica's own journal."""
    op: Op
    id: Key = ""
    object: Key = ""
    parents: tuple[Key, ...] = ()
    """The version that this change edits, or the changes that it rules on."""
    ids: tuple[Key, ...] = ()
    salt: Key = ""
    digest: Key = ""
    count: Annotated[int, Meta(ge=0, le=2**31)] = 0
    by_person: bool = False

    def sealed(self) -> "Change":
        """Return the change with its hash filled in."""
        blank = msgspec.structs.replace(self, hash="")
        return msgspec.structs.replace(self, hash=digest_of(msgspec.json.encode(blank)))


class Logged(Struct, frozen=True, array_like=True):
    seq: int
    change: Change
    author: Name
    at: datetime
    waits: bool
    """Whether the change needs a reviewer's approval."""
    role: Role = "writer"
    """The author's role when they made the change."""


class Text(Struct, frozen=True):
    """An object: one version of a memory."""

    markdown: str
    salt: str


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Nothing(Struct):
    pass


class Push(Struct):
    project: Label
    changes: Annotated[list[Change], Meta(max_length=BATCH)]
    objects: dict[Key, str] = {}
    """The JSON of each object, by its digest."""


class Stored(Struct):
    count: int


class Pull(Struct):
    project: Label
    after: Annotated[int, Meta(ge=0, le=2**62)] = 0
    last: Key = ""
    """The hash that the client has at `after`."""


class Pulled(Struct):
    entries: list[Logged]
    is_anew: bool = False
    """Whether `entries` starts from the beginning, because the hub's log is not the client's.

    That happens after the hub is restored from a backup.
    """
    turns_since: Annotated[datetime, Meta(tz=True)] | None = None
    """The time before which the hub keeps no turn of a session, or None if it keeps them all."""


class Fetch(Struct):
    project: Label
    names: Annotated[list[Key], Meta(max_length=BATCH)]


class Fetched(Struct):
    objects: dict[Key, str]
    looked_at: int
    """How many of the requested names this answer covers, as an answer has a limited size."""


class Passage(Struct, frozen=True, forbid_unknown_fields=True):
    event: Key
    part: Annotated[int, Meta(ge=0, le=30_000)]
    session: Key
    """A digest of the session's id."""
    speaker: Annotated[str, Meta(max_length=1000)]
    at: datetime | None
    text: Annotated[str, Meta(max_length=PASSAGE_CHARS)]
    vector: Vector | None = None


class Passages(Struct):
    project: Label
    model: Label
    passages: Annotated[list[Passage], Meta(max_length=BATCH)]


class Query(Struct):
    project: Label
    text: Annotated[str, Meta(max_length=PASSAGE_CHARS)]
    k: Annotated[int, Meta(ge=1, le=HITS)] = 10
    model: Label = "off"
    vector: Vector | None = None


class Said(Struct, frozen=True):
    """A passage of a teammate's session."""

    id: str
    author: str
    session: str
    speaker: str
    at: datetime | None
    text: str
    score: float


class Member(Struct, frozen=True):
    workspace: str
    name: str
    role: Role


class Invitation(Struct, forbid_unknown_fields=True):
    name: Name
    role: Role = "writer"
    days: Days | None = None


class Token(Struct):
    token: str


class Dismissal(Struct):
    name: Name


class Retention(Struct):
    workspace: Name
    days: Days | None


class Refusal(Struct):
    error: str
    source: str = ""
    """The `source` of the change that the hub refused, if it refused one in particular."""


class Synced(Struct, kw_only=True):
    sent: int = 0
    received: int = 0
    passages: int = 0
    held: list[str] = []
    """The ids of the memories that arrived and wait in `afterword review`."""
    warnings: list[str] = []


class Preview(Struct, frozen=True, kw_only=True):
    """What sharing a project would send to the hub."""

    url: str
    workspace: str
    name: str
    memories: dict[str, str]
    """Titles, by id."""
    events: int
    kept: int
    """How many memories stay here."""


def what_leaves(*, summaries: bool, sessions: bool) -> str:
    if summaries and sessions:
        return "memories, summaries and raw sessions"
    if summaries or sessions:
        return "memories and summaries" if summaries else "memories and raw sessions"
    return "memories"


def when_it_leaves(*, background: bool) -> str:
    return "in the background" if background else "at each `afterword team sync`"


class TeamStatus(Struct, frozen=True, kw_only=True):
    teams: list[str]
    workspace: str | None = None
    url: str | None = None
    name: str | None = None
    """The project's name on the hub."""
    summaries: bool = False
    sessions: bool = False
    background: bool = False
    decided_by: str = ""
    unsent: int = 0
    synced: datetime | None = None
    fault: str | None = None


class Reviewed(Struct, frozen=True, kw_only=True):
    """A version of a rule or skill on the hub."""

    version: str
    id: str
    author: str
    at: datetime
    status: Literal["waiting", "approved", "withdrawn"]
    diff: str
    successes: int
    failures: int
