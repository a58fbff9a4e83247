"""What the journal says that holds on every branch and at every time: tombstones, erasures, proposals."""

from afterword.core.ids import stable_id
from afterword.core.records import Event
from afterword.core.values import Value, Values
from afterword.vault.journal import Entry


def session_key(session: str) -> str:
    return stable_id("s", session)


def is_event(id: str) -> bool:
    return id.startswith("e")


class Rulings:
    def __init__(self) -> None:
        self.tombstones: dict[str, Entry] = {}
        """The entries that reject or erase, and that nobody has lifted."""
        self.values = Values[Entry]()
        self.erased_values = Values[Entry]()
        self.erased_ids: set[str] = set()
        """Of memories, objects and events, and the keys of sessions."""
        self.forgotten_events: dict[str, Entry] = {}
        self.proposals: dict[str, Entry] = {}
        self.refused_files: set[str] = set()
        self.undone: set[str] = set()
        """The batches whose events were taken out."""
        self.horizon: dict[str, int] = {}
        """For each chain, the clock up to which its history is compacted."""

    def fold(self, entry: Entry) -> None:
        if entry.op in ("reject", "erase"):
            self.tombstones[entry.hash] = entry
            self._arm(entry)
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
            self._arm(entry)

    def _arm(self, entry: Entry) -> None:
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
        """An id, or a session as a memory's `sources` name one."""
        return self.has_erased(source, source.removeprefix("session:"))

    def bars(self, event: Event) -> bool:
        """Raw history may hold a rejected value, but not an erased one."""
        if self.has_erased(event.id, event.session) or (event.agent and self.has_erased("", event.agent)):
            return True
        return bool(self.erased_values.find(f"{event.shown}\n{event.ref}"))
