"""Whether a candidate is worth speaking for. A rank is relative; this judges the evidence by itself."""

import numpy as np

from afterword.index.arrays import Array
from afterword.model.results import Verdict
from afterword.recall.question import rarity
from afterword.recall.ranking import Ranking
from afterword.recall.weights import Weights

SPEAK = 0.5
_BANDS: tuple[tuple[float, Verdict], ...] = ((0.85, "strong"), (SPEAK, "moderate"), (0.15, "weak"))


def band(confidence: float) -> Verdict:
    return next((verdict for bound, verdict in _BANDS if confidence >= bound), "none")


def evidence(ranking: Ranking, candidates: Array) -> dict[str, Array]:
    pool, question = ranking.pool, ranking.pool.question
    weights = question.telling * np.maximum(question.rarity / rarity(1, pool.snapshot.count), 0.3)
    shared = (pool.near_counts[pool.own[candidates]] > 0) @ np.minimum(weights, 1)
    found = {
        "bias": np.ones(len(candidates)),
        "share": shared / max(float(np.minimum(weights, 1).sum()) + question.unknown, 1e-6),
        "shared": np.log1p(shared),
    }
    if pool.meaning:
        found["cosine"] = pool.near_cosines[pool.own[candidates]]
    return found


def confidences(ranking: Ranking, candidates: Array, weights: Weights) -> Array:
    question = ranking.pool.question
    if not question.telling.any() and not question.unknown:
        return np.zeros(len(candidates))
    found = evidence(ranking, candidates)
    odds = sum(weight * found[name] for name, weight in weights.text.evidence.items())
    if ranking.pool.meaning:
        hybrid = sum(weight * found[name] for name, weight in weights.hybrid.evidence.items())
        odds = np.where(ranking.pool.embedded[candidates], hybrid, odds)
    likely: Array = 1 / (1 + np.exp(-np.asarray(odds)))
    return likely
