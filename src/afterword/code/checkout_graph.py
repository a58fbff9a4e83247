"""Keeping a checkout's graph up to date, asking it, and letting recall consult it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection

from msgspec.structs import replace

from afterword.code import anchors, questions, store
from afterword.code.graph import Graph
from afterword.core import files
from afterword.core.code import Built, GraphAnswer
from afterword.core.deadline import Deadline
from afterword.core.errors import AfterwordError, UsageError
from afterword.core.extras import require_extra
from afterword.core.wording import counted
from afterword.home import background
from afterword.home.call import Call
from afterword.index.shelves import Label
from afterword.vault.projects import Project

SUBJECTS = {
    **dict.fromkeys(("layers", "tour"), (0,)),
    **dict.fromkeys(("find", "show", "neighborhood", "impact"), (1,)),
    "path": (2,),
    "diff": (0, 1, 2),
}
"""How many names each question may be about. Each is answered by the function of its name in `questions`."""
_SHORT_WAIT = 0.05


def _root_of(call: Call, project: Project) -> Path:
    if not (root := call.root(project)):
        raise AfterwordError(f"this folder is no checkout of {project.name}. Run this in one.")
    return root


@contextmanager
def current(call: Call) -> Iterator[tuple[Connection, Graph, int]]:
    """Update the checkout's graph, and yield its database, the graph and how many files were parsed.

    If the deadline passes first, a background job takes over and an error is raised.
    """
    require_extra("code", "the code graph")
    home, project = call.home, call.project()
    root = _root_of(call, project)
    wait = _SHORT_WAIT if call.deadline.is_set else 600
    with store.opened(home.settings.cache / project.id, wait) as database:
        parsed, left = store.update(database, root, call.deadline)
        if left:
            background.start(call, "graph", project.name)
            raise AfterwordError(f"the graph is being built, with {left:,} files to go. Try again shortly.")
        graph = Graph(database, files.printable(root))
        if parsed or not call.deadline.is_set:
            gate = home.gate(project)
            gate.sync()
            cards = (card for head, card in gate.manifest.all() if head.live)
            anchors.attach(home, project.id, graph, cards)
        yield database, graph, parsed


def build(call: Call) -> Built:
    """Update the checkout's graph, and keep a snapshot of its HEAD commit."""
    with current(call) as (database, graph, parsed):
        root = Path(graph.tree)
        commit = store.snapshot(database, root, "HEAD") if store.commit_named(root, "HEAD") else None
        problems = store.problems(database, graph.tree)
        return Built(
            files=len(graph.files), parsed=parsed, symbols=graph.count(), commit=commit, problems=problems
        )


def ask(call: Call, question: str, subjects: Sequence[str]) -> GraphAnswer:
    """Answer one of the questions in `SUBJECTS` about the checkout's graph."""
    if len(subjects) not in SUBJECTS.get(question, ()):
        raise UsageError(
            "ask for layers or tour; find, show, neighborhood or impact of one name; path or diff of two."
        )
    with current(call) as (database, graph, _):
        if question == "diff":
            found = _diff(database, graph, *subjects)
        else:
            found = getattr(questions, question)(graph, *subjects)
        if question == "show":
            memories = _memories_about(call, graph, found.symbols[0].id)
            found = replace(found, text=found.text + "".join(memories))
        if skipped := len(store.problems(database, graph.tree)):
            warning = f"{counted(skipped, 'file')} can't be read. `afterword graph build` says which."
            found = replace(found, warnings=[warning])
        return found


def _diff(database: Connection, checkout: Graph, old: str = "HEAD", new: str | None = None) -> GraphAnswer:
    def at(commit: str) -> Graph:
        return Graph(database, store.snapshot(database, Path(checkout.tree), commit))

    return questions.diff(at(old), checkout if new is None else at(new))


def _memories_about(call: Call, graph: Graph, symbol: str) -> Iterator[str]:
    """Yield a line for each memory that is anchored to a symbol."""
    gate = call.home.gate(call.find_project())
    known = anchors.load(call.home, gate.scope.id)
    for card in (each.card for each in call.home.board(gate).shelf(Label.ANY)):
        if card.id in known and symbol in known[card.id].symbols:
            line = f"memory: {card.id}  {card.title}"
            mark = _staleness_in(graph, {card.id: known[card.id]})[card.id]
            yield f"{line}  ({mark})\n" if mark else f"{line}\n"


@contextmanager
def _for_recall(call: Call, project: Project, paths: list[str] | None, seconds: float) -> Iterator[Graph]:
    """Yield the graph after at most `seconds` spent updating `paths`, or all files if `paths` is None.

    The graph may be incomplete: recall neither waits for a build nor fails for lack of one.
    """
    require_extra("code", "the code graph")
    root = _root_of(call, project)
    with store.opened(call.home.settings.cache / project.id, _SHORT_WAIT) as database:
        store.update(database, root, Deadline.after(seconds), paths)
        yield Graph(database, files.printable(root))


def attach(call: Call, project: Project, id: str) -> None:
    """Anchor one memory to the symbols that it names. Do nothing if the graph can't be read."""
    with suppress(AfterwordError, OSError), _for_recall(call, project, None, 1) as graph:
        cards = filter(None, [call.home.gate(project).manifest.of(id)])
        anchors.attach(call.home, project.id, graph, cards)


def _files_of(known: Mapping[str, anchors.Anchors]) -> list[str]:
    return sorted({id.partition("::")[0] for own in known.values() for id in own.symbols})


def _staleness_in(graph: Graph, known: Mapping[str, anchors.Anchors]) -> dict[str, str]:
    absent = (path for path in _files_of(known) if path not in graph.files)
    unparsed = {path for path in absent if Path(graph.tree, path).exists()}
    return {id: anchors.staleness(graph, own, unparsed) for id, own in known.items()}


def staleness(call: Call, project: Project, known: Mapping[str, anchors.Anchors]) -> dict[str, str]:
    """Return why each memory is stale, by id, with an empty string for a memory that is not.

    Only the files that the memories are anchored in are read, unless a symbol has left its file.
    """
    marks: dict[str, str] = {}
    with suppress(AfterwordError, OSError):
        for only in (_files_of(known), None):
            with _for_recall(call, project, only, 0.2) as graph:
                marks = _staleness_in(graph, known)
            if not any(mark.endswith(anchors.GONE) for mark in marks.values()):
                break
    return marks


def nearby(call: Call, project: Project, prompt: str, known: dict[str, anchors.Anchors]) -> dict[str, str]:
    """Return `anchors.nearby` for the graph as it is stored, or nothing if it can't be read."""
    with suppress(AfterwordError, OSError), _for_recall(call, project, [], 0) as graph:
        return anchors.nearby(graph, prompt, known)
    return {}
