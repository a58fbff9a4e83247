"""What `sync` and `status` report about a person's own machines."""

from datetime import datetime

from msgspec import Struct


class Carried(Struct):
    """How much went one way."""

    changes: int = 0
    """Changes to memories, and rulings."""
    events: int = 0


class Exchange(Struct, kw_only=True):
    """One sync with one destination."""

    destination: str
    is_new: bool = False
    """Whether this machine has not synced with it before."""
    is_empty: bool = False
    """Whether no machine had written to it."""
    encrypted: bool = False
    key: str | None = None
    """The key, if `encrypt` was asked for. The other machines need it."""
    background: bool = False
    projects: list[str] = []
    """The projects that the destination gets from this machine. It also gets the global memories."""
    sent: Carried
    received: Carried
    new_projects: list[str] = []
    """The projects that arrived, and that this machine did not have."""
    contested: list[str] = []
    """The memories that were changed on two machines at once. The other change stays in their history."""
    cleared: int = 0
    """How many of the destination's files were replaced because they held something that is erased."""
    waiting: list[str] = []
    """What is wrong with each file that is missing, damaged or half copied."""


class SyncReport(Struct):
    exchanges: list[Exchange] = []
    warnings: list[str] = []


class DestinationStatus(Struct, frozen=True):
    destination: str
    encrypted: bool
    background: bool
    last_worked: datetime | None
    """When a sync last ended with nothing left waiting."""
    fault: str | None
    """What has gone wrong since."""
