"""The pool: the candidates for a question, and what is known of them and their neighbours."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from afterword.index.arrays import Array, top, top_positive
from afterword.index.embedder import Embedder, Embedding
from afterword.index.postings import K1, SAVED, B
from afterword.index.snapshot import ALONE, Snapshot
from afterword.index.vectors import Vectors, sign_bits
from afterword.recall.question import Question

Allowed = Callable[[Array], Array]
"""A filter that returns, for each of the given rows, whether it may be a result."""

_SEEDS = 15
"""The neighbours of this many of each retriever's best rows become candidates too."""
_LEAST_RESCORED = 300
_SAVED = 20


@dataclass(frozen=True, slots=True)
class Meaning:
    """A question's vectors, with the same embedder's vectors of the index."""

    query: Embedding
    token_weights: Array
    vectors: Vectors
    embedder: Embedder
    uncommon: frozenset[str]
    """The question's words, in lower case, that are too rare in general for the tokenizer to have whole."""


class Terms(NamedTuple):
    """The terms of several passages, in order."""

    codes: Array
    owners: Array
    """For each term, the position of the passage that it is in."""


class Matches(NamedTuple):
    """Where some terms occur in the pool's passages. The index knows each term by a number, its code."""

    positions: Array
    """The position of each match in the pool's `near_terms`."""
    which: Array
    """For each match, the position of its code among the codes that were looked for."""


class Sources(NamedTuple):
    """The sessions and memories that some passages come from."""

    distinct: Array
    of_passage: Array
    """For each passage, the position of its source in `distinct`."""


class Pool:
    """The candidates that the text index and the vectors find for a question.

    Arrays named `near_…` cover the candidates and their neighbours. Those that are indexed by `around` have
    an extra last row, which -1 selects where there is no neighbour.
    """

    def __init__(
        self, snapshot: Snapshot, question: Question, meaning: Meaning | None, allowed: Allowed, depth: int
    ) -> None:
        self.snapshot, self.question, self.meaning = snapshot, question, meaning
        scores = snapshot.text_scores(question.terms)
        self.by_text = top_positive(scores, depth)
        self.exhausted = len(self.by_text) < depth and (not meaning or meaning.vectors.count <= depth // 2)
        """Whether a greater depth would find nothing more."""
        if len(self.by_text) == depth:  # many turns must not crowd out the few memories
            saved = snapshot.rows_with(SAVED)
            saved = saved[top_positive(scores[saved], _SAVED)]
            self.by_text = np.concatenate([self.by_text, saved, snapshot.rows["item"][saved]])
        self.by_text = self.by_text[allowed(self.by_text)]
        self.by_vector = np.zeros(0, int)
        if meaning:
            rows = meaning.vectors.nearest(meaning.query.vector, max(_LEAST_RESCORED, 2 * depth))
            rows = rows[allowed(rows)]
            self.by_vector = rows[top(meaning.vectors.of(rows) @ meaning.query.vector, depth // 2)]
        beside = self._around(np.concatenate([self.by_text[:_SEEDS], self.by_vector[:_SEEDS]])).ravel()
        beside = beside[beside >= 0]
        self.rows = np.unique(np.concatenate([self.by_text, self.by_vector, beside[allowed(beside)]]))
        self.records = snapshot.rows[self.rows]
        around = self._around(self.rows)
        """The positions of each candidate's four neighbours in the `near_` arrays, or -1."""
        self.near_rows: Array = np.unique(np.concatenate([self.rows, around[around >= 0]]))
        self.own: Array = np.searchsorted(self.near_rows, self.rows)
        """The position of each candidate in the `near_` arrays."""
        self.around = np.where(around < 0, -1, np.searchsorted(self.near_rows, around))
        """Where its four neighbours are."""

    def _around(self, rows: Array) -> Array:
        """Return each row's neighbours: two before, one before, one after and two after, or -1 for none."""
        previous, following = self.snapshot.rows["previous"], self.snapshot.following
        before, after = previous[rows], following(rows)
        return np.stack([np.where(before < 0, -1, previous[before]), before, after, following(after)], 1)

    @property
    def trusted_meaning(self) -> Meaning | None:
        """The vectors, unless the embedder can't read the question. To it, all foreign texts look alike."""
        is_unread = self.meaning and self.question.grammar and not self.meaning.embedder.is_multilingual
        return None if is_unread else self.meaning

    @cached_property
    def origins(self) -> Array:
        """For each candidate, a number for its session, or for its item if that stands alone."""
        records = self.records
        return np.asarray(np.where(records["flags"] & ALONE, records["item"], -1 - records["source"]))

    @cached_property
    def near_records(self) -> Array:
        return self.snapshot.rows[self.near_rows]

    @cached_property
    def near_lengths(self) -> Array:
        return np.append(self.near_records["length"], 0).astype(np.int64)

    @cached_property
    def near_terms(self) -> Terms:
        lengths = self.near_lengths[:-1]
        owners = np.repeat(np.arange(len(lengths)), lengths)
        return Terms(self.snapshot.codes_of(self.near_records), owners)

    def find(self, wanted: Array) -> Matches:
        """Return where the wanted term codes occur in the candidates and their neighbours."""
        codes = self.near_terms.codes
        sieve = np.zeros(1 << 16, bool)
        sieve[wanted.astype(np.uint16)] = True
        maybe = np.flatnonzero(sieve.take(codes.astype(np.uint16)))
        found, which = np.nonzero(codes[maybe, None] == wanted)
        return Matches(maybe[found], which)

    @cached_property
    def matches(self) -> Matches:
        return self.find(self.question.codes)

    @cached_property
    def near_counts(self) -> Array:
        """How often each passage has each of the question's terms."""
        positions, which = self.matches
        shape = len(self.near_lengths), len(self.question.codes)
        cells = self.near_terms.owners[positions] * shape[1] + which
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(np.float32)

    @cached_property
    def window_counts(self) -> Array:
        """How often each candidate and its neighbours together have each of the question's terms."""
        counts: Array = self.near_counts[self.own] + self.near_counts[self.around].sum(axis=1)
        return counts

    def bm25(self, counts: Array, relative_lengths: Array) -> Array:
        damping = (K1 * (1 - B + B * relative_lengths)).astype(np.float32)
        scores: Array = (counts / (counts + damping[:, None])) @ self.question.rarity
        return scores

    @cached_property
    def near_text(self) -> Array:
        """The BM25 score of each passage."""
        return self.bm25(self.near_counts, self.near_lengths / self.snapshot.mean_length)

    @cached_property
    def near_sources(self) -> Sources:
        return Sources(*np.unique(self.near_records["source"], return_inverse=True))

    @cached_property
    def near_vectors(self) -> Array:
        assert self.meaning
        return self.meaning.vectors.of(self.near_rows)

    @cached_property
    def near_cosines(self) -> Array:
        """The cosine of each passage with the question.

        A passage with no vector gets the cosine that passages of the same rank by text have.
        """
        assert self.meaning
        rows, vectors = self.near_rows, self.meaning.vectors
        cosines, present = self.near_vectors @ self.meaning.query.vector, vectors.has(rows)
        if present.any() and not present.all():
            text = self.near_text[:-1]
            guesses = np.interp(text[~present], np.sort(text[present]), np.sort(cosines[present]))
            cosines[~present] = np.where(text[~present] > 0, guesses, 0)
        return np.append(cosines, 0)

    def likeness(self, candidates: Array) -> Array:
        """Return the candidates' cosines, scaled so that 0 is chance. Without an embedder, all are 0."""
        if not (meaning := self.trusted_meaning):
            return np.zeros(len(candidates))
        chance = meaning.embedder.chance_cosine
        return np.asarray((self.near_cosines[self.own[candidates]] - chance) / (1 - chance))

    @cached_property
    def embedded(self) -> Array:
        """For each candidate, whether it has a vector."""
        return self.meaning.vectors.has(self.rows) if self.meaning else np.zeros(len(self.rows), bool)

    @property
    def near_embedded(self) -> Array:
        assert self.meaning
        return np.append(self.meaning.vectors.has(self.near_rows), False)

    def token_matches(self, near: Array) -> Array:
        """Return, for each token of the question and each passage, the likeness of the closest token."""
        assert self.meaning
        tokens, counts = self.meaning.vectors.tokens(self.near_rows[near])
        query = sign_bits(self.meaning.query.tokens)
        distances = np.zeros((len(query), len(tokens)), np.uint16)
        for word, column in enumerate(np.ascontiguousarray(tokens.T)):
            distances += np.bitwise_count(query[:, word, None] ^ column)
        closest = np.minimum.reduceat(distances, np.cumsum(counts) - counts, axis=1)
        likeness: Array = np.cos(closest * np.float32(np.pi / self.meaning.vectors.dimensions))
        return likeness

    def retrievers(self, candidates: Array) -> list[str]:
        """Return the name of the retriever that found each candidate."""
        by_text, by_vector = set(self.by_text.tolist()), set(self.by_vector.tolist())
        names = "neighbour", "text", "vector", "text+vector"
        return [names[(row in by_text) + 2 * (row in by_vector)] for row in self.rows[candidates].tolist()]
