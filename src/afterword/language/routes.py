"""A dead end's route: the part of its text that says what was done."""

import re
from functools import lru_cache

from afterword.language.subjects import subject

_OPENING = re.compile(
    r"(?i)^(?:route:|dead end:|(?:(?:i|we) )?(?:(?:also|first|then) )?(?:tried|attempted)\b)\W*"
)
_OUTCOME = re.compile(
    r"""(?i)[:;|]\s|[.!]\s|\s[-–—]+>?\s|,?\s(?:but|because|since|which|as\ it|so)\s|,\s(?:it|the|and)\s|\s\(
    |\s(?:fail(?:s|ed)|did(?:n['’]t|\ not)|does(?:n['’]t|\ not)|broke|breaks
    |made|caus(?:es|ed)|was|is|won['’]t)\b""",
    re.X,
)


@lru_cache(4096)
def route(text: str) -> str:
    """Return the part of a dead end's text that says what was done, without how it turned out."""
    rest = _OPENING.sub("", text[:600].strip())
    beginnings = (rest[: outcome.start()] for outcome in _OUTCOME.finditer(rest))
    return next(filter(subject, beginnings), rest)


@lru_cache(4096)
def route_terms(text: str) -> frozenset[str]:
    return subject(route(text))
