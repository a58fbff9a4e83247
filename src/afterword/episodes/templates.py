"""The detection of templates: text that a program puts into prompt after prompt.

A template is recognised because it recurs, and not by its wording.
"""

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from statistics import median_low

from afterword.episodes.prose import is_prose

SESSIONS = 3
"""A phrase recurs once this many sessions have it."""
Counts = Callable[[Sequence[int]], Mapping[int, int]]
"""A function that takes the digests of phrases, and returns in how many sessions each was said."""

_LEAST_SENTENCES = 3
_LEAST_CHARS = 180
"""Text below either of these limits may be a correction that the person types again and again."""
_READ_CHARS = 40_000
_BREAK = re.compile(r"(\n\s*|(?<=[.!?])[ \t]+|(?<=>)(?=\w))")
_SLOT = re.compile(r"(?<!\S)(?=\S{0,300}?(?:\w[/\\]|\d))\S+")


def _digest(phrase: str) -> int:
    """Return a phrase's digest. Paths and numbers are ignored, because they may differ between sessions."""
    data = _SLOT.sub("#", phrase.strip()).encode()
    return zlib.crc32(data) << 31 ^ zlib.adler32(data)


def _is_sentence(phrase: str) -> bool:
    """Return whether a phrase is prose, and so may be part of a template.

    A traceback that is pasted in several sessions is no template: it is how its fix is found.
    """
    return (len(phrase.split()) >= 4 and is_prose(phrase)) or (len(phrase) > 15 and not phrase.isascii())


def may_hold(text: str) -> bool:
    """Return whether the text is long enough to hold a template."""
    return len(text) >= _LEAST_CHARS


def digests(text: str) -> list[int]:
    """Return the digest of each phrase, or none if the text is too short to hold a template."""
    if not may_hold(text):
        return []
    return [*map(_digest, _BREAK.split(text[:_READ_CHARS])[::2])]


def without(text: str, counts: Counts) -> str:
    """Return the text without its templates, which leaves the person's own words."""
    if not (every := digests(text)):
        return text
    known, pieces = counts(every), _BREAK.split(text[:_READ_CHARS])
    said = [known.get(each, 0) for each in every]
    recurring = {p: n for p, n in zip(pieces[::2], said, strict=True) if n >= SESSIONS and _is_sentence(p)}
    if len(recurring) < _LEAST_SENTENCES or sum(map(len, recurring)) < _LEAST_CHARS:
        return text
    # A wish that the person repeats beside a template is far rarer than the template.
    least = max(SESSIONS, median_low(recurring.values()) // 2 + 1)
    phrases = zip(pieces[::2], [*pieces[1::2], ""], said, strict=True)
    kept = (phrase + gap for phrase, gap, n in phrases if n < least)
    return ("".join(kept) + text[_READ_CHARS:]).strip()
