"""Memories that Afterword writes by itself. Each has a fixed id, and grows in place."""

from afterword.core.records import Caller
from afterword.gate import memories
from afterword.gate.gate import Gate
from afterword.gate.memories import Draft
from afterword.vault.objects import Version
from afterword.vault.scope import parse
from afterword.vault.writer import Change


def may_keep(gate: Gate, id: str, channel: str) -> bool:
    """Return whether Afterword may still write this memory.

    It may not once anyone else has edited, forgotten or erased the memory.
    """
    head = gate.scope.heads.get(id)
    if id in gate.scope.rulings.erased_ids:
        return False
    if not head or head.last.check == "undo":
        return True
    return head.last.channel == channel and not memories.with_private_parts(gate, id)


def keep(gate: Gate, caller: Caller, draft: Draft, wait: float, batch: str = "") -> bool:
    """Write or update a generated memory, and return whether anything was written."""
    with gate.open_synced(caller, wait=wait, batch=batch) as writer:
        admitted = memories.compose(draft, caller)
        note, exists = admitted.note, gate.scope.is_live(admitted.note.id)
        is_from_erased = any(map(gate.scope.rulings.has_erased_source, note.sources))
        if is_from_erased or not may_keep(gate, note.id, caller.channel):
            return False
        if exists:
            old = parse(memories.current(gate, note.id))
            if (old.text, old.paths, old.properties) == (note.text, note.paths, note.properties):
                return False
        gate.admit(note)
        path = memories.own_version(gate, note.id).path if exists else memories.free_path(gate, note)
        writer.commit([Change(note.id, Version(path, admitted.markdown), note.trust, path)])
        return True
