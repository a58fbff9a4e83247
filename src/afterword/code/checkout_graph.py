"""Keeping a checkout's graph up to date, asking it, and letting recall consult it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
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
from afterword.vault.projects import Project

SUBJECTS = {
    **dict.fromkeys(("layers", "tour"), (0,)),
    **dict.fromkeys(("find", "show", "neighborhood", "impact"), (1,)),
    "path": (2,),
    "diff": (0, 1, 2),
}
"""How many names each question may be about."""
_OF_ONE_GRAPH: dict[str, Callable[..., GraphAnswer]] = {
    "find": questions.find,
    "show": questions.show,
    "neighborhood": questions.neighborhood,
    "impact": questions.impact,
    "path": questions.path,
    "layers": questions.layers,
    "tour": questions.tour,
}
_BRIEFLY = 0.05


def _root_of(call: Call, project: Project) -> Path:
    if not (root := call.root(project)):
        raise AfterwordError(f"this folder is no checkout of {project.name}. Run this in one.")
    return root


@contextmanager
def current(call: Call) -> Iterator[tuple[Connection, Graph, int]]:
    """The checkout's graph, and how many files had to be parsed. Past the deadline, a job goes on."""
    require_extra("code", "the code graph")
    home, project = call.home, call.project()
    root = _root_of(call, project)
    with store.opened(
        home.settings.cache / project.id, _BRIEFLY if call.deadline.is_set else 600
    ) as database:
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
    with current(call) as (database, graph, parsed):
        root = Path(graph.tree)
        commit = store.snapshot(database, root, "HEAD") if store.commit_named(root, "HEAD") else None
        problems = store.problems(database, graph.tree)
        return Built(
            files=len(graph.files), parsed=parsed, symbols=graph.count(), commit=commit, problems=problems
        )


def ask(call: Call, question: str, subjects: Sequence[str]) -> GraphAnswer:
    if len(subjects) not in SUBJECTS.get(question, ()):
        raise UsageError(
            "ask for layers or tour; find, show, neighborhood or impact of one name; path or diff of two."
        )
    with current(call) as (database, graph, _):
        if question == "diff":
            found = _diff(database, graph, *subjects)
        else:
            found = _OF_ONE_GRAPH[question](graph, *subjects)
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
    gate = call.home.gate(call.find_project())
    known = anchors.load(call.home, gate.scope.id)
    for card in (each.card for each in call.home.board(gate).filed):
        if card.id in known and symbol in known[card.id].symbols:
            line = f"memory: {card.id}  {card.title}"
            mark = _marks(graph, {card.id: known[card.id]})[card.id]
            yield f"{line}  ({mark})\n" if mark else f"{line}\n"


@contextmanager
def _as_it_stands(
    call: Call, project: Project, paths: list[str] | None, seconds: float
) -> Iterator[tuple[Connection, Graph]]:
    """For recall, which neither builds a graph nor fails for one."""
    require_extra("code", "the code graph")
    root = _root_of(call, project)
    with store.opened(call.home.settings.cache / project.id, _BRIEFLY) as database:
        store.update(database, root, Deadline.after(seconds), paths)
        yield database, Graph(database, files.printable(root))


def attach(call: Call, project: Project, id: str) -> None:
    with suppress(AfterwordError, OSError), _as_it_stands(call, project, None, 1) as (_, graph):
        cards = filter(None, [call.home.gate(project).manifest.of(id)])
        anchors.attach(call.home, project.id, graph, cards)


def _files_of(known: Mapping[str, anchors.Anchors]) -> list[str]:
    return sorted({id.partition("::")[0] for own in known.values() for id in own.symbols})


def _marks(graph: Graph, known: Mapping[str, anchors.Anchors]) -> dict[str, str]:
    unparsed = {
        path for path in _files_of(known) if path not in graph.files and Path(graph.tree, path).exists()
    }
    return {id: anchors.staleness(graph, own, unparsed) for id, own in known.items()}


def staleness(call: Call, project: Project, known: Mapping[str, anchors.Anchors]) -> dict[str, str]:
    """Each memory's mark. Only their own files are read, unless a symbol has left its file."""
    marks: dict[str, str] = {}
    with suppress(AfterwordError, OSError):
        for only in (_files_of(known), None):
            with _as_it_stands(call, project, only, 0.2) as (_, graph):
                marks = _marks(graph, known)
            if not any(mark.endswith(anchors.GONE) for mark in marks.values()):
                break
    return marks


def nearby(call: Call, project: Project, prompt: str, known: dict[str, anchors.Anchors]) -> dict[str, str]:
    with suppress(AfterwordError, OSError), _as_it_stands(call, project, [], 0) as (_, graph):
        return anchors.nearby(graph, prompt, known)
    return {}
