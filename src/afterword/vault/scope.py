"""One project's part of the vault, or the global part, for reading."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from afterword.model.records import Note
from afterword.vault import notes, objects
from afterword.vault.journal import Entry, Journal
from afterword.vault.objects import Version

GLOBAL = "global"
FORGOTTEN = ".forgotten"


@dataclass(frozen=True, slots=True)
class Head:
    """Where one memory stands."""

    put: Entry
    """The entry that stored its current version."""
    last: Entry

    @property
    def live(self) -> bool:
        return self.last.op == "put"


class Scope:
    def __init__(self, internals: Path, id: str, folder: Path) -> None:
        self.id = id
        self.folder = folder
        self.linked: tuple[str, ...] = ()
        self.internals = internals
        self.objects = internals / "objects" / id
        self.pending = internals / "pending" / id
        self.journal = Journal(internals / "journal" / id)
        self.heads: dict[str, Head] = {}
        self.revision = ""
        """Changes whenever `heads` does."""
        self._folded: tuple[list[Entry], int] = ([], 0)

    def refresh(self) -> None:
        self.journal.refresh()
        entries, count = self._folded
        if entries is not self.journal.entries:
            entries, count, self.heads, self.revision = self.journal.entries, 0, {}, ""
        for entry in entries[count:]:
            if entry.op == "put":
                self.heads[entry.id] = Head(entry, entry)
            elif entry.op == "forget":
                head = self.heads.get(entry.id)
                self.heads[entry.id] = Head(head.put if head else entry, entry)
            else:
                continue
            self.revision = f"{int(self.revision or '0', 16) ^ int(entry.hash[:16] or '0', 16):x}"
        self._folded = entries, len(entries)

    def version(self, entry: Entry) -> Version | None:
        return objects.read(self.objects, entry.object)

    def file(self, path: str) -> Path:
        return self.folder / path

    def set_aside(self, id: str) -> Path:
        """Where a forgotten memory's file waits, if it has private parts."""
        return self.folder / FORGOTTEN / f"{id}.md"

    def note(self, entry: Entry, version: Version) -> Note:
        """Who wrote it and how far it is trusted come from the journal, whatever the text claims."""
        note = notes.parse(version.markdown, version.path)
        if os.path.isabs(version.path):  # anyone may have written a linked folder
            note = replace(note, pinned=False, supersedes=(), sources=(), kind="doc")
        return replace(
            note,
            id=entry.id,
            trust=entry.trust,
            author=entry.author,
            channel=entry.channel,
            recorded=note.recorded or entry.at,
        )
