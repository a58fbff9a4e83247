"""Masking what a session repeats of the text that the person put between `<private>` tags.

The text itself is not kept. Each piece of it is known by its length and a salted digest of its letters and
digits, so a repeat is found whatever its case, spacing and punctuation.
"""

import hashlib
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from afterword.core import files
from afterword.core.ids import stable_id
from afterword.core.text import MARK, Span, merged, without
from afterword.gate.redaction import PRIVATE_TAG, private_spans, redact
from afterword.home.home import Home

_LETTER = re.compile(r"[^\W_]")
_WIDTH = 4
"""The bytes of one letter in UTF-32."""
_START_LETTERS = 8
"""How many letters a piece is first looked up by. A shorter piece matches only whole words."""
_BUCKETS = 4096
_LINE_LETTERS = 12
_CODE_LETTERS = 6
_EDGE_CHARS = 500_000
"""How much of each end of a text is searched. No more than that is ever stored."""
_WAIT = 0.5


class Piece(Struct, frozen=True, array_like=True):
    """What is known of a private text, or of a part of one that would give something away by itself."""

    letters: int
    bucket: int
    """A few bits of a checksum of its first letters, which rule out nearly every place in a text."""
    salt: bytes
    digest: bytes
    symbols: tuple[int, int]
    """How many symbols come before its first letter, and after its last."""

    def is_spelt(self, letters: bytes) -> bool:
        return _digest(letters, self.salt) == self.digest


def _digest(letters: bytes, salt: bytes) -> bytes:
    return hashlib.blake2b(letters, digest_size=8, salt=salt).digest()


def _letters(text: str) -> tuple[bytes, list[int]]:
    """Return a text's letters and digits in lower case, as UTF-32, and the place of each in the text."""
    places = [found.start() for found in _LETTER.finditer(text)]
    return "".join([text[place].casefold()[0] for place in places]).encode("utf-32-le"), places


def _bucket(letters: bytes) -> int:
    return zlib.crc32(letters[: _START_LETTERS * _WIDTH]) % _BUCKETS


def _marked(text: str) -> list[str]:
    """Return the content of each private block."""
    return [PRIVATE_TAG.sub("", text[start:end]) for start, end in private_spans(text)]


def without_marked(text: str) -> str:
    """Return the text with its private blocks masked. This is much faster than redacting all of it."""
    return without(text, private_spans(text)) if "<" in text else text


def _parts(private: str) -> Iterator[tuple[str, int]]:
    """Yield a private text, its lines, and its words with a digit, each with the fewest letters that count.

    A repeat is redacted before it is searched, so the text also counts as redaction leaves it.
    """
    private = private[:_EDGE_CHARS]
    for whole in {private, redact(private)} - {MARK}:
        yield whole.strip(), 1
        yield from ((line.strip(), _LINE_LETTERS) for line in whole.splitlines())
    yield from ((word, _CODE_LETTERS) for word in re.split(r"[\s=]", private) if any(map(str.isdigit, word)))


def _is_edge(text: str, place: int) -> bool:
    """Return whether a word may start or end just before `place`, as in `a b`, `aB`, `\\nb` or Chinese."""
    before, after = text[max(place - 1, 0) : place], text[place : place + 1]
    if not (before.isalnum() and after.isalnum()) or text[max(place - 2, 0) : place - 1] == "\\":
        return True
    has_no_case = any(each.isalpha() and each.lower() == each.upper() for each in (before, after))
    return has_no_case or (before.islower() and after.isupper())


def _with_symbols(text: str, start: int, end: int, piece: Piece) -> Span:
    """Widen a match over as many adjacent symbols as the private text had."""
    before, after = piece.symbols
    leading = re.match(r"[^\w\s]*", text[max(start - before, 0) : start][::-1])
    trailing = re.match(r"[^\w\s]*", text[end : end + after])
    assert leading and trailing
    return start - leading.end(), end + trailing.end()


class Mask:
    """The pieces of one session's private texts. It is false if there are none."""

    def __init__(self, pieces: Iterable[Piece] = ()) -> None:
        self.pieces: set[Piece] = set()
        self._buckets: dict[int, dict[int, list[Piece]]] = defaultdict(lambda: defaultdict(list))
        self.add(pieces)

    def __bool__(self) -> bool:
        return bool(self.pieces)

    def add(self, pieces: Iterable[Piece]) -> None:
        for piece in set(pieces) - self.pieces:
            self.pieces.add(piece)
            self._buckets[min(piece.letters, _START_LETTERS)][piece.bucket].append(piece)

    def learn(self, said: str) -> None:
        """Add the private blocks in something that the person said."""
        for part, fewest in (each for private in _marked(said) for each in _parts(private)):
            letters, places = _letters(part)
            if len(places) < fewest:
                continue
            bucket = _bucket(letters)
            if not any(
                each.is_spelt(letters) for each in self._buckets[min(len(places), _START_LETTERS)][bucket]
            ):
                salt, symbols = os.urandom(8), (places[0], len(part) - places[-1] - 1)
                self.add([Piece(len(places), bucket, salt, _digest(letters, salt), symbols)])

    def over(self, text: str) -> str:
        """Return the text with each repeat of a private text masked. The text should be redacted first."""
        if not self.pieces or not text:
            return text
        if len(text) > 2 * _EDGE_CHARS:
            return f"{self.over(text[:_EDGE_CHARS])} … {self.over(text[-_EDGE_CHARS:])}"
        return without(text, merged(self._repeats(text)))

    def _repeats(self, text: str) -> Iterator[Span]:
        letters, places = _letters(text)
        for count, buckets in self._buckets.items():
            for first in range(len(places) - count + 1):
                at = first * _WIDTH
                for piece in buckets.get(zlib.crc32(letters[at : at + count * _WIDTH]) % _BUCKETS, ()):
                    if not piece.is_spelt(letters[at : at + piece.letters * _WIDTH]):
                        continue
                    start, end = places[first], places[first + piece.letters - 1] + 1
                    if count == _START_LETTERS or (_is_edge(text, start) and _is_edge(text, end)):
                        yield _with_symbols(text, start, end, piece)


def _path(home: Home, name: str) -> Path:
    return home.path("private-texts") / stable_id("", name)


def load(home: Home, name: str) -> Mask:
    """Return the mask that is kept under a name, which is usually a session's id."""
    return Mask(files.require_record(_path(home, name), list[Piece]) or () if name else ())


def save(home: Home, name: str, mask: Mask) -> None:
    """Add a mask's pieces to those that are kept under a name."""
    if name and mask and not mask.pieces <= load(home, name).pieces:
        with home.lock("private-texts", _WAIT):
            files.write_record(_path(home, name), [*mask.pieces | load(home, name).pieces])


def masked(home: Home, session: str, text: str) -> str:
    """Return a text that a session's agent wrote, without the private texts of that session."""
    return mask.over(redact(text)) if (mask := load(home, session)) else text


def learn(home: Home, session: str, prompt: str) -> None:
    """Keep what a prompt marks as private, before anything else in the session can repeat it."""
    if PRIVATE_TAG.search(prompt):
        (mask := load(home, session)).learn(prompt)
        save(home, session, mask)
