"""A linear model over named features, so that every score can be explained."""

from dataclasses import dataclass

import numpy as np

from afterword.index.arrays import Array, top
from afterword.index.snapshot import ALONE, FILLER, HIDDEN, Snapshot
from afterword.recall import features
from afterword.recall.pool import Allowed, Meaning, Pool
from afterword.recall.question import Question
from afterword.recall.weights import Weights

_DEPTH = 50
_LATE = 20
_UNRELATED = 0.1
"""A cosine below this, with no word shared either, is no result."""


@dataclass(frozen=True, slots=True)
class Ranking:
    pool: Pool
    names: list[str]
    values: Array
    """A row for each of the pool's candidates, and a column for each name."""
    weights: Array
    scores: Array
    late: Array
    """Zero where it was not worked out."""
    best: Array
    """The candidates that are their item's or session's best, best first."""

    @property
    def ranker(self) -> str:
        return "hybrid" if self.pool.meaning else "text"

    def named(self, values: Array) -> dict[str, float]:
        rounded = values.astype(float).round(3).tolist()
        return {name: value for name, value in zip(self.names, rounded, strict=True) if value}

    def shares(self, candidate: int) -> dict[str, float]:
        return self.named(self.values[candidate] * self.weights)


def rank(
    snapshot: Snapshot,
    question: Question,
    meaning: Meaning | None,
    weights: Weights,
    allowed: Allowed,
    count: int,
    *,
    by_session: bool = False,
) -> Ranking | None:
    """None if nothing comes near. The pool is widened until it has `count` results or there are no more."""
    depth = max(_DEPTH, 2 * count)
    while True:
        pool = Pool(snapshot, question, meaning, allowed, depth)
        groups = pool.records["item"]
        if by_session:
            groups = np.where(pool.records["flags"] & ALONE, groups, -1 - pool.records["source"])
        if pool.exhausted or len(np.unique(groups)) >= count:
            return _score(pool, weights, groups) if len(groups) else None
        depth *= 8


def _is_related(pool: Pool) -> Array:
    """A passage may lean on its neighbours' words, as an answer does on its question. Filler may not."""
    leans = pool.records["flags"] & (FILLER | HIDDEN) == 0
    related: Array = np.where(leans, pool.window_counts.sum(axis=1), pool.near_text[pool.own]) > 0
    if pool.meaning:
        related |= pool.near_cosines[pool.own] >= _UNRELATED
    return related


def _score(pool: Pool, weights: Weights, groups: Array) -> Ranking:
    table = features.TEXT | features.PRIORS | (features.VECTOR if pool.meaning else {})
    names = [*table, *features.LATE]
    chosen = (weights.hybrid if pool.meaning else weights.text).ranking
    vector = np.array([chosen.get(name, 0) for name in names], np.float32)
    values = np.zeros((len(pool.rows), len(names)), np.float32, order="F")
    for column, feature in enumerate(table.values()):
        values[:, column] = feature(pool)
    late = np.zeros((len(pool.rows), len(features.LATE)), np.float32)
    leaders = top(values @ vector, _LATE)
    known = leaders[pool.embedded[leaders]]
    if len(known):
        late[known] = features.late_interaction(pool, known)
        lead = 4 * (late[known] - late[known].min(axis=0))
        values[leaders, len(table) :] = lead.mean(axis=0)
        values[known, len(table) :] = lead
    scores = values @ vector
    order = np.lexsort((pool.records["digest"], -pool.records["at"], -scores))  # of equals, the newer
    order = order[_is_related(pool)[order]]
    firsts = np.sort(np.unique(groups[order], return_index=True)[1])
    return Ranking(pool, names, values, vector, scores, late, order[firsts])
