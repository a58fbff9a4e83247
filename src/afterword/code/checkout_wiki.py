"""Opening the wiki of a checkout, and writing it out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from afterword.code import checkout_graph
from afterword.code.wiki import Wiki, file_name
from afterword.core import files
from afterword.core.errors import AfterwordError
from afterword.home.call import Call


@contextmanager
def wiki_of(call: Call) -> Iterator[Wiki]:
    with checkout_graph.current(call) as (_, graph, _):
        yield Wiki(graph, call.gates()[0], call.checkout.branch)


def export_wiki(call: Call, folder: Path) -> int:
    if folder.is_file() or files.entries(folder):
        raise AfterwordError(f"{folder} exists, and is never overwritten. Choose another name.")
    with wiki_of(call) as wiki:
        for path in wiki.paths:
            files.write_atomic(folder / file_name(path), wiki.page(path).text.encode(), durable=False)
        return len(wiki.paths)
