"""What queries and notebooks give."""

from typing import Literal

from msgspec import Struct

from afterword.model.results import Receipt

Datum = str | int | float | None


class Table(Struct, frozen=True):
    columns: list[str]
    rows: list[list[Datum]]
    warnings: list[str] = []
    saved: Receipt | None = None

    @property
    def with_head(self) -> list[list[Datum]]:
        return [[*self.columns], *self.rows]


class Cell(Struct, frozen=True):
    id: str
    kind: Literal["prose", "sql", "search"]
    text: str
    output: Table | None = None
    """Only of a run. It is never stored."""


class Notebook(Struct, frozen=True):
    id: str
    title: str
    cells: list[Cell]
