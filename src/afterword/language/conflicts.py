"""Conflicts: whether a newer statement gives another value for the same attribute of the same thing.

Only the wording is judged. Each rule below knows one way in which people say that a value has changed.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

from afterword.language.amounts import COUNT, are_two_rates, dimension, ratio
from afterword.language.analyser import terms
from afterword.language.differences import MEASURING, Difference
from afterword.language.statements import Statement, are_numbered_apart, restates, statement_in

UNRELATED, UNSURE, SURE = range(3)
"""The strengths of a conflict. An unsure one is only enough to show both statements together."""

_FAR_RATIO = 15
"""Two amounts that differ by a larger factor seldom measure the same thing."""
_MAX_VALUE_WORDS = 3
_BOUNDS = frozenset(("least", "most"))
_CHOICES = """before after, above below, up down, optional required mandatory compulsory, public private,
client server browser, manually automatically, oldest newest, ascending descending, tabs spaces, open closed,
approved allowed accepted rejected blocked, sync async, synchronous asynchronous, shared dedicated,
true false, single double, include exclude"""
_OPPOSITES = [
    *(frozenset(terms(group)) for group in _CHOICES.split(",")),
    frozenset(f"({operator})" for operator in ("==", "!=", "<", ">", "<=", ">=", "&&", "||")),
]


def _lead_in(words: Sequence[str], value: Sequence[str]) -> str | None:
    """Return the word before a value, or None if other words break the value up."""
    start = words.index(value[0])
    return ["", *words][start] if [*words[start : start + len(value)]] == [*value] else None


def _by_denial(diff: Difference) -> int:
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


def measure_apart(diff: Difference) -> bool:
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


def _may_be_one_of_many(diff: Difference) -> bool:
    """Return whether the rival amounts may both hold, as two supported versions or two days off do."""
    old, new = diff.rival_amounts[0]
    if "rough" in diff.cues or (are_two_rates(old, new) and not diff.new.is_change):
        return True
    if diff.new.is_change or not diff.cues.isdisjoint({"sole", "scheduled", *_BOUNDS}):
        return False
    return dimension(old) in ("date", "weekday") or (dimension(old) == COUNT and "lists" in diff.cues)


def _by_amount(diff: Difference) -> int:
    """Judge "The timeout is 30 seconds" against "Cut the timeout to 10s"."""
    if measure_apart(diff):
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


def _by_swap(diff: Difference) -> int:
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


def _by_announcement(diff: Difference) -> int:
    """Judge "The jobs queue uses Redis" against "Moved the jobs queue to Postgres"."""
    if not (diff.new.is_change and diff.gone and diff.come) or diff.has_lone_amount or diff.is_other_thing:
        return UNRELATED
    if "lists" in diff.new.cues or diff.overlap < 1 / 3:
        return UNRELATED
    gone, come = set(diff.gone) - MEASURING, set(diff.come) - MEASURING
    is_named = bool(gone & diff.old.names and come & diff.new.names)
    gone, come = gone - diff.old.names, come - diff.new.names
    if is_named and not come and len(gone) <= 1:
        return SURE
    return UNSURE if len(come) <= 2 + is_named else UNRELATED


def _by_rewording(diff: Difference) -> int:
    """Judge "Thessaly manages the data team" against "The data team's manager is Oren"."""
    if diff.has_lone_amount or diff.is_other_thing or {"lists", "event"} & diff.cues or len(diff.shared) < 2:
        return UNRELATED
    old, new = set(diff.gone) - MEASURING, set(diff.come) - MEASURING
    if any(group & old and group & new for group in _OPPOSITES):
        return UNSURE
    is_named = old & diff.old.names and new & diff.new.names
    return UNSURE if is_named and not (old - diff.old.names and new - diff.new.names) else UNRELATED


_WORD_RULES: tuple[Callable[[Difference], int], ...] = (_by_swap, _by_announcement, _by_rewording)


def _comparable(old: list[Statement], new: list[Statement]) -> Iterator[tuple[Statement, Statement]]:
    """Yield the pairs that share enough words to be about one thing. Few do, so this is asked first."""
    sides = ([(each, set(each.content)) for each in side] for side in (old, new))
    for (one, was), (other, now) in product(*sides):
        if 3 * len(was & now) >= min(len(was), len(now)) and not are_numbered_apart(one, other):
            yield one, other


def _conflict(old: Statement, new: Statement) -> int:
    diff = Difference(old, new)
    if "adds" in diff.cues and not (old.denied or new.denied):
        return UNRELATED
    if not diff.shared - MEASURING or not (diff.swaps or old.denied != new.denied):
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
    strengths = (
        _conflict(one, other)
        for one, other in _comparable(old, new)
        if other not in old and not any(restates(each, one) for each in new)
    )
    return max(strengths, default=UNRELATED)


def announces_change(old: list[Statement], turn: str) -> bool:
    """Return whether a later turn says that one of the `old` statements has changed.

    This is stricter than `conflict`, because turns often differ without disagreeing, and "now" often only
    adds something.
    """
    return conflict(old, [each for each in statement_in(turn) if each.is_change]) == SURE
