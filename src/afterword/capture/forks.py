"""Demoting the turns that a forked session copies from its parent, so that each counts once."""

import time
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from afterword.core.records import COPY, REWOUND, Event
from afterword.gate.events import Recorder
from afterword.hosts.host import Host
from afterword.vault import sessions
from afterword.vault.scope import Scope

_CLOCK_ERROR = 3600
"""How many seconds a file's time and an event's time may disagree by."""


def _key(host: Host, event: Event) -> Hashable:
    """Return what an event has in common with its copies, or None if its copies can't be recognised."""
    origin = event.form != "title" and host.reader.origin_of(event)
    return (origin, event.agent, event.tool, event.form, event.about, event.text) if origin else None


def _written_since(scope: Scope, folder: Path, since: float) -> Iterator[str]:
    for name in sessions.stamps(scope):
        with suppress(FileNotFoundError):
            if (file := scope.file(name)).parent == folder and file.stat().st_mtime >= since:
                yield name


def _related(scope: Scope, host: Host, names: Collection[str]) -> tuple[set[str], set[int]]:
    """Return the files that share events with these or hold copies, and the hashes of those events' keys."""
    holders: dict[int, str] = {}
    related, shared, since = set[str](), set[int](), time.time()

    def note(name: str, event: Event) -> None:
        if (key := _key(host, event)) is None:
            return
        holder = holders.setdefault(hash(key), name) if name in names else holders.get(hash(key))
        if holder and (holder != name or event.demoted == COPY):
            related.update((holder, name))
            shared.add(hash(key))

    for name in names:
        for event in sessions.events_in([scope.file(name)]):
            since = min(since, event.at.timestamp() if event.at else 0)
            note(name, event)
    if holders:  # a file that holds an event was written after it happened
        for name in _written_since(scope, scope.file(min(names)).parent, since - _CLOCK_ERROR):
            for event in sessions.events_in([] if name in names else [scope.file(name)]):
                note(name, event)
    return related, shared


def _marked(
    files: Mapping[str, Sequence[Event]], host: Host, shared: set[int], forgotten: Collection[str]
) -> dict[str, list[Event]]:
    """Return the files' events, with all but one in each group of identical events demoted as copies.

    A forgotten event is chosen as the original, so that none of its group is shown. Otherwise the original
    stays the same, or is in the session that first said something of its own.
    """
    groups: dict[Hashable, list[tuple[str, Event]]] = defaultdict(list)
    parted: dict[str, float] = {}
    for name, events in files.items():
        for event in events:
            if hash(key := _key(host, event)) in shared:
                groups[key].append((name, event))
            elif key and event.at:
                parted.setdefault(name, event.at.timestamp())

    def rank(holder: tuple[str, Event]) -> tuple[bool, bool, bool, float, str]:
        name, event = holder
        is_rewound = event.demoted == REWOUND
        return event.id not in forgotten, is_rewound, bool(event.demoted), parted.get(name, 0), name

    reasons: dict[str, str] = {}
    for group in groups.values():
        original = min(group, key=rank)[0]
        reasons |= {event.id: "" if name == original else COPY for name, event in group}

    def marked(event: Event) -> Event:
        may_change = event.id in reasons and event.demoted in ("", COPY)
        return replace(event, demoted=reasons[event.id]) if may_change else event

    return {name: [*map(marked, events)] for name, events in files.items()}


def demote_copies(recorder: Recorder, host: Host, names: Collection[str], wait: float) -> int:
    """Compare these files of a host's sessions with its others. Return how many events changed."""
    scope = recorder.gate.scope
    related, shared = _related(scope, host, names)
    return recorder.revise(
        related, lambda files: _marked(files, host, shared, scope.rulings.forgotten_events), wait
    )
