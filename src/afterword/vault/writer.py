"""The only code that changes a scope.

Only the gate may import it. A write stores the object, then the journal entry, then the Markdown file. A
marker names the files that are about to change, so the next writer can finish a write that was cut short, and
never mistakes its missing file for one that the person deleted.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec

from afterword.core import files
from afterword.core.errors import Busy
from afterword.core.ids import random_id
from afterword.core.records import FROM_HUB, Caller, Event
from afterword.core.times import now
from afterword.core.values import Value, Values, value_of
from afterword.vault import objects, seals, sessions
from afterword.vault.checkpoints import AUTOMATIC
from afterword.vault.journal import Entry, decode, seal
from afterword.vault.layout import Vault
from afterword.vault.objects import Version
from afterword.vault.projects import IDENTITY
from afterword.vault.scope import GLOBAL, Scope, parse

Pending = tuple[str, str, str, str]
"""A memory's id, its object, the file that is to show it, and that file's stamp before."""
_EARLIER_TEXTS = 10
"""How many digests of a memory's earlier texts a version keeps."""


@dataclass(frozen=True, slots=True)
class Change:
    """A new version of a memory. If `version` is None, the memory is forgotten."""

    id: str
    version: Version | None
    trust: str = ""
    file: str | None = None
    """The file to write or remove; None if the files already show the change."""
    written: str | None = None
    """The file's text, if a person put private parts in it that the version lacks."""
    fields: dict[str, Any] = field(default_factory=dict)
    """Further fields for the change's journal entry."""


class _Appending(msgspec.Struct):
    batch: str
    clock: int
    sizes: dict[str, int]
    """The size of each session file before the events were appended."""


class Writer:
    """Writes to one scope for one operation. A writer exists only while the scope's lock is held."""

    def __init__(self, scope: Scope, replica: str, caller: Caller, batch: str) -> None:
        self.scope, self.caller, self.batch = scope, caller, batch
        self._replica, self._chain = replica, f"{replica}.jsonl"

    def as_caller(self, caller: Caller) -> "Writer":
        """Return a writer for a new operation by another caller, under the same lock."""
        return Writer(self.scope, self._replica, caller, random_id("b"))

    def on(self, scope: Scope) -> "Writer":
        """Return a writer for the same operation on a branch of the same scope."""
        scope.refresh()
        return Writer(scope, self._replica, self.caller, self.batch)

    def entry(self, op: str, **fields: Any) -> Entry:
        """Return a journal entry by this caller. `log` writes it."""
        who: dict[str, Any] = {
            "author": self.caller.name,
            "role": self.caller.role,
            "channel": self.caller.channel,
            "for_person": self.caller.for_person,
        }
        return Entry(at=now(), op=op, batch=self.batch, **(who | fields))

    @property
    def _clock(self) -> int:
        return self.scope.journal.end.clock

    def log(self, entries: Sequence[Entry]) -> None:
        if entries:
            lines = _sealed(entries, self._last_hash, self._clock)
            files.append_lines(self.scope.journal.folder / self._chain, lines)
            self.scope.refresh()

    @property
    def _last_hash(self) -> str:
        chains = self.scope.journal.chains
        return chains[self._chain].last if self._chain in chains else ""

    def join_chains(self, chains: Mapping[str, bytes], own: Sequence[Entry], pending: list[Pending]) -> None:
        """Append other replicas' lines to these journal files, log `own` after them, and update the files.

        All of it happens or none. Half of another's history would make our files look like hand edits.
        """
        additions, known = dict(chains), self.scope.journal.chains
        lasts = {name: last for name, data in chains.items() if (last := decode(data.splitlines()[-1]))}
        if own:
            previous = lasts[self._chain].hash if self._chain in lasts else self._last_hash
            clock = max(self._clock, *(last.clock for last in lasts.values()), 0)
            additions[self._chain] = chains.get(self._chain, b"") + _sealed(own, previous, clock)
        with self.showing(pending):
            sizes = {name: known[name].offset if name in known else 0 for name in additions}
            files.write_record(self.scope.arriving, {n: (sizes[n], data) for n, data in additions.items()})
            self._extend_chains()

    def _extend_chains(self) -> None:
        additions = files.require_record(self.scope.arriving, dict[str, tuple[int, bytes]]) or {}
        for name, (size, data) in additions.items():
            if (path := self.scope.journal.folder / name).exists():
                os.truncate(path, size)  # an earlier try may have been cut short
            files.append_lines(path, data)
        self.scope.arriving.unlink()
        self.scope.refresh()

    def commit(self, changes: Sequence[Change], **fields: Any) -> None:
        """Store the changes' objects, journal them with `fields`, and update their files."""
        if not changes:
            return
        scope, branch = self.scope, self.scope.point.branch
        packed = [self._pack(change) for change in changes]
        entries, pending = [], []
        for change, (name, _) in zip(changes, packed, strict=True):
            head = scope.heads.get(change.id)
            own = {"parents": (head.last.hash,) if head else (), "trust": change.trust, "branch": branch}
            op = "put" if change.version else "forget"
            entries.append(self.entry(op, id=change.id, object=name, **(own | fields | change.fields)))
            if branch or not change.file:  # only main has files
                continue
            if change.written is not None:
                self._keep_private_parts(change, scope.file(change.file), change.written)
            else:
                pending.append((change.id, name, change.file, files.stamp(scope.file(change.file))))
        with self.showing(pending):
            for name, data in packed:
                if name:
                    files.write_atomic(scope.objects / name, data)
            self.log(entries)

    def take_in(self, versions: Iterable[Version]) -> None:
        """Store the objects of versions that are in the journal already."""
        for name, data in map(objects.pack, versions):
            files.write_atomic(self.scope.objects / name, data)

    @contextmanager
    def showing(self, pending: list[Pending]) -> Iterator[None]:
        """Update the pending files after the `with` block has changed the journal.

        If this process dies first, the next writer updates them.
        """
        files.write_record(self.scope.pending, pending)
        yield
        self._show(pending)

    def _pack(self, change: Change) -> tuple[str, bytes]:
        if not (version := change.version):
            return "", b""
        head = self.scope.heads.get(change.id)
        old = self.scope.version(head.put) if head else None
        if old and not version.is_linked and self.caller.channel != AUTOMATIC:
            earlier = Values[Value]()
            # A teammate's edit says nothing against the private turns that state the old text.
            outdated = () if self.caller.channel == FROM_HUB else (value_of(parse(old).text),)
            for value in (candidates := (*old.earlier, *outdated)):
                earlier.add(value, value)
            still_said = set(earlier.within(parse(version).text))
            kept = [value for value in dict.fromkeys(candidates) if value not in still_said]
            version = msgspec.structs.replace(version, earlier=tuple(kept[-_EARLIER_TEXTS:]))
        return objects.pack(version)

    def _keep_private_parts(self, change: Change, file: Path, written: str) -> None:
        """Write a file that has private parts, or set it aside if its memory is being forgotten.

        No object can bring this text back, so it is written before the journal. If the write stops there, the
        file is later taken for a hand edit.
        """
        aside = self.scope.set_aside(change.id)
        new, old = (file, aside) if change.version else (aside, file)
        files.write_atomic(new, files.as_saved(written, file))
        old.unlink(missing_ok=True)

    def _show(self, pending: list[Pending]) -> None:
        """Make the files show the changes that reached the journal, unless a person got there first."""
        for id, name, path, stamp in pending:
            head, file = self.scope.heads.get(id), self.scope.file(path)
            if not head or files.stamp(file) != stamp:
                continue
            version = self.scope.live_version(id)
            if not name and not (version and version.path == path):
                file.unlink(missing_ok=True)
            elif version and head.put.object == name:
                files.write_atomic(file, files.as_saved(version.markdown, file))
        self.scope.pending.unlink(missing_ok=True)

    def recover(self) -> None:
        """Finish any write that was cut short."""
        if self.scope.arriving.exists():
            self._extend_chains()
        if self.scope.appending.exists():
            self._journal_stray_events()
        if not self.scope.pending.exists():
            return
        pending = files.read_record(self.scope.pending, list[Pending]) or []
        for folder in {self.scope.objects, *(self.scope.file(path).parent for _, _, path, _ in pending)}:
            for partial in folder.glob(f".*{files.PARTIAL}"):
                partial.unlink(missing_ok=True)
        self._show(pending)

    @contextmanager
    def appending(self, names: Iterable[str]) -> Iterator[None]:
        """Keep a marker while the `with` block appends events to these files and then journals them.

        If the block is cut short, the marker lets the next writer journal the events that were appended.
        """
        paths = {name: self.scope.file(name) for name in names}
        sizes = {name: path.stat().st_size if path.exists() else 0 for name, path in paths.items()}
        files.write_record(self.scope.appending, _Appending(self.batch, self._clock, sizes), durable=False)
        yield
        self.scope.appending.unlink()

    def _journal_stray_events(self) -> None:
        scope = self.scope
        if begun := files.read_record(scope.appending, _Appending):
            tails = (sessions.read(scope.file(name), size) for name, size in begun.sizes.items())
            count = sum(bool(event and event.batch == begun.batch) for tail in tails for _, event in tail)
            later = (entry for entry in scope.journal.entries if entry.clock > begun.clock)
            if count and not any(entry.batch == begun.batch for entry in later):
                entry = self.entry("events", count=count, check="recovered")
                self.log([msgspec.structs.replace(entry, batch=begun.batch)])
        scope.appending.unlink()

    def append(self, name: str, events: Sequence[Event]) -> int:
        """Add events to a session's file, and return its new size."""
        events = [*map(self.scope.rulings.masked, events)]
        return files.append_lines(self.scope.file(name), msgspec.json.Encoder().encode_lines(events))

    def revise(self, name: str, events: Sequence[Event]) -> None:
        """Replace the events of a session's file. Damaged lines and unchanged events keep their bytes."""
        path, encode = self.scope.file(name), msgspec.json.Encoder().encode
        lines = [(sessions.decode(line), line.rstrip(b"\n")) for _, line in files.whole_lines(path)]
        written, events = dict(lines), [*map(self.scope.rulings.masked, events)]
        with files.replacing(path) as file:
            file.writelines(line + b"\n" for event, line in lines if not event)
            file.writelines((written.get(event) or encode(event)) + b"\n" for event in events)

    def sift(self, path: Path, keep: Callable[[Event | bytes], bool]) -> None:
        """Keep only the lines of an event file that `keep` accepts. A damaged line is passed as bytes."""
        if not path.exists():
            return
        with open(path, "rb") as file:
            kept = bytes(keep(sessions.decode(line) or line) for line in file)
        if not any(kept):
            path.unlink()
        elif not all(kept):
            with files.replacing(path) as new, open(path, "rb") as old:
                new.writelines(compress(old, kept))


def _sealed(entries: Sequence[Entry], previous: str, clock: int) -> bytes:
    """Return the lines that continue a chain from the entry `previous`, with clocks above `clock`."""
    lines = []
    for number, entry in enumerate(entries, clock + 1):
        previous, line = seal(msgspec.structs.replace(entry, hash="", prev=previous, clock=number))
        lines.append(line)
    return b"".join(lines)


@contextmanager
def writing(vault: Vault, scope: Scope, caller: Caller, wait: float, batch: str = "") -> Iterator[Writer]:
    """Take the scope's lock, finish any write that was cut short, and yield a writer."""
    vault.create()
    with vault.lock(scope.id, wait):
        if scope.id != GLOBAL and not (scope.folder / IDENTITY).exists():
            raise Busy(f"the project at {scope.folder} was just moved. Try again.")
        scope.refresh()
        writer = Writer(scope, vault.replica, caller, batch or random_id("b"))
        writer.recover()
        revision, position, heads = scope.revision, scope.position, scope.heads.copy()
        try:
            yield writer
        finally:
            with suppress(OSError):  # The write stands, and a later scan adds a seal that is missing.
                if scope.revision != revision:
                    seals.follow(scope, heads, position)
