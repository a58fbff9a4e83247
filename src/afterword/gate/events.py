"""Storing events."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from afterword.gate.checks import admit_event
from afterword.gate.gate import WAIT, Gate
from afterword.model.errors import Refused
from afterword.model.ids import random_id
from afterword.model.records import Caller, Event
from afterword.vault import sessions


@dataclass(slots=True)
class Known:
    """The ids in a session's file that matter, up to an offset; so the file needn't be read again."""

    offset: int = 0
    ids: set[str] = field(default_factory=set)


class Recorder:
    """One operation that stores events, in as many slices as it takes."""

    def __init__(self, gate: Gate, caller: Caller, *, batch: str = "", dry_run: bool = False) -> None:
        self.gate, self.caller, self.dry_run = gate, caller, dry_run
        self.batch = batch or random_id("b")
        self.known: dict[str, Known] = defaultdict(Known)
        self._refusals: Counter[str] = Counter()

    def resume(self, name: str, known: Known) -> None:
        """Go on from what an earlier operation knew of a session's file, unless the file has shrunk since."""
        file = self.gate.scope.file(name)
        if known.offset > (file.stat().st_size if file.exists() else 0):
            known.offset, known.ids = 0, set()
        self.known.setdefault(name, known)

    def admit(self, event: Event) -> Event:
        try:
            return admit_event(event, self.batch)
        except Refused as refusal:
            self._refusals[refusal.check] += 1
            raise

    def store(self, admitted: Iterable[Event], wait: float = WAIT) -> int:
        """Append those that are new, and return how many they were."""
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
                with writer.appending(fresh):
                    for name, events in fresh.items():
                        self.known[name].offset = writer.append(name, events)
                    writer.log([writer.entry("events", count=count)])
            writer.log([writer.entry("refuse", check=check, count=n) for check, n in self._refusals.items()])
            self._refusals.clear()
        return count

    def _new(self, name: str, events: list[Event]) -> list[Event]:
        known = self.known[name]
        for end, stored in sessions.read(self.gate.scope.file(name), known.offset):
            known.offset = end
            if stored:
                known.ids.add(stored.id)
        new = {event.id: event for event in events if event.id not in known.ids}
        for event in sessions.events_in(sessions.withdrawn(self.gate.scope)) if self.caller.unasked else ():
            new.pop(event.id, None)
        for rulings in (gate.scope.rulings for gate in self.gate.visible if gate.scope.rulings.tombstones):
            for id in [id for id, event in new.items() if rulings.bars(event)]:
                self._refusals["tombstone"] += 1
                del new[id]
        known.ids.update(new)
        return list(new.values())
