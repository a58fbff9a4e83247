"""Commands that measure how well Afterword does."""

from collections.abc import Iterator
from pathlib import Path

from afterword.cli.options import DEFAULTS, Options, counted, progress_bars
from afterword.model.results import Evaluation
from afterword.model.text import one_line

_MISSES_SHOWN = 5


def _evaluation_lines(found: Evaluation) -> Iterator[str]:
    yield counted(found.questions, "question")
    yield from (f"  {name:<10} {value:.3f}" for name, value in found.measures.items())
    if found.packed is not None:
        yield f"The pack holds a right item for {found.packed:.1%} of those with an answer."
    if found.false_alarms is not None:
        yield f"It speaks for {found.false_alarms:.1%} of those with none."
    if found.missed:
        yield f"Missed {len(found.missed):,}, such as:"
        yield from (f"  {one_line(query, 100)}" for query in found.missed[:_MISSES_SHOWN])
    yield from (f"Skipped {problem}" for problem in found.problems)


def evaluate(file: Path, /, *, options: Options = DEFAULTS) -> None:
    """Score search and recall on your own labelled questions.

    Parameters
    ----------
    file
        JSON Lines with query, and relevant (ids or titles; empty if nothing answers it) or relevant_sessions.
    """
    with options.memory() as memory, progress_bars() as progress:
        found = memory.evaluate(file, progress=progress)
    options.show(found, _evaluation_lines(found))
