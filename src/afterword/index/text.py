"""The search for passages that contain some terms. Terms are never parsed, so no query is a syntax error."""

from collections.abc import Sequence

import numpy as np
import tantivy

from afterword.index.arrays import Array, Damaged, top
from afterword.language.analyser import term_code

SAVED = "=="
"""A term that no text gives. It is added to the passages of the memories that someone saved."""


def text_schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    builder.add_integer_field("row", indexed=True, fast=True)
    builder.add_integer_field("source", indexed=True)
    return builder.build()


class InvertedText:
    """A search by terms in tantivy's inverted index."""

    def __init__(self, index: tantivy.Index) -> None:
        index.reload()
        self._schema, self._searcher = index.schema, index.searcher()
        self.count = self._searcher.num_docs

    def frequency(self, term: str) -> int:
        return self._searcher.doc_freq("terms", term)

    def _query(self, term: str) -> tantivy.Query:
        return tantivy.Query.term_query(self._schema, "terms", term, "freq")

    def matching(self, terms: Sequence[str], limit: int, required: str) -> Array:
        query = tantivy.Query.boolean_query([(tantivy.Occur.Should, self._query(term)) for term in terms])
        if required:
            query = tantivy.Query.boolean_query(
                [(tantivy.Occur.Must, q) for q in (query, self._query(required))]
            )
        hits = self._searcher.search(query, limit, count=False).hits
        rows = self._searcher.fast_field_values("row", [address for _, address in hits])
        if None in rows:
            raise Damaged("the text index lacks a row")
        return np.array(rows, int)


class ScannedText:
    """A search that scans the term codes.

    It serves in a read-only sandbox, where tantivy can't take the lock that it needs even to read.
    """

    def __init__(self, starts: Array, codes: Array) -> None:
        self._starts, self._codes = starts.astype(np.int64), codes
        self.count = len(starts)

    def _rows(self, term: str) -> Array:
        return np.unique(
            np.searchsorted(self._starts, np.flatnonzero(self._codes == term_code(term)), "right") - 1
        )

    def frequency(self, term: str) -> int:
        return len(self._rows(term))

    def matching(self, terms: Sequence[str], limit: int, required: str) -> Array:
        scores = np.zeros(self.count)
        for rows in map(self._rows, terms):
            scores[rows] += np.log(1 + self.count / (len(rows) + 1))
        if required:
            scores *= np.isin(np.arange(self.count), self._rows(required))
        return top(scores, min(limit, int(np.count_nonzero(scores))))
