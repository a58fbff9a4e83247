"""Counting once the turns that a forked session repeats."""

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


def _key(host: Host, event: Event) -> Hashable:
    """What an event has in common with its copies, or None if there is no telling them."""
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
    """Of the events that are the same, one counts. If any was forgotten it is that one, so none is shown.

    Otherwise it stays the same one, or is that of the session which first said something of its own.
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
        return (
            event.id not in forgotten,
            event.demoted == REWOUND,
            bool(event.demoted),
            parted.get(name, 0),
            name,
        )

    reasons: dict[str, str] = {}
    for group in groups.values():
        original = min(group, key=rank)[0]
        reasons |= {event.id: "" if name == original else COPY for name, event in group}
    return {
        name: [
            replace(each, demoted=reasons[each.id])
            if each.id in reasons and each.demoted in ("", COPY)
            else each
            for each in events
        ]
        for name, events in files.items()
    }


def demote_copies(recorder: Recorder, host: Host, names: Collection[str], wait: float) -> int:
    """Compare these files of a host's sessions with its others. Return how many events changed."""
    scope = recorder.gate.scope
    related, shared = _related(scope, host, names)
    return recorder.revise(
        related, lambda files: _marked(files, host, shared, scope.rulings.forgotten_events), wait
    )
