"""The judgement of whether a candidate is worth handing over.

A rank only compares candidates with each other. The verdict weighs each one's evidence by itself.
"""

from collections.abc import Mapping

import numpy as np

from afterword.core.results import Verdict
from afterword.index.arrays import Array
from afterword.index.snapshot import NOTE, QUESTION
from afterword.language.analyser import term_code
from afterword.recall.ranking import Ranking
from afterword.recall.weights import Weights

SPEAK = 0.5
"""The least confidence at which a candidate goes into a pack."""
_NAMED, _BYSTANDER = 0.8, 0.3
"""The least confidence in a memory that the prompt names, and the most in one that only lies beside it."""
_CLOSE = 0.42
_RUNNER_UP = 4
_USER = term_code("user")
_RANKING_FEATURES = ("length", "question", "phrase", "identifier", "speaker_named", "date_named")
"""The features of the ranking that also count as evidence."""
_BANDS: tuple[tuple[float, Verdict], ...] = ((0.9, "strong"), (SPEAK, "moderate"), (0.1, "weak"))


def band(confidence: float) -> Verdict:
    return next((verdict for bound, verdict in _BANDS if confidence >= bound), "none")


def signals(ranking: Ranking, candidates: Array) -> dict[str, Array]:
    """Return the candidates' likenesses to the question by vector and by token.

    They depend on the embedder and the index, so they mean nothing without a noise floor.
    """
    pool = ranking.pool
    return {"cosine": pool.near_cosines[pool.own[candidates]], "tokens": ranking.late[candidates, 1]}


def above_floors(ranking: Ranking, candidates: Array, floors: Mapping[str, float] | None) -> dict[str, Array]:
    """Return each signal's share of the way from its floor to 1; or nothing, if there are no vectors."""
    if not (floors and ranking.pool.trusted_meaning):
        return {}
    found = signals(ranking, candidates)
    return {name: np.maximum(found[name] - floors[name], -0.3) / (1 - floors[name]) for name in found}


def _ahead(ranking: Ranking, values: Array, candidates: Array) -> Array:
    """Return how far the best value of each candidate's session or memory is above those of most others."""
    distinct, origin_of = np.unique(ranking.pool.origins, return_inverse=True)
    best = np.full(len(distinct), values.min())
    np.maximum.at(best, origin_of, values)
    return np.asarray(best[origin_of[candidates]] - np.sort(best)[-_RUNNER_UP:][0])


def evidence(ranking: Ranking, candidates: Array, floors: Mapping[str, float] | None) -> dict[str, Array]:
    """Return the named values from which each candidate's confidence is worked out."""
    pool, question = ranking.pool, ranking.pool.question
    each = np.ones(len(candidates))
    asked = question.substance
    found_in = (pool.near_counts[pool.own[candidates]] > 0) * question.telling
    shared = found_in.sum(axis=1)
    around = (pool.window_counts[candidates] > 0) @ question.telling
    # A small index has never seen most words, so it says less by not knowing one.
    small = float(np.clip(3.5 - np.log10(max(pool.snapshot.count, 1)), 0, 1.5))
    found = {
        "bias": each,
        "store_size": each * np.log10(max(pool.snapshot.count, 5)),
        "asked": each * np.log(asked + 0.1),
        "unknown": each * question.unknown / max(asked, 1e-6),
        "unknown_name": each * min(question.unknown_names, 2),
        "chore": each * question.chore,
        "thin": each * max(0, 1.5 - asked) * question.chore,
        "points": each * question.points,
        "rarest": found_in.max(axis=1, initial=0),
        "shared": np.log1p(shared),
        "share": shared / max(asked, 1e-6),
        "shared_around": np.log1p(around),
        "share_around": around / max(asked, 1e-6),
        "inquires": each * question.inquires,
        "small": each * small,
        "small_unknown": each * small * question.unknown / max(asked, 1e-6),
        "small_shared": small * np.log1p(around),
        **{name: ranking.column(name)[candidates] for name in _RANKING_FEATURES},
        "ahead": _ahead(ranking, ranking.scores, candidates).clip(-5, 8),
        "behind": np.minimum(ranking.scores[ranking.best[0]] - ranking.scores[candidates], 5),
    }
    if above := above_floors(ranking, candidates, floors):
        found["cosine_ahead"] = _ahead(ranking, pool.near_cosines[pool.own], candidates)
    return found | above


def confidences(
    ranking: Ranking, candidates: Array, weights: Weights, floors: Mapping[str, float] | None
) -> Array:
    """Return the probability that each candidate bears on the question.

    With no floors, or for a passage with no vector yet, words alone are the evidence.
    """
    likely = _likely(ranking, candidates, weights, floors)
    likely = np.where(_is_bystander(ranking, candidates), np.minimum(likely, _BYSTANDER), likely)
    return np.where(ranking.column("named")[candidates] > 0, np.maximum(likely, _NAMED), likely)


def _is_bystander(ranking: Ranking, candidates: Array) -> Array:
    """Return whether each candidate is a memory that only lies beside what the question is about.

    It is if a named memory has all the words that it shares with the question. It also is if an order shares
    just one word with it, and their vectors are not close.
    """
    pool, is_named = ranking.pool, ranking.column("named") > 0
    shared = (pool.near_counts[pool.own] > 0) & (pool.question.telling > 0)
    beside = is_named.any() & ~(shared[candidates] & ~shared[is_named].any(axis=0)).any(axis=1)
    if pool.trusted_meaning and not pool.question.inquires:
        is_far = pool.embedded[candidates] & (pool.likeness(candidates) < _CLOSE)
        beside |= is_far & (shared[candidates].sum(axis=1) <= 1)
    return np.asarray(beside & (pool.records["flags"][candidates] & NOTE > 0))


def _likely(
    ranking: Ranking, candidates: Array, weights: Weights, floors: Mapping[str, float] | None
) -> Array:
    if ranking.pool.question.is_generic:
        return np.zeros(len(candidates))
    found = evidence(ranking, candidates, floors)
    odds = sum(weight * found[name] for name, weight in weights.text.evidence.items())
    if "cosine" in found:
        hybrid = sum(weight * found[name] for name, weight in weights.hybrid.evidence.items())
        odds = np.where(ranking.late[candidates, 1] > 0, hybrid, odds)
    likely: Array = 1 / (1 + np.exp(-np.clip(odds, -30, 30)))
    return likely


def doubt(ranking: Ranking, candidate: int, confidence: float, *, is_stated: bool = False) -> str | None:
    """Return why a candidate is not worth handing over, or None if it is.

    Any index of sessions has seen a chore before, so only a memory or a stated fact can answer one.
    """
    question = ranking.pool.question
    is_memory = ranking.pool.records["flags"][candidate] & NOTE
    is_chore = question.is_generic or (question.is_chore and not (is_memory or is_stated))
    if is_chore and not ranking.column("named")[candidate]:
        return "chore"
    return "weak" if confidence < SPEAK else None


def with_replies(ranking: Ranking, judged: dict[int, float]) -> dict[int, float]:
    """Return the candidates' confidences, with each reply raised to that of the turn that it answers.

    The reply to a question is also moved to come right after that question.
    """
    rows, records = ranking.pool.rows, ranking.pool.records
    follows = {int(records["previous"][each]): each for each in judged}
    order = []
    lifted = dict(judged)
    for each, confidence in judged.items():
        order.append(each)
        reply = follows.get(int(rows[each]))
        if reply is None or confidence < SPEAK or records["speaker"][reply] == records["speaker"][each]:
            continue
        is_question = records["flags"][each] & QUESTION
        if is_question:
            order.append(reply)
        if is_question or records["speaker"][each] == _USER:
            lifted[reply] = max(lifted[reply], confidence)
    return {each: lifted[each] for each in order}
