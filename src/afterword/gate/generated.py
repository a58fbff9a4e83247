"""Memories that Afterword writes by itself. Each has a fixed id, and grows in place."""

from afterword.gate import memories
from afterword.gate.gate import Gate
from afterword.gate.memories import Draft
from afterword.model.records import Caller
from afterword.vault.objects import Version
from afterword.vault.writer import Change


def keep(gate: Gate, caller: Caller, draft: Draft, wait: float, batch: str = "") -> bool:
    """Whether it was written. Once anyone else has edited or forgotten it, it is theirs."""
    with gate.open(caller, wait=wait, batch=batch) as writer:
        gate.take_edits(writer)
        admitted = memories.compose(draft, caller)
        head, card = gate.scope.heads.get(id := admitted.note.id), gate.manifest.of(id)
        if id in gate.scope.rulings.erased_ids:
            return False
        if head and head.last.check != "undo":
            is_same = card and (card.text, card.paths) == (admitted.note.text, admitted.note.paths)
            if is_same or head.last.channel != caller.channel or memories.with_private_parts(gate, id):
                return False
        gate.admit(admitted.note)
        path = (
            memories.own_version(gate, id).path
            if head and head.live
            else memories.free_path(gate, admitted.note)
        )
        writer.commit([Change(id, Version(path, admitted.markdown), caller.trust, path)])
        return True
