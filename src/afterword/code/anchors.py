"""Anchors: which symbols each memory names, and each symbol's digest when the memory was anchored.

They are kept in `state/` and not in `cache/`, because the old digests can't be computed again.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from afterword.core import files
from afterword.core.deadline import LOCK_WAIT
from afterword.core.ids import stable_id
from afterword.home.home import Home
from afterword.home.stores import STORES
from afterword.index.cards import Card

if TYPE_CHECKING:
    from afterword.code.graph import Graph
    from afterword.core.code import Symbol

GRAPH_FILE = Path(STORES["graph"].place).name
_NAME = re.compile(r"`([^\W\d][\w.:]*)(?:\(\))?`|(?<![\w./-])([^\W\d]\w*(?:(?:\.|::)[^\W\d]\w*)*)(\()?")
_LIKE_CODE = re.compile(r"\w_|_\w|[a-z][A-Z]|[A-Z]\w*(?:\.|::)\w")
GONE = "is gone"
_MOST_NAMES = 20
_ANCHORED_KINDS = ("note", "fact", "decision", "preference", "dead-end", "procedure", "rule")


class Anchors(Struct, frozen=True):
    text: str
    """A digest of the memory's text. A new wording vouches for the code as it then is."""
    symbols: dict[str, str]
    """Each symbol's digest, by the symbol's id."""


def _path(home: Home, scope: str) -> Path:
    return home.path("anchors") / scope


def load(home: Home, scope: str) -> dict[str, Anchors]:
    """Return the anchors of a scope's memories, by memory id."""
    return files.read_record(_path(home, scope), dict[str, Anchors]) or {}


def keep_only(home: Home, scope: str, stays: Callable[[str, Anchors], bool]) -> None:
    """Drop the anchors that `stays` turns down. It is given each memory's id and anchors."""
    with home.lock(f"anchors-{scope}", LOCK_WAIT):
        if known := load(home, scope):
            files.write_record(
                _path(home, scope), {id: each for id, each in known.items() if stays(id, each)}
            )


def names_in(text: str) -> list[str]:
    """Return the names in a text that look like code.

    A plain word counts only in backticks, or when a bracket follows it.
    """
    found = []
    for quoted, name, called in _NAME.findall(text[:5000]):
        if quoted or called or _LIKE_CODE.search(name):
            found.append((quoted or name).replace("::", "."))
    return list(dict.fromkeys(found))[:_MOST_NAMES]


def _named_in(graph: "Graph", text: str, paths: Collection[str] = ()) -> Iterator["Symbol"]:
    """Yield the symbols that a text names beyond doubt.

    Where several symbols share a name, the files in `paths` and those that the text names decide.
    """
    for name in names_in(text):
        module, _, last = name.rpartition(".")
        found = graph.named(name) or [
            each for each in graph.named(last) if Path(each.path).stem == module.rpartition(".")[2]
        ]
        found = [each for each in found if each.path in paths or each.path in text] or found
        if len(found) == 1:
            yield found[0]


def attach(home: Home, scope: str, graph: "Graph", cards: Iterable[Card]) -> None:
    """Anchor memories to the symbols that they name. An existing anchor keeps its old digest."""
    with home.lock(f"anchors-{scope}", 5):
        known = load(home, scope)
        new = {}
        for card in cards:
            if card.kind not in _ANCHORED_KINDS or not card.text or "signature" in card.fields:
                continue
            text = stable_id("", card.text)
            old = known[card.id].symbols if card.id in known and known[card.id].text == text else {}
            symbols = {each.id: each.digest for each in _named_in(graph, card.text, card.paths)} | old
            if (symbols or card.id in known) and Anchors(text, symbols) != known.get(card.id):
                new[card.id] = Anchors(text, symbols)
        if new:
            files.write_record(_path(home, scope), known | new)


def staleness(graph: "Graph", anchors: Anchors, unparsed: Collection[str]) -> str:
    """Return why a memory with these anchors is stale, or an empty string if it is not.

    A symbol that has only moved counts as unchanged, and so does one whose file does not parse.
    """
    for id, digest in anchors.symbols.items():
        path, _, name = id.partition("::")
        now = graph.defined_in(path).get(name)
        if now and now.digest != digest:
            return f"stale: {name} has changed since"
        if not now and path not in unparsed and not any(each.digest == digest for each in graph.named(name)):
            return f"stale: {name} {GONE}"
    return ""


def nearby(graph: "Graph", prompt: str, known: Mapping[str, Anchors]) -> dict[str, str]:
    """Return the memories about the symbols that a prompt names, and then those about their neighbours.

    Each memory's id maps to the reason why it is included.
    """
    reasons: dict[str, str] = {}
    named = list(_named_in(graph, prompt))[:3]
    for symbol in named:
        reasons[symbol.id] = f"about {symbol.name}"
    for symbol in named:
        for relation, each in graph.edges_from(symbol):
            reasons.setdefault(each.id, f"about {each.name}, which {symbol.name} {relation}")
        for relation, each in graph.edges_to(symbol):
            reasons.setdefault(each.id, f"about {each.name}, which {relation} {symbol.name}")
    found: dict[str, str] = {}
    for symbol_id, reason in reasons.items():
        for id in (id for id, each in known.items() if symbol_id in each.symbols):
            found.setdefault(id, reason)
    return found
