"""Small charts and tables, in plain text."""

import sys
from collections.abc import Iterator, Sequence

_BLOCKS, _PLAIN = "▁▂▃▄▅▆▇█", ".:-=+*%#"


def _shades() -> str:
    return _BLOCKS if "utf" in (sys.stdout.encoding or "utf").lower() else _PLAIN


def sparkline(values: Sequence[float]) -> str:
    """Only a zero gets the lowest mark."""
    top = max(values, default=0)
    return "".join(_shades()[1 + round(6 * value / top) if value else 0] for value in values)


def bar(share: float, width: int = 20) -> str:
    """Only a zero gets none."""
    return _shades()[-1] * max(round(share * width), 1) if share else ""


def columns(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """The first is set left, and the rest right."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    for name, *rest in cells:
        yield "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]).rstrip()
