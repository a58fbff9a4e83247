"""Tests of whether an approach has been tried."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from afterword.index.shelves import Label, lines_of
from afterword.language import statements
from afterword.language.routes import route, route_terms
from afterword.language.subjects import subject
from afterword.recall.board import Board, BoardItem

_CLAUSE = re.compile(r"[.?!;]\s|\n")
_ADOPTING = re.compile(
    r"(?i)\b(?:try|use|using|add|adopt|introduce|(?:switch|move) .{0,40}?to|(?:what|how) about) (.{0,40})"
)
_LEAVING = re.compile(r"(?i)\b(?:remov|delet|dropp?|rip(?:ping)? out|get(?:ting)? rid|without)")
_MAX_CLAUSES = 40
_LONGEST_HALF = 16


@lru_cache(4096)
def _compounds(wanted: frozenset[str]) -> dict[str, set[str]]:
    """Return each two terms joined into one, with its parts, so that "threadpool" matches "thread pool"."""
    return {a + b: {a, b} for a in wanted for b in wanted} if len(wanted) < 5 else {}


def _proposes(clause: str, named: frozenset[str], dead_end: str) -> bool:
    wanted = route_terms(dead_end)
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


def _halves(term: str, board: Board) -> Iterator[str]:
    """Yield the terms of routes that a term may be a compound of."""
    for cut in range(1, min(len(term), _LONGEST_HALF)):
        if board.has_route_with(term[:cut]) and board.has_route_with(term[cut:]):
            yield from (term[:cut], term[cut:])


def proposed_in(prompt: str, board: Board) -> list[BoardItem]:
    """Return the dead ends that a prompt proposes to try again.

    Nobody asked for the warning, so the test is strict: one clause must name most of a route, and not in
    order to rule it out.
    """
    if not next(board.shelf(Label.RECORDS, "dead-end"), None):
        return []
    clauses = {each: subject(each) for each in _CLAUSE.split(prompt[:5000])[:_MAX_CLAUSES]}.items()
    words = {term for _, named in clauses for term in named}
    words |= {part for term in words for part in _halves(term, board)}

    def is_proposed(text: str) -> bool:
        return any(_proposes(clause, named, text) for clause, named in clauses)

    # To read a memory's lines is cheap, and to check that they still stand is not.
    alike = (
        each for each in board.with_routes_of(words) if any(map(is_proposed, lines_of(each, "dead-end")))
    )
    return [item for item in board.recorded("dead-end", alike) if is_proposed(item.text)]


def resembling(approach: str, dead_ends: Sequence[BoardItem]) -> list[BoardItem]:
    """Return the dead ends that resemble an approach, closest first.

    The caller asked, so the test is lenient: a match of half of the approach, or of the route, is enough.
    """
    named = subject(approach)
    scored = []
    for item in dead_ends:
        wanted = route_terms(item.text)
        on_route, anywhere = len(named & wanted), len(named & subject(item.text[:2000]))
        if anywhere >= min(2, len(named), len(wanted)) and on_route:
            scored.append((max(on_route / len(wanted), anywhere / len(named)), item))
    return [item for score, item in sorted(scored, key=lambda pair: -pair[0]) if score >= 0.5]
