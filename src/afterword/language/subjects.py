"""What a text is about, as a set of terms."""

from functools import lru_cache

from afterword.language.analyser import EXACT, terms
from afterword.language.vocabulary import GENERIC

_VAGUE_VERBS = frozenset(terms("switch adopt introduce"))
"""Verbs that say that something changed, and not what."""
_SYNONYMS = dict.fromkeys(terms("increase extend"), "rais") | dict.fromkeys(terms("decrease reduce"), "lower")
"""Synonyms, each mapped to the one stem that stands for them."""


@lru_cache(4096)
def subject(text: str) -> frozenset[str]:
    """Return the terms that say what a text is about."""
    specific = (term for term in terms(text) if term not in GENERIC and not term.startswith(EXACT))
    return frozenset(_SYNONYMS.get(term, term) for term in specific) - _VAGUE_VERBS
