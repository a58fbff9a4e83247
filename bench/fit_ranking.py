"""Fitting the ranker: a softmax over each question's candidates, by Newton's method."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from afterword.core.times import now
from afterword.home.call import open_call
from afterword.index.arrays import Array
from afterword.recall.filters import Search, searchable
from afterword.recall.measures import measure
from afterword.recall.ranking import Ranking
from afterword.recall.retrieval import Retriever
from afterword.recall.weights import Weights
from bench.sets import Labelled

# The public sets have no memories, tool calls or files in play, and few identifiers, so these are judged.
UNFITTED = {
    "identifier": 0.4,
    "file_in_play": 0.7,
    "exact": 1.0,
    "named": 4.0,
    "memory": 1.0,
    "verified": 0.3,
    "linked": 0.1,
    "tool_call": -1.5,
    "filler": -1.5,
}
_RIDGE = 0.0005


@dataclass(frozen=True, slots=True)
class Example:
    """One question's candidates, ordered by the item or session that they belong to."""

    set: Labelled
    names: list[str]
    values: Array
    starts: Array
    groups: list[str]
    relevant: set[str]

    def best(self, weights: Array) -> Array:
        """The values of each group's best candidate."""
        scores = self.values @ weights
        group_of = np.repeat(np.arange(len(self.starts)), np.diff(self.starts, append=len(scores)))
        return self.values[np.lexsort((-scores, group_of))[self.starts]]


def retriever(project: str, weights: Weights, *, vectors: bool) -> Retriever:
    call = open_call("python", project)
    store, embedder = call.home.index(call.find_project()), call.home.embedder()
    snapshot = store.read(lambda snapshot: snapshot)
    return Retriever(
        snapshot, store.gates[0].standing(), embedder if vectors else None, now(), weights=weights
    )


def rankings(found: Retriever, queries: Sequence[str], search: Search) -> Iterator[Ranking | None]:
    return (
        found.rank(query, searchable(found.snapshot, found.standing, search), search) for query in queries
    )


def examples(labelled: Labelled, weights: Weights, *, vectors: bool) -> Iterator[Example]:
    found = retriever(labelled.name, weights, vectors=vectors)
    name_of = cache(lambda row: labelled.name_of(found.snapshot.item(row)))
    ranked = rankings(
        found, [each["query"] for each in labelled.questions], Search(by_session=labelled.by_session)
    )
    for question, ranking in zip(labelled.questions, ranked, strict=True):
        if ranking:
            labels = np.array([name_of(row) for row in ranking.pool.rows.tolist()])
            order = np.argsort(labels, kind="stable")
            groups, starts = np.unique(labels[order], return_index=True)
            values = ranking.values[order].astype(float)
            yield Example(
                labelled, ranking.names, values, starts, groups.tolist(), labelled.relevant(question)
            )


def fit(some: Sequence[Example], without: Collection[str] = ()) -> dict[str, float]:
    """Each kind of set counts the same, however many questions it has."""
    names, sizes = some[0].names, Counter(example.set.kind for example in some)
    free = np.array([name not in UNFITTED and name not in without for name in names])
    weights = np.array([UNFITTED.get(name, 0.0) + (name == "text" and name not in without) for name in names])
    targets = [np.array([group in example.relevant for group in example.groups]) for example in some]
    for _ in range(12):
        gradient, curvature = _RIDGE * weights, _RIDGE * np.eye(len(names))
        for example, target in zip(some, targets, strict=True):
            if target.any():
                values, share = example.best(weights), 1 / sizes[example.set.kind] / len(sizes)
                odds = np.exp((scores := values @ weights) - scores.max())
                mean = (chances := odds / odds.sum()) @ values
                gradient = gradient + share * (mean - values[target].mean(axis=0))
                curvature += share * (values - mean).T * chances @ (values - mean)
        step = np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
        weights[free] -= step * min(0.8, 2 / max(np.abs(step).max(), 1e-9))
    return {name: round(float(weight), 3) for name, weight in zip(names, weights, strict=True) if weight}


def score(some: Sequence[Example], fitted: dict[str, float]) -> list[dict[str, float]]:
    found = []
    for example in some:
        weights = np.array([fitted.get(name, 0) for name in example.names])
        order = np.argsort(-(example.best(weights) @ weights), kind="stable")[:10]
        found.append(measure([[example.groups[place]] for place in order], example.relevant))
    return found


def held_out(some: Sequence[Example], by: str) -> list[dict[str, float]]:
    """Each example's measures, from weights fitted without its set's `name` or `kind`."""
    parts = dict.fromkeys(getattr(example.set, by) for example in some)
    fitted = {part: fit([e for e in some if getattr(e.set, by) != part]) for part in parts}
    return [score([example], fitted[getattr(example.set, by)])[0] for example in some]
