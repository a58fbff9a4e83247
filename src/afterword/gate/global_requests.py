"""What an agent writes for all projects. It holds in the agent's own project until a person approves it.

Such a request is an ordinary memory of that project. Its field `notes.FOR_ALL` has the id that it is to have
among the global memories, which is that of an existing one if the request is an edit.
"""

from collections.abc import Sequence
from dataclasses import replace

from afterword.core.ids import MEMORY_ID, random_id, stable_id
from afterword.core.records import Caller
from afterword.core.results import Imported, Receipt
from afterword.core.times import iso, now
from afterword.gate import contests, documents, memories
from afterword.gate.checks import admit_markdown
from afterword.gate.documents import Document
from afterword.gate.gate import Gate
from afterword.gate.memories import Draft
from afterword.vault import frontmatter, notes
from afterword.vault.frontmatter import Value
from afterword.vault.objects import Version
from afterword.vault.scope import parse
from afterword.vault.writer import Change

WAITS = "it holds in this project, and reaches the others once a person approves it in `afterword review`."


def target_of(gate: Gate, id: str) -> str:
    """Return the id of the global memory that a request asks for, or "" if the memory asks for none."""
    card = gate.manifest.of(id)
    target = card.fields.get(notes.FOR_ALL, "") if card and gate.outer else ""
    return target if MEMORY_ID.fullmatch(target) else ""


def is_waiting(gate: Gate, id: str) -> bool:
    if not target_of(gate, id) or gate.scope.heads[id].put.is_from_hub:
        return False
    return gate.standing().state(id) in ("live", "held", "future")


def _told(gate: Gate, receipt: Receipt) -> Receipt:
    if receipt.status == "held" or not is_waiting(gate, receipt.id or ""):
        return receipt
    return Receipt(receipt.id, receipt.status, receipt.path, WAITS, receipt.conflicts)


def remember(gate: Gate, caller: Caller, draft: Draft) -> Receipt:
    """Store a new memory as a request, unless a global memory already says all of it."""
    assert gate.outer
    gate.outer.sync()
    note = memories.compose(draft, caller).note
    twin = gate.outer.manifest.with_key(notes.duplicate_key(note))
    if twin and gate.standing().state(twin) == "live":
        version = memories.current(gate.outer, twin)
        if added := memories.additions(twin, parse(version), note):
            return edit(gate, caller, twin, frontmatter.with_fields(version.markdown, added))
        return Receipt(twin, "duplicate", memories.file_of(gate.outer, version.path))
    request = replace(draft, fields={**draft.fields, notes.FOR_ALL: random_id("m")})
    return _told(gate, memories.remember(gate, caller, request))


def edit(gate: Gate, caller: Caller, id: str, markdown: str) -> Receipt:
    """Store new Markdown for the global memory `id` as a request, which replaces it in this project."""
    with gate.open_synced(caller) as writer:
        older = [id, *admit_markdown(markdown, "note", strict=True).note.supersedes]
        fields: dict[str, Value] = {"id": random_id("m"), notes.FOR_ALL: id, "supersedes": older}
        markdown = frontmatter.with_fields(markdown, fields | memories.written_by(caller) | {"trust": None})
        admitted = admit_markdown(markdown, "note", strict=True)
        gate.admit(note := admitted.note)
        contest, path = contests.judge(gate, caller, note), memories.free_path(gate, note)
        markdown = frontmatter.with_fields(admitted.markdown, {"trust": contest.trust})
        writer.commit([Change(note.id, Version(path, markdown), contest.trust, path)])
        return _told(gate, contest.receipt(note.id, memories.file_of(gate, path)))


def as_requests(gate: Gate, caller: Caller, some: Sequence[Document], report: Imported) -> list[Document]:
    """Return, as requests, the documents whose import would change the global memories."""
    assert gate.outer
    gate.outer.sync()
    found = []
    for document in some:
        for change in documents.plan(gate.outer, caller, [document], report)[0]:
            assert change.version
            report.imported -= 1  # it is counted when the request is stored
            fields: dict[str, Value] = {
                "id": stable_id("m", notes.FOR_ALL, change.id),
                notes.FOR_ALL: change.id,
            }
            if gate.outer.scope.is_live(change.id):
                fields["supersedes"] = [change.id, *parse(change.version).supersedes]
            found.append(Document(document.source, frontmatter.with_fields(change.version.markdown, fields)))
    return found


def approve(gate: Gate, caller: Caller, id: str, text: str | None, *, keep_both: bool) -> Receipt:
    """Make a request a verified global memory, in place of what it contests unless `keep_both` is set.

    The request goes last, so if this is cut short it can be approved again.
    """
    outer = gate.outer
    assert outer
    with gate.open_synced(caller) as writer, outer.open_synced(caller, batch=writer.batch) as outside:
        caller.require_person("approve a memory for all projects")
        put, version, target = gate.scope.heads[id].put, memories.own_version(gate, id), target_of(gate, id)
        note = gate.scope.note(put, version)
        rivals = contests.rivals_of(gate, note)
        older = [*dict.fromkeys((*note.supersedes, *contests.contested(gate, note, rivals)))]
        if keep_both and outer.scope.is_live(target):
            target = random_id("m")
        replaced = [] if keep_both else [each for each in older if each != target]
        fields: dict[str, Value] = {"id": target, "trust": "verified", notes.FOR_ALL: None}
        for name, ids in (("supersedes", replaced), ("links", note.links)):
            fields[name] = [each for each in ids if each not in gate.scope.heads]
        markdown = version.markdown if text is None else memories.with_text(version.markdown, text)
        admitted = admit_markdown(frontmatter.with_fields(markdown, fields), "note", strict=True)
        new = Version(memories.free_path(outer, admitted.note), admitted.markdown)
        change = memories.transplant(outer, target, new, "verified", ())
        outside.commit([change], author=put.author, check="approve")
        for each in filter(gate.scope.is_live, replaced):  # a global memory can't name these as superseded
            ended = frontmatter.with_fields(memories.as_written(gate, each), {"valid_until": iso(now())})
            memories.rewrite(gate, writer, each, ended, gate.scope.heads[each].put.trust, "retract")
        if keep_both:
            contests.keep_both(outside, target, [*older, *rivals])
        # "undo" marks a memory as never made, so that its text doesn't count as outdated.
        writer.commit([memories.removal(gate, id)], check="undo")
        return Receipt(
            target, "stored", memories.file_of(outer, change.file or ""), "it holds in all projects."
        )


def decline(gate: Gate, caller: Caller, id: str) -> Receipt:
    """Leave a request as a memory of its own project."""
    with gate.open_synced(caller) as writer:
        caller.require_person("rule on a memory for all projects")
        markdown = frontmatter.with_fields(memories.as_written(gate, id), {notes.FOR_ALL: "declined"})
        stored = memories.rewrite(gate, writer, id, markdown, gate.scope.heads[id].put.trust, "decline")
        return Receipt(id, "declined", stored.path, "it stays in this project only.")
