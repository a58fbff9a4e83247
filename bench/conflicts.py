"""Conflicts between statements, on pairs that a model wrote and labelled without seeing the code."""

from itertools import permutations
from pathlib import Path

from afterword.language.conflicts import SURE, UNSURE, conflict
from afterword.language.statements import statements_in
from bench.report import table

CASES = Path(__file__).with_name("conflict-cases")
_CROSSED = 180
"""How many pairs lend their statements to each other, to make pairs that are almost all unrelated."""


def measures(part: str, least: int) -> dict[str, float]:
    lines = [line.split("\t") for line in (CASES / f"{part}.tsv").read_text("utf-8").splitlines()]
    pairs = [(statements_in(older), statements_in(newer)) for _, _, older, newer in lines]
    found = [line[0] for line, pair in zip(lines, pairs, strict=True) if conflict(*pair) >= least]
    crossed = [conflict(one[0], other[1]) >= least for one, other in permutations(pairs[:_CROSSED], 2)]
    return {
        "precision": found.count("conflict") / len(found),
        "recall": found.count("conflict") / sum(line[0] == "conflict" for line in lines),
        "in 10,000 crossed pairs": 10_000 * sum(crossed) / len(crossed),
    }


def run() -> None:
    strengths = {"sure": SURE, "sure or unsure": UNSURE}
    parts = ("open", "frozen")
    table(
        "Conflicts", {f"{p}, {name}": measures(p, least) for p in parts for name, least in strengths.items()}
    )
