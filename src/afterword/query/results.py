"""A query's result as a memory: its text, and what it quotes."""

from collections.abc import Iterable, Iterator, Sequence

from afterword.core.tables import Table
from afterword.core.text import words

_RUN = 5
"""The number of words in a row that count as a quotation."""


def as_text(table: Table) -> str:
    """Return a table as Markdown."""
    (rows := table.with_head).insert(1, ["---"] * len(table.columns))
    cells = (
        (" ".join(str("" if each is None else each).split()).replace("|", "\\|") for each in row)
        for row in rows
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _runs(text: str) -> Iterator[tuple[str, ...]]:
    """Return each run of `_RUN` words in a text. A shorter text is one run."""
    said = words(text)
    if len(said) <= _RUN:
        return iter([tuple(said)])
    return zip(*(said[start:] for start in range(_RUN)), strict=False)


def sources(table: Table, items: Iterable[tuple[str, Sequence[str]]]) -> list[str]:
    """Return the ids of the items that the table names or quotes. Each item is an id and its texts."""
    cells = {each for row in table.rows for each in row if isinstance(each, str)}
    named = {word for each in cells for word in words(each)}
    quoted = {run for each in cells for run in _runs(each)} - {()}
    return [
        id for id, texts in items if id in named or not all(quoted.isdisjoint(_runs(each)) for each in texts)
    ]
