"""Conflicts: whether a newer statement gives another value for the same attribute of the same thing.

Only the wording is judged. Each rule below knows one way in which people say that a value has changed.
"""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise

from afterword.language.amounts import COUNT, dimension, ratio
from afterword.language.analyser import terms
from afterword.language.statements import Statement, restates, statement_in

UNRELATED, UNSURE, SURE = range(3)
"""The strengths of a conflict. An unsure one is only enough to show both statements together."""

_FAR_RATIO = 15
"""Two amounts that differ by a larger factor seldom measure the same thing."""
_MAX_VALUE_WORDS = 3
_BOUNDS = frozenset(("least", "most"))
_MEASURES = """limit cap threshold size length number count maximum minimum max min kept keep get go hold last
long new old current week today time per allow up down after before above below exactly total finish
yesterday morning"""
_MEASURING = frozenset(terms(_MEASURES))
"""Words that come and go when a statement about an amount is reworded."""
_CHOICES = """before after, above below, up down, optional required mandatory compulsory, public private,
client server browser, manually automatically, oldest newest, ascending descending, tabs spaces, open closed,
approved allowed accepted rejected blocked, sync async, synchronous asynchronous, shared dedicated,
true false, single double, include exclude"""
_OPPOSITES = [
    *(frozenset(terms(group)) for group in _CHOICES.split(",")),
    frozenset(f"({operator})" for operator in ("==", "!=", "<", ">", "<=", ">=", "&&", "||")),
]


def _akin(one: str, other: str) -> bool:
    """Return whether two stems are forms of one word, as those of "app" and "application" are."""
    short, long = sorted((one, other), key=len)
    return short.isalpha() and len(short) >= 3 and long.startswith(short[:-1] if len(short) > 4 else short)


def _lead_in(words: Sequence[str], value: Sequence[str]) -> str | None:
    """Return the word before a value, or None if other words break the value up."""
    start = words.index(value[0])
    return ["", *words][start] if [*words[start : start + len(value)]] == [*value] else None


class _Difference:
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
        gone, come = ({w for w in some if not dimension(w)} - _MEASURING for some in (self.gone, self.come))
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
            telling = {word for word in own if not dimension(word)} - _MEASURING
            return {word for before, word in pairwise(words) if before in telling} & self.shared

        opens_apart = {self.was[0], self.now[0]}.isdisjoint(self.shared | _MEASURING)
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


def _by_denial(diff: _Difference) -> int:
    """Judge "The free tier includes SSO" against "There is no SSO on the free tier"."""
    fewer, more = sorted(diff.unexplained)
    if diff.new.is_change and diff.denied & diff.shared and diff.shared - diff.denied and diff.come:
        names_old_value = any(word in diff.old.names or dimension(word) for word in diff.denied & diff.shared)
        return SURE if names_old_value and not diff.is_other_thing else UNSURE
    if (diff.is_other_thing and more) or diff.rival_amounts or "denies twice" in diff.cues:
        return UNRELATED
    if not more or (not fewer and len(diff.shared) >= 2 and more <= len(diff.shared)):
        return SURE
    return UNSURE if fewer == 1 and len(diff.shared) + diff.new.is_change >= 3 else UNRELATED


def _measure_apart(diff: _Difference) -> bool:
    """Return whether the rival amounts seem to measure different things."""
    old, new, (fewer, more) = diff.old.cues, diff.new.cues, sorted(diff.unexplained)
    places = min(len(set(side)) for side in zip(*diff.rival_amounts, strict=True))
    is_far = any(ratio(*pair) > _FAR_RATIO for pair in diff.rival_amounts)
    return any(
        (
            old ^ new >= _BOUNDS and _BOUNDS & old and _BOUNDS & new,  # a least and a most
            "event" in old and "sole" not in diff.cues,  # two outages
            fewer and diff.is_other_thing,
            fewer and diff.is_same_frame and not diff.new.is_change,  # 7 days in dev, and 60 in production
            places > 1 and (more or diff.rival_amounts[0][0] in diff.was[:2]),  # the sizes of shards 1 and 2
            more and is_far and not diff.new.is_change,
        )
    )


def _may_be_one_of_many(diff: _Difference) -> bool:
    """Return whether the rival amounts may both hold, as two supported versions or two days off do."""
    old, new = diff.rival_amounts[0]
    if "rough" in diff.cues or new.startswith(f"{old}-") or old[-1].isdigit() != new[-1].isdigit():
        return True  # one may only be more exact
    if diff.new.is_change or not diff.cues.isdisjoint({"sole", "scheduled", *_BOUNDS}):
        return False
    return dimension(old) in ("date", "weekday") or (dimension(old) == COUNT and "lists" in diff.cues)


def _by_amount(diff: _Difference) -> int:
    """Judge "The timeout is 30 seconds" against "Cut the timeout to 10s"."""
    if _measure_apart(diff):
        return UNRELATED
    if _may_be_one_of_many(diff):
        return UNSURE
    fewer, more = sorted(diff.unexplained)
    if diff.new.is_change:
        return SURE if not fewer or diff.overlap >= 0.5 else UNSURE
    only_adds = all(map(dimension, diff.gone)) or all(map(dimension, diff.come))
    if only_adds and more <= len(diff.shared):
        return SURE
    return UNSURE if len(diff.shared) >= 2 else UNRELATED


def _by_swap(diff: _Difference) -> int:
    """Judge "We use yarn as the package manager" against "We use pnpm as the package manager"."""
    (how, start, *_), *others = diff.swaps
    if others or how != "replace" or max(len(diff.gone), len(diff.come)) > _MAX_VALUE_WORDS:
        return UNRELATED
    if not (diff.gone and diff.come) or diff.has_lone_amount or diff.denied & diff.shared:
        return UNRELATED
    if any(group.intersection(diff.gone) and group.intersection(diff.come) for group in _OPPOSITES):
        return SURE if start else UNRELATED
    if {"lists", "event"} & diff.cues and "sole" not in diff.cues:
        return UNRELATED

    old_lead, new_lead = _lead_in(diff.old.words, diff.gone), _lead_in(diff.new_words, diff.come)
    if old_lead is None or old_lead != new_lead:
        return UNRELATED
    is_named = diff.gone[0] in diff.old.names and diff.come[0] in diff.new.names
    if not start:
        return SURE if "sole" in diff.old.cues & diff.new.cues else UNSURE * is_named
    if not is_named and (len(diff.shared) < 2 or min(len(diff.gone), len(diff.come)) > 1):
        return UNRELATED
    is_single = "sole" in diff.cues or ("equates" in diff.cues and (is_named or len(diff.shared) >= 3))
    is_alike = (diff.gone[0] in diff.old.names) == (diff.come[0] in diff.new.names) or "sole" in diff.cues
    frames = [
        [word for word in diff.old.words if word not in diff.gone],
        [word for word in diff.new_words if word not in diff.come],
    ]
    return SURE if is_single and is_alike and frames[0] == frames[1] and "when" not in diff.cues else UNSURE


def _by_announcement(diff: _Difference) -> int:
    """Judge "The jobs queue uses Redis" against "Moved the jobs queue to Postgres"."""
    if not (diff.new.is_change and diff.gone and diff.come) or diff.has_lone_amount or diff.is_other_thing:
        return UNRELATED
    if "lists" in diff.new.cues or diff.overlap < 1 / 3:
        return UNRELATED
    gone, come = set(diff.gone) - _MEASURING, set(diff.come) - _MEASURING
    is_named = bool(gone & diff.old.names and come & diff.new.names)
    gone, come = gone - diff.old.names, come - diff.new.names
    if is_named and not come and len(gone) <= 1:
        return SURE
    return UNSURE if len(come) <= 2 + is_named else UNRELATED


def _by_rewording(diff: _Difference) -> int:
    """Judge "Thessaly manages the data team" against "The data team's manager is Oren"."""
    if diff.has_lone_amount or diff.is_other_thing or {"lists", "event"} & diff.cues or len(diff.shared) < 2:
        return UNRELATED
    old, new = set(diff.gone) - _MEASURING, set(diff.come) - _MEASURING
    if any(group & old and group & new for group in _OPPOSITES):
        return UNSURE
    is_named = old & diff.old.names and new & diff.new.names
    return UNSURE if is_named and not (old - diff.old.names and new - diff.new.names) else UNRELATED


_WORD_RULES: tuple[Callable[[_Difference], int], ...] = (_by_swap, _by_announcement, _by_rewording)


def _conflict(old: Statement, new: Statement) -> int:
    was, now = set(old.content), set(new.content)
    if 3 * len(was & now) < min(len(was), len(now)):
        return UNRELATED
    diff = _Difference(old, new)
    if "adds" in diff.cues and not (old.denied or new.denied):
        return UNRELATED
    if not diff.shared - _MEASURING or not (diff.swaps or old.denied != new.denied):
        return UNRELATED
    if len(diff.shared) == 1 and max(diff.unexplained) > 2:
        return UNRELATED
    if (old.denied ^ diff.denied) & diff.shared:
        return _by_denial(diff)
    if diff.shared & old.denied or old.denied.issuperset(diff.gone) or diff.denied.issuperset(diff.come):
        return UNRELATED  # one side gives no value of its own
    return _by_amount(diff) if diff.rival_amounts else max(rule(diff) for rule in _WORD_RULES)


def conflict(old: list[Statement], new: list[Statement]) -> int:
    """Return how strongly `new` contradicts `old`. A statement that `new` repeats is not contradicted."""
    left = [each for each in old if not any(restates(other, each) for other in new)]
    fresh = [each for each in new if each not in old]
    return max((_conflict(one, other) for one in left for other in fresh), default=UNRELATED)


def announces_change(old: list[Statement], turn: str) -> bool:
    """Return whether a later turn says that one of the `old` statements has changed.

    This is stricter than `conflict`, because turns often differ without disagreeing, and "now" often only
    adds something.
    """
    return conflict(old, [each for each in statement_in(turn) if each.is_change]) == SURE
