"""The wiki, which has a page for each file and folder.

A page's outline comes from the graph, and its prose, if it has any, from a memory.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from math import log
from pathlib import Path

from afterword.code import checkout_graph
from afterword.code.graph import TESTS, Graph
from afterword.core import files
from afterword.core.code import Page
from afterword.core.errors import AfterwordError, NotFound
from afterword.core.ids import stable_id
from afterword.core.records import Note
from afterword.gate import memories
from afterword.gate.gate import Gate
from afterword.home.call import Call
from afterword.index.standing import REMOVED
from afterword.language.analyser import terms
from afterword.vault.scope import parse

TOP = "./"
"""The path of the top folder's page. Every folder's path ends in a slash."""
_TRUNKS = ("", "main", "master", "trunk")
_MOST_LISTED = 20


def _folder_of(path: str) -> str:
    return f"{posixpath.dirname(path.rstrip('/')) or '.'}/"


def file_name(page: str) -> str:
    """Return the name of the Markdown file that shows a page."""
    return f"{page.removeprefix(TOP)}index.md" if page.endswith("/") else f"{page}.md"


def _anchors_of(prose: Note) -> dict[str, str]:
    pairs = (each.rpartition("@") for each in dict(prose.properties).get("anchors", "").split(", ") if each)
    return {name: digest for name, _, digest in pairs}


class Wiki:
    def __init__(self, graph: Graph, gate: Gate, branch: str) -> None:
        """`branch` is a git branch. Prose written on that branch takes the place of the trunk's."""
        self.graph, self.gate = graph, gate
        self.branch = "" if branch in _TRUNKS else branch

    @cached_property
    def _folders(self) -> dict[str, set[str]]:
        found = defaultdict[str, set[str]](set)
        for path in self.graph.files:
            while path != TOP:
                folder = _folder_of(path)
                found[folder].add(path)
                path = folder
        return dict(found)

    @property
    def paths(self) -> list[str]:
        return sorted([*self._folders, *self.graph.files])

    def path_named(self, name: str) -> str:
        """Return the path of the page that a user means by `name`."""
        bare = posixpath.normpath(name or ".")
        for path in (bare, f"{bare}/"):
            if path in self.graph.files or path in self._folders:
                return path
        raise NotFound(f"there is no page for {name[:80]!r}. `afterword docs list` shows them.")

    def id_of(self, path: str, branch: str) -> str:
        """Return the id of the memory that holds a page's prose on a git branch."""
        return stable_id("m", "page", self.gate.scope.id, branch, path)

    def prose(self, path: str) -> Note | None:
        """Return the memory that holds a page's prose, or None if there is none or it was taken back."""
        standing = self.gate.standing()
        for id in (self.id_of(path, self.branch), self.id_of(path, "")):
            if id in standing.filed and standing.state(id) == "live":
                note = parse(memories.current(self.gate, id))
                return note if standing.of_event("", note.text)[0] not in REMOVED else None
        return None

    def anchors(self, path: str) -> dict[str, str]:
        """Return the digests of what a page describes, by name.

        A file has one for each symbol. A folder has one for each entry, made from that entry's signatures.
        """
        if path in self.graph.files:
            return {name: each.digest for name, each in self.graph.defined_in(path).items()}
        found = {}
        for each in sorted(self._folders[path]):
            signatures = (symbol.signature for symbol in self.graph.defined_in(each).values())
            found[posixpath.basename(each.rstrip("/"))] = stable_id("", *signatures)
        return found

    def changes(self, path: str, prose: Note) -> list[str]:
        """Return the names of a page's anchors that have changed since its prose was written."""
        then, now = _anchors_of(prose), self.anchors(path)
        return [name for name in then | now if then.get(name) != now.get(name)]

    def outline(self, path: str) -> str:
        return "\n".join(self._of_file(path) if path in self.graph.files else self._of_folder(path)) + "\n"

    def _of_file(self, path: str) -> Iterator[str]:
        if doc := self.graph.file(path).doc:
            yield f"{doc}\n"
        yield "## Symbols\n"
        for each in self.graph.defined_in(path).values():
            named = f"`{each.signature}` (line {each.line}, {each.digest})"
            yield f"{'  ' * each.name.count('.')}- {named} {each.doc}".rstrip()
        if imported := self.graph.imported_by_file(path):
            yield "\n## Imports\n\n" + "\n".join(f"- {each}" for each in imported[:_MOST_LISTED])

    def _about(self, file: str) -> str:
        names = self.graph.defined_in(file)
        public = [name for name in names if "." not in name and not name.startswith("_")]
        return self.graph.file(file).doc or ", ".join(public[:6])

    def _of_folder(self, path: str) -> Iterator[str]:
        yield "## Holds\n"
        for each in sorted(self._folders[path]):
            about = self._about(each) if each in self.graph.files else ""
            yield f"- {each}: {about}" if about else f"- {each}"
        own = [each for each in self._folders[path] if not TESTS.search(each)] or self._folders[path]
        imported = (other for each in own for other in self.graph.imported_by_file(each))
        if used := set(map(_folder_of, imported)) - {path}:
            yield "\n## Uses\n\n" + "\n".join(f"- {each}" for each in sorted(used)[:_MOST_LISTED])

    def page(self, path: str) -> Page:
        prose = self.prose(path)
        stale = self.changes(path, prose) if prose else []
        warning = f"Changed since this was written: {', '.join(stale[:_MOST_LISTED])}.\n\n" if stale else ""
        words = f"{prose.text}\n\n{warning}" if prose else ""
        return Page(path, f"# {path}\n\n{words}{self.outline(path)}", bool(prose), stale)

    def search(self, query: str, count: int) -> list[Page]:
        """Return the pages that fit a query best.

        Pages rank by the rarity of the terms that they share with the query. The shorter page wins a tie.
        """
        wanted, pages = set(terms(query)), [self.page(path) for path in self.paths]
        shared = [wanted.intersection(terms(page.text)) for page in pages]
        rarity = {term: log(1 + len(pages) / max(sum(term in each for each in shared), 1)) for term in wanted}
        scored = sorted(
            (-sum(rarity[term] for term in sorted(some)), len(page.text), place)
            for place, (some, page) in enumerate(zip(shared, pages, strict=True))
            if some
        )
        return [pages[place] for *_, place in scored[:count]]


@contextmanager
def wiki_of(call: Call) -> Iterator[Wiki]:
    with checkout_graph.current(call) as (_, graph, _):
        yield Wiki(graph, call.gates()[0], call.checkout.branch)


def export_wiki(call: Call, folder: Path) -> int:
    """Write each page into a new or empty folder, and return the number of pages."""
    if folder.is_file() or files.entries(folder):
        raise AfterwordError(f"{folder} exists, and is never overwritten. Choose another name.")
    with wiki_of(call) as wiki:
        for path in wiki.paths:
            files.write_atomic(folder / file_name(path), wiki.page(path).text.encode(), durable=False)
        return len(wiki.paths)
