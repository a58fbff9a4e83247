"""A tree's files, arranged by what they import."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

Needs = Mapping[str, Sequence[str]]
"""The files that each file imports."""


def _depth_first(start: str, edges: Needs, seen: set[str]) -> Iterator[str]:
    """Yield each file that `start` leads to and that is not yet seen, after the files that it leads to."""
    stack = [] if start in seen else [(start, iter(edges[start]))]
    seen.add(start)
    while stack:
        file, others = stack[-1]
        if other := next((each for each in others if each not in seen), None):
            seen.add(other)
            stack.append((other, iter(edges[other])))
        else:
            stack.pop()
            yield file


def _cycles(needs: Needs) -> Iterator[list[str]]:
    """Yield the groups of files that import one another, by Kosaraju's algorithm.

    Each group comes after all the groups that it imports.
    """
    needed_by = defaultdict(list)
    for file, others in needs.items():
        for other in others:
            needed_by[other].append(file)
    seen: set[str] = set()
    order = [each for file in needs for each in _depth_first(file, needed_by, seen)]
    seen.clear()
    for file in reversed(order):
        if group := list(_depth_first(file, needs, seen)):
            yield group


def arrange(needs: Needs) -> list[list[str]]:
    """Return the files in layers, each of which imports only from itself and the layers before it."""
    levels: dict[str, int] = {}
    layers: dict[int, list[str]] = defaultdict(list)
    for group in _cycles(needs):
        below = (levels[other] for file in group for other in needs[file] if other in levels)
        level = max(below, default=-1) + 1
        levels |= dict.fromkeys(group, level)
        layers[level] += group
    return [layers[level] for level in sorted(layers)]
