"""How memories are linked: each group as a tree around one of them, with the links that cross it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath

from afterword.browse.overview import Part
from afterword.core.results import Item
from afterword.home.call import Call
from afterword.index.manifest import Card
from afterword.index.standing import REMOVED
from afterword.memories import items

_WIKILINK = re.compile(r"\[\[([^\[\]|#\n]{1,200})[^\[\]\n]{0,200}\]\]")
_GROUPS = 6
_DEPTH = 2
_NODES = 24

Link = tuple[str, str, str]
"""From, to, and `link`, `supersedes` or `source`."""


@dataclass(frozen=True, slots=True)
class Group:
    centre: str
    children: dict[str, list[str]]
    links: list[Link]
    items: dict[str, Item]
    beyond: dict[str, int]
    """How many of each one's neighbours are left out."""


def _links(cards: Mapping[str, Card]) -> Iterator[Link]:
    """`[[Name]]` counts, as in Obsidian, if a memory has that title or file name."""
    named = {
        name.casefold(): id for id, card in cards.items() for name in (PurePath(card.path).stem, card.title)
    }
    for id, card in cards.items():
        written = _WIKILINK.findall(" ".join((card.text or "", *card.fields.values(), *card.links)))
        linked = [
            *card.links,
            *(named.get(each.rpartition("/")[2].strip().casefold(), "") for each in written),
        ]
        for kind, targets in (("link", linked), ("supersedes", card.supersedes), ("source", card.sources)):
            yield from ((id, each, kind) for each in dict.fromkeys(targets) if each in cards and each != id)


def _tree(centre: str, near: Mapping[str, list[str]]) -> dict[str, list[str]]:
    children, level = {centre: list[str]()}, [centre]
    for _ in range(_DEPTH):
        for parent in level:
            children[parent] = [id for id in near[parent] if id not in children][: _NODES - len(children)]
            children |= {id: [] for id in children[parent]}
        level = [id for parent in level for id in children[parent]]
    return children


def groups(call: Call, around: str, start: int) -> Part[Group]:
    """The best linked first. Every linked memory is in one, or is counted as beyond one."""
    standing = call.gates()[0].standing()
    cards = {id: each.card for id, each in standing.filed.items() if standing.state(id) not in REMOVED}
    links, near = list(_links(cards)), defaultdict[str, list[str]](list)
    for one, other in dict.fromkeys(pair for a, b, _ in links for pair in ((a, b), (b, a))):
        near[one].append(other)
    trees, seen = [], set[str]()
    for centre in sorted(near, key=lambda id: -len(near[id])):
        if centre == around if around else centre not in seen:
            trees.append((centre, tree := _tree(centre, near)))
            seen.update(tree, near[centre])
    found = [
        Group(
            centre,
            tree,
            [link for link in links if link[0] in tree and link[1] in tree],
            items.mentions(call, list(tree)),
            {id: sum(each not in tree for each in near[id]) for id in tree},
        )
        for centre, tree in trees[start : start + _GROUPS]
    ]
    return Part(found, start, _GROUPS, len(trees))
