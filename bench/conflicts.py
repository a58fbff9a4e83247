"""Conflicts between statements, on pairs that a model wrote and labelled without seeing the code."""

import json
import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import permutations
from pathlib import Path

import numpy as np

from afterword.core.settings import Settings
from afterword.index import embedder, entailment, verdicts
from afterword.index.arrays import Array
from afterword.index.entailment import Judge
from afterword.language.conflicts import SURE, UNSURE, conflict
from afterword.language.statements import statements_in
from bench.fit_verdict import regress
from bench.report import table
from tests.rig import embedders

CASES = Path(__file__).with_name("conflict-cases")
_CROSSED = 180
"""How many pairs lend their statements to each other, to make pairs that are almost all unrelated."""
_PRECISION = 0.96
"""The cross-validated precision that the fit aims at. Fresh pairs score a little lower."""
_RIDGE, _FOLDS, _SHUFFLES = 0.33, 10, 5

Pair = tuple[str, str]
_statements_in = cache(statements_in)


def _cases(part: str) -> tuple[list[Pair], Array]:
    """Return each pair of an older and a newer text, and which of the pairs conflict."""
    lines = [line.split("\t") for line in (CASES / f"{part}.tsv").read_text("utf-8").splitlines()]
    return [(line[2], line[3]) for line in lines], np.array([line[0] == "conflict" for line in lines])


def _crossed(pairs: Sequence[Pair]) -> list[Pair]:
    return [(one[0], other[1]) for one, other in permutations(pairs[:_CROSSED], 2)]


def _by_wording(least: int, older: str, newer: str) -> bool:
    return conflict(_statements_in(older), _statements_in(newer)) >= least


def _judge(*, vectors: bool = True) -> Judge:
    """Return the conflict model. Where a mirror has no ONNX weights, the tests' rig makes them."""
    name = embedders.fetch(entailment.FITTED_TO, [entailment.CONFIG])
    model = verdicts.find_model(name, os.environ)
    default = embedder.find(Settings(home=""), os.environ)
    assert model
    assert default
    return Judge(model, default if vectors else None)


def measures(part: str, finds: Callable[[str, str], bool]) -> dict[str, float]:
    pairs, right = _cases(part)
    found = np.array([finds(*pair) for pair in pairs])
    return {
        "precision": float(right[found].mean()),
        "recall": float(found[right].mean()),
        "in 10,000 crossed pairs": 10_000 * float(np.mean([finds(*pair) for pair in _crossed(pairs)])),
    }


def run(parts: Sequence[str] = ("open", "frozen")) -> None:
    by_model, unaided = cache(_judge().conflicts), _judge(vectors=False).conflicts
    ways: dict[str, Callable[[str, str], bool]] = {
        "sure": partial(_by_wording, SURE),
        "sure or unsure": partial(_by_wording, UNSURE),
        "sure or model": lambda *pair: _by_wording(SURE, *pair) or by_model(*pair),
        "sure or model, no embedder": lambda *pair: _by_wording(SURE, *pair) or unaided(*pair),
        "sure, unsure or model": lambda *pair: _by_wording(UNSURE, *pair) or by_model(*pair),
    }
    table("Conflicts", {f"{p}, {name}": measures(p, finds) for p in parts for name, finds in ways.items()})


def _regress(values: Array, right: Array) -> Array:
    return regress(values, right, np.ones(len(right)), np.full(values.shape[1], _RIDGE))


def _held_out(values: Array, right: Array, seed: int) -> Array:
    """Return each row's score by weights that were fitted without it."""
    folds, scores = np.random.default_rng(seed).permutation(len(right)) % _FOLDS, np.zeros(len(right))
    for fold in range(_FOLDS):
        scores[folds == fold] = values[folds == fold] @ _regress(values[folds != fold], right[folds != fold])
    return scores


def fit(*, save: bool) -> None:
    """Fit the conflict model's weights to the open pairs, and set the bias by cross-validation."""
    judge, (pairs, labels) = _judge(), _cases("open")
    signs = [judge.signs(*pair) for pair in pairs]
    asked, names = np.flatnonzero(list(map(bool, signs))), list(next(filter(None, signs)))
    values = np.array([list(each.values()) for each in signs if each], float)
    right = labels[asked]

    scores = np.full((_SHUFFLES, len(signs)), -np.inf)
    scores[:, asked] = [_held_out(values, right, seed) for seed in range(_SHUFFLES)]
    sure = np.array([_by_wording(SURE, *pair) for pair in pairs])

    def rates(threshold: float) -> dict[str, float]:
        found = (scores > threshold) | sure
        return {
            "precision": float((found & labels).sum() / found.sum()),
            "recall": float(found[:, labels].mean()),
        }

    threshold = next(each for each in np.arange(0, 5, 0.01) if rates(each)["precision"] >= _PRECISION)
    table("Conflicts, cross-validated", {"open, sure or model": rates(threshold)})
    weights = dict(zip(names, _regress(values, right).tolist(), strict=True))
    weights["bias"] -= threshold
    if save:
        rounded = {name: round(float(weight), 3) for name, weight in weights.items()}
        verdicts.WEIGHTS.write_text(json.dumps(rounded, indent=2) + "\n", "utf-8")
