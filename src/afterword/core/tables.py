"""The results of SQL queries and notebooks, and their text forms."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from afterword.core.errors import UsageError
from afterword.core.results import Receipt

Datum = str | int | float | None
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_FORMULA = re.compile(r"[\s\x00-\x1f\x7f-\x9f]*[=+@\-\uff1d\uff0b\uff20\uff0d]|[\t\r\n]")


class Table(Struct, frozen=True):
    columns: list[str]
    rows: list[list[Datum]]
    warnings: list[str] = []
    saved: Receipt | None = None

    @property
    def with_head(self) -> list[list[Datum]]:
        """The rows, after a first row of column names."""
        return [[*self.columns], *self.rows]


class Cell(Struct, frozen=True):
    id: str
    kind: Literal["prose", "sql", "search"]
    text: str
    output: Table | None = None
    """The cell's result, if the notebook was just run. It is never stored."""


class Notebook(Struct, frozen=True):
    id: str
    title: str
    cells: list[Cell]


def parameters_of(pairs: Iterable[str]) -> dict[str, Datum]:
    """Parse NAME=VALUE pairs. A value becomes a number only if it prints the same: 1.5 does, 1.10 not."""
    found: dict[str, Datum] = {}
    for name, mark, value in (each.partition("=") for each in pairs):
        if not mark:
            raise UsageError(f"the parameter {name[:40]!r} has no value. Write NAME=VALUE.")
        number = _NUMBER.fullmatch(value)
        read = value if not number else float(value) if number[1] else int(value)
        found[name.strip()] = read if str(read) == value else value
    return found


def csv_lines(table: Table) -> Iterator[str]:
    """Yield a table as lines of CSV.

    Text is quoted, and starts with an apostrophe if a spreadsheet would take it for a formula.
    """
    for row in table.with_head:
        safe = [f"'{each}" if isinstance(each, str) and _FORMULA.match(each) else each for each in row]
        csv.writer(line := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC, lineterminator="").writerow(safe)
        yield line.getvalue()


def as_markdown(cell: Cell) -> str:
    fence = "`" * max(3, *(len(each) + 1 for each in re.findall("`*", cell.text)))
    return f"{cell.text}\n" if cell.kind == "prose" else f"{fence}{cell.kind}\n{cell.text}\n{fence}\n"
