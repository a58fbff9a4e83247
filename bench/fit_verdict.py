"""Fitting the verdict: right items for answerable questions, against the best found for unanswerable ones."""

import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from afterword.index.arrays import Array
from afterword.recall import verdict
from afterword.recall.filters import Search, keys
from afterword.recall.weights import Weights
from bench.fit_ranking import retriever
from bench.sets import TALKS, Labelled
from bench.silence import unanswerable

ANSWERABLE, CLOSE = "answerable", "about the same project"
FALSE_ALARMS = 0.035
"""The bias is set so that no group of unanswerable prompts is spoken to more often than this."""
QUESTION_ALARMS = 0.045
"""Someone who asks a question wants to be told, so the bar for questions is then lowered up to this rate."""
CLOSE_ALARMS = 0.2
"""The limit for questions about the same project, to which a pack on their subject does little harm."""
_OFFERS = 3
_RIDGE = 0.0002
_ALSO_RAN = 0.15
"""The weight of an unlabelled item found for an answerable question: labels are incomplete."""


@dataclass(frozen=True, slots=True)
class Trial:
    """One prompt to one store, and the evidence for each item that might be packed."""

    store: Labelled
    group: str
    evidence: dict[str, Array]
    right: Array

    def odds(self, weights: dict[str, float]) -> Array:
        return sum(weight * self.evidence[name] for name, weight in weights.items() if self.evidence)


def small_stores(sets: Sequence[Labelled], folder: Path) -> Iterator[tuple[Labelled, Labelled]]:
    """Stores of 5 and 50 items that stand alone, as notes do, each with the set that it came from."""
    for labelled in (each for each in sets if not each.by_session):
        texts = {item["id"]: item for item in labelled.items}
        single = [q for q in labelled.questions if len(q["relevant"]) == 1 and q["relevant"][0] in texts]
        for number, size in enumerate((5, 5, 5, 50)):
            questions = random.Random(number).sample(single, min(size, len(single)))
            ids = dict.fromkeys(question["relevant"][0] for question in questions)
            items = [texts[id] | {"session": ""} for id in ids]
            yield Labelled.written(folder / f"small-{number}-{labelled.name}", items, questions), labelled


def trials(sets: Sequence[Labelled], weights: Weights, *, vectors: bool) -> list[Trial]:
    found = []
    with tempfile.TemporaryDirectory() as folder:
        whole = [(each, each) for each in (*sets, *TALKS)]
        for store, origin in [*whole, *small_stores(sets, Path(folder))]:
            store.open().close()
            groups = unanswerable(origin, sets, 300 if store in sets else 60 if store in TALKS else 30)
            found += _trials(store, groups, weights, vectors)
    return found


def _trials(
    store: Labelled, groups: dict[str, list[str]], weights: Weights, vectors: bool
) -> Iterator[Trial]:
    found = retriever(store.name, weights, vectors=vectors)
    calibration, allowed = found.calibrate(), keys(found.snapshot, np.zeros(0))
    asked = [(question["query"], store.relevant(question)) for question in store.questions]
    prompts = [(ANSWERABLE if relevant else CLOSE, query, relevant) for query, relevant in asked]
    for group, prompt, relevant in prompts + [
        (name, p, set()) for name, some in groups.items() for p in some
    ]:
        ranking = found.rank(prompt, allowed, Search())
        if not ranking or not len(best := ranking.best[:_OFFERS]) or verdict.doubt(ranking, best[0], 1):
            yield Trial(store, group, {}, np.zeros(0, bool))
            continue
        names = [store.name_of(found.snapshot.item(row)) for row in ranking.pool.rows[best].tolist()]
        evidence = verdict.evidence(ranking, best, calibration and calibration.floors)
        if vectors and "cosine" not in evidence:  # a prompt in another language
            continue
        yield Trial(store, group, evidence, np.array([name in relevant for name in names]))


def regress(values: Array, right: Array, shares: Array, penalty: Array) -> Array:
    """Return the weights of a logistic regression. `shares` weighs each row, and `penalty` each weight."""
    weights = np.zeros(values.shape[1])
    for _ in range(25):
        chances = 1 / (1 + np.exp(-values @ weights))
        gradient = values.T @ (shares * (chances - right)) + penalty * weights
        curvature = values.T * (shares * chances * (1 - chances)) @ values + np.diag(penalty)
        weights -= np.linalg.solve(curvature, gradient)
    return weights


def _excess(some: Sequence[Trial], weights: dict[str, float], limit: float) -> float:
    """Return by how much the odds must fall to keep each group of unanswerable prompts within its limit."""
    loudest = defaultdict(list)
    for trial in (trial for trial in some if trial.group != ANSWERABLE):
        loudest[trial.store.kind, trial.group].append(np.max(trial.odds(weights)) if trial.evidence else -99)
    limits = {CLOSE: CLOSE_ALARMS}
    return max(np.quantile(odds, 1 - limits.get(group, limit)) for (_, group), odds in loudest.items())


def fit(some: Sequence[Trial]) -> dict[str, float]:
    """Logistic regression, in which each group of each kind of store counts the same."""
    sizes = Counter((trial.store.kind, trial.group) for trial in some)
    spoken = [trial for trial in some if trial.evidence]
    names = list(spoken[0].evidence)
    values = np.concatenate([np.stack([trial.evidence[name] for name in names], 1) for trial in spoken])
    right = np.concatenate([trial.right for trial in spoken])
    shares = np.concatenate(
        [
            np.where(t.right, 3, _ALSO_RAN if t.group == ANSWERABLE else 1) / sizes[t.store.kind, t.group]
            for t in spoken
        ]
    )
    weights = regress(values, right, shares / shares.sum(), np.full(len(names), _RIDGE))
    fitted = dict(zip(names, weights.tolist(), strict=True))
    fitted["bias"] -= _excess(some, fitted, FALSE_ALARMS)
    for _ in range(12):
        if _excess(some, bolder := fitted | {"inquires": fitted["inquires"] + 0.1}, QUESTION_ALARMS) < 0:
            fitted = bolder
    return {name: round(float(weight), 3) for name, weight in fitted.items()}


def rates(some: Sequence[Trial], weights: dict[str, float]) -> dict[str, dict[str, float]]:
    """By kind of store: how often a right item is packed, and how often each other group is spoken to."""
    outcomes: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for trial in some:
        packed = np.asarray(trial.odds(weights)) > 0
        counted = packed & trial.right if trial.group == ANSWERABLE else packed
        outcomes[trial.store.kind][trial.group].append(bool(counted.any()))
    return {kind: {g: round(fmean(v), 3) for g, v in groups.items()} for kind, groups in outcomes.items()}
