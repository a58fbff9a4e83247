"""Carrying out here an erasure that was made on another replica.

The eraser could only name what it had. Whatever else states the same text here, or rests on what was erased,
is found now and journalled, so that it goes from every replica too.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from afterword.gate import erased_files, erasure
from afterword.gate.erasure import Plan, Target
from afterword.gate.events import is_barred
from afterword.gate.gate import Gate
from afterword.vault import sessions
from afterword.vault.journal import Entry
from afterword.vault.rulings import Rulings
from afterword.vault.scope import Scope
from afterword.vault.writer import Writer


def prepare(gate: Gate, writer: Writer, entries: Sequence[Entry], joined: Scope) -> bool:
    """Get ready for these entries to be joined, and return whether any of them erases something.

    An erasure that has been lifted since no longer bars anything, so what it named is removed now.
    """
    erasures = [entry for entry in entries if entry.op == "erase"]
    if erasures:
        erasure.mark_begun(gate)
    lifted = Rulings()
    for entry in erasures:
        if entry.hash not in joined.rulings.tombstones and entry.hash not in gate.scope.journal.chain_of:
            lifted.fold(replace(entry, digest=""))
    if lifted.erased_ids:
        erased_files.purge(writer, lifted)
    return bool(erasures)


def enforce(gate: Gate, writer: Writer, new: Sequence[Entry] = (), *, wipes: bool = False) -> None:
    """Erase all that the scope's erasures, and the global ones, reach. `new` has just been joined.

    With `wipes`, the erasure of a whole project also takes what this replica alone had from before it.
    """
    scope, arrived = gate.scope, {entry.hash for entry in new}
    erasures = [entry for entry in new if entry.op == "erase" and entry.hash in scope.rulings.tombstones]
    wiped = max((entry.at for entry in erasures if wipes and entry.check == "project"), default=None)
    ids = {id for entry in erasures for id in entry.ids}
    for event in sessions.events_in(sessions.every_file(scope)):
        if is_barred(gate, event) or (wiped and event.at and event.at < wiped):
            ids.add(event.id)
    if wiped:
        ids |= {
            id for id, head in scope.heads.items() if head.put.at < wiped and head.put.hash not in arrived
        }
    erasure.mark_begun(gate)
    for each in gate.visible:
        target = Target(ids, erased=each.scope.rulings.erased_values)
        found = _unjournalled(scope, erasure.plan(gate, target), arrived)
        if found or found.held:
            erasure.carry_out(gate, writer, target, found)
    erasure.enact(gate, writer, [])


def _unjournalled(scope: Scope, found: Plan, arrived: set[str]) -> Plan:
    """Take out of a plan what the eraser has dealt with already."""
    erased = scope.rulings.erased_ids
    found.memories -= erased
    found.events -= erased
    found.objects -= erased | {entry.object for entry in scope.journal.entries if entry.id in erased}
    puts = (scope.heads[id].put for id in found.held)
    found.held = {put.id for put in puts if put.hash not in arrived and put.trust != "candidate"}
    return found
