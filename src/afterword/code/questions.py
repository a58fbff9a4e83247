"""The questions that can be asked of a graph. Each is answered both as text and as records."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from afterword.code.graph import TESTS, Edge, Graph
from afterword.code.layers import arrange
from afterword.core.code import GraphAnswer, Symbol
from afterword.core.errors import NotFound, UsageError

_LISTED = 50
"""The most symbols that `find` lists, and the most members that `neighborhood` starts from."""
_MOST_REACHED = 300
_MOST_SEARCHED = 20_000
_TOUR_STOPS = 20
_UNKNOWN_TYPES = (
    "Types are not inferred, so a call through an interface or a base class can't be known for sure."
)
_PASSIVE = {"calls": "called by", "extends": "extended by", "implements": "implemented by"}


def _line(each: Symbol) -> str:
    indent = "  " * max(each.depth - 1, 0)
    relation = f"{each.relation}: " if each.relation else ""
    where = "" if each.kind == "file" else f"  ({each.kind}, line {each.line})"
    return f"{indent}{relation}{each.id}{where}"


def _answer(title: str, symbols: Sequence[Symbol], most: int = _MOST_REACHED) -> GraphAnswer:
    more = [f"… and {len(symbols) - most:,} more"] if len(symbols) > most else []
    return GraphAnswer("\n".join([title, *map(_line, symbols[:most]), *more]) + "\n", list(symbols[:most]))


def _symbol_named(graph: Graph, name: str) -> Symbol:
    """Return the symbol that a user means.

    `name` is a file, `PATH::NAME`, or a name that only one definition outside the tests has.
    """
    path, _, own = name.removeprefix("./").rpartition("::")
    if not path and own in graph.files:
        return graph.file(own)
    found = [each for each in graph.named(own) if f"/{each.path}".endswith(f"/{path}" if path else "")]
    found = found or [graph.file(each) for each in graph.files if not path and each.endswith(f"/{own}")]
    found = [each for each in found if each.name == own and path in ("", each.path)] or found
    found = [each for each in found if not TESTS.search(each.path)] or found
    if len(found) > 1:
        some = ", ".join(sorted(each.id for each in found)[:8])
        raise UsageError(f"{name!r} could be {len(found)} things. Name one: {some}.")
    if not found:
        raise NotFound(f"there is no symbol or file {name[:80]!r}. `find` looks for a part of a name.")
    return found[0]


def find(graph: Graph, text: str) -> GraphAnswer:
    """List the symbols and files whose names contain `text`, with exact matches first."""
    if not text.strip():
        raise UsageError("give a part of a name to look for.")

    def order(each: Symbol) -> tuple[bool, bool, int, str]:
        is_exact = each.name.rpartition(".")[2].lower() == text.lower()
        return not is_exact, bool(TESTS.search(each.path)), len(each.name), each.id

    files = (graph.file(path) for path in graph.files if text.lower() in path.lower())
    found = sorted([*graph.containing(text), *files], key=order)
    return _answer(f"{len(found):,} found.", found, _LISTED)


def _related_as(relation: str, symbols: Iterable[Symbol]) -> list[Symbol]:
    return [replace(each, relation=relation) for each in symbols]


def _around(graph: Graph, symbol: Symbol) -> Iterator[Symbol]:
    """Yield the symbols one edge away from a symbol, in both directions."""
    if symbol.kind == "file":
        yield from _related_as("imports", map(graph.file, graph.imported_by_file(symbol.path)))
        yield from _related_as("imported by", map(graph.file, graph.importers(symbol.path)))
    else:
        yield from (replace(each, relation=relation) for relation, each in graph.edges_from(symbol))
        yield from (replace(each, relation=_PASSIVE[relation]) for relation, each in graph.edges_to(symbol))


def _members(graph: Graph, symbol: Symbol) -> list[Symbol]:
    own = "" if symbol.kind == "file" else symbol.name
    return [each for each in graph.defined_in(symbol.path).values() if each.name.rpartition(".")[0] == own]


def show(graph: Graph, name: str) -> GraphAnswer:
    """Describe a symbol, with its members and the symbols one edge away."""
    symbol = _symbol_named(graph, name)
    title = "\n".join(filter(None, (_line(symbol), symbol.signature, symbol.doc)))
    found = _answer(title, [*_related_as("has", _members(graph, symbol)), *_around(graph, symbol)])
    return replace(found, symbols=[symbol, *found.symbols])


def neighborhood(graph: Graph, name: str) -> GraphAnswer:
    """List a symbol's members, and all that is one edge away from the symbol or from a member."""
    symbol = _symbol_named(graph, name)
    defined = graph.defined_in(symbol.path).values()
    inside = [each for each in defined if symbol.kind == "file" or each.name.startswith(f"{symbol.name}.")]
    own = {each.id for each in (symbol, *inside)}
    starts = symbol, *inside[:_LISTED]
    near = (each for start in starts for each in _around(graph, start) if each.id not in own)
    return _answer(f"Around {symbol.id}:", [*_related_as("has", inside), *dict.fromkeys(near)])


def _spread(
    starts: Iterable[Symbol], edges: Callable[[Symbol], list[Edge]]
) -> Iterator[tuple[Symbol, Symbol]]:
    """Yield each symbol that the edges reach, breadth first, with the symbol that it was reached from."""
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
    """List what depends on a symbol, directly or not, the nearest first, and then what may call it."""
    symbol = _symbol_named(graph, name)
    starts = _with_members(graph, symbol)
    reached = _spread(starts, lambda each: [] if each.kind == "file" else graph.edges_to(each))
    found = [each for each, _ in islice(reached, _MOST_REACHED)]
    importers = graph.importers(symbol.path) if symbol.kind == "file" else ()
    found += [replace(graph.file(path), relation="imports", depth=1) for path in importers]
    count = f"At least {len(found)}" if len(found) >= _MOST_REACHED else str(len(found))
    title = f"{count} depend on {symbol.id}, the nearest first."
    if not (methods := [each for each in (*starts, *found) if each.kind == "method"]):
        return _answer(title, found)
    known = {each.id for each in (*starts, *found)}
    callers = (
        each for method in methods for each in graph.possible_callers(replace(method, relation="", depth=0))
    )
    possible = [
        replace(each, relation="may call", depth=1) for each in dict.fromkeys(callers) if each.id not in known
    ]
    if possible:
        title += (
            f" {len(possible):,} more may: they call a method of the same name, and are not followed further."
        )
    return _answer(f"{title}\n{_UNKNOWN_TYPES}", found + possible)


def path(graph: Graph, start: str, end: str) -> GraphAnswer:
    """Find a path between two symbols, in either direction.

    The path follows calls, inheritance and membership or, between files, imports.
    """

    def edges(each: Symbol) -> list[Edge]:
        if each.kind == "file":
            return [("imports", graph.file(file)) for file in graph.imported_by_file(each.path)]
        return [*graph.edges_from(each), *(("has", member) for member in _members(graph, each))]

    pair = _symbol_named(graph, start), _symbol_named(graph, end)
    if "file" in (pair[0].kind, pair[1].kind):
        pair = graph.file(pair[0].path), graph.file(pair[1].path)
    for first, last in (pair, pair[::-1]):
        came_from = {}
        for each, before in islice(_spread([first], edges), _MOST_SEARCHED):
            came_from[each.id] = before
            if each.id == last.id:
                way = [each]
                while way[0].id != first.id:
                    way.insert(0, came_from[way[0].id])
                return _answer(f"{len(way) - 1} steps:", way)
    return GraphAnswer(f"No path was found between {pair[0].id} and {pair[1].id}.\n")


def _layers(graph: Graph) -> tuple[list[list[str]], Counter[str]]:
    """Return the layers of files, and how often each file is imported.

    Within a layer, the most imported file comes first. Tests are left out.
    """
    own = {path for path in graph.files if not TESTS.search(path)}
    needs = {path: [each for each in graph.imported_by_file(path) if each in own] for path in sorted(own)}
    uses = Counter(each for some in needs.values() for each in some)
    return [sorted(layer, key=lambda path: (-uses[path], path)) for layer in arrange(needs)], uses


def layers(graph: Graph) -> GraphAnswer:
    found, _ = _layers(graph)
    lines = ["Each layer imports only from itself and those before it."]
    for level, layer in enumerate(found):
        more = f" and {len(layer) - 12:,} more" if len(layer) > 12 else ""
        lines.append(f"{level}: {', '.join(layer[:12])}{more}")
    return GraphAnswer("\n".join(lines) + "\n", layers=found)


def tour(graph: Graph) -> GraphAnswer:
    """Suggest an order to read the code in: the most imported files of each layer, from the bottom up."""
    found, uses = _layers(graph)
    of_each = max(1, _TOUR_STOPS // max(len(found), 1))
    stops = [graph.file(path) for layer in found for path in islice(filter(graph.defined_in, layer), of_each)]
    lines = ["An order to read it in, from the foundations up:"]
    for place, stop in enumerate(stops, 1):
        lines.append(f"{place}. {stop.path}, imported by {uses[stop.path]}. {stop.doc}".rstrip())
        names = [each.name for each in _members(graph, stop) if each.kind != "constant"]
        if public := [name for name in names if not name.startswith("_")]:
            lines.append(f"   {', '.join(public[:8])}")
    return GraphAnswer("\n".join(lines) + "\n", stops)


def _differences(before: dict[str, Symbol], after: dict[str, Symbol]) -> Iterator[Symbol]:
    for name, each in (before | after).items():
        if name not in before:
            yield replace(each, relation="added")
        elif name not in after:
            yield replace(each, relation="removed")
        elif before[name].digest != each.digest:
            yield replace(each, relation="changed")


def diff(old: Graph, new: Graph) -> GraphAnswer:
    """List the symbols that were added, removed or changed between two trees."""
    found: list[Symbol] = []
    for file in sorted(old.files.keys() | new.files.keys()):
        is_in_both = file in old.files and file in new.files
        if not is_in_both or old.files[file]["blob"] != new.files[file]["blob"]:
            found += _differences(old.defined_in(file), new.defined_in(file))
    counts = Counter(each.relation for each in found)
    title = ", ".join(f"{counts[each]} {each}" for each in ("added", "removed", "changed"))
    return _answer(f"{title}.", found, 2000)
