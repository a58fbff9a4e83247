"""Text that a program puts into prompt after prompt. It is known by recurring, and not by its wording."""

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from statistics import median_low

from afterword.episodes.prose import is_prose

SESSIONS = 3
"""A phrase recurs once this many sessions have it."""
Counts = Callable[[Sequence[int]], Mapping[int, int]]
"""Given the digests of phrases, in how many sessions each one was said."""

_SENTENCES = 3
_LEAST_CHARS = 180
"""Anything shorter, by either count, may be a correction that the person types again and again."""
_READ = 40_000
_BREAK = re.compile(r"(\n\s*|(?<=[.!?])[ \t]+|(?<=>)(?=\w))")
_SLOT = re.compile(r"(?<!\S)(?=\S{0,300}?(?:\w[/\\]|\d))\S+")


def _digest(phrase: str) -> int:
    """A path or a number may differ from one session to the next."""
    data = _SLOT.sub("#", phrase.strip()).encode()
    return zlib.crc32(data) << 31 ^ zlib.adler32(data)


def _is_sentence(phrase: str) -> bool:
    """A traceback that is pasted in several sessions is no template: it is how its fix is found."""
    return (len(phrase.split()) >= 4 and is_prose(phrase)) or (len(phrase) > 15 and not phrase.isascii())


def may_hold(text: str) -> bool:
    """Whether it is long enough to hold a template."""
    return len(text) >= _LEAST_CHARS


def digests(text: str) -> list[int]:
    """Return the digest of each phrase, or none if the text is too short to hold a template."""
    if not may_hold(text):
        return []
    return [*map(_digest, _BREAK.split(text[:_READ])[::2])]


def without(text: str, counts: Counts) -> str:
    """Return the person's own words."""
    if not (every := digests(text)):
        return text
    known, pieces = counts(every), _BREAK.split(text[:_READ])
    said = [known.get(each, 0) for each in every]
    recurring = {p: n for p, n in zip(pieces[::2], said, strict=True) if n >= SESSIONS and _is_sentence(p)}
    if len(recurring) < _SENTENCES or sum(map(len, recurring)) < _LEAST_CHARS:
        return text
    # A wish that the person repeats beside a template is far rarer than the template.
    least = max(SESSIONS, median_low(recurring.values()) // 2 + 1)
    kept = (
        phrase + gap
        for phrase, gap, n in zip(pieces[::2], [*pieces[1::2], ""], said, strict=True)
        if n < least
    )
    return ("".join(kept) + text[_READ:]).strip()
