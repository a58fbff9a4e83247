"""Whether an approach has been tried. A dead end's route is the part that says what was done."""

import re
from collections.abc import Sequence
from functools import lru_cache

from afterword.continuity.board import Said
from afterword.index import claims
from afterword.index.analyser import EXACT, terms
from afterword.index.vocabulary import GENERIC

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
_PROPOSAL = re.compile(
    r"(?i)\b(?:let['’]?s|try|use|switch|add|move|what about|how about|should|could|why not)\b"
)
_CLAUSES = 40


def subject(text: str) -> frozenset[str]:
    return frozenset(term for term in terms(text) if term not in GENERIC and not term.startswith(EXACT))


@lru_cache(4096)
def route(text: str) -> str:
    rest = _OPENING.sub("", text[:600].strip())
    return next(
        (rest[: end.start()] for end in _OUTCOME.finditer(rest) if subject(rest[: end.start()])), rest
    )


@lru_cache(4096)
def _route_terms(text: str) -> frozenset[str]:
    return subject(route(text))


def proposed_in(prompt: str, dead_ends: Sequence[Said]) -> list[Said]:
    """A warning is unasked for, so one clause must name most of a route, and not in order to rule it out."""
    found = []
    for clause in _CLAUSE.split(prompt[:5000])[:_CLAUSES] if dead_ends else ():
        named = subject(clause)
        for said in dead_ends:
            shared = named & (wanted := _route_terms(said.text))
            most = len(shared) >= max(2, 0.65 * len(wanted)) or len(shared) >= max(3, len(wanted) / 2)
            if most or (shared and len(wanted) == 1 and _PROPOSAL.search(clause)):
                denied = {
                    word for claim in claims.claims_in(clause.replace("why not", "")) for word in claim.denied
                }
                found += [] if shared <= denied else [said]
    return list({(said.id, said.text): said for said in found}.values())


def resembling(approach: str, dead_ends: Sequence[Said]) -> list[Said]:
    """For one who asks, half of the approach or of the route is enough. The closest come first."""
    named, scored = subject(approach), []
    for said in dead_ends:
        wanted = _route_terms(said.text)
        on_route, anywhere = len(named & wanted), len(named & subject(said.text[:2000]))
        if anywhere >= min(2, len(named), len(wanted)) and on_route:
            scored.append((max(on_route / len(wanted), anywhere / len(named)), said))
    return [said for score, said in sorted(scored, key=lambda pair: -pair[0]) if score >= 0.5]
