"""A card for each stored version, so that a read needn't open every file.

It holds only facts that stay true ("this object says so; a file with this stamp
matched it"), so processes share it without a lock, and a lost or damaged line
costs only a second look at the file.
"""

import os
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword.core import files, limits
from afterword.core.errors import BadInput
from afterword.core.records import Note
from afterword.core.values import Value, value_of
from afterword.index.statements import Statement, statements_in
from afterword.vault import notes
from afterword.vault.journal import Entry
from afterword.vault.objects import Version
from afterword.vault.scope import Head, Scope, parse

FILE = "manifest-3.jsonl"
CHECKED = "checked_by"
"""The field of a record that a command succeeded."""
# File times advance in ticks, so a second edit within one tick could leave the stamp unchanged.
_SETTLED_NS = 50_000_000
_RECORDS = ("doc", "checkpoint", "summary", "skill", "query", "notebook", "kpi", "goal", "dead-end")
_NEAR = 50
_CHARS = 4000
_CHECKPOINT_CHARS = 100_000


class Card(Struct, frozen=True, array_like=True, gc=False):
    object: str
    id: str
    path: str
    key: str
    kind: str
    value: Value
    earlier: tuple[Value, ...]
    claims: list[Statement]
    recorded: datetime | None
    valid_from: datetime | None
    valid_until: datetime | None
    supersedes: tuple[str, ...]
    sources: tuple[str, ...]
    paths: tuple[str, ...]
    pinned: bool
    fingerprints: tuple[str, ...]
    links: tuple[str, ...]
    title: str
    text: str | None
    """None if it is too long to be handed over whole."""
    fields: dict[str, str]
    stamp: str = ""

    @property
    def is_done(self) -> bool:
        return notes.is_done(self.kind, self.fields)

    def is_loaded_by(self, host: str) -> bool:
        """Whether that host reads the file that this was copied from by itself."""
        return host in self.fields.get("loaded_by", "").split(", ")

    @property
    def is_linked(self) -> bool:
        return os.path.isabs(self.path)


def claims_of(note: Note) -> list[Statement]:
    """Only a statement can be given a new value. A record of something can't."""
    is_record = note.kind in _RECORDS or CHECKED in dict(note.properties) or "lesson" in note.tags
    return [] if is_record else statements_in(note.text)


def _card(entry: Entry, version: Version) -> Card:
    note = parse(version)
    longest = _CHECKPOINT_CHARS if note.kind == "checkpoint" else _CHARS
    return Card(
        object=entry.object,
        id=entry.id,
        path=version.path,
        key=notes.duplicate_key(note),
        kind=note.kind,
        value=value_of(note.text),
        earlier=version.earlier,
        claims=claims_of(note),
        recorded=note.recorded,
        valid_from=note.valid_from,
        valid_until=note.valid_until,
        supersedes=note.supersedes,
        sources=note.sources,
        paths=note.paths,
        pinned=note.pinned,
        fingerprints=note.fingerprints,
        links=note.links,
        title=note.title,
        text=note.text if len(note.text) <= longest else None,
        fields={name: value for name, value in note.properties if len(value) <= limits.FIELD_CHARS},
    )


_LINE = msgspec.json.Decoder(tuple[int, msgspec.Raw])
_CARD = msgspec.json.Decoder(Card)


def _encode(cards: Iterable[Card]) -> bytes:
    """With a checksum each, as a card's text reaches prompts and its path decides what counts as an edit."""
    return b"".join(b"[%d,%s]\n" % (zlib.crc32(data), data) for data in map(msgspec.json.encode, cards))


def _decode(line: bytes) -> Card | None:
    with suppress(ValueError, RecursionError):
        checksum, data = _LINE.decode(line)
        if zlib.crc32(data) == checksum:
            return _CARD.decode(data)
    return None


class Manifest:
    def __init__(self, scope: Scope, path: Path) -> None:
        self.scope, self.path = scope, path
        self._cards: dict[str, Card] = {}
        self._unsaved: list[Card] = []
        self._by_key: dict[str, list[str]] = defaultdict(list)
        self._keyed: tuple[list[Entry], int] = ([], 0)
        self._lines = 0
        with suppress(OSError):
            for _, line in files.whole_lines(path):
                self._lines += 1
                if card := _decode(line):
                    self._cards[card.object] = card

    def get(self, entry: Entry) -> Card | None:
        """None if the entry's object is gone."""
        if entry.object in self.scope.rulings.erased_ids:
            return None
        if entry.object not in self._cards and (version := self.scope.version(entry)):
            with suppress(BadInput):
                self._add(_card(entry, version))
        return self._cards.get(entry.object)

    def of(self, id: str) -> Card | None:
        return self.get(head.put) if (head := self.scope.heads.get(id)) else None

    def all(self) -> Iterator[tuple[Head, Card]]:
        return ((head, card) for head in self.scope.heads.values() if (card := self.get(head.put)))

    def with_key(self, key: str) -> str | None:
        """The memory with this duplicate key: a live one before a forgotten one, then the newest."""
        self.scope.refresh()
        entries, count = self._keyed
        if entries is not self.scope.journal.entries:
            entries, count = self.scope.journal.entries, 0
            self._by_key.clear()
        for id in dict.fromkeys(entry.id for entry in entries[count:] if entry.op == "put"):
            if (card := self.of(id)) and not card.is_linked and id not in self._by_key[card.key]:
                self._by_key[card.key].append(id)
        self._keyed = entries, len(entries)
        ids = [id for id in self._by_key.get(key, ())[::-1] if (card := self.of(id)) and card.key == key]
        return max(ids, key=lambda id: self.scope.heads[id].live, default=None)

    @cached_property
    def _by_word(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = defaultdict(list)
        for card in self._cards.values():
            _post(card, found)
        return found

    def near(self, claims: Sequence[Statement]) -> Iterator[tuple[Head, Card]]:
        """The live memories that share a word with these claims; of a common word, the latest few."""
        words = {word for claim in claims for word in claim.content}
        for id in sorted({id for word in words for id in self._by_word.get(word, ())[-_NEAR:]}):
            if (head := self.scope.heads.get(id)) and head.live and (card := self.get(head.put)):
                yield head, card

    def matched(self, card: Card, stamp: str) -> None:
        if abs(time.time_ns() - int(stamp.partition(":")[0])) > _SETTLED_NS:
            self._add(msgspec.structs.replace(card, stamp=stamp))

    def _add(self, card: Card) -> None:
        if card.object not in self._cards and "_by_word" in vars(self):
            _post(card, self._by_word)
        self._cards[card.object] = card
        self._unsaved.append(card)

    def save(self, *, anew: bool = False) -> None:
        """`anew` leaves only the cards of current versions in the file."""
        unsaved, self._unsaved = self._unsaved, []
        self._lines += len(unsaved)
        if anew or (unsaved and self._lines > 3 * len(self.scope.heads) + 100):
            self._cards = {card.object: card for _, card in self.all()}
            self._lines, self._unsaved = len(self._cards), []
            vars(self).pop("_by_word", None)
            files.write_atomic(self.path, _encode(self._cards.values()), durable=False)
        elif current := [card for card in unsaved if card.id in self.scope.heads]:
            files.append_lines(self.path, _encode(current), durable=False)


def _post(card: Card, by_word: dict[str, list[str]]) -> None:
    for word in {word for claim in card.claims for word in claim.content}:
        by_word[word].append(card.id)
