"""Commands for the code graph and its wiki."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from afterword.cli.learn import ModelMode, show_learned
from afterword.cli.options import DEFAULTS, Options, TopK
from afterword.core.code import Page
from afterword.core.wording import counted

graph = App(name="graph", help="Ask about this checkout's definitions, calls and imports.")
docs = App(name="docs", help="Read a page for each file and folder of the code.")
Name = Annotated[str, Parameter(help="A symbol, a file, or PATH::SYMBOL.")]
_HOW_TO_READ = "`afterword docs show PATH` reads one."


def _ask(options: Options, question: str, *subjects: str) -> None:
    with options.memory() as memory:
        found = memory.graph(question, *subjects)
    options.show(found, [found.text.rstrip()])


@graph.default
@graph.command
def build(*, options: Options = DEFAULTS) -> None:
    """Bring the graph up to date, as every question also does, and name the files that don't parse."""
    with options.memory() as memory:
        found = memory.build_graph()
    size = f"{counted(found.symbols, 'symbol')} in {counted(found.files, 'file')}"
    options.show(found, [f"{size}; {found.parsed:,} parsed now.", *found.problems])


@graph.command
def find(text: str, /, *, options: Options = DEFAULTS) -> None:
    """List the symbols and files whose names contain this text."""
    _ask(options, "find", text)


@graph.command
def show(name: Name, /, *, options: Options = DEFAULTS) -> None:
    """Show a symbol with its members, what it uses, what uses it, and its memories."""
    _ask(options, "show", name)


@graph.command
def neighborhood(name: Name, /, *, options: Options = DEFAULTS) -> None:
    """List everything that is one step from a file or symbol, or from anything defined in it."""
    _ask(options, "neighborhood", name)


@graph.command
def impact(name: Name, /, *, options: Options = DEFAULTS) -> None:
    """List everything that depends on a file or symbol, directly or indirectly."""
    _ask(options, "impact", name)


@graph.command
def path(start: Name, end: Name, /, *, options: Options = DEFAULTS) -> None:
    """Show the shortest path from one file or symbol to another."""
    _ask(options, "path", start, end)


@graph.command
def layers(*, options: Options = DEFAULTS) -> None:
    """Arrange the files by what they import."""
    _ask(options, "layers")


@graph.command
def tour(*, options: Options = DEFAULTS) -> None:
    """Suggest an order to read the code in."""
    _ask(options, "tour")


@graph.command
def diff(old: str = "HEAD", new: str = "", /, *, options: Options = DEFAULTS) -> None:
    """List the symbols that differ between two commits, or between one and the checkout."""
    _ask(options, "diff", *filter(None, (old, new)))


def _page_line(page: Page) -> str:
    if page.stale:
        return f"{page.path}  (prose is stale)"
    return f"{page.path}  (prose)" if page.has_prose else page.path


@docs.default
@docs.command(name="list")
def list_pages(*, options: Options = DEFAULTS) -> None:
    """List the pages."""
    with options.memory() as memory:
        found = memory.wiki_pages()
    options.show({"pages": found}, [*map(_page_line, found)] or ["There is no code here that can be read."])


@docs.command(name="show")
def show_page(path: str = "", /, *, options: Options = DEFAULTS) -> None:
    """Show the page of a file or folder."""
    with options.memory() as memory:
        found = memory.wiki_page(path)
    options.show(found, [found.text.rstrip()])


@docs.command
def search(query: str, /, *, k: TopK = 10, options: Options = DEFAULTS) -> None:
    """List the pages that fit a query best."""
    with options.memory() as memory:
        found = memory.wiki_pages(query, k)
    options.show({"pages": found}, [*map(_page_line, found)] or ["Nothing found."])


@docs.command
def write(path: str = "", /, *, mode: ModelMode = None, options: Options = DEFAULTS) -> None:
    """Have the model write prose for the pages below a path. It is sent their source."""
    with options.memory() as memory:
        show_learned(options, memory.write_wiki(path, mode=mode), _HOW_TO_READ)


@docs.command
def refresh(path: str = "", /, *, mode: ModelMode = None, options: Options = DEFAULTS) -> None:
    """Have the model correct only the prose that changes to the code have made false."""
    with options.memory() as memory:
        show_learned(options, memory.write_wiki(path, only_refresh=True, mode=mode), _HOW_TO_READ)


@docs.command
def export(folder: Path, /, *, options: Options = DEFAULTS) -> None:
    """Write the pages into a new folder."""
    with options.memory() as memory:
        count = memory.export_wiki(folder)
    line = f"Wrote {counted(count, 'page')} to {folder}."
    options.show({"count": count, "path": str(folder.absolute())}, [line])
