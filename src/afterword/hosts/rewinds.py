"""Finding the turns that a person took back. Hosts leave them in the transcript, off its live path."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Literal, NamedTuple

from msgspec.structs import replace

from afterword.core.records import COPY, REWOUND, Event

IsRewound = Callable[[Event], bool]
ROOT = ""
"""The parent of a conversation's first record."""
Role = Literal["prompt", "answer", "result", ""]


class Node(NamedTuple):
    """One record of a transcript whose records form a tree."""

    id: str
    parent: str | None
    """A record whose parent is None, or is not in the transcript, follows the one before it."""
    at: datetime | None
    role: Role = ""


def by_time(dropped: Iterable[datetime | None], live: Iterable[datetime | None]) -> IsRewound:
    """Return a test that finds dropped events by their time. One that shares a live event's time stays."""
    times = set(dropped) - {None, *live}
    return lambda event: event.at in times


def _tree(nodes: Sequence[Node]) -> tuple[list[int], list[int]]:
    """Return the place of each node's parent (-1 for the root), and the live path from its end back."""
    places, parents = {ROOT: -1}, []
    for place, node in enumerate(nodes):
        if node.id and node.id in places:  # written twice
            parents.append(places[node.id])
            continue
        parents.append(place - 1 if node.parent is None else places.get(node.parent, place - 1))
        places.setdefault(node.id, place)
    path = [max((place for place, node in enumerate(nodes) if node.role), default=-1)]
    while path[-1] >= 0:
        path.append(parents[path[-1]])
    return parents, path


def _among(nodes: Sequence[Node], dropped: set[int]) -> IsRewound:
    """Return a test of whether an event comes from one of the nodes at the places in `dropped`."""
    gone = [nodes[place] for place in dropped]
    live = [node for place, node in enumerate(nodes) if place not in dropped]
    ids = {node.id for node in gone} - {node.id for node in live}
    timed = by_time((node.at for node in gone), (node.at for node in live))
    return lambda event: event.source_id in ids if event.source_id else timed(event)


def off_the_path(nodes: Sequence[Node]) -> IsRewound:
    """Return a test that counts every branch off the live path as rewound.

    This suits a host whose tree branches only when the person moves in it.
    """
    _, path = _tree(nodes)
    return _among(nodes, set(range(path[0])) - set(path))


def replaced_by_a_prompt(nodes: Sequence[Node]) -> IsRewound:
    """Return a test that counts a branch as rewound only if a later prompt starts where it began.

    This suits a host whose tree also branches at parallel tool calls, and when two terminals share a session.
    """
    parents, path = _tree(nodes)
    next_said: dict[int, int] = {}
    for child, place in pairwise(path):
        next_said[place] = child if nodes[child].role else next_said[child]
    branch_of: dict[int, int] = {}
    last_said: dict[int, int] = {}
    for place in range(path[0]):
        if place not in next_said:
            branch_of[place] = branch_of.get(parents[place], place)
            if nodes[place].role in ("prompt", "answer"):
                last_said[branch_of[place]] = place
    replaced = {
        branch
        for branch, last in last_said.items()
        if nodes[rival := next_said[parents[branch]]].role == "prompt" and rival > last
    }
    return _among(nodes, {place for place, branch in branch_of.items() if branch in replaced})


def _marked(event: Event, is_rewound: bool) -> Event:
    if is_rewound:
        may_demote = event.demoted in ("", COPY) and event.form != "title"
        return replace(event, demoted=REWOUND) if may_demote else event
    return replace(event, demoted="") if event.demoted == REWOUND else event


def marked(events: Sequence[Event], is_rewound: IsRewound | None) -> list[Event]:
    """Return a session's events, with those that are off the live path demoted.

    If `is_rewound` is None, the main conversation keeps the marks that it has. A subagent's work is demoted
    with the turn in which it began.
    """
    if is_rewound:
        events = [each if each.agent else _marked(each, is_rewound(each)) for each in events]
    main = sorted(
        (each.at, each.demoted == REWOUND)
        for each in events
        if each.at and not each.agent and each.form != "title"
    )
    agents: dict[str, bool] = {}
    for each in events:
        if each.agent and each.at and each.agent not in agents:
            place = bisect_right(main, (each.at, True))
            agents[each.agent] = place > 0 and main[place - 1][1]
    return [_marked(each, agents[each.agent]) if each.agent in agents else each for each in events]
