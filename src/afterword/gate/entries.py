"""Storing what a person has made of a playbook entry, as a memory with the entry's own id."""

from afterword.core.records import Caller
from afterword.core.results import Receipt
from afterword.gate import contests, memories
from afterword.gate.gate import Gate
from afterword.gate.memories import Draft
from afterword.vault import frontmatter
from afterword.vault.objects import Version
from afterword.vault.scope import DISMISSAL, parse
from afterword.vault.writer import Change


def keep(gate: Gate, caller: Caller, draft: Draft) -> Receipt:
    """Store an entry as a memory. The draft's fields have its id."""
    with gate.open_synced(caller) as writer:
        admitted = memories.compose(draft, caller)
        gate.admit(note := admitted.note)
        contest = contests.judge(gate, caller, note)
        if caller.is_person:
            contest = contests.Contest("verified", contest.rivals)
        markdown = frontmatter.with_fields(admitted.markdown, {"trust": contest.trust})
        path = memories.free_path(gate, note)
        writer.commit([Change(note.id, Version(path, markdown), contest.trust, path)])
        return contest.receipt(note.id, memories.file_of(gate, path))


def dismiss(gate: Gate, caller: Caller, draft: Draft) -> Receipt:
    """Store an entry as a forgotten memory. The draft's fields have its id.

    Until it is forgotten it is held, so that no pack or sync can take it, even if this is cut short.
    """
    with gate.open_synced(caller) as writer:
        admitted = memories.compose(draft, caller)
        id = admitted.note.id
        markdown = frontmatter.with_fields(admitted.markdown, {"trust": "candidate"})
        writer.commit([Change(id, Version(f"{draft.kind}/{id}.md", markdown), "candidate")], check=DISMISSAL)
        writer.commit([Change(id, None)])
        return Receipt(id, "forgotten")


def release(gate: Gate, caller: Caller, id: str) -> Receipt:
    """Mark an entry's memory as never made, so that the entry is learnt from the sessions again."""
    with gate.open_synced(caller) as writer:
        head = gate.scope.heads[id]
        if head.last.trust == "rejected":
            gate.admit(parse(memories.current(gate, id)))
        writer.commit([memories.removal(gate, id) if head.live else Change(id, None)], check="undo")
        return Receipt(id, "stored", reason="it is learnt from the sessions again.")
