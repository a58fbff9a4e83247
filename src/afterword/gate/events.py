"""Storing events."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from afterword.core import files
from afterword.core.deadline import LOCK_WAIT
from afterword.core.errors import Refused
from afterword.core.ids import random_id
from afterword.core.records import Caller, Event
from afterword.gate import rereadings, tombstones
from afterword.gate.checks import admit_event
from afterword.gate.gate import Gate
from afterword.vault import appends, sessions


@dataclass(slots=True)
class Known:
    """The event ids that a session's file holds up to an offset, so that the file needn't be read again."""

    offset: int = 0
    ids: set[str] = field(default_factory=set)
    checksum: int = 0
    """A checksum of the bytes before the offset, which tells whether the file was rewritten since."""
    unmet: set[str] = field(default_factory=set)
    """The ids of stored events that this reading has not come across. It may know them by other ids."""
    twins: rereadings.Twins | None = None

    def __post_init__(self) -> None:
        self.unmet |= self.ids


Revision = Callable[[Mapping[str, Sequence[Event]]], Mapping[str, Sequence[Event]]]
"""A function that takes the events of some files and returns them corrected, with the same ids."""


def is_barred(gate: Gate, event: Event) -> bool:
    """Return whether an erasure in the gate's scope, or a global one, keeps this event out."""
    return any(each.scope.rulings.tombstones and each.scope.rulings.bars(event) for each in gate.visible)


def trimmed(gate: Gate, event: Event) -> Event:
    """Return what those erasures leave of an event that they do not bar."""
    for each in gate.visible:
        event = each.scope.rulings.trim(event)
    return event


class Recorder:
    """One operation that stores events, in as many slices as it takes."""

    def __init__(self, gate: Gate, caller: Caller, *, batch: str = "", dry_run: bool = False) -> None:
        self.gate, self.caller, self.dry_run = gate, caller, dry_run
        self.batch = batch or random_id("b")
        self.known: dict[str, Known] = defaultdict(Known)
        self._former: dict[str, list[str]] = {}
        """For each admitted event, the ids that it may have had when its text was redacted otherwise."""
        self._refusals: Counter[str] = Counter()
        self._barred: list[Event] = []

    def resume(self, name: str, known: Known) -> None:
        """Start from what an earlier operation knew about a session's file."""
        self.known.setdefault(name, known)

    def admit(self, event: Event) -> Event:
        """Return an event as it is to be stored. A refusal is raised, and journalled by the next `store`."""
        try:
            admitted = admit_event(event, self.batch)
        except Refused as refusal:
            self._refusals[refusal.check] += 1
            raise
        if former := rereadings.former_ids(event, admitted):
            self._former[admitted.id] = former
        return admitted

    def store(self, admitted: Iterable[Event], wait: float = LOCK_WAIT) -> int:
        """Append the events that are new, and return their number."""
        by_session = defaultdict(list)
        for event in admitted:
            by_session[event.host, event.session].append(event)
        by_file = {sessions.name_of(*session): events for session, events in by_session.items()}
        if self.dry_run:
            return sum(len(self._new(name, events)) for name, events in by_file.items())
        if not by_file and not self._refusals:
            return 0
        with self.gate.open(self.caller, wait=wait, batch=self.batch) as writer:
            fresh = {name: new for name, events in by_file.items() if (new := self._new(name, events))}
            if count := sum(map(len, fresh.values())):
                scope = self.gate.scope
                before = sessions.folder_stamps(scope)
                with writer.appending(fresh):
                    for name, events in fresh.items():
                        self._advance(name, writer.append(name, events))
                    writer.log([writer.entry("events", count=count)])
                entry = scope.journal.chains[f"{self.gate.vault.replica}.jsonl"].last
                appends.note(scope, entry, before, sessions.folder_stamps(scope), fresh)
            writer.log([writer.entry("refuse", check=check, count=n) for check, n in self._refusals.items()])
            self._refusals.clear()
            tombstones.extend_to(writer, self._barred)
            self._barred.clear()
        return count

    def revise(self, names: Collection[str], revision: Revision, wait: float = LOCK_WAIT) -> int:
        """Change or reorder stored events, and return how many were changed."""
        revised, count = self._revised(names, revision)
        if self.dry_run or not revised:
            return count
        with self.gate.open(self.caller, wait=wait, batch=self.batch) as writer:
            revised, count = self._revised(names, revision)  # read again, now that the lock is held
            for name, events in revised.items():
                writer.revise(name, events)
            writer.log([writer.entry("revise", count=count)] if count else [])
        return count

    def _revised(self, names: Collection[str], revision: Revision) -> tuple[dict[str, list[Event]], int]:
        stored = {name: list(sessions.events_in([self.gate.scope.file(name)])) for name in sorted(names)}
        revised, count = {}, 0
        for name, events in revision(stored).items():
            if events == stored[name]:
                continue
            unchanged, old = set(stored[name]), {event.id: event for event in stored[name]}
            allowed = [each if each in unchanged else self._corrected(old[each.id], each) for each in events]
            if allowed != stored[name]:
                revised[name] = allowed
                count += sum(each not in unchanged for each in allowed)
        return revised, count

    def _corrected(self, old: Event, new: Event) -> Event:
        if is_barred(self.gate, new) or (new := trimmed(self.gate, new)) == old:
            return old
        return replace(new, revision=old.revision + 1)

    def is_ruled_out(self, id: str) -> bool:
        """Return whether an event has been forgotten or erased."""
        rulings = self.gate.scope.rulings
        return id in rulings.forgotten_events or id in rulings.erased_ids

    def _advance(self, name: str, offset: int) -> None:
        """Note that a session's file is known up to `offset`."""
        known = self.known[name]
        known.offset, known.checksum = offset, files.checksum_before(self.gate.scope.file(name), offset)

    def _is_reread(self, event: Event, known: Known, name: str) -> bool:
        """Return whether an event is stored or ruled out under the id that another redaction gave it."""
        for id in self._former.get(event.id, ()):
            if id in known.ids or self.is_ruled_out(id):
                known.unmet.discard(id)
                return True
        if not known.unmet:
            return False
        if not known.twins:
            stored = sessions.events_in([self.gate.scope.file(name)])
            known.twins = rereadings.Twins(each for each in stored if each.id in known.unmet)
        twin = known.twins.of(event, known.unmet)
        known.unmet.discard(twin or "")
        return bool(twin)

    def _new(self, name: str, events: list[Event]) -> list[Event]:
        """Return the events that the file lacks and no tombstone bars, and count them as known."""
        known, file = self.known[name], self.gate.scope.file(name)
        if known.offset and (
            not known.checksum or files.checksum_before(file, known.offset) != known.checksum
        ):
            known.offset, known.ids = 0, set()
        for end, stored in sessions.read(file, known.offset):
            known.offset = end
            if stored:
                known.ids.add(stored.id)
                known.unmet.add(stored.id)
        self._advance(name, known.offset)
        new = {event.id: event for event in events if event.id not in known.ids}
        for event in sessions.events_in(sessions.withdrawn(self.gate.scope)) if self.caller.unasked else ():
            new.pop(event.id, None)
            known.ids.add(event.id)
        known.unmet.difference_update(event.id for event in events)
        for id in [id for id, event in new.items() if self._is_reread(event, known, name)]:
            known.ids.add(new.pop(id).id)
        for id in [id for id, event in new.items() if is_barred(self.gate, event)]:
            self._refusals["tombstone"] += 1
            self._barred.append(new.pop(id))
        known.ids.update(new)
        return [trimmed(self.gate, event) for event in new.values()]
