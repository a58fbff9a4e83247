"""The only code that changes a scope. Only the gate may import it.

A write goes object, journal, file. A marker names the files that are about to
change, so the next writer can finish a write that was cut short, and never
takes its missing file for one that the person deleted.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from afterword.model.errors import Busy
from afterword.model.ids import random_id
from afterword.model.records import Caller, Event
from afterword.model.times import now
from afterword.vault import files, objects
from afterword.vault.journal import Entry, seal
from afterword.vault.layout import Vault
from afterword.vault.objects import Version
from afterword.vault.projects import IDENTITY
from afterword.vault.scope import GLOBAL, Scope


@dataclass(frozen=True, slots=True)
class Change:
    """A new version of a memory or, with none, its forgetting."""

    id: str
    version: Version | None
    trust: str = ""
    file: str | None = None
    """The file to write or remove; None if the files already show the change."""
    written: str | None = None
    """The file's text, if a person put private parts in it that the version lacks."""


class Writer:
    """Exists only while the scope's lock is held."""

    def __init__(self, scope: Scope, replica: str, caller: Caller, batch: str) -> None:
        self.scope, self.caller, self.batch = scope, caller, batch
        self._replica, self._chain = replica, f"{replica}.jsonl"

    def as_caller(self, caller: Caller) -> "Writer":
        """A writer for another operation under the same lock."""
        return Writer(self.scope, self._replica, caller, random_id("b"))

    def entry(self, op: str, **fields: Any) -> Entry:
        who: dict[str, Any] = {
            "author": self.caller.name,
            "role": self.caller.role,
            "channel": self.caller.channel,
        }
        return Entry(at=now(), op=op, batch=self.batch, **(who | fields))

    def log(self, entries: Sequence[Entry]) -> None:
        if not entries:
            return
        journal = self.scope.journal
        previous = journal.chains[self._chain].last if self._chain in journal.chains else ""
        lines = []
        for clock, entry in enumerate(entries, journal.entries[-1].clock + 1 if journal.entries else 1):
            previous, line = seal(msgspec.structs.replace(entry, hash="", prev=previous, clock=clock))
            lines.append(line)
        files.append_lines(journal.folder / self._chain, b"".join(lines))
        self.scope.refresh()

    def commit(self, changes: Sequence[Change], **fields: Any) -> None:
        if not changes:
            return
        scope, entries, pending = self.scope, [], []
        packed = [objects.pack(change.version) if change.version else ("", b"") for change in changes]
        for change, (name, _) in zip(changes, packed, strict=True):
            head = scope.heads.get(change.id)
            parents = (head.last.hash,) if head else ()
            op = "put" if change.version else "forget"
            entries.append(
                self.entry(op, id=change.id, object=name, parents=parents, trust=change.trust, **fields)
            )
            if change.file and change.written is not None:
                self._keep_private_parts(change, scope.file(change.file), change.written)
            elif change.file:
                pending.append((change.id, name, change.file, files.stamp(scope.file(change.file))))
        files.write_record(scope.pending, pending)
        for name, data in packed:
            if name:
                files.write_atomic(scope.objects / name, data)
        self.log(entries)
        self._show(pending)

    def _keep_private_parts(self, change: Change, file: Path, written: str) -> None:
        """No object can bring this text back, so it goes first. Cut short, it reads as a hand edit."""
        aside = self.scope.set_aside(change.id)
        new, old = (file, aside) if change.version else (aside, file)
        files.write_atomic(new, files.as_saved(written, file))
        old.unlink(missing_ok=True)

    def _show(self, pending: list[tuple[str, str, str, str]]) -> None:
        """Make the files show the changes that reached the journal, unless a person got there first."""
        for id, name, path, stamp in pending:
            head, file = self.scope.heads.get(id), self.scope.file(path)
            if head and head.last.object == name and files.stamp(file) == stamp:
                if not head.live:
                    file.unlink(missing_ok=True)
                elif version := self.scope.version(head.put):
                    files.write_atomic(file, files.as_saved(version.markdown, file))
        self.scope.pending.unlink(missing_ok=True)

    def recover(self) -> None:
        if not self.scope.pending.exists():
            return
        pending = files.read_record(self.scope.pending, list[tuple[str, str, str, str]]) or []
        for folder in {self.scope.objects, *(self.scope.file(path).parent for _, _, path, _ in pending)}:
            for partial in folder.glob(f".*{files.PARTIAL}"):
                partial.unlink(missing_ok=True)
        self._show(pending)

    def append(self, name: str, events: Sequence[Event]) -> int:
        """Add events to a session's file, and return its new size."""
        return files.append_lines(self.scope.file(name), msgspec.json.Encoder().encode_lines(events))


@contextmanager
def writing(vault: Vault, scope: Scope, caller: Caller, wait: float, batch: str = "") -> Iterator[Writer]:
    vault.create()
    with vault.lock(scope.id, wait):
        if scope.id != GLOBAL and not (scope.folder / IDENTITY).exists():
            raise Busy(f"the project at {scope.folder} was just moved. Try again.")
        scope.refresh()
        writer = Writer(scope, vault.replica, caller, batch or random_id("b"))
        writer.recover()
        yield writer
