"""The playbook, as it is shown to a person."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from afterword.core.ids import stable_id

EntryKind = Literal["wish", "habit", "command", "failing-command", "pitfall"]
ENTRY_FIELD = "playbook"
"""The frontmatter field that marks a memory as an entry of the playbook, and holds the entry's kind."""
INSTRUCTION_FILES = ("CLAUDE.md", "AGENTS.md")


def entry_id(kind: EntryKind, key: str) -> str:
    """Return the id of an entry. The key of a pitfall is its class of error."""
    return stable_id("m", "playbook", kind, key)


class Evidence(Struct, frozen=True):
    """A quote from the event that bears an entry out."""

    id: str
    at: datetime | None
    text: str


class Proof(Struct, frozen=True):
    """In how many sessions the correction or error came, before and after an entry was first handed over."""

    handed_over: datetime
    came_before: int
    sessions_before: int
    came_after: int
    sessions_after: int
    verdict: Literal["less often", "no less often", "too early to tell"]


class PlaybookEntry(Struct, frozen=True, kw_only=True):
    id: str
    kind: EntryKind
    text: str
    sessions: int
    """How many sessions bear it out."""
    first: datetime | None
    last: datetime | None
    quotes: list[Evidence]
    state: Literal["learnt", "pinned", "edited", "dismissed"] = "learnt"
    proof: Proof | None = None
    """There is none until it has been handed over, nor for a command that works."""


class Playbook(Struct, frozen=True):
    entries: list[PlaybookEntry]
    warnings: list[str] = []


class Addition(Struct, frozen=True):
    """What was added to an instruction file, or would be."""

    path: str
    added: list[str]
    """The ids of the entries that the file lacked."""
    diff: str
    mark: str
    """A digest of the change."""
    dry_run: bool
