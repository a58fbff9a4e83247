"""Measures of how well a ranking answers labelled questions."""

from collections.abc import Collection, Sequence
from statistics import fmean


def measure(ranked: Sequence[Collection[object]], relevant: Collection[object]) -> dict[str, float]:
    """Return the hit rates, recall and reciprocal rank of one ranking.

    Each result in `ranked` is given as all the names that it has, such as its id and its source's id.
    """
    places = [
        next((place for place, names in enumerate(ranked, 1) if wanted in names), float("inf"))
        for wanted in set(relevant)
    ]
    first = min(places)
    return {
        "hit@1": float(first <= 1),
        "hit@5": float(first <= 5),
        "hit@10": float(first <= 10),
        "recall@5": fmean(place <= 5 for place in places),
        "recall@10": fmean(place <= 10 for place in places),
        "mrr@10": 1 / first if first <= 10 else 0,
    }


def means(measures: Sequence[dict[str, float]]) -> dict[str, float]:
    names = measures[0] if measures else ()
    return {name: round(fmean(each[name] for each in measures), 4) for name in names}
