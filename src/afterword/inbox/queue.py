"""What waits for a person. `review`, `status`, the page and a session's start all count this one queue.

It uses no network, since a hook asks for it.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from afterword.core.reports import Action
from afterword.core.times import now
from afterword.gate import global_requests
from afterword.gate.gate import Gate
from afterword.home.call import Call
from afterword.inbox import conflicts
from afterword.index.shelves import Label
from afterword.memories import items
from afterword.playbook import book, handover
from afterword.team import consent
from afterword.vault import refs

PROPOSALS: tuple[Action, ...] = ("forget", "retract", "reject", "erase", "lift")


class Pending(NamedTuple):
    """One thing that waits."""

    id: str
    action: Action
    by: str
    at: datetime
    gate: Gate
    others: tuple[str, ...] = ()
    """For a conflict, the ids of the older memories."""


def _memories(call: Call, reader: Gate) -> Iterator[Pending]:
    """Yield the held memories, the skills that nobody has approved, and agents' global memories."""
    for gate in reader.visible:
        for each in reversed([*gate.manifest.shelf(Label.WAITING)]):
            head, card, put = each.head, each.card, each.head.put
            if not head.live or card.is_linked:
                continue
            if global_requests.is_waiting(gate, card.id):
                yield Pending(card.id, "global", put.author, put.at, gate)
            elif put.trust == "candidate" or (card.kind, put.trust) == ("skill", "asserted"):
                yield Pending(card.id, "keep", put.author, put.at, gate)


def _proposals(call: Call, reader: Gate) -> Iterator[Pending]:
    """Yield what agents and teammates have proposed, if it is still there to rule on."""
    for gate in reader.visible:
        rulings = gate.scope.rulings
        events = items.find_events(
            call, [id for id, each in rulings.proposals.items() if each.check != "lift"]
        )
        for id, entry in rulings.proposals.items():
            is_there = id in gate.scope.heads or id in events
            action = next((each for each in PROPOSALS if each == entry.check), None)
            if action and (is_there or any(each.is_named(id) for each in rulings.tombstones.values())):
                yield Pending(id, action, entry.author, entry.at, gate)


def _wishes(call: Call, gate: Gate) -> Iterator[Pending]:
    """Yield the playbook's entries that speak in the person's name, and that they have not ruled on."""
    learnt = book.current(call, gate).entries if call.switches.is_on("wishes") and not call.at else []
    for each in handover.in_force(
        call, gate, (each for each in learnt if each.entry.kind in ("wish", "habit"))
    ):
        if each.entry.state == "learnt":
            yield Pending(each.entry.id, "pin", "afterword", each.entry.last or now(), gate)


def _dream(call: Call, gate: Gate) -> Iterator[Pending]:
    if not call.at and (known := refs.load(gate.scope.refs)):
        from afterword.gate import branches

        if ref := refs.named(known, refs.DREAM):
            plan = branches.plan_merge(gate, gate.scope.at(ref.point))
            if plan.changed or plan.conflicts:
                yield Pending(ref.name, "merge", "afterword", ref.made, gate)


def _team_versions(call: Call, gate: Gate) -> Iterator[Pending]:
    """Yield the versions on the hub that waited for this reviewer when the hub was last asked."""
    if shared := consent.load(call.home).of(gate.scope.id):
        for each in consent.progress(consent.folder(call.home, gate.scope.id, *shared)).to_review:
            yield Pending(each.version, "publish", each.author, each.at, gate)


def pending(call: Call) -> list[Pending]:
    """Return all that waits. If two things have one id, the first is the one that a ruling on it settles."""
    gate = call.gates()[0]
    sources = _memories, _proposals, _wishes, _dream, _team_versions
    found = [each for source in sources for each in source(call, gate)]
    listed = {each.id for each in found}
    for filed, older in conflicts.unsettled(call, gate):
        if filed.card.id not in listed:
            put, owner = filed.head.put, next(g for g in gate.visible if filed.card.id in g.scope.heads)
            found.append(Pending(filed.card.id, "replace", put.author, put.at, owner, older))
    return found


def about(call: Call, id: str) -> Pending | None:
    """Return what a ruling on `id` settles, or None if nothing with that id waits.

    A memory's own turn comes before a proposal about it, so that approving a held memory never erases it.
    """
    return next((each for each in pending(call) if each.id == id), None)
