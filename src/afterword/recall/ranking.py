"""The ranking of a pool by a weighted sum of named features, so that every score can be explained."""

from dataclasses import dataclass

import numpy as np

from afterword.index.arrays import Array, top
from afterword.index.snapshot import FILLER, HIDDEN, Snapshot
from afterword.index.standing import Standing
from afterword.recall import features, naming
from afterword.recall.filters import Search
from afterword.recall.pool import Allowed, Meaning, Pool
from afterword.recall.question import Question
from afterword.recall.weights import Weights

_LEAST_DEPTH = 50
_LATE_CANDIDATES = 20
_LEAST_COSINE = 0.1
"""A passage with a lower cosine is no result, unless it shares a word with the question."""


@dataclass(frozen=True, slots=True)
class Ranking:
    pool: Pool
    names: list[str]
    values: Array
    """A row for each of the pool's candidates, and a column for each name."""
    weights: Array
    scores: Array
    late: Array
    """The two late-interaction scores of each candidate, which are zero where they were not worked out."""
    best: Array
    """The best candidate of each item, or of each session in a search by session, best first."""

    @property
    def ranker(self) -> str:
        return "hybrid" if self.pool.meaning else "text"

    def column(self, name: str) -> Array:
        """Return every candidate's value of one feature."""
        return self.values[:, self.names.index(name)]

    def by_name(self, values: Array) -> dict[str, float]:
        """Return one candidate's values by feature name, rounded and without zeros."""
        rounded = values.astype(float).round(3).tolist()
        return {name: value for name, value in zip(self.names, rounded, strict=True) if value}

    def shares(self, candidate: int) -> dict[str, float]:
        """Return what each feature adds to a candidate's score."""
        return self.by_name(self.values[candidate] * self.weights)


def _groups(pool: Pool, search: Search) -> Array:
    """Return, for each candidate, the number of the result that it belongs to: its item, or its session."""
    return pool.origins if search.by_session else pool.records["item"]


def gather(
    snapshot: Snapshot, question: Question, meaning: Meaning | None, allowed: Allowed, search: Search
) -> Pool:
    """Return the candidates for a question, widened until they give `search.count` results or run out."""
    depth = max(_LEAST_DEPTH, 2 * search.count)
    while True:
        pool = Pool(snapshot, question, meaning, allowed, depth)
        if pool.exhausted or len(np.unique(_groups(pool, search))) >= search.count:
            return pool
        depth *= 8


def _is_related(pool: Pool) -> Array:
    """Return whether each candidate shares a word with the question, or is near it by vector.

    A passage may rely on its neighbours' words, as an answer relies on its question. Filler may not.
    """
    leans = pool.records["flags"] & (FILLER | HIDDEN) == 0
    related: Array = np.where(leans, pool.window_counts.sum(axis=1), pool.near_text[pool.own]) > 0
    if pool.meaning:
        related |= pool.near_cosines[pool.own] >= _LEAST_COSINE
    return related


def rank(pool: Pool, standing: Standing, weights: Weights, search: Search) -> Ranking:
    """Return the ranking of a pool that has at least one candidate."""
    table = features.TEXT | features.PRIORS | (features.VECTOR if pool.meaning else {})
    table["named"] = lambda pool: naming.named(pool, standing)
    names = [*table, *features.LATE, "exact"]
    chosen = (weights.hybrid if pool.meaning else weights.text).ranking
    vector = np.array([chosen.get(name, 0) for name in names], np.float32)
    values = np.zeros((len(pool.rows), len(names)), np.float32, order="F")
    for column, feature in enumerate(table.values()):
        values[:, column] = feature(pool)
    late = np.zeros((len(pool.rows), len(features.LATE)), np.float32)
    leaders = top(values @ vector, _LATE_CANDIDATES)
    known = leaders[pool.embedded[leaders]]
    if len(known):
        late[known] = features.late_interaction(pool, known)
        lead = 4 * (late[known] - late[known].min(axis=0))
        values[leaders, len(table) : -1] = lead.mean(axis=0)
        values[known, len(table) : -1] = lead
    values[:, -1] = features.exact(pool, values @ vector)
    scores = values @ vector
    is_named = values[:, names.index("named")] > 0
    keys = pool.records["digest"], -pool.records["at"], -scores, ~is_named & search.named_first
    order = np.lexsort(keys)  # the newer wins a tie
    order = order[(_is_related(pool) | is_named)[order]]
    firsts = np.sort(np.unique(_groups(pool, search)[order], return_index=True)[1])
    return Ranking(pool, names, values, vector, scores, late, order[firsts])
