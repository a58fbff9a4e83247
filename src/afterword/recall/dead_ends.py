"""Tests of whether an approach has been tried. A dead end's route is the part that says what was done."""

import re
from collections.abc import Sequence
from functools import lru_cache

from afterword.language import statements
from afterword.language.subjects import subject
from afterword.recall.board import BoardItem

_OPENING = re.compile(
    r"(?i)^(?:route:|dead end:|(?:(?:i|we) )?(?:(?:also|first|then) )?(?:tried|attempted)\b)\W*"
)
_OUTCOME = re.compile(
    r"""(?i)[:;|]\s|[.!]\s|\s[-–—]+>?\s|,?\s(?:but|because|since|which|as\ it|so)\s|,\s(?:it|the|and)\s|\s\(
    |\s(?:fail(?:s|ed)|did(?:n['’]t|\ not)|does(?:n['’]t|\ not)|broke|breaks
    |made|caus(?:es|ed)|was|is|won['’]t)\b""",
    re.X,
)
_CLAUSE = re.compile(r"[.?!;]\s|\n")
_ADOPTING = re.compile(
    r"(?i)\b(?:try|use|using|add|adopt|introduce|(?:switch|move) .{0,40}?to|(?:what|how) about) (.{0,40})"
)
_LEAVING = re.compile(r"(?i)\b(?:remov|delet|dropp?|rip(?:ping)? out|get(?:ting)? rid|without)")
_MAX_CLAUSES = 40


@lru_cache(4096)
def route(text: str) -> str:
    """Return the part of a dead end's text that says what was done, without how it turned out."""
    rest = _OPENING.sub("", text[:600].strip())
    beginnings = (rest[: outcome.start()] for outcome in _OUTCOME.finditer(rest))
    return next(filter(subject, beginnings), rest)


@lru_cache(4096)
def _route_terms(text: str) -> frozenset[str]:
    return subject(route(text))


@lru_cache(4096)
def _compounds(wanted: frozenset[str]) -> dict[str, set[str]]:
    """Return each two terms joined into one, with its parts, so that "threadpool" matches "thread pool"."""
    return {a + b: {a, b} for a in wanted for b in wanted} if len(wanted) < 5 else {}


def _proposes(clause: str, named: frozenset[str], dead_end: str) -> bool:
    wanted = _route_terms(dead_end)
    compounds = _compounds(wanted)
    shared = (named & wanted).union(*(compounds[word] for word in compounds.keys() & named))
    if not shared:
        return False
    if len(wanted) == 1:
        is_named = any(wanted <= subject(what) for what in _ADOPTING.findall(clause))
    else:
        is_named = len(shared) >= min(max(2, 0.65 * len(wanted)), max(3, len(wanted) / 2))
    if not is_named or (_LEAVING.search(clause) and not _LEAVING.search(route(dead_end))):
        return False
    stated = statements.statements_in(re.sub("(?i)why not", "", clause))
    return not any(shared <= statement.denied for statement in stated)


def proposed_in(prompt: str, dead_ends: Sequence[BoardItem]) -> list[BoardItem]:
    """Return the dead ends that a prompt proposes to try again.

    Nobody asked for the warning, so the test is strict: one clause must name most of a route, and not in
    order to rule it out.
    """
    if not dead_ends:
        return []
    clauses = {each: subject(each) for each in _CLAUSE.split(prompt[:5000])[:_MAX_CLAUSES]}.items()
    return [item for item in dead_ends if any(_proposes(each, named, item.text) for each, named in clauses)]


def resembling(approach: str, dead_ends: Sequence[BoardItem]) -> list[BoardItem]:
    """Return the dead ends that resemble an approach, closest first.

    The caller asked, so the test is lenient: a match of half of the approach, or of the route, is enough.
    """
    named = subject(approach)
    scored = []
    for item in dead_ends:
        wanted = _route_terms(item.text)
        on_route, anywhere = len(named & wanted), len(named & subject(item.text[:2000]))
        if anywhere >= min(2, len(named), len(wanted)) and on_route:
            scored.append((max(on_route / len(wanted), anywhere / len(named)), item))
    return [item for score, item in sorted(scored, key=lambda pair: -pair[0]) if score >= 0.5]
