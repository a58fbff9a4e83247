"""What a text is about, as a set of terms."""

from functools import lru_cache

from afterword.language.analyser import EXACT, terms
from afterword.language.vocabulary import GENERIC

_LIGHT = frozenset(terms("switch adopt introduce"))
_SAME = dict.fromkeys(terms("increase extend"), "rais") | dict.fromkeys(terms("decrease reduce"), "lower")


@lru_cache(4096)
def subject(text: str) -> frozenset[str]:
    telling = (term for term in terms(text) if term not in GENERIC and not term.startswith(EXACT))
    return frozenset(_SAME.get(term, term) for term in telling) - _LIGHT


def is_about(text: str, topic: str) -> bool:
    wanted = subject(topic)
    return bool(wanted) and 2 * len(wanted & subject(text[:5000])) >= len(wanted)
