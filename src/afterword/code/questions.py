"""What can be asked of a graph, each answered as text and as records."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from afterword.code.graph import Edge, Graph
from afterword.model.code import GraphAnswer, Symbol
from afterword.model.errors import NotFound, UsageError

_LISTED = 50
_REACHED = 300
_SEARCHED = 20_000
_PASSIVE = {"calls": "called by", "extends": "extended by", "implements": "implemented by"}
_TESTS = re.compile(r"(?:^|/)(?:tests?|__tests__|spec)/|(?:^|/)test_|[._](?:test|spec)\.")


def line_of(each: Symbol) -> str:
    head = "  " * max(each.depth - 1, 0) + f"{each.relation}: " * bool(each.relation)
    return f"{head}{each.id}" + (f"  ({each.kind}, line {each.line})" if each.kind != "file" else "")


def _answer(title: str, symbols: Sequence[Symbol], most: int = _REACHED) -> GraphAnswer:
    more = [f"… and {len(symbols) - most:,} more"] if len(symbols) > most else []
    return GraphAnswer("\n".join([title, *map(line_of, symbols[:most]), *more]) + "\n", list(symbols[:most]))


def one(graph: Graph, name: str) -> Symbol:
    """A file, `PATH::NAME`, or a name that only one definition has outside the tests."""
    path, _, own = name.removeprefix("./").rpartition("::")
    if not path and own in graph.files:
        return graph.file(own)
    found = [each for each in graph.named(own) if f"/{each.path}".endswith(f"/{path}" if path else "")]
    found = found or [graph.file(each) for each in graph.files if not path and each.endswith(f"/{own}")]
    for likely in (
        lambda each: each.name == own and each.path == (path or each.path),
        lambda each: not _TESTS.search(each.path),
    ):
        found = list(filter(likely, found)) or found
    if len(found) > 1:
        raise UsageError(
            f"{name!r} could be {len(found)} things. Name one: "
            f"{', '.join(sorted(each.id for each in found)[:8])}."
        )
    if not found:
        raise NotFound(f"there is no symbol or file {name[:80]!r}. `find` looks for a part of a name.")
    return found[0]


def find(graph: Graph, text: str) -> GraphAnswer:
    if not text.strip():
        raise UsageError("give a part of a name to look for.")
    found = [
        *graph.containing(text),
        *(graph.file(path) for path in graph.files if text.lower() in path.lower()),
    ]
    found.sort(
        key=lambda each: (
            each.name.rpartition(".")[2].lower() != text.lower(),
            bool(_TESTS.search(each.path)),
            len(each.name),
            each.id,
        )
    )
    return _answer(f"{len(found):,} found.", found, _LISTED)


def _around(graph: Graph, symbol: Symbol) -> Iterator[Symbol]:
    if symbol.kind == "file":
        yield from (
            replace(graph.file(path), relation="imports") for path in graph.imported_by_file(symbol.path)
        )
        yield from (
            replace(graph.file(path), relation="imported by") for path in graph.importers(symbol.path)
        )
    else:
        yield from (replace(each, relation=relation) for relation, each in graph.edges_from(symbol))
        yield from (replace(each, relation=_PASSIVE[relation]) for relation, each in graph.edges_to(symbol))


def _members(graph: Graph, symbol: Symbol) -> list[Symbol]:
    own = "" if symbol.kind == "file" else symbol.name
    return [each for each in graph.defined_in(symbol.path).values() if each.name.rpartition(".")[0] == own]


def show(graph: Graph, name: str) -> GraphAnswer:
    symbol = one(graph, name)
    title = "\n".join(filter(None, (line_of(symbol), symbol.signature, symbol.doc)))
    found = _answer(
        title, [*(replace(each, relation="has") for each in _members(graph, symbol)), *_around(graph, symbol)]
    )
    return replace(found, symbols=[symbol, *found.symbols])


def neighborhood(graph: Graph, name: str) -> GraphAnswer:
    """One step each way from it and from all that it holds."""
    symbol = one(graph, name)
    inside = [
        each
        for each in graph.defined_in(symbol.path).values()
        if symbol.kind == "file" or each.name.startswith(f"{symbol.name}.")
    ]
    own = {each.id for each in (symbol, *inside)}
    near = (
        each for start in (symbol, *inside[:_LISTED]) for each in _around(graph, start) if each.id not in own
    )
    return _answer(
        f"Around {symbol.id}:", [*(replace(each, relation="has") for each in inside), *dict.fromkeys(near)]
    )


def _spread(
    starts: Iterable[Symbol], edges: Callable[[Symbol], list[Edge]]
) -> Iterator[tuple[Symbol, Symbol]]:
    """Breadth first: each symbol reached, and the one that it was reached from."""
    waiting = deque(starts)
    seen = {each.id for each in waiting}
    while waiting:
        before = waiting.popleft()
        for relation, each in edges(replace(before, relation="", depth=0)):
            if each.id not in seen:
                seen.add(each.id)
                waiting.append(replace(each, relation=relation, depth=before.depth + 1))
                yield waiting[-1], before


def _with_members(graph: Graph, symbol: Symbol) -> list[Symbol]:
    return [symbol, *(each for member in _members(graph, symbol) for each in _with_members(graph, member))]


def impact(graph: Graph, name: str) -> GraphAnswer:
    symbol = one(graph, name)
    reached = _spread(
        _with_members(graph, symbol), lambda each: [] if each.kind == "file" else graph.edges_to(each)
    )
    found = [each for each, _ in islice(reached, _REACHED)]
    importers = graph.importers(symbol.path) if symbol.kind == "file" else ()
    found += [replace(graph.file(path), relation="imports", depth=1) for path in importers]
    count = f"At least {len(found)}" if len(found) >= _REACHED else str(len(found))
    return _answer(f"{count} depend on {symbol.id}, the nearest first.", found)


def path(graph: Graph, start: str, end: str) -> GraphAnswer:
    """By calls and inheritance, or between files by imports; in either direction."""

    def edges(each: Symbol) -> list[Edge]:
        if each.kind == "file":
            return [("imports", graph.file(file)) for file in graph.imported_by_file(each.path)]
        return [*graph.edges_from(each), *(("has", member) for member in _members(graph, each))]

    pair = one(graph, start), one(graph, end)
    if "file" in (pair[0].kind, pair[1].kind):
        pair = graph.file(pair[0].path), graph.file(pair[1].path)
    for first, last in (pair, pair[::-1]):
        came_from = {}
        for each, before in islice(_spread([first], edges), _SEARCHED):
            came_from[each.id] = before
            if each.id == last.id:
                way = [each]
                while way[0].id != first.id:
                    way.insert(0, came_from[way[0].id])
                return _answer(f"{len(way) - 1} steps:", way)
    return GraphAnswer(f"No path was found between {pair[0].id} and {pair[1].id}.\n")


def _cycles(needs: dict[str, list[str]]) -> list[list[str]]:
    """The groups of files that need one another, each after all that it needs (Kosaraju's algorithm)."""
    needed_by = defaultdict(list)
    for file, others in needs.items():
        for other in others:
            needed_by[other].append(file)

    def finished(start: str, edges: dict[str, list[str]], seen: set[str]) -> Iterator[str]:
        stack = [] if start in seen else [(start, iter(edges[start]))]
        seen.add(start)
        while stack:
            if other := next((each for each in stack[-1][1] if each not in seen), None):
                seen.add(other)
                stack.append((other, iter(edges[other])))
            else:
                yield stack.pop()[0]

    first, second = set[str](), set[str]()
    order = [each for file in needs for each in finished(file, needed_by, first)]
    return list(filter(None, (list(finished(file, needs, second)) for file in order[::-1])))


def _layers(graph: Graph) -> tuple[list[list[str]], Counter[str]]:
    """Each layer's files with the most imported first, and how often each is. Tests are left out."""
    own = {path for path in graph.files if not _TESTS.search(path)}
    needs = {path: [each for each in graph.imported_by_file(path) if each in own] for path in sorted(own)}
    uses = Counter(each for some in needs.values() for each in some)
    levels: dict[str, int] = {}
    layers: dict[int, list[str]] = defaultdict(list)
    for group in _cycles(needs):
        level = max(
            (levels[other] + 1 for file in group for other in needs[file] if other in levels), default=0
        )
        levels |= dict.fromkeys(group, level)
        layers[level] += group
    return [sorted(layers[level], key=lambda path: (-uses[path], path)) for level in sorted(layers)], uses


def layers(graph: Graph) -> GraphAnswer:
    found = _layers(graph)[0]
    lines = (
        f"{level}: {', '.join(some[:12])}" + (f" and {len(some) - 12:,} more" if len(some) > 12 else "")
        for level, some in enumerate(found)
    )
    return GraphAnswer(
        "\n".join(["Each layer imports only from itself and those before it.", *lines]) + "\n", layers=found
    )


def tour(graph: Graph) -> GraphAnswer:
    found, uses = _layers(graph)
    each_layer = max(1, 20 // max(len(found), 1))
    stops = [
        graph.file(path)
        for some in found
        for path in [path for path in some if graph.defined_in(path)][:each_layer]
    ]
    lines = ["An order to read it in, from the foundations up:"]
    for place, stop in enumerate(stops, 1):
        names = [
            each.name
            for each in _members(graph, stop)
            if each.kind != "constant" and not each.name.startswith("_")
        ]
        lines.append(
            f"{place}. {stop.path}, imported by {uses[stop.path]}. {stop.doc}".rstrip()
            + f"\n   {', '.join(names[:8])}" * bool(names)
        )
    return GraphAnswer("\n".join(lines) + "\n", stops)


def diff(old: Graph, new: Graph) -> GraphAnswer:
    found = []
    for file in sorted(old.files.keys() | new.files.keys()):
        if file in old.files and file in new.files and old.files[file]["blob"] == new.files[file]["blob"]:
            continue
        before, after = old.defined_in(file), new.defined_in(file)
        for name, each in (before | after).items():
            change = "added" if name not in before else "removed" if name not in after else "changed"
            found += [replace(each, relation=change)] * (
                change != "changed" or before[name].digest != each.digest
            )
    counts = Counter(each.relation for each in found)
    return _answer(
        ", ".join(f"{counts[each]} {each}" for each in ("added", "removed", "changed")) + ".", found, 2000
    )
