"""Recognising a text by a digest, whatever its case, spacing, punctuation and look-alike letters.

Invisible characters are ignored too. Digests of this normal form are stored, so it must never change.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")
DISTINCT = 8
"""The fewest characters that make a value distinctive. A shorter one turns up in other text by chance."""
INSIDE_A_WORD = 5
"""A text of at least this many letters is erased even where it is only a part of a word."""

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_BLANK_LETTERS = "\u115f\u1160"
_MEANINGFUL = re.compile(r"(?<=\d)\.(?=\d)|(?<=\bc)\+\+|(?<=\b[cf])#|[<>](?==? ?-?\d)|(?<= )-(?=\d)")
_SPELLED = {".": "dot", "++": "pp", "#": "sharp", "<": " under ", ">": " over ", "-": "minus"}
_DENIALS = ("never", "not", "t", "dont", "longer")
_ALIKE = str.maketrans("01i", "oll")
_ALIKE_BYTES = bytes.maketrans(b"01i", b"oll"), bytes(code for code in range(128) if not chr(code).isalnum())
_THOUSANDS = re.compile(r"(?<![\d.])(?<!\d,)\d{1,3}(?:[,_'\u2009\u202f]\d{3}(?!\d))+")
_FOREIGN = re.compile(r"[^\x00-\x7f]{1,40}")


class Value(NamedTuple):
    """The length and digest of a text's normal form: enough to find it in a longer text, not to read it."""

    length: int
    digest: str


@cache
def _lookalikes() -> dict[int, str]:
    lines = Path(__file__).with_name("lookalikes.txt").read_text("utf-8").splitlines()
    return {int(code, 16): line[0] for line in lines if line[0] != "#" for code in line.split()[1:]}


@lru_cache(4096)
def _plain_run(run: str) -> str:
    for _ in range(2):  # what a character decomposes to may be a look-alike in turn
        run = unicodedata.normalize("NFKD", run.translate(_lookalikes()))
    return "".join(c for c in run if c not in _BLANK_LETTERS and unicodedata.category(c)[0] != "M")


def _plain(text: str) -> str:
    return text if text.isascii() else _FOREIGN.sub(lambda run: _plain_run(run[0]), text)


def _spellings(text: str) -> list[str]:
    """Return the forms of a text to try. A capital may look like another letter than its small form does."""
    return [text] if text.isascii() else [text.casefold(), text]


def _spelled(text: str) -> str:
    return _MEANINGFUL.sub(lambda found: _SPELLED[found[0]], _plain(text).casefold()).replace("m", "rn")


def _words(text: str) -> list[str]:
    return _WORD.findall(_spelled(text).translate(_ALIKE))


def ungrouped(text: str) -> str:
    """Return the text with each number such as 1,234,567 as one word. Its normal form stays the same."""
    return _THOUSANDS.sub(lambda number: re.sub(r"\D", "", number[0]), text)


def pattern_for(text: str) -> re.Pattern[str]:
    """Return a pattern that finds the text in casefolded, `ungrouped` text, but not in a longer number."""
    text = ungrouped(text.strip()).casefold()
    before = r"(?<!\d)(?<!\d\.)" if text[:1].isdecimal() else ""
    after = r"(?!\.?\d)" if text[-1:].isdecimal() else ""
    return re.compile(before + re.escape(text) + after)


def normal(text: str) -> str:
    """Return a text's normal form: only its letters and digits, with look-alikes made the same."""
    return "".join(_words(text.casefold()))


def _skeleton(text: str) -> bytes:
    """Return the ASCII part of the normal form, without spelled-out signs. It is cheaper than `normal`."""
    return _plain(text).casefold().encode("ascii", "ignore").translate(*_ALIKE_BYTES).replace(b"m", b"rn")


def clue_to(value: str) -> bytes:
    """Return bytes that are in the skeleton of every text that states the value, for `has_clue`.

    They are the longest part of the value's normal form that can't have come from a spelled-out sign.
    """
    form = normal(value).encode("ascii", "ignore")
    masked = bytearray(form)
    for sign in map(_skeleton, _SPELLED.values()):
        for found in re.finditer(b"(?=%s)" % sign, form):
            masked[found.start() : found.start() + len(sign)] = b" " * len(sign)
    return bytes(max(masked.split(), key=len, default=b""))


def has_clue(text: str, clues: Sequence[bytes]) -> bool:
    """Return whether a text may state one of the values. This is a cheap filter before `Values.find`."""
    return any(clue in each for each in map(_skeleton, _spellings(text)) for clue in clues)


def _digest(salt: str, form: str) -> str:
    return hashlib.blake2b(f"{salt}:{form}".encode(), digest_size=16).hexdigest()


def value_of(text: str, salt: str = "") -> Value:
    return Value(len(form := normal(text)), _digest(salt, form))


class Values(Generic[T]):
    """A set of values to look for in texts. Each carries an object, which is returned when it is found."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, int], dict[str, tuple[T, bool]]] = {}

    def __bool__(self) -> bool:
        return bool(self._known)

    def add(self, value: Value, payload: T, salt: str = "", *, deniable: bool = False) -> None:
        """Add a value. If it is `deniable`, it is not found where "never" or "not" comes just before it."""
        known = self._known.setdefault((salt, value.length), {})
        if not deniable or value.digest not in known or known[value.digest][1]:
            known[value.digest] = payload, deniable

    def within(self, text: str) -> Iterator[T]:
        """Yield the object of each value that the text states. A match covers whole words and numbers."""
        if not self._known:
            return
        for spelling in _spellings(ungrouped(text)):
            words = _words(spelling)
            form = "".join(words)
            # Each offset at which a word ends, with that word.
            edges = dict(zip(accumulate(map(len, words), initial=0), ["", *words], strict=True))
            for (salt, length), digests in self._known.items():
                for end in edges.keys() & map(length.__add__, edges) if length <= len(form) else ():
                    found = digests.get(_digest(salt, form[end - length : end]))
                    if found and not (found[1] and edges[end - length] in _DENIALS):
                        yield found[0]

    def find(self, text: str) -> T | None:
        return next(self.within(text), None)

    def is_part_of(self, text: str) -> bool:
        """Return whether the text states a value, or has one inside a word. This is slower than `find`."""
        if self.find(text):
            return True
        words = set(_WORD.findall(_spelled(ungrouped(text).casefold()))) if self._known else ()
        return any(map(self._is_inside, words))

    def _is_inside(self, word: str) -> bool:
        form = word.translate(_ALIKE)
        cuts = {0, *(n for n in range(1, len(word)) if not word[n - 1 : n + 1].isdecimal()), len(word)}
        return any(
            _digest(salt, form[start : start + length]) in digests
            for (salt, length), digests in self._known.items()
            if length >= INSIDE_A_WORD
            for start in cuts
            if start + length in cuts
        )
