"""How two statements differ: the words that they share, and the values that stand in each other's place."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise

from afterword.language.amounts import COUNT, agree, dimension
from afterword.language.analyser import terms
from afterword.language.statements import Statement

_MEASURES = """limit cap threshold size length number count maximum minimum max min kept keep get go hold last
long new old current week today time per allow up down after before above below exactly total finish
yesterday morning"""
MEASURING = frozenset(terms(_MEASURES))
"""Words that come and go when a statement about an amount is reworded."""


def _akin(one: str, other: str) -> bool:
    """Return whether two stems are forms of one word, as "app" and "application" are, or of one amount."""
    if dimension(one):
        return agree(one, other)
    short, long = sorted((one, other), key=len)
    return short.isalpha() and len(short) >= 3 and long.startswith(short[:-1] if len(short) > 4 else short)


class Difference:
    """What two statements share, and the words that are gone from the older and have come in the newer."""

    def __init__(self, old: Statement, new: Statement) -> None:
        self.old, self.new, self.was = old, new, old.content
        lost = [word for word in self.was if word not in new.words and word not in old.names]
        forms = {w: form for w in new.words if w not in old.words for form in lost if _akin(w, form)}
        self.new_words = [forms.get(word, word) for word in new.words]
        self.now = [forms.get(word, word) for word in new.content]
        self.shared = set(self.was) & set(self.now)
        self.gone = [word for word in self.was if word not in self.shared]
        self.come = [word for word in self.now if word not in self.shared]
        self.denied = {forms.get(word, word) for word in new.denied}
        self.cues = old.cues | new.cues

    @cached_property
    def unexplained(self) -> tuple[int, int]:
        """How many words each side has of its own, besides amounts and the words that go with amounts."""
        gone, come = ({w for w in some if not dimension(w)} - MEASURING for some in (self.gone, self.come))
        return len(gone), len(come)

    @cached_property
    def swaps(self) -> list[tuple[str, int, int, int, int]]:
        """The places where the statements differ, as `difflib` describes them."""
        every = SequenceMatcher(None, self.was, self.now, autojunk=False).get_opcodes()
        return [each for each in every if each[0] != "equal"]

    @property
    def is_same_frame(self) -> bool:
        """Whether the statements differ only by words that stand in each other's place."""
        return all(how == "replace" for how, *_ in self.swaps)

    @cached_property
    def is_other_thing(self) -> bool:
        """Whether each side qualifies a shared word in its own way, as in "debug logs" and "audit logs"."""

        def qualified(words: Sequence[str], own: Sequence[str]) -> set[str]:
            telling = {word for word in own if not dimension(word)} - MEASURING
            return {word for before, word in pairwise(words) if before in telling} & self.shared

        opens_apart = {self.was[0], self.now[0]}.isdisjoint(self.shared | MEASURING)
        return opens_apart or bool(
            qualified(self.old.words, self.gone) & qualified(self.new_words, self.come)
        )

    @cached_property
    def rival_amounts(self) -> list[tuple[str, str]]:
        """The amounts of one dimension that differ. Two counts must count the same thing."""

        def count_alike(old: str, new: str) -> bool:
            was, now = ["", *self.was, ""], ["", *self.now, ""]
            one, other = was.index(old), now.index(new)
            if was[one + 1] and now[other + 1]:  # "three projects" and "five projects"
                return not self.shared.isdisjoint((was[one + 1], now[other + 1]))
            return bool({*was[one - 1 : one + 2]} & {*now[other - 1 : other + 2]} - {""})  # "port 3000"

        pairs = ((a, b) for a in self.gone for b in self.come if dimension(a) == dimension(b) != "")
        return [(a, b) for a, b in pairs if dimension(a) != COUNT or count_alike(a, b)]

    @property
    def has_lone_amount(self) -> bool:
        """Whether one side gives an amount of a dimension that the other does not speak of."""
        gone, come = ({dimension(word) for word in some} - {""} for some in (self.gone, self.come))
        return gone != come

    @property
    def overlap(self) -> float:
        return len(self.shared) / min(len(set(self.was)), len(set(self.now)))
