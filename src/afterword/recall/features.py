"""The features by which a candidate is ranked. A new feature is a function here and a weight in weights.json.

Scores are taken relative to the best in the pool, so that one set of weights serves any index.
"""

from collections.abc import Callable

import numpy as np

from afterword.index.arrays import Array
from afterword.index.snapshot import ALONE, FILLER, HIDDEN, LINKED, NOTE, QUESTION, TOOL, VERIFIED
from afterword.language.analyser import term_code, terms
from afterword.recall import dates
from afterword.recall.pool import Pool
from afterword.recall.question import join_pairs

Feature = Callable[[Pool], Array]
_BEFORE, _AFTER = 1, 2
"""The columns of `Pool.around` that hold a candidate's two nearest neighbours."""
_AHEAD = 0.1
_TIME_WORDS = np.array([*map(term_code, terms(dates.TIME_WORDS))], np.uint32)


def _relative(scores: Array) -> Array:
    return scores / max(float(scores.max()), 1e-6)


def _flag(flag: int) -> Feature:
    return lambda pool: pool.records["flags"] & flag > 0


def _neighbour(pool: Pool, near: Array, side: int) -> Array:
    """Return the score of each candidate's neighbour on one side.

    A passage with no neighbours gets half its own score, so that a short memory can rank beside a turn.
    """
    lonely = (pool.around < 0).all(axis=1)
    return np.where(lonely, near[pool.own] / 2, near[pool.around[:, side]])


def _unless_alone(pool: Pool, of_source: Array, near: Array) -> Array:
    """Return the score of each candidate's source, or its own score if it is an event with no session."""
    sources = pool.near_sources.of_passage[pool.own]
    return np.where(pool.records["flags"] & ALONE, near[pool.own], of_source[sources])


def text_window(pool: Pool) -> Array:
    """Return the BM25 score of each candidate and its neighbours, taken as one text."""
    lengths = pool.near_lengths[pool.own] + pool.near_lengths[pool.around].sum(axis=1)
    passages = 1 + (pool.around >= 0).sum(axis=1)
    return _relative(pool.bm25(pool.window_counts, lengths / passages / pool.snapshot.mean_length))


def text_session(pool: Pool) -> Array:
    """Return the BM25 score of each candidate's whole session.

    Terms are counted only in the passages that the pool has seen, which hold most of a session's matches.
    """
    sources, source_of = pool.near_sources
    positions, which = pool.matches
    shape = len(sources), len(pool.question.codes)
    cells = source_of[pool.near_terms.owners[positions]] * shape[1] + which
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    lengths = pool.snapshot.source_lengths(sources)
    scores = pool.bm25(counts, lengths / max(float(lengths.mean()), 1))
    return _relative(_unless_alone(pool, scores, pool.near_text))


def identifier(pool: Pool) -> Array:
    """Return the share of the question's exact identifiers that each candidate has, weighted by rarity."""
    weights = pool.question.rarity * pool.question.exact
    shares: Array = (pool.near_counts[pool.own] > 0) @ weights / max(float(weights.sum()), 1e-6)
    return shares


def _joined_parts(pool: Pool) -> Array:
    """Return how many pairs of an identifier's parts a candidate has side by side, as they were typed."""
    question, (codes, owners) = pool.question, pool.near_terms
    places = pool.matches.positions[question.parts[pool.matches.which]]
    firsts = places[:-1][np.diff(places) == 1]
    pairs = join_pairs(codes[[firsts, firsts + 1]])[0]
    has = np.zeros(len(pool.near_lengths), int)
    for pair in np.intersect1d(pairs, question.pairs):
        has[owners[firsts[pairs == pair]]] += 1
    return has[pool.own]


def exact(pool: Pool, scores: Array) -> Array:
    """Return what the candidates with a short question's identifiers need to get ahead of their near misses.

    A near miss has parts of an identifier, as 3.11 has of 3.11.4. The best exact match gets ahead of them
    all, and every other match ahead of those that have as many parts. No fixed weight could ensure that.
    """
    question, present = pool.question, pool.near_counts[pool.own] > 0
    held = present @ (question.rarity * question.decisive)
    if not held.any():
        return np.zeros(len(scores))
    parts = present[:, question.parts].sum(axis=1)
    # Of two paths to a users.py, the one whose folders are as in the question is the more exact.
    exactness = held.round(3) + 1e-5 * _joined_parts(pool).astype(float) * (held > 0)
    lifted = scores.astype(float)
    for level, count in np.unique(np.stack([exactness, parts], axis=1)[held > 0], axis=0):
        alike, misses = (
            (exactness == level) & (parts == count),
            (exactness < level) & (parts >= max(count, 1)),
        )
        if misses.any():
            least = lifted[misses].max() + _AHEAD + 0.01 * (scores[alike] - scores.min())  # keeps their order
            lifted[alike] = np.maximum(lifted[alike], least)
    holds = held >= held.max()
    if (misses := (parts > 0) & ~holds).any():
        lifted += holds * max(0, lifted[misses].max() - lifted[holds].max() + _AHEAD)
    return np.asarray(lifted - scores)


def phrase(pool: Pool) -> Array:
    """Score each candidate by the pairs of words that stand together as they do in the question."""
    codes, owners = pool.near_terms
    positions, which = pool.matches
    pairs = np.zeros(len(pool.near_lengths), np.float32)
    if len(positions) and len(pool.question.pairs):
        trios = codes.take(positions + np.array([[-1], [0], [1]]), mode="clip")
        joined = (join_pairs(trios)[:, :, None] == pool.question.pairs).any(axis=2).sum(axis=0)
        best = np.zeros(pool.near_counts.shape, np.float32)
        np.maximum.at(best, (owners[positions], which), joined.astype(np.float32))
        pairs = best @ pool.question.rarity
    return pairs[pool.own] / max(2 * float(pool.question.rarity.sum()), 1e-6)


def opens_session(pool: Pool) -> Array:
    is_turn = pool.records["flags"] & (NOTE | TOOL | ALONE | HIDDEN) == 0
    opens: Array = is_turn & (pool.records["previous"] < 0)
    return opens


def answers(pool: Pool) -> Array:
    """Return whether each candidate follows a passage that ends with a question mark."""
    asks: Array = np.append(pool.near_records["flags"] & QUESTION > 0, False)[pool.around[:, _BEFORE]]
    return asks


def date_named(pool: Pool) -> Array:
    """Return how close each candidate's time is to the period that the question names."""
    period = pool.question.period
    return period.closeness(pool.records["at"]) if period else np.zeros(len(pool.rows))


def _mentions(pool: Pool, codes: Array) -> Array:
    named = np.zeros(len(pool.near_lengths), bool)
    if len(codes):
        named[pool.near_terms.owners[pool.find(codes).positions]] = True
    return named[pool.own]


def says_when(pool: Pool) -> Array:
    """Return whether each candidate gives a time, if the question asks for one."""
    return _mentions(pool, _TIME_WORDS if dates.asks_when(pool.question.text) else _TIME_WORDS[:0])


def _near_vector(pool: Pool) -> Array:
    return _relative(np.maximum(pool.near_cosines, 0))


def vector_window(pool: Pool) -> Array:
    """Return the mean of the relative cosines of each candidate and its neighbours."""
    near = _near_vector(pool)
    means: Array = (near[pool.own] + near[pool.around].sum(axis=1)) / (1 + (pool.around >= 0).sum(axis=1))
    return means


def commonplace(pool: Pool) -> Array:
    """Return how much each candidate resembles the index as a whole.

    A passage that is like everything is near any question, and answers few.
    """
    assert pool.meaning
    likeness = (pool.near_vectors @ pool.meaning.vectors.centre)[pool.own]
    return 3 * np.where(pool.embedded, likeness, likeness.sum() / max(int(pool.embedded.sum()), 1))


def late_interaction(pool: Pool, candidates: Array) -> Array:
    """Return two columns that score how well the question's tokens are matched.

    The first is for each candidate alone, and the second for it together with the passage before it.
    """
    assert pool.meaning
    own, before = pool.own[candidates], pool.around[candidates, _BEFORE]
    near, places = np.unique([own, np.where(pool.near_embedded[before], before, own)], return_inverse=True)
    matches = pool.token_matches(near)[:, places.reshape(2, -1)]
    weights = pool.meaning.token_weights
    return np.stack([weights @ matches[:, 0], weights @ matches.max(axis=1)], axis=1)


def vector_session(pool: Pool) -> Array:
    """Return the best relative cosine in each candidate's session."""
    sources, source_of = pool.near_sources
    near = _near_vector(pool)
    best = np.zeros(len(sources), near.dtype)
    np.maximum.at(best, source_of, near[:-1])
    return _unless_alone(pool, best, near)


TEXT: dict[str, Feature] = {
    "text": lambda pool: _relative(pool.near_text)[pool.own],
    "text_before": lambda pool: _neighbour(pool, _relative(pool.near_text), _BEFORE),
    "text_after": lambda pool: _neighbour(pool, _relative(pool.near_text), _AFTER),
    "text_window": text_window,
    "text_session": text_session,
    "phrase": phrase,
    "identifier": identifier,
}
PRIORS: dict[str, Feature] = {
    "length": lambda pool: np.log(np.clip(pool.records["length"], 3, 60) / 60),
    "question": _flag(QUESTION),
    "answers": answers,
    "opens_session": opens_session,
    "speaker_named": lambda pool: (pool.records["speaker"][:, None] == pool.question.speakers).any(axis=1),
    "date_named": date_named,
    "says_when": says_when,
    "file_in_play": lambda pool: _mentions(pool, pool.question.files),
    "memory": _flag(NOTE),
    "verified": _flag(VERIFIED),
    "linked": _flag(LINKED),
    "tool_call": _flag(TOOL),
    "filler": _flag(FILLER | HIDDEN),
}
VECTOR: dict[str, Feature] = {
    "vector": lambda pool: _near_vector(pool)[pool.own],
    "vector_before": lambda pool: _neighbour(pool, _near_vector(pool), _BEFORE),
    "vector_window": vector_window,
    "commonplace": commonplace,
    "vector_session": vector_session,
}
LATE = ("late_interaction", "late_window")
"""The costliest features, which are worked out only for the candidates that lead without them."""
