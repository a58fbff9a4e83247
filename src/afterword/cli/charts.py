"""Small charts and tables, in plain text."""

import sys
from collections.abc import Iterator, Sequence

_BLOCKS, _PLAIN = "▁▂▃▄▅▆▇█", ".:-=+*%#"
_BAR_WIDTH = 20


def _shades() -> str:
    """Return the marks from lowest to highest: blocks if stdout can encode them, or else ASCII."""
    return _BLOCKS if "utf" in (sys.stdout.encoding or "utf").lower() else _PLAIN


def sparkline(values: Sequence[float]) -> str:
    """Return one mark for each value, scaled to the largest. Only a zero gets the lowest mark."""
    top = max(values, default=0)
    return "".join(_shades()[1 + round(6 * value / top) if value else 0] for value in values)


def bar(share: float) -> str:
    """Return a bar for a share from 0 to 1. Any share above zero gets at least one mark."""
    return _shades()[-1] * max(round(share * _BAR_WIDTH), 1) if share else ""


def columns(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Yield the rows as lines of a table, with the first column aligned left and the others right."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    for name, *rest in cells:
        yield "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]).rstrip()
