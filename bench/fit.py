"""Fits the shipped weights, and says how they do on sets that they were not fitted on."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from afterword.recall import features, weights
from afterword.recall.weights import Fitted, Weights
from bench import fit_ranking, fit_verdict
from bench.report import headline, table
from bench.sets import Labelled

_ABLATIONS = {
    "neighbours": (
        "text_before",
        "text_after",
        "text_window",
        "vector_before",
        "vector_window",
        "late_window",
    ),
    "session": ("text_session", "vector_session"),
    "phrase": ("phrase",),
    "speaker and dates": ("speaker_named", "date_named", "says_when"),
    "other priors": ("length", "question", "answers", "opens_session"),
    "late interaction": features.LATE,
    "vectors": (*features.VECTOR, *features.LATE),
}


def _ranking(sets: Sequence[Labelled], start: Weights, *, vectors: bool) -> dict[str, float]:
    some = [example for each in sets for example in fit_ranking.examples(each, start, vectors=vectors)]
    fitted = fit_ranking.fit(some)
    results = {"all sets": fit_ranking.score(some, fitted)}
    if len({each.kind for each in sets}) > 1:
        results["without the set"] = fit_ranking.held_out(some, "name")
        results["without its kind"] = fit_ranking.held_out(some, "kind")
    for name, without in _ABLATIONS.items() if vectors else ():
        results[f"all sets, no {name}"] = fit_ranking.score(some, fit_ranking.fit(some, without))
    by_set = {name: [(e.set, m) for e, m in zip(some, found, strict=True)] for name, found in results.items()}
    rows = {name: headline(measured, each_set=True) for name, measured in by_set.items()}
    table(f"Ranking {'with' if vectors else 'without'} vectors, fitted on", rows)
    return fitted


def _evidence(sets: Sequence[Labelled], start: Weights, *, vectors: bool) -> dict[str, float]:
    trials = fit_verdict.trials(sets, start, vectors=vectors)
    fitted = fit_verdict.fit(trials)
    rows = fit_verdict.rates(trials, fitted)
    for kind in list(rows):
        rest = [trial for trial in trials if trial.store.kind != kind]
        rows[f"{kind}, fitted without"] = fit_verdict.rates(trials, fit_verdict.fit(rest))[kind]
    table(f"Verdict {'with' if vectors else 'without'} vectors", rows)
    return fitted


def save_weights(fitted: Weights) -> None:
    weights.FILE.write_bytes(msgspec.json.format(msgspec.json.encode(fitted)) + b"\n")


def run(sets: Sequence[Labelled], *, save: bool) -> None:
    """It starts from the shipped weights, which only choose the candidates that get late interaction."""
    for each in sets:
        each.open().close()
    start = weights.shipped()
    ranked = Weights(*(Fitted(_ranking(sets, start, vectors=vectors), {}) for vectors in (True, False)))
    fitted = replace(
        start,
        hybrid=replace(
            start.hybrid, ranking=ranked.hybrid.ranking, evidence=_evidence(sets, ranked, vectors=True)
        ),
        text=replace(
            start.text, ranking=ranked.text.ranking, evidence=_evidence(sets, ranked, vectors=False)
        ),
    )
    if save:
        save_weights(fitted)
