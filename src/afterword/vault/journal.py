"""The record of every change to a scope: one hash chain for each replica.

Entries hold ids and digests, never text, so the text can be erased while the chain stays whole.
"""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword.core.errors import Problem
from afterword.core.files import entries, whole_lines
from afterword.core.records import FROM_HUB
from afterword.vault import masks

SYNCED = "synced-"
"""How the file name of a chain starts if the chain came from another of the person's machines."""
LINK = "link"
"""The channel of changes in linked folders. Those are one machine's own, and count on no other."""
_SHORTEST_HASH = 8
"""The fewest characters of a hash by which an entry can be named."""


class Entry(Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    """One line of a journal: a change, a ruling or a refusal."""

    hash: str = ""
    prev: str = ""
    clock: int = 0
    """One more than the highest clock that the writer had seen. It orders entries, whatever `at` says."""
    at: datetime
    op: str
    batch: str
    """The id of the operation, such as an import, that the entry is part of."""
    author: str
    role: str
    channel: str
    id: str = ""
    object: str = ""
    parents: tuple[str, ...] = ()
    trust: str = ""
    count: int = 0
    check: str = ""
    """Which check refused; or why the change was made, such as `undo`."""
    for_person: bool = False
    branch: str = ""
    ids: tuple[str, ...] = ()
    salt: str = ""
    digest: str = ""
    """The salted digest of a rejected or erased value. `count` is then the value's length."""
    start: str = ""
    """The `start_of` that value, if it is long. A tombstone works without it, but is slower to look for."""
    records: tuple[str, ...] = ()
    """Digests of the hosts' records of erased events, by which their copies in a fork are known."""
    origin: str = ""
    """The hash of the change on the hub that this entry applies."""

    def is_named(self, name: str) -> bool:
        """Return whether `name` is a long enough start of the entry's hash."""
        return len(name) >= _SHORTEST_HASH and self.hash.startswith(name)

    @property
    def is_by_person(self) -> bool:
        return self.role == "person" or self.for_person

    @property
    def is_from_hub(self) -> bool:
        """Whether a teammate made the change, which therefore reaches only what was shared."""
        return self.channel == FROM_HUB


_DECODER = msgspec.json.Decoder(Entry)
_HASH_FIELD_BYTES = len(b'{"hash":"",') + 64
"""The length of the hash field with which `seal` starts a line."""


def seal(entry: Entry) -> tuple[str, bytes]:
    """Return an entry's hash, and its line with that hash in it.

    The hash covers the bytes as written, so a reader can check fields that it doesn't know.
    """
    body = msgspec.json.encode(entry)
    digest = hashlib.sha256(body).hexdigest()
    return digest, b'{"hash":"%s",%s\n' % (digest.encode(), body[1:])


def is_sealed(entry: Entry, line: bytes) -> bool:
    """Return whether an entry's line is still what its hash was made from."""
    return hashlib.sha256(b"{" + line.rstrip()[_HASH_FIELD_BYTES:]).hexdigest() == entry.hash


@dataclass(slots=True)
class Chain:
    """How far one replica's journal file has been read."""

    offset: int = 0
    last: str = ""
    inode: int = 0
    root: str = ""
    """The start of the first entry's hash. It identifies the chain, whatever the file is called."""


class Journal:
    """The entries of all replicas in one order, kept up to date by reading only what is new."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.twins: tuple[str, ...] = ()
        """Other ids of the same project, whose chains lie in folders beside this one and count too."""
        self.entries: list[Entry] = []
        self.chains: dict[str, Chain] = {}
        self.chain_of: dict[str, str] = {}
        self._masked: set[str] = set()

    def _files(self) -> dict[str, os.DirEntry[str]]:
        """Return the journal's files, each by a name that gives its path when joined to `folder`."""
        others = {file.path: file for id in self.twins for file in entries(self.folder.with_name(id))}
        return {file.name: file for file in entries(self.folder)} | others

    def refresh(self) -> None:
        """Read new entries. `entries` grows in place, or becomes a new list if its earlier part changes."""
        files = {name: file.stat() for name, file in self._files().items() if name.endswith(".jsonl")}
        for name, chain in self.chains.items():
            if name not in files or files[name].st_size < chain.offset or files[name].st_ino != chain.inode:
                self.entries, self.chains, self.chain_of = [], {}, {}
                break
        new = []
        for name, stat in files.items():
            chain = self.chains.setdefault(name, Chain(inode=stat.st_ino))
            if stat.st_size > chain.offset:
                for end, line in whole_lines(self.folder / name, chain.offset):
                    chain.offset = end
                    if entry := decode(line):
                        chain.last, chain.root = entry.hash, chain.root or entry.hash[:16]
                        counts = entry.channel != LINK or not os.path.basename(name).startswith(SYNCED)
                        if counts and entry.hash not in self.chain_of:
                            new.append(entry)
                        self.chain_of.setdefault(entry.hash, chain.root)
        new.sort(key=order)
        if new and self.entries and order(new[0]) < order(self.entries[-1]):
            self.entries = sorted(self.entries + new, key=order)
        else:
            self.entries += new
        self._masked.update(name for entry in new if entry.op == masks.OP for name in entry.ids)
        if self._masked and any(entry.op == masks.OP or entry.object in self._masked for entry in new):
            self.entries = with_stand_ins(self.entries)

    @property
    def position(self) -> str:
        """A string that changes whenever the journal does."""
        return " ".join(chain.last[:16] for chain in self.chains.values())

    def tips(self, until: int | None = None) -> dict[str, int]:
        """Return the clock of each chain's last entry. With `until`, only that many entries count."""
        return {self.chain_of[entry.hash]: entry.clock for entry in self.entries[:until]}

    def verify(self) -> Iterator[Problem]:
        """Yield a problem for each entry that is altered, damaged or missing."""
        for file in self._files().values():
            previous: str | None = ""
            for number, (_, line) in enumerate(whole_lines(file.path), 1):
                entry = decode(line)
                if not entry or not is_sealed(entry, line):
                    yield Problem(file.path, number, "this journal entry was altered or damaged.")
                elif previous is not None and entry.prev != previous:
                    yield Problem(file.path, number, "the journal entry before this one is missing.")
                previous = entry.hash if entry else None


def decode(line: bytes) -> Entry | None:
    try:
        return _DECODER.decode(line)
    except (ValueError, RecursionError):
        return None


def order(entry: Entry) -> tuple[int, str]:
    return entry.clock, entry.hash


def with_stand_ins(entries: list[Entry]) -> list[Entry]:
    """Return the entries with each masked object replaced by its stand-in, or the same list if none is.

    Readers then see the masked version at every point of the history, under its first author and trust.
    """
    last: dict[str, str] = {}
    for entry in reversed(entries):
        if entry.op == masks.OP and entry.object:
            last |= dict.fromkeys(entry.ids, last.get(entry.object, entry.object))
    if not any(entry.object in last for entry in entries):
        return entries
    return [
        msgspec.structs.replace(each, object=last[each.object]) if each.object in last else each
        for each in entries
    ]
