"""Joining another replica's events to a scope's sessions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from afterword.core.records import Caller, Event
from afterword.gate import withdrawals
from afterword.gate.events import is_barred, trimmed
from afterword.gate.gate import Gate
from afterword.vault import sessions
from afterword.vault.writer import Writer

ABSORB = "absorb"
"""The journal entry that says that something came in from another replica."""


def join_files(gate: Gate, caller: Caller, paths: Iterable[Path]) -> None:
    """Join the events in these files, taking the lock once for each."""
    for path in paths:
        with gate.open(caller) as writer:
            if count := join(gate, writer, sessions.events_in([path])):
                writer.log([writer.entry(ABSORB, count=count)])


def join(gate: Gate, writer: Writer, events: Iterable[Event]) -> int:
    """Store the events that are new or corrected, and return their number. The caller journals them.

    An event that an erasure bars is dropped, and one whose operation was undone is set aside.
    """
    by_file = defaultdict(list)
    for event in events:
        if not is_barred(gate, event):
            by_file[sessions.name_of(event.host, event.session)].append(trimmed(gate, event))
    count = sum(_join_session(writer, name, theirs) for name, theirs in by_file.items())
    for batch in gate.scope.rulings.undone & {event.batch for some in by_file.values() for event in some}:
        withdrawals.set_aside(writer, batch, map(gate.scope.file, by_file))
    return count


def _join_session(writer: Writer, name: str, theirs: Sequence[Event]) -> int:
    stored = list(sessions.events_in([writer.scope.file(name)]))
    merged = {event.id: event for event in stored}
    taken = {each.id: each for each in theirs if each.id not in merged or _replaces(each, merged[each.id])}
    if not taken:
        return 0
    ordered = sessions.in_order(list((merged | taken).values()), [event.id for event in theirs])
    if ordered[: len(stored)] == stored:
        writer.append(name, ordered[len(stored) :])
    else:
        writer.revise(name, ordered)
    return len(taken)


def _replaces(theirs: Event, ours: Event) -> bool:
    """Return whether their copy of an event is the more corrected one. Every replica decides a tie alike."""
    if theirs.revision != ours.revision:
        return theirs.revision > ours.revision
    return bool(ours.revision) and msgspec.json.encode(theirs) > msgspec.json.encode(ours)
