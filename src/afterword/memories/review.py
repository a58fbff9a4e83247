"""A person's rulings on memories, and the queue of held memories and proposals that wait for one."""

from collections.abc import Callable
from datetime import datetime

from afterword.core.errors import NotFound, UsageError
from afterword.core.reports import Erasure, Waiting
from afterword.core.results import Detail, Receipt
from afterword.core.text import difference
from afterword.core.times import now
from afterword.gate import contests, rulings, tombstones
from afterword.gate.gate import Gate
from afterword.gate.memories import current
from afterword.home.call import Call
from afterword.memories import changes, items
from afterword.vault.journal import Entry

Eraser = Callable[[str, bool], Erasure]
"""A function that erases an item by its id or, given True, only says what would go.

It is passed in because erasure belongs to `admin`, a higher layer.
"""


def require_id_or_text(id: str, text: str | None) -> None:
    if bool(id.strip()) == (text is not None):
        raise UsageError("give either an id or --text.")
    if text is not None:
        tombstones.check_long_enough(text)


def reject(call: Call, id: str, text: str | None) -> Receipt:
    """Reject the item `id`, or the value `text`, and bar it from being stored again."""
    require_id_or_text(id, text)
    if text is not None:
        return changes.after_removal(call, rulings.reject(call.gate(call.project()), call.caller, "", text))
    found = items.show(call, id)
    gate = call.gates()[0] if found.host else items.owner(call, id)
    return changes.after_removal(call, rulings.reject(gate, call.caller, id, found.text or found.title))


def lift(call: Call, name: str, text: str | None) -> Receipt:
    """Lift the tombstones that match `name` or `text`, so that their values may be stored again."""
    require_id_or_text(name, text)
    found = [(gate, tombstones.matching(gate.scope.rulings, name, text or "")) for gate in call.gates()]
    if not (found := [(gate, matching) for gate, matching in found if matching]):
        raise NotFound("no tombstone matches that. `afterword log` shows the rejections and erasures.")
    for gate, matching in found:
        with gate.open(call.caller) as writer:
            tombstones.lift(writer, matching)
    return Receipt(name or None, "lifted")


def retract(call: Call, id: str, since: datetime | None) -> Receipt:
    return rulings.retract(items.live_owner(call, id), call.caller, id, since or now())


def _held(reader: Gate, gate: Gate, item: Detail) -> Waiting:
    """Describe a held memory for review, with the memories that it would replace or contradict."""
    put = gate.scope.heads[item.id].put
    note = gate.scope.note(put, current(gate, item.id))
    ids = dict.fromkeys((*note.supersedes, *contests.rivals_of(gate, note)))
    others = [found for id in ids if (found := items.detail(reader, id))]
    before = others[0].text if others else ""
    return Waiting(item.id, "keep", put.author, put.at, item, others, difference(before, item.text))


def _proposed(call: Call, reader: Gate, entry: Entry, erase: Eraser | None) -> Waiting:
    """Describe a proposal for review, with what an erasure would reach if `erase` is given."""
    item, reach = items.show(call, entry.id), Erasure()
    if erase and entry.check == "erase":
        reach = erase(item.id, True)
    others = [each for id in reach.memories if id != item.id and (each := items.detail(reader, id))]
    diff = difference("\n".join(each.text for each in (item, *others)), "")
    return Waiting(item.id, entry.check, entry.author, entry.at, item, others, diff, reach.events)


def queue(call: Call) -> list[tuple[Gate, Entry]]:
    """Return the journal entries that held a memory or made a proposal, oldest first."""
    found = []
    for gate in call.gates():
        heads, proposals = gate.scope.heads, gate.scope.rulings.proposals
        found += [(gate, head.put) for head in heads.values() if head.live and head.put.trust == "candidate"]
        known = heads.keys() | items.find_events(call, list(proposals))
        found += [(gate, entry) for id, entry in proposals.items() if id in known]
    return sorted(found, key=lambda pair: pair[1].at)


def waiting(call: Call, most: int | None = None, id: str = "", erase: Eraser | None = None) -> list[Waiting]:
    """Return the first `most` things that wait for review, or only those about `id`.

    Given `erase`, each proposed erasure also says what it would reach, which means reading every event.
    """
    entries = [(gate, entry) for gate, entry in queue(call) if id in ("", entry.id)][:most]
    reader, found = call.gate(call.find_project()), []
    for gate, entry in entries:
        if entry.op != "put":
            found.append(_proposed(call, reader, entry, erase))
        elif item := items.detail(reader, entry.id):
            found.append(_held(reader, gate, item))
    return found


def _proposal(call: Call, id: str) -> tuple[Gate, str] | None:
    """Return the gate and the action of the proposal about `id`, or None if there is none.

    A proposal about a held memory is ignored, so that approving the memory can never erase it.
    """
    for gate in call.gates():
        head = gate.scope.heads.get(id)
        if (entry := gate.scope.rulings.proposals.get(id)) and not (head and head.put.trust == "candidate"):
            return gate, entry.check
    return None


def approve(call: Call, id: str, text: str | None, erase: Eraser, *, keep_both: bool) -> Receipt:
    """Carry out the proposal about `id` or, if there is none, approve the held memory."""
    proposal = _proposal(call, id) if text is None else None
    if not proposal:
        return rulings.approve(items.owner(call, id), call.caller, id, text, keep_both=keep_both)
    gate, action = proposal
    with gate.open(call.caller):
        call.caller.require_person("rule on a proposal")
    if action == "erase":
        done = erase(id, False)
        went = f"{' '.join(done.memories)} and {done.events} events went"
        return Receipt(id, "erased", reason=f"{went}. Copies may remain in: {'; '.join(done.unreached)}.")
    if action == "forget":
        return changes.forget(call, id, undo=False)
    return retract(call, id, None) if action == "retract" else reject(call, id, None)


def decline(call: Call, id: str) -> Receipt:
    """Drop a proposal, or reject a memory that is held."""
    if proposal := _proposal(call, id):
        return rulings.decline(proposal[0], call.caller, id)
    gate = items.owner(call, id)
    if gate.scope.heads[id].put.trust != "candidate":
        raise NotFound(
            f"{id} is not waiting. `afterword review` lists what is; `afterword reject` takes any memory."
        )
    return rulings.turn_down(gate, call.caller, id)
