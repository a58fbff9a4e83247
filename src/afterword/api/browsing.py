"""The wiki, and the code's folders in the mount."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from afterword.api import graphing
from afterword.api.graphing import NEVER
from afterword.api.workspace import Workspace
from afterword.code.wiki import TOP, Wiki
from afterword.model.errors import AfterwordError
from afterword.mount.tree import File, Folder, Node, nested
from afterword.recall.pack import inert
from afterword.vault import files
from afterword.vault.checkout import inspect

_GRAPH_INDEX = """# The code graph

- `layers`, `tour`
- `find/<part of a name>`
- `show/<name>`, `neighborhood/<name>`, `impact/<name>`, for a symbol, a file or `PATH::SYMBOL`
- `path/<name>/<name>`, `diff/<commit>/<commit>`, `diff/<commit>`. Put `..` between two that have slashes
"""


@contextmanager
def wiki_of(workspace: Workspace, until: float = NEVER) -> Iterator[Wiki]:
    with graphing.current(workspace, until) as (_, graph, _):
        yield Wiki(graph, workspace.gates()[0], inspect(workspace.cwd).branch)


def file_name(page: str) -> str:
    return f"{page.removeprefix(TOP)}index.md" if page.endswith("/") else f"{page}.md"


def export(workspace: Workspace, folder: Path) -> int:
    if folder.is_file() or files.entries(folder):
        raise AfterwordError(f"{folder} exists, and is never overwritten. Choose another name.")
    with wiki_of(workspace) as wiki:
        for path in wiki.paths:
            files.write_atomic(folder / file_name(path), wiki.page(path).text.encode(), durable=False)
        return len(wiki.paths)


def entries(workspace: Workspace, name: str, until: float, held: ExitStack) -> dict[str, Node]:
    """`held` keeps the graph open for as long as the command runs."""

    def answer(question: str, rest: str = "") -> str:
        subjects = (
            rest.split(".." if ".." in rest else "/") if question in ("path", "diff") else [rest] * bool(rest)
        )
        return inert(graphing.ask(workspace, question, subjects, until).text)

    if name == "graph":
        found: dict[str, Node] = {
            each: Folder(anything=partial(answer, each)) for each in (*graphing.QUESTIONS, "diff")
        }
        return (
            found
            | {each: File(partial(answer, each)) for each in ("layers", "tour")}
            | {"index.md": File(lambda: _GRAPH_INDEX)}
        )
    try:
        wiki = held.enter_context(wiki_of(workspace, until))
    except AfterwordError as error:
        return {"index.md": File(partial(str, f"{error}\n"))}

    def page(path: str) -> str:
        return inert(wiki.page(path).text)

    return nested({file_name(path): File(partial(page, path)) for path in wiki.paths})
