"""Statements, and the test of whether one gives a new value for another, judged by their words alone."""

import re
from functools import lru_cache
from itertools import takewhile

from msgspec import Struct

from afterword.language.analyser import EXACT, terms
from afterword.language.vocabulary import STOP

UNRELATED, SIMILAR, DIRECT = range(3)
"""The strengths of a conflict.

SIMILAR is enough to label a hit. DIRECT is the same sentence with another value, or its denial.
"""

_MAX_TEXT_CHARS = 800
_MAX_TURN_CHARS = 160
_MAX_STATEMENT_WORDS = 25
_MAX_VALUE_WORDS = 3
_SENTENCE = re.compile(r"(?<=[.!?;])\s+|\n+")
_REASON = re.compile(r"(?i),? \b(?:because|since|so that|so|as)\b (?=(?:\S+ ){2}).*")
_JOINT = re.compile(r"(?i),? \b(?:and|but|while)\b (?=(?:\S+ ){2})")
_DENIAL = re.compile(
    r"(?i)n['’]t\b|\b(?:not|never|no longer|no more|cannot|instead of|rather than|stopped|dropped|no(?= ))\b"
)
_CHANGE = re.compile(
    r"(?i)\b(?:now|moved|migrated|switched|changed|replaced|renamed|upgraded|raised|lowered|instead|anymore)\b"
)
_FROM_TO = re.compile(r"(?i)\b(?:from|off) ((?:\S+ ){1,3}?)(?:to|onto)\b|\breplaced ((?:\S+ ){1,3}?)with\b")
_MOVE = re.compile(r"(?i)\b(?:moved|migrated|switched)\b.* (?:to|onto) |\breplaced\b.* (?:with|by) ")
_NAME = re.compile(r"(?<!^)\b[A-Z]\w*|\w*\d\w*")
_SILENT = frozenset(terms("the a an our we do does wo ca any longer always still"))
_LIGHT = STOP | frozenset(terms("use"))


class Statement(Struct, frozen=True, array_like=True, gc=False):
    """One clause, reduced to the stems of its words."""

    words: tuple[str, ...]
    denied: frozenset[str]
    """The words that the clause negates, or says were left behind."""
    names: frozenset[str]
    """Numbers and capitalised words, which are most often the value."""
    is_change: bool
    """Whether the clause has a word that announces a change, such as "now" or "moved"."""

    @property
    def content(self) -> list[str]:
        """The words that carry meaning, which leaves out stop words."""
        return [word for word in self.words if word not in _LIGHT]


def _stems(text: str) -> list[str]:
    plain = _CHANGE.sub(" ", _DENIAL.sub(" ", text))
    return [term for term in terms(plain) if not term.startswith(EXACT) and term not in _SILENT]


def _statement(text: str) -> Statement:
    denied: set[str] = set()
    for clause in re.split(r"[,(]", text):
        if found := _DENIAL.search(clause):
            denied |= set(_stems(clause[found.end() :])) - _LIGHT or set(_stems(clause)) - _LIGHT
    if (is_change := bool(_CHANGE.search(text))) and (left := _FROM_TO.search(text)):
        denied |= set(_stems(left[1] or left[2])) - _LIGHT
    names = frozenset(_stems(" ".join(_NAME.findall(text))))
    return Statement(tuple(_stems(text)), frozenset(denied), names, is_change)


def statements_in(text: str) -> list[Statement]:
    """Return a statement for each clause that states something. A long text is a document, and has none."""
    sentences = _SENTENCE.split(text.strip()) if len(text) <= _MAX_TEXT_CHARS else []
    stated = (_REASON.sub("", sentence) for sentence in sentences if not sentence.endswith("?"))
    found = (_statement(clause) for sentence in stated for clause in _JOINT.split(sentence))
    return [each for each in found if each.content and len(each.words) <= _MAX_STATEMENT_WORDS]


@lru_cache(64)
def statement_in(turn: str) -> list[Statement]:
    """Return the statements of a short turn. In a longer one, too many clauses would look alike by chance."""
    found = statements_in(turn) if len(turn) <= _MAX_TURN_CHARS else []
    return found if len(found) <= 2 else []


def restates(new: Statement, old: Statement) -> bool:
    """Return whether `new` says all that `old` says, with the same denials, and not far more."""
    said, wanted = set(new.content), set(old.content)
    return 2 <= len(wanted) >= len(said) / 3 and wanted <= said and new.denied & wanted == old.denied


def _common_prefix(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def _swaps_value(old: Statement, new: Statement) -> bool:
    """Return whether the statements have the same subject, and differ in one short run of words."""
    start = _common_prefix(old.words, new.words)
    end = _common_prefix(old.words[start:][::-1], new.words[start:][::-1])
    spans = [each.words[start : len(each.words) - end] for each in (old, new)]
    subject = set(old.words[:start]) - _LIGHT
    if not subject or any(len(span) > _MAX_VALUE_WORDS for span in spans):
        return False
    named = not old.names.isdisjoint(spans[0]) and not new.names.isdisjoint(spans[1])
    return named or len(set(old.words) - set(spans[0]) - STOP) >= 2


def _conflict(old: Statement, new: Statement) -> int:
    was, now = set(old.content), set(new.content)
    shared, gone, come = was & now, was - now - old.denied, now - was - new.denied
    if (old.denied ^ new.denied) & shared:
        same_subject = len(shared) >= 2 and min(len(gone), len(come)) <= (len(shared) > 2 or new.is_change)
        return DIRECT if same_subject or was == now else UNRELATED
    if not (shared and gone and come) or shared & old.denied:
        return UNRELATED
    if _swaps_value(old, new):
        return DIRECT
    if new.is_change and len(gone) <= 4 and 2 * len(shared) >= min(len(was), len(now)):
        return SIMILAR
    places = [place for place, word in enumerate(old.content) if word in gone]
    in_one_place = places[-1] - places[0] < len(places)
    return SIMILAR if in_one_place and len(shared) >= max(2, 2 * len(gone), len(come)) else UNRELATED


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
    strength = conflict(old, [each for each in statement_in(turn) if each.is_change])
    return strength == DIRECT or (strength == SIMILAR and bool(_MOVE.search(turn)))
