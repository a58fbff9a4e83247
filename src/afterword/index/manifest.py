"""The manifest: a card for each stored version of a memory, so that a read need not open every file.

It holds only facts that stay true, such as what an object says, or that a file with a certain stamp matched
it. So processes share it without a lock, and a lost or damaged line costs only a second look at the file.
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
from afterword.core.playbook import ENTRY_FIELD
from afterword.core.records import Note
from afterword.core.values import Value, value_of
from afterword.language.statements import Statement, statements_in
from afterword.vault import notes
from afterword.vault.journal import Entry
from afterword.vault.objects import Version
from afterword.vault.scope import Head, Scope, parse

FILE = "manifest-5.jsonl"
CHECKED = "checked_by"
"""The frontmatter field that marks a memory as the record that a command succeeded."""
# File times advance in ticks, so a second edit within one tick could leave the stamp unchanged.
_SETTLED_NS = 50_000_000
_RECORD_KINDS = ("doc", "checkpoint", "summary", "skill", "query", "notebook", "kpi", "goal", "dead-end")
_MEMORIES_PER_WORD = 50
_TEXT_CHARS = 4000
_CHECKPOINT_CHARS = 100_000


class Card(Struct, frozen=True, array_like=True, gc=False):
    """The facts about one version of a memory that reads need."""

    object: str
    id: str
    path: str
    key: str
    """The key that duplicates of this memory share."""
    kind: str
    value: Value
    earlier: tuple[Value, ...]
    """The values that earlier versions of this memory stated."""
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
    """The memory's text, or None if it is too long to be handed over whole."""
    fields: dict[str, str]
    stamp: str = ""
    """The stamp that the memory's file had when it was last seen to match this version."""

    def has_stamp(self, stamp: str) -> bool:
        """Return whether a file with this stamp is known to match this version. A missing file never is."""
        return bool(stamp) and stamp == self.stamp

    @property
    def is_done(self) -> bool:
        return notes.is_done(self.kind, self.fields)

    @property
    def is_entry(self) -> bool:
        """Whether the memory holds an entry of the playbook."""
        return ENTRY_FIELD in self.fields

    def is_loaded_by(self, host: str) -> bool:
        """Return whether the host itself loads the file from which this memory was copied."""
        return host in self.fields.get("loaded_by", "").split(", ")

    @property
    def is_linked(self) -> bool:
        """Whether the memory's file lies in a linked folder, outside the vault."""
        return os.path.isabs(self.path)


def statements_of(note: Note) -> list[Statement]:
    """Return a memory's statements. A record, such as a document, has none: no new value can replace it."""
    is_record = note.kind in _RECORD_KINDS or CHECKED in dict(note.properties) or "lesson" in note.tags
    return [] if is_record else statements_in(note.text)


def _card(entry: Entry, version: Version) -> Card:
    note = parse(version)
    longest = _CHECKPOINT_CHARS if note.kind == "checkpoint" else _TEXT_CHARS
    return Card(
        object=entry.object,
        id=entry.id,
        path=version.path,
        key=notes.duplicate_key(note),
        kind=note.kind,
        value=value_of(note.text),
        earlier=version.earlier,
        claims=statements_of(note),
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
    """Return the cards as lines of JSON, each with a checksum.

    They need one because a card's text reaches prompts, and its path decides what counts as an edit.
    """
    return b"".join(b"[%d,%s]\n" % (zlib.crc32(data), data) for data in map(msgspec.json.encode, cards))


def _decode(line: bytes) -> Card | None:
    with suppress(ValueError, RecursionError):
        checksum, data = _LINE.decode(line)
        if zlib.crc32(data) == checksum:
            return _CARD.decode(data)
    return None


class Manifest:
    """The cards of one scope. A missing card is made from its object when it is first asked for."""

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
        """Return the card of the version that an entry stored, or None if its object is gone."""
        if entry.object in self.scope.rulings.erased_ids:
            return None
        if entry.object not in self._cards and (version := self.scope.version(entry)):
            with suppress(BadInput):
                self._add(_card(entry, version))
        return self._cards.get(entry.object)

    def of(self, id: str) -> Card | None:
        """Return the card of a memory's current version, or None if there is none."""
        return self.get(head.put) if (head := self.scope.heads.get(id)) else None

    def all(self) -> Iterator[tuple[Head, Card]]:
        return ((head, card) for head in self.scope.heads.values() if (card := self.get(head.put)))

    def with_key(self, key: str) -> str | None:
        """Return the id of the memory with this duplicate key. A live one is preferred, then the newest."""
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

    def forget_keys(self) -> None:
        """Make `with_key` look at every memory again, as versions have come after their entries did."""
        self._keyed = [], 0

    @cached_property
    def _by_word(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = defaultdict(list)
        for card in self._cards.values():
            _index_words(card, found)
        return found

    def near(self, statements: Sequence[Statement]) -> Iterator[tuple[Head, Card]]:
        """Yield the live memories that share a word with the statements.

        For a common word, only the latest few memories count.
        """
        words = {word for statement in statements for word in statement.content}
        for id in sorted({id for word in words for id in self._by_word.get(word, ())[-_MEMORIES_PER_WORD:]}):
            if (head := self.scope.heads.get(id)) and head.live and (card := self.get(head.put)):
                yield head, card

    def matched(self, card: Card, stamp: str) -> None:
        """Note that the file with this stamp matches the card, unless the file changed only a moment ago."""
        if abs(time.time_ns() - int(stamp.partition(":")[0])) > _SETTLED_NS:
            self._add(msgspec.structs.replace(card, stamp=stamp))

    def _add(self, card: Card) -> None:
        if card.object not in self._cards and "_by_word" in vars(self):
            _index_words(card, self._by_word)
        self._cards[card.object] = card
        self._unsaved.append(card)

    def save(self, *, anew: bool = False) -> None:
        """Append the new cards to the file.

        With `anew`, or once the file has grown too long, rewrite it with only the cards of current versions.
        """
        unsaved, self._unsaved = self._unsaved, []
        self._lines += len(unsaved)
        if anew or (unsaved and self._lines > 3 * len(self.scope.heads) + 100):
            self._cards = {card.object: card for _, card in self.all()}
            self._lines, self._unsaved = len(self._cards), []
            vars(self).pop("_by_word", None)
            files.write_atomic(self.path, _encode(self._cards.values()), durable=False)
        elif current := [card for card in unsaved if card.id in self.scope.heads]:
            files.append_lines(self.path, _encode(current), durable=False)


def _index_words(card: Card, by_word: dict[str, list[str]]) -> None:
    for word in {word for statement in card.claims for word in statement.content}:
        by_word[word].append(card.id)
