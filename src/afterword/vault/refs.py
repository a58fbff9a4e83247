"""Branches and tags: names for points in a scope's journal."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from afterword.core import files
from afterword.core.errors import NotFound, UsageError
from afterword.core.times import parse_local
from afterword.vault.journal import Entry, Journal

MAIN = "main"
DREAM = "dream"


class Point(Struct, frozen=True):
    """A point in a scope's history, given as the set of journal entries that count there.

    Entries that arrive later from another replica never move a fixed point.
    """

    lines: dict[str, dict[str, int] | None]
    """For each branch's id ("" is main): the last clock that counts in each chain, or None for all."""
    at: datetime | None = None
    """When the point was fixed, or None for the tip of a branch."""

    @property
    def branch(self) -> str:
        """The id of the branch that the point is on."""
        return list(self.lines)[-1]

    def counts(self, entry: Entry, journal: Journal) -> bool:
        if entry.branch not in self.lines:
            return False
        tips = self.lines[entry.branch]
        return tips is None or entry.clock <= tips.get(journal.chain_of[entry.hash], 0)

    def fixed(self, tips: dict[str, int], at: datetime) -> "Point":
        """Return this point with each line that still grows cut off at `tips`."""
        return Point({id: tips if old is None else old for id, old in self.lines.items()}, self.at or at)


HEAD = Point({"": None})


class Ref(Struct, frozen=True):
    id: str
    name: str
    kind: Literal["branch", "tag"]
    point: Point
    made: datetime
    deleted: bool = False


def load(path: Path) -> list[Ref]:
    return files.require_record(path, list[Ref]) or []


def named(refs: list[Ref], name: str) -> Ref | None:
    return next((ref for ref in refs if not ref.deleted and ref.name.casefold() == name.casefold()), None)


def entry_named(journal: Journal, name: str) -> Entry | None:
    found = [entry for entry in journal.entries if entry.is_named(name)]
    return found[0] if len(found) == 1 else None


def resolve(refs: list[Ref], journal: Journal, name: str) -> Point:
    """Return the point that `name` stands for: a branch, a tag, a journal entry or a time."""
    if name == MAIN:
        return HEAD
    if ref := named(refs, name):
        return ref.point
    if entry := entry_named(journal, name):
        line = next((ref.point for ref in refs if ref.id == entry.branch), HEAD)
        return line.fixed(journal.tips(journal.entries.index(entry) + 1), entry.at)
    try:
        return at_time(journal, parse_local(name, end_of_day=True))
    except UsageError:
        raise NotFound(
            f"{name[:40]!r} is no branch, tag, entry or time. `afterword branch`, `tag` and `log` list them."
        ) from None


def at_time(journal: Journal, moment: datetime) -> Point:
    tips = {journal.chain_of[entry.hash]: entry.clock for entry in journal.entries if entry.at <= moment}
    return HEAD.fixed(tips, moment)
