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
_SAME_MARKS = str.maketrans("‘’“”", "''\"\"", "*`")


def _plain(text: str) -> str:
    return canonical(text.translate(_SAME_MARKS)).casefold()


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
    if unknown := {*_NUMBER.findall(claim)} - {*_NUMBER.findall(source)}:
        return f"its source does not have the number {min(unknown)}"
    return None
