"""Telling whether an agent only repeats what Afterword showed it."""

from collections import Counter, defaultdict
from itertools import pairwise

from afterword.core.text import words

_ECHOED_SHARE = 0.7
_PASSAGE_WORDS = 60
_SHOWN_CHARS = 50_000
_REMEMBERED_PAIRS = 50_000
_FEW_WORDS = 4
"""This many words may occur together in a long text by chance, so an echo must share more."""
_SHORT_TEXT_WORDS = 300


def _long_words(text: str) -> list[str]:
    return [word for word in words(text[:_SHOWN_CHARS]) if len(word) > 3]


class Echoes:
    """Remembers the text that an agent was shown, in order to recognise the turns that echo it.

    A turn is an echo if most of its words come in the order that was shown, or from one passage. Sharing
    words with the whole of a long text proves nothing, as any talk of the same project does that.
    """

    def __init__(self) -> None:
        self._pairs: set[tuple[str, str]] = set()
        self._passages: dict[str, set[int]] = defaultdict(set)
        """For each word, the numbers of the passages that hold it. A long text's numbers are negative."""
        self._count = 0

    def note(self, shown: str) -> None:
        if len(self._pairs) > _REMEMBERED_PAIRS:
            self._pairs.clear()
            self._passages.clear()
        found = _long_words(shown)
        self._pairs.update(pairwise(found))
        if len(found) <= _SHORT_TEXT_WORDS:
            self._count += 1
            self._add(found, self._count)
            return
        for start in range(0, len(found), _PASSAGE_WORDS // 2):
            self._count += 1
            self._add(found[start : start + _PASSAGE_WORDS], -self._count)

    def _add(self, passage: list[str], number: int) -> None:
        for word in passage:
            self._passages[word].add(number)

    def is_echo(self, text: str) -> bool:
        if not self._pairs or len(said := _long_words(text)) < 2:
            return False
        starts = [place for place, pair in enumerate(pairwise(said)) if pair in self._pairs]
        if len({*starts, *(place + 1 for place in starts)}) >= _ECHOED_SHARE * len(said):
            return True
        distinct = set(said)
        shared = Counter(number for word in distinct for number in self._passages.get(word, ()))
        return any(
            count >= _ECHOED_SHARE * len(distinct) and (number > 0 or count > _FEW_WORDS)
            for number, count in shared.items()
        )
