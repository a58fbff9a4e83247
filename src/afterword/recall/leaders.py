"""The leaders, which are the best candidates of a ranking: their order, and their records for the ledger."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from afterword.core.results import Hit, Verdict
from afterword.episodes.records import Episode
from afterword.ledger.recalls import Candidate, Placed
from afterword.recall.ranking import Ranking
from afterword.recall.screen import Screen


@dataclass(slots=True)
class Found:
    """The outcome of a search or a recall: its hits, and all the candidates for the ledger."""

    ranker: str = "text"
    verdict: Verdict = "none"
    hits: list[Hit] = field(default_factory=list)
    digests: list[int] = field(default_factory=list)
    """The marks of the hits in a pack, which the conversation keeps so that they are not shown again."""
    candidates: list[Candidate] = field(default_factory=list)


class Leader(Struct, frozen=True):
    """One of the best candidates of a ranking, with its hit."""

    candidate: int
    """The leader's position in the ranking's pool."""
    hit: Hit
    confidence: float = 0
    boost: float = 0
    team: str = ""
    marks: tuple[int, ...] = ()
    """The `Offer.marks` of the leader if it is the result of an episode, and otherwise empty."""
    told: Episode | None = None
    """The part of that episode which the hit tells."""


def boosted(leader: Leader, placed: Placed) -> Leader:
    """Return the leader with the primary variant's shares added to its score."""
    hit = leader.hit
    boost = round(sum(placed.shares.values()), 3)
    shares = hit.features
    if shares is not None:
        shares = shares | {name: round(shares.get(name, 0) + more, 3) for name, more in placed.shares.items()}
    hit = replace(hit, score=round(hit.score + boost, 3), features=shares)
    return replace(leader, hit=hit, boost=boost, team=placed.team)


def newest_first(leaders: list[Leader], screen: Screen, least: float) -> list[Leader]:
    """Reorder the leaders so that each comes after any leader that looks like its newer value.

    Only leaders with a confidence of at least `least` are compared, and given caveats.
    """
    by_id = {each.hit.id: each for each in leaders}
    hits = [each.hit for each in leaders]
    ordered: list[Leader] = []

    def place(leader: Leader, confidence: float) -> None:
        del by_id[leader.hit.id]
        hit, first = screen.compare(leader.hit, hits) if confidence >= least else (leader.hit, None)
        if first and first in by_id:
            place(by_id[first], max(confidence, by_id[first].confidence))
        hit = screen.with_drift(hit) if confidence >= least else hit
        ordered.append(replace(leader, hit=hit, confidence=confidence))

    for leader in leaders:
        if leader.hit.id in by_id:
            place(leader, leader.confidence)
    return ordered


def as_candidates(ranking: Ranking, leaders: list[Leader], reasons: Sequence[str | None]) -> list[Candidate]:
    """Return the ledger's record of each leader. `reasons` says why each was withheld, if it was."""
    retrievers = ranking.pool.retrievers(np.array([each.candidate for each in leaders], int))
    return [
        Candidate(
            each.hit.id,
            retriever,
            each.hit.score,
            each.confidence,
            ranking.by_name(ranking.values[each.candidate]),
            why,
            each.boost,
            each.team,
        )
        for each, retriever, why in zip(leaders, retrievers, reasons, strict=True)
    ]
