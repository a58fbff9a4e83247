"""The journal's tombstones, erasures and proposals, which apply on every branch and at every time."""

from afterword.core.ids import stable_id
from afterword.core.records import Event
from afterword.core.values import Value, Values
from afterword.vault import masks
from afterword.vault.journal import Entry


def session_key(session: str) -> str:
    """Return the digest by which the journal refers to a session."""
    return stable_id("s", session)


def is_event(id: str) -> bool:
    return id.startswith("e")


class Rulings:
    """The rulings in force in one scope, built up one journal entry at a time."""

    def __init__(self) -> None:
        self.tombstones: dict[str, Entry] = {}
        """The entries that reject or erase, and that nobody has lifted."""
        self.values = Values[Entry]()
        self.erased_values = Values[Entry]()
        self.erased_ids: set[str] = set()
        """The ids of erased memories, objects and events, and the keys of erased sessions."""
        self.forgotten_events: dict[str, Entry] = {}
        self.proposals: dict[str, Entry] = {}
        self.refused_files: set[str] = set()
        self.undone: set[str] = set()
        """The operations that were undone, and whose events were therefore taken out."""
        self.horizon: dict[str, int] = {}
        """For each chain, the clock up to which its history is compacted."""
        self.masks: dict[str, tuple[str, ...]] = {}
        """The patches that take the secrets out of each masked event."""

    def masked(self, event: Event) -> Event:
        return masks.patched(event, self.masks.get(event.id, ()))

    def fold(self, entry: Entry) -> None:
        """Apply the next journal entry."""
        if entry.op in ("reject", "erase"):
            self.tombstones[entry.hash] = entry
            self._enforce(entry)
        elif entry.op == "lift":
            self._lift(entry.parents)
        elif entry.op == "propose":
            self.proposals[entry.id] = entry
        elif entry.op == "refuse" and entry.channel == "file":
            self.refused_files.add(entry.id)
        elif entry.op == "compact":
            self.horizon |= {chain: max(self.horizon.get(chain, 0), entry.count) for chain in entry.ids}
        elif entry.op == "forget" and is_event(entry.id):
            self.forgotten_events[entry.id] = entry
        elif entry.op == "restore":
            self.forgotten_events.pop(entry.id, None)
        elif entry.op == "withdraw":
            self.undone.add(entry.id)
        elif entry.op == masks.OP and is_event(entry.id):
            self.masks[entry.id] = (*self.masks.get(entry.id, ()), *entry.ids)
        elif entry.op == "reinstate":
            self.undone.discard(entry.id)
        is_retraction = entry.op == "put" and entry.check == "retract"
        if is_retraction or entry.op in ("decline", "reject", "erase", "forget"):
            for id in (entry.id, *entry.ids):
                self.proposals.pop(id, None)

    def _lift(self, hashes: tuple[str, ...]) -> None:
        self.tombstones = {hash: entry for hash, entry in self.tombstones.items() if hash not in hashes}
        self.values = Values()
        self.erased_values = Values()
        self.erased_ids = set()
        for entry in self.tombstones.values():
            self._enforce(entry)

    def _enforce(self, entry: Entry) -> None:
        value = Value(entry.count, entry.digest)
        if entry.digest:
            self.values.add(value, entry, entry.salt, deniable=entry.op == "reject")
        if entry.op == "erase":
            self.erased_ids.update(entry.ids)
            if entry.digest:
                self.erased_values.add(value, entry, entry.salt, deniable=False)

    def has_erased(self, event: str, session: str) -> bool:
        return bool(self.erased_ids) and not self.erased_ids.isdisjoint((event, session_key(session)))

    def has_erased_source(self, source: str) -> bool:
        """Return whether an item of a memory's `sources`, an id or `session:NAME`, was erased."""
        return self.has_erased(source, source.removeprefix("session:"))

    def bars(self, event: Event) -> bool:
        """Return whether an erasure bars this event. Events may hold a value that was only rejected."""
        if self.has_erased(event.id, event.session) or (event.agent and self.has_erased("", event.agent)):
            return True
        return bool(self.erased_values.find(f"{event.shown}\n{event.ref}\n{event.change}"))
