"""Commands for queries and notebooks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from afterword.cli.options import DEFAULTS, At, Options, Text
from afterword.core import limits
from afterword.core.errors import AfterwordError
from afterword.core.results import Receipt
from afterword.core.tables import Notebook, Table, as_markdown, csv_lines, parameters_of
from afterword.core.text import one_line
from afterword.core.wording import counted

notebook = App(name="notebook", help="Run and publish Markdown files of prose, SQL and searches.")
Params = Annotated[list[str] | None, Parameter(name="--param", help="NAME=VALUE, for `:NAME`. Repeatable.")]


def _table_lines(table: Table) -> Iterator[str]:
    rows = [[one_line(str("" if each is None else each), 70) for each in row] for row in table.with_head]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        yield "  ".join(each.ljust(width) for each, width in zip(row, widths, strict=True)).rstrip()
    yield f"({counted(len(table.rows), 'row')})"


def _outcome(receipt: Receipt) -> str:
    if receipt.status == "refused":
        raise AfterwordError(f"it was not saved: {receipt.reason}")
    verb = {"duplicate": "Saved already", "held": "Held for review"}.get(receipt.status, "Saved")
    return f"{verb} as {receipt.id}. {receipt.reason or ''}".rstrip()


def query(
    sql: Text = "",
    /,
    *,
    name: str = "",
    save: str = "",
    given: Params = None,
    into: str = "",
    at: At = None,
    csv: bool = False,
    limit: int = limits.USUAL_ROWS,
    options: Options = DEFAULTS,
) -> None:
    """Run read-only SQL over the views memories, events, sessions, links, recalls and journal.

    Parameters
    ----------
    sql
        One SELECT. In it, relevance('words', id) is a memory's or event's score in a search, or null.
    name
        Run the query that was saved under this name.
    save
        Save the query under this name, and don't run it.
    into
        Save the result as a memory with this title.
    csv
        Print CSV.
    limit
        The most rows to return; 1,000 by default.
    """
    with options.memory(at) as memory:
        if save:
            options.show(receipt := memory.save_query(save, sql), [_outcome(receipt)])
            return
        table = memory.query(sql, parameters_of(given or ()), name=name, into=into, limit=limit)
    saved = [_outcome(table.saved)] if table.saved else []
    options.show(table, csv_lines(table) if csv else [*_table_lines(table), *saved])


def _notebook_lines(found: Notebook) -> Iterator[str]:
    for cell in found.cells:
        yield as_markdown(cell)
        if cell.output:
            yield from _table_lines(cell.output)
            yield from (f"warning: {each}" for each in cell.output.warnings)
            yield ""


@notebook.default
@notebook.command(name="list")
def list_notebooks(*, options: Options = DEFAULTS) -> None:
    """List the published notebooks."""
    with options.memory() as memory:
        found = memory.notebooks()
    lines = [f"{id}  {title}" for id, title in found.items()]
    options.show({"notebooks": found}, lines or ["None yet. `afterword notebook publish FILE` adds one."])


@notebook.command
def show(name: str, /, *, options: Options = DEFAULTS) -> None:
    """Print a published notebook as Markdown. Nothing is run."""
    with options.memory() as memory:
        options.show(found := memory.notebook(name), _notebook_lines(found))


@notebook.command
def run(name: str, /, *, given: Params = None, at: At = None, options: Options = DEFAULTS) -> None:
    """Run a notebook file, or a published notebook by its id."""
    with options.memory(at) as memory:
        options.show(found := memory.run_notebook(name, parameters_of(given or ())), _notebook_lines(found))


@notebook.command
def publish(file: Path, /, *, options: Options = DEFAULTS) -> None:
    """Store a file's cells, without their outputs, under ids that come from their content."""
    with options.memory() as memory:
        found = memory.publish_notebook(file)
    options.show(found, [f"Published {found.id}, with {counted(len(found.cells), 'cell')}."])
