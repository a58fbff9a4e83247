"""What a session shows of how work is done, and the entries that many sessions add up to."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from afterword.core.ids import stable_id
from afterword.core.playbook import EntryKind, Evidence, PlaybookEntry, entry_id
from afterword.core.records import Event

Sort = Literal["worked", "broke", "error", "cure", "rule", "correction", "request", "remark"]
_QUOTES = 3


class Sighting(Struct, array_like=True):
    """One thing that an event shows."""

    sort: Sort
    key: str
    """A command's form, an error's class, or the tool call that the person was refusing."""
    text: str
    event: str
    at: datetime | None
    instead: str = ""
    """The command that worked in place of one that broke."""
    vector: bytes = b""

    @property
    def name(self) -> str:
        """An id that holds none of its text."""
        return stable_id("", self.event, self.text)

    @classmethod
    def of(cls, event: Event, sort: Sort, key: str, text: str, instead: str = "") -> "Sighting":
        return cls(sort, key, text, event.id, event.at, instead)


class Observed(Struct, array_like=True):
    """All that one session shows."""

    stamp: str
    """That of the session's file when it was read."""
    at: datetime | None
    sightings: list[Sighting]
    embedder: str = ""
    """The stamp of the embedder that gave the sightings their vectors."""
    session: str = ""
    """The host's id for the session."""
    corrections: str = ""
    """The standing's `corrections` when the sightings' texts were last checked."""
    outdated: list[int] = []
    """The places of the sightings whose texts no longer stood then."""


class Seen(NamedTuple):
    """A sighting, with the number of its session among all, oldest first."""

    session: int
    sighting: Sighting


class Learnt(Struct, frozen=True):
    """An entry, with what it takes to hand it over and to count its effect."""

    entry: PlaybookEntry
    triggers: list[str]
    """The commands before which it is told or, for a pitfall, the class of error at which it is."""
    came_in: list[int]
    """The numbers of the sessions in which the correction or error came."""
    at_start: bool


def seen(sessions: Sequence[Observed], *sorts: Sort) -> list[Seen]:
    """Return the sightings of these sorts, oldest first."""
    return [Seen(n, each) for n, one in enumerate(sessions) for each in one.sightings if each.sort in sorts]


def by_key(some: Iterable[Seen]) -> dict[str, list[Seen]]:
    groups = defaultdict(list)
    for each in some:
        groups[each.sighting.key].append(each)
    return groups


def count_sessions(some: Iterable[Seen]) -> int:
    return len({each.session for each in some})


def learnt(
    kind: EntryKind,
    key: str,
    text: str,
    evidence: Sequence[Seen],
    *,
    source: Sequence[Seen] = (),
    triggers: Iterable[str] = (),
    at_start: bool = True,
) -> Learnt:
    """Make an entry. Its quotes are the `source` of its text, and then its latest other evidence."""
    latest = {each.session: each for each in evidence}
    quoted = {(each.sighting.event, each.sighting.text): each.sighting for each in source}
    for each in reversed(latest.values()):
        if len(quoted) < len(source) + _QUOTES - 1:
            quoted.setdefault((each.sighting.event, each.sighting.text), each.sighting)
    times = [each.sighting.at for each in evidence if each.sighting.at]
    entry = PlaybookEntry(
        id=entry_id(kind, key),
        kind=kind,
        text=text,
        sessions=len(latest),
        first=min(times, default=None),
        last=max(times, default=None),
        quotes=[Evidence(each.event, each.at, each.text) for each in quoted.values()],
    )
    return Learnt(entry, list(triggers), [] if kind == "command" else list(latest), at_start)
