"""Rejecting, retracting and lifting; and the queue of what waits for a person."""

from datetime import datetime

from afterword.api import erasing, memories
from afterword.api.workspace import Workspace
from afterword.gate import contests, rulings, tombstones
from afterword.gate.gate import Gate
from afterword.gate.memories import current
from afterword.model.errors import NotFound, UsageError
from afterword.model.reports import Erasure, Waiting
from afterword.model.results import Detail, Receipt
from afterword.model.text import difference
from afterword.model.times import now


def _one_of(id: str, text: str | None) -> None:
    if bool(id.strip()) == (text is not None):
        raise UsageError("give either an id or --text.")
    if text is not None:
        tombstones.check_filter(text)


def reject(workspace: Workspace, id: str, text: str | None) -> Receipt:
    _one_of(id, text)
    if text is not None:
        return memories.taken_back(
            workspace, rulings.reject(workspace.gate(workspace.project()), workspace.caller, "", text)
        )
    found = memories.show(workspace, id)
    gate = workspace.gates()[0] if found.host else memories.owner(workspace, id)
    return memories.taken_back(
        workspace, rulings.reject(gate, workspace.caller, id, found.text or found.title)
    )


def lift(workspace: Workspace, name: str, text: str | None) -> Receipt:
    _one_of(name, text)
    found = [(gate, tombstones.matching(gate.scope.rulings, name, text or "")) for gate in workspace.gates()]
    if not (found := [(gate, laid) for gate, laid in found if laid]):
        raise NotFound("no tombstone matches that. `afterword log` shows the rejections and erasures.")
    for gate, laid in found:
        with gate.open(workspace.caller) as writer:
            tombstones.lift(writer, laid)
    return Receipt(name or None, "lifted")


def retract(workspace: Workspace, id: str, since: datetime | None) -> Receipt:
    return rulings.retract(memories.live_owner(workspace, id), workspace.caller, id, since or now())


def _held(reader: Gate, gate: Gate, item: Detail) -> Waiting:
    put = gate.scope.heads[item.id].put
    note = gate.scope.note(put, current(gate, item.id))
    ids = dict.fromkeys((*note.supersedes, *contests.rivals_of(gate, note)))
    others = [found for id in ids if (found := memories.detail(reader, id))]
    before = others[0].text if others else ""
    return Waiting(item.id, "keep", put.author, put.at, item, others, difference(before, item.text))


def waiting(workspace: Workspace) -> list[Waiting]:
    """Oldest first."""
    gates, found = workspace.gates(), []
    for gate in gates:
        for id, head in gate.scope.heads.items():
            if head.live and head.put.trust == "candidate" and (item := memories.detail(gates[0], id)):
                found.append(_held(gates[0], gate, item))
        for id, entry in gate.scope.rulings.proposals.items():
            if id in gate.scope.heads or memories.find_event(workspace, id):
                item = memories.show(workspace, id)
                reach = (
                    erasing.erase(workspace, erasing.Request(id=id), dry_run=True)
                    if entry.check == "erase"
                    else Erasure()
                )
                others = [
                    each
                    for other in reach.memories
                    if other != id and (each := memories.detail(gates[0], other))
                ]
                diff = difference("\n".join(each.text for each in (item, *others)), "")
                found.append(
                    Waiting(id, entry.check, entry.author, entry.at, item, others, diff, reach.events)
                )
    return sorted(found, key=lambda each: each.at)


def _proposal(workspace: Workspace, id: str) -> tuple[Gate, str] | None:
    """A memory that is itself held is ruled on first, so that approving it can never erase it."""
    for gate in workspace.gates():
        head = gate.scope.heads.get(id)
        if (entry := gate.scope.rulings.proposals.get(id)) and not (head and head.put.trust == "candidate"):
            return gate, entry.check
    return None


def approve(workspace: Workspace, id: str, text: str | None, *, keep_both: bool) -> Receipt:
    proposal = _proposal(workspace, id) if text is None else None
    if not proposal:
        return rulings.approve(memories.owner(workspace, id), workspace.caller, id, text, keep_both=keep_both)
    gate, action = proposal
    with gate.open(workspace.caller):
        workspace.caller.require_person("rule on a proposal")
    if action == "erase":
        done = erasing.erase(workspace, erasing.Request(id=id), dry_run=False)
        went = f"{' '.join(done.memories)} and {done.events} events went"
        return Receipt(id, "erased", reason=f"{went}. Copies may remain in: {'; '.join(done.unreached)}.")
    if action == "forget":
        return memories.forget(workspace, id, undo=False)
    return retract(workspace, id, None) if action == "retract" else reject(workspace, id, None)


def decline(workspace: Workspace, id: str) -> Receipt:
    """Drop a proposal, or reject a memory that is held."""
    if proposal := _proposal(workspace, id):
        return rulings.decline(proposal[0], workspace.caller, id)
    gate = memories.owner(workspace, id)
    if gate.scope.heads[id].put.trust != "candidate":
        raise NotFound(
            f"{id} is not waiting. `afterword review` lists what is; `afterword reject` takes any memory."
        )
    return rulings.turn_down(gate, workspace.caller, id)
