"""Checking a claim against the words that it cites."""

import re
from typing import Literal, get_args

from afterword.core.text import canonical
from afterword.core.values import DISTINCT
from afterword.memories.material import telling_terms

Kind = Literal["fact", "decision", "preference", "dead-end", "procedure"]
KINDS = get_args(Kind)
_CLAIM_CHARS = 1000
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_WORD = re.compile(r"\w+(?:\.\w+)*")
_LOOKS_LIKE_A_NAME = re.compile(r".[A-Z]|_|\w\w\.\w|[a-z]\d")
_MARKED_NAME = re.compile(r"`[^`]+`|(?<!\S)--?[a-z][\w-]*|(?<=[\w,;] )[A-Z]\w+")
"""Code in backticks, a flag, or a word with a capital in the middle of a sentence."""
_SAME_MARKS = str.maketrans("‘’“”", "''\"\"", "*`")


def _plain(text: str) -> str:
    return canonical(text.translate(_SAME_MARKS)).casefold()


def is_in(quote: str, source: str) -> bool:
    """Return whether a quote is in the source, and long enough to show anything."""
    return len(_plain(quote)) >= DISTINCT and _plain(quote) in _plain(source)


def _unknown_number(claim: str, source: str) -> str | None:
    unknown = {*_NUMBER.findall(claim)} - {*_NUMBER.findall(source)}
    return f"its source does not have the number {min(unknown)}" if unknown else None


def unknown_name(claim: str, source: str) -> str | None:
    """Return a name in the claim that the source lacks, or None if it has them all."""
    names = [word for marked in _MARKED_NAME.findall(claim) for word in _WORD.findall(marked)]
    names += filter(_LOOKS_LIKE_A_NAME.search, _WORD.findall(claim))
    known = _plain(source)
    for name in names:
        if not re.search(rf"(?<![^\W_]){re.escape(_plain(name))}(?![^\W_s])", known):
            return str(name)
    return None


def invention(claim: str, source: str) -> str | None:
    """Return a reason that gives a name or a number in the claim which the source lacks, or else None."""
    if name := unknown_name(claim, source):
        return f"its source does not have the name {name}"
    return _unknown_number(claim, source)


def objection(claim: str, quote: str, source: str) -> str | None:
    """Return why the source does not support a claim, or None if it may.

    Code can only tell that a quote is real and on the subject.
    """
    if not claim.strip() or len(claim) > _CLAIM_CHARS:
        return f"a claim needs 1 to {_CLAIM_CHARS:,} characters"
    if len(_plain(quote)) < DISTINCT:
        return f"it needs a quote of {DISTINCT} characters or more"
    if _plain(quote) not in _plain(source):
        return "the quote is not in its source"
    said = telling_terms(claim)
    if not said & telling_terms(quote) or 3 * len(said & telling_terms(source)) < len(said):
        return "the quote is about something else"
    return _unknown_number(claim, source)
