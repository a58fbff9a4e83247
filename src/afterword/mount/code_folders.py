"""The mount's `graph/` and `docs/`."""

from contextlib import ExitStack
from functools import partial

from afterword.code import checkout_graph
from afterword.code.wiki import file_name, wiki_of
from afterword.core.errors import AfterwordError
from afterword.home.call import Call
from afterword.mount.tree import File, Folder, Node, nested
from afterword.recall.pack import inert

_GRAPH_INDEX = """# The code graph

- `layers`, `tour`
- `find/<part of a name>`
- `show/<name>`, `neighborhood/<name>`, `impact/<name>`, for a symbol, a file or `PATH::SYMBOL`
- `path/<name>/<name>`, `diff/<commit>/<commit>`, `diff/<commit>`. Put `..` between two that have slashes
"""


def _subjects(question: str, path: str) -> list[str]:
    """Return the names that a path below a question's folder asks about."""
    if 2 in checkout_graph.SUBJECTS[question]:
        return path.split(".." if ".." in path else "/")
    return [path] if path else []


def graph(call: Call) -> dict[str, Node]:
    """Return the entries of `graph/`: a file or folder for each question."""

    def answer(question: str, path: str = "") -> str:
        return inert(checkout_graph.ask(call, question, _subjects(question, path)).text)

    found: dict[str, Node] = {"index.md": File(lambda: _GRAPH_INDEX)}
    for question, counts in checkout_graph.SUBJECTS.items():
        ask = partial(answer, question)
        found[question] = Folder(anything=ask) if any(counts) else File(ask)
    return found


def docs(call: Call, held: ExitStack) -> dict[str, Node]:
    """Return the entries of `docs/`. `held` keeps the graph open for as long as the command runs."""
    try:
        wiki = held.enter_context(wiki_of(call))
    except AfterwordError as error:
        return {"index.md": File(partial(str, f"{error}\n"))}

    def page(path: str) -> str:
        return inert(wiki.page(path).text)

    return nested({file_name(path): File(partial(page, path)) for path in wiki.paths})
