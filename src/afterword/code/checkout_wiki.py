"""Opening the wiki of a checkout, and writing it out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from afterword.code import checkout_graph
from afterword.code.checkout_graph import NEVER
from afterword.code.wiki import Wiki, file_name
from afterword.core import files
from afterword.core.errors import AfterwordError
from afterword.home.call import Workspace
from afterword.vault.checkout import inspect


@contextmanager
def wiki_of(workspace: Workspace, until: float = NEVER) -> Iterator[Wiki]:
    with checkout_graph.current(workspace, until) as (_, graph, _):
        yield Wiki(graph, workspace.gates()[0], inspect(workspace.cwd).branch)


def export_wiki(workspace: Workspace, folder: Path) -> int:
    if folder.is_file() or files.entries(folder):
        raise AfterwordError(f"{folder} exists, and is never overwritten. Choose another name.")
    with wiki_of(workspace) as wiki:
        for path in wiki.paths:
            files.write_atomic(folder / file_name(path), wiki.page(path).text.encode(), durable=False)
        return len(wiki.paths)
