"""Results as Markdown tables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean

from bench.sets import Labelled

Measured = Iterable[tuple[Labelled, Mapping[str, float]]]
"""Each question's set and measures."""


def headline(measured: Measured, *, each_set: bool = False) -> dict[str, float]:
    """The usual measures of each kind of set, over all of its questions."""
    values = defaultdict(list)
    for labelled, measures in measured:
        for name in ("hit@5",) if labelled.by_session else ("hit@1", "recall@10"):
            values[f"{labelled.kind} {name}"].append(measures[name])
        if each_set and not labelled.by_session:
            values[labelled.name].append(measures["recall@10"])
    return {name: fmean(found) for name, found in sorted(values.items())}


def _cell(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.{3 if value <= 1 else 2 if value < 10 else 1 if value < 100 else 0}f}"


def table(title: str, rows: Mapping[str, Mapping[str, float | str]]) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(_cell(row.get(column, '')) for column in columns)} |", flush=True)
