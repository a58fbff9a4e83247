"""One project's part of the vault, or the global part, for reading."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from msgspec import Raw, Struct, msgpack

from afterword.core.ids import rival_id
from afterword.core.packed import Packed
from afterword.core.records import Note
from afterword.vault import masks, notes, objects
from afterword.vault.journal import START, Bookmark, Entry, Journal, Position, order, with_stand_ins
from afterword.vault.objects import Version
from afterword.vault.refs import HEAD, Point
from afterword.vault.rulings import Rulings, is_event

DISMISSAL = "dismiss"
MOVED = "moved"
"""Marks a version that only has a new file name, because two replicas gave one name to two memories."""
GLOBAL = "global"
FORGOTTEN = ".forgotten"


class Head(Struct, frozen=True, array_like=True, gc=False):
    """What the journal last said about one memory."""

    put: Entry
    """The entry that stored its current version."""
    chain: str
    """The root of that entry's chain."""
    forgetting: Entry | None = None

    @property
    def last(self) -> Entry:
        return self.forgetting or self.put

    @property
    def live(self) -> bool:
        return not self.forgetting

    @property
    def is_undone(self) -> bool:
        """Whether the memory counts as never made."""
        return not self.live and self.last.check == "undo"

    @property
    def is_rival(self) -> bool:
        """Whether this is only an edit of another memory, which lost to one made at the same time."""
        return self.put.is_from_hub and self.put.id == rival_id(self.put.origin)

    @property
    def is_dismissal(self) -> bool:
        """Whether the memory was stored only to record that an entry of the playbook is dismissed."""
        return self.put.check == DISMISSAL


class Folded(Struct):
    """A scope as its journal had made it at a bookmark. A new process can go on from there."""

    bookmark: Bookmark
    revision: str
    heads: dict[str, Raw]
    ruled: list[Entry]


_HEAD = msgpack.Decoder(Head)


class Scope:
    """The memories and rulings of one project, or the global ones, at one point in the journal."""

    def __init__(self, internals: Path, id: str, folder: Path, point: Point = HEAD) -> None:
        self.id, self.folder, self.internals, self.point = id, folder, internals, point
        self.linked: tuple[str, ...] = ()
        self.objects = internals / "objects" / id
        self.seals = internals / "seals"
        self.pending = internals / "pending" / id
        self.appending = internals / "pending" / f"{id}.events"
        self.arriving = internals / "pending" / f"{id}.chains"
        self.refs = internals / "refs" / f"{id}.json"
        self.journal = Journal(internals / "journal" / id)
        self.folded_before: Callable[[], Folded | None] = lambda: None
        """Returns what another process has folded already. The manifest sets this."""
        self._clear()

    def _clear(self) -> None:
        self.heads = Packed(_HEAD)
        self.rulings = Rulings()
        self.ruled: list[Entry] = []
        """The entries that do more than store or forget a memory, or count events."""
        self.revision = ""
        """A string that changes whenever `heads` or a ruling does."""
        self.position = START
        """How far the journal is folded."""
        self._edition = self.journal.edition

    def at(self, point: Point) -> "Scope":
        """Return a view of this scope on a branch, or as it was at an earlier point."""
        view = Scope(self.internals, self.id, self.folder, point)
        view.journal, view.linked = self.journal, self.linked
        view.refresh()
        return view

    def joined(self, others: Iterable[Entry]) -> "Scope":
        """Return the scope as main would be with these entries added. Nothing is written."""
        both = Scope(self.internals, self.id, self.folder)
        entries = {entry.hash: entry for entry in (*self.journal.entries, *others)}
        for entry in with_stand_ins(sorted(entries.values(), key=order)):
            both.fold(entry)
        return both

    def refresh(self) -> None:
        if not self.journal.chains and (folded := self.folded_before()):
            self._resume(folded)
        self.journal.refresh()
        news = self.journal.since(self.position) if self._edition is self.journal.edition else None
        if news is None:
            news = self.journal.entries
            self._clear()
        for entry in news:
            if entry.op != "events":
                self.fold(entry)
        self.position = self.journal.end

    def folded(self) -> Folded:
        """Return the scope as of its last refresh, for another process to resume."""
        return Folded(self.journal.bookmark(), self.revision, self.heads.encoded(), self.ruled)

    def _resume(self, folded: Folded) -> None:
        if self.journal.skip_to(folded.bookmark):
            self._clear()
            self.heads, self.ruled = Packed(_HEAD, folded.heads), folded.ruled
            self.revision, self.position = folded.revision, folded.bookmark.position
            for entry in self.ruled:
                self.rulings.fold(entry)

    def news_since(self, position: Position) -> list[Entry] | None:
        """Return the entries after a position, or None if they don't tell all that has changed since."""
        news = self.journal.since(position) if self.point == HEAD else None
        if news is None or any(entry.op == masks.OP for entry in news):
            return None
        return news[: self.position.length - position.length]

    def changed_since(self, position: Position) -> set[str] | None:
        """Return the ids of the memories that have changed after a position, or None if any may have."""
        news = self.news_since(position)
        if news is None or any(entry.op in ("erase", "lift") for entry in news):
            return None
        return {entry.id for entry in news if entry.op in ("put", "forget") and not is_event(entry.id)}

    def has_no_erasure_since(self, position: Position) -> bool:
        """Read the journal again, and return whether it is sure that nothing has been erased or masked."""
        self.journal.refresh()
        news = self.journal.since(position)
        return news is not None and not any(entry.op in ("erase", masks.OP) for entry in news)

    def fold(self, entry: Entry) -> None:
        """Apply the next journal entry to the heads and the rulings."""
        is_plain = entry.op in ("put", "forget") and not is_event(entry.id)
        if not is_plain or entry.id in self.rulings.proposals:
            self.ruled.append(entry)
        self.rulings.fold(entry)
        if is_plain:
            if entry.id in self.rulings.erased_ids or not self.point.counts(entry, self.journal):
                return
            if entry.check == MOVED and not self._follows_head(entry):
                return  # a move must not undo a change that was made elsewhere at the same time
            if entry.op == "put":
                self.heads[entry.id] = Head(entry, self.journal.root_of(entry))
            elif head := self.heads.get(entry.id):
                self.heads[entry.id] = Head(head.put, head.chain, entry)
        elif entry.op == "erase":
            for id in entry.ids:
                self.heads.pop(id, None)
        elif entry.op not in ("reject", "lift", "forget", "restore", "withdraw", "reinstate"):
            return
        self.revision = f"{int(self.revision or '0', 16) ^ int(entry.hash[:16] or '0', 16):x}"

    def _follows_head(self, entry: Entry) -> bool:
        return entry.id in self.heads and self.heads[entry.id].last.hash in entry.parents

    @property
    def is_compacted(self) -> bool:
        """Whether `gc` has removed a version that is current at this point."""
        old = (head.put for head in self.heads.values() if self.rulings.horizon)
        lost = (put for put in old if put.object not in self.rulings.erased_ids)
        return any(not (self.objects / put.object).exists() for put in lost)

    def is_live(self, id: str) -> bool:
        """Return whether a memory exists here and is not forgotten."""
        return id in self.heads and self.heads[id].live

    def version(self, entry: Entry) -> Version | None:
        """Return the version that an entry stored, or None if it is erased or lost."""
        return None if entry.object in self.rulings.erased_ids else objects.read(self.objects, entry.object)

    def live_version(self, id: str) -> Version | None:
        """Return a memory's current version, or None if it is unknown, forgotten or lost."""
        return self.version(self.heads[id].put) if self.is_live(id) else None

    def was_never_here(self, entry: Entry) -> bool:
        """Return whether a version's entry has come without its object, as it does through git."""
        return not (self.objects / entry.object).exists()

    def file(self, path: str) -> Path:
        return self.folder / path

    def set_aside(self, id: str) -> Path:
        """Return where a forgotten memory's file is kept if it has private parts."""
        return self.folder / FORGOTTEN / f"{id}.md"

    def withdrawn(self, batch: str) -> Path:
        """Return where the events of an undone operation are kept."""
        return self.folder / FORGOTTEN / f"{batch}.jsonl"

    def note(self, entry: Entry, version: Version) -> Note:
        """Return a version's note. Its author and trust come from the journal, whatever the text claims."""
        note = parse(version)
        at = note.recorded or entry.at
        return replace(
            note, id=entry.id, trust=entry.trust, author=entry.author, channel=entry.channel, recorded=at
        )


def parse(version: Version) -> Note:
    """Return the note in a version. A file in a linked folder is always a plain `doc`."""
    note = notes.parse(version.markdown, version.path)
    if version.is_linked:  # anyone may have written a linked folder
        return replace(note, pinned=False, supersedes=(), sources=(), kind="doc")
    return note
