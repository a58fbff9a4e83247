"""What the journal says that holds on every branch and at every time: tombstones, erasures, proposals."""

from collections.abc import Iterator

from afterword.model.ids import stable_id
from afterword.model.records import Event
from afterword.model.values import Value, Values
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
            kept = {hash: old for hash, old in self.tombstones.items() if hash not in entry.parents}
            self.tombstones, self.values, self.erased_values, self.erased_ids = (
                kept,
                Values(),
                Values(),
                set(),
            )
            for old in kept.values():
                self._arm(old)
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
        elif entry.op in ("withdraw", "reinstate"):
            (self.undone.add if entry.op == "withdraw" else self.undone.discard)(entry.id)
        if entry.op in ("decline", "reject", "erase", "forget") or (entry.op, entry.check) == (
            "put",
            "retract",
        ):
            for id in (entry.id, *entry.ids):
                self.proposals.pop(id, None)

    def _arm(self, entry: Entry) -> None:
        if entry.op == "erase":
            self.erased_ids.update(entry.ids)
        for values in self._holders(entry):
            values.add(Value(entry.count, entry.digest), entry, entry.salt, deniable=entry.op == "reject")

    def _holders(self, entry: Entry) -> Iterator[Values[Entry]]:
        if entry.digest:
            yield self.values
        if entry.digest and entry.op == "erase":
            yield self.erased_values

    def has_erased(self, event: str, session: str) -> bool:
        return bool(self.erased_ids) and not self.erased_ids.isdisjoint((event, session_key(session)))

    def has_erased_source(self, source: str) -> bool:
        """An id, or a session as a memory's `sources` name one."""
        return self.has_erased(source, source.removeprefix("session:"))

    def bars(self, event: Event) -> bool:
        """Raw history may hold a rejected value, but not an erased one."""
        return self.has_erased(event.id, event.session) or bool(self.erased_values.find(event.shown))
