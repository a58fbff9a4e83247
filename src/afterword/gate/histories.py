"""Joining another replica's journal entries to a scope's, and making the files show the result.

A restore, a merge of projects and a sync all come through here. Nothing is rolled back, and what is erased on
either side is erased on both.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from afterword.core import files, inputs, limits
from afterword.core.errors import BadInput
from afterword.gate import erasure_arrivals, memories, withdrawals
from afterword.gate.gate import Gate
from afterword.vault import objects, refs, sessions
from afterword.vault.journal import Entry
from afterword.vault.objects import Version
from afterword.vault.scope import MOVED, Head, Scope
from afterword.vault.writer import Writer


@dataclass(frozen=True, slots=True)
class History:
    """Journal entries from another replica, with all that they refer to."""

    entries: Sequence[Entry]
    chains: Mapping[str, bytes]
    """The lines to append to each of our journal files."""
    object: Callable[[str], bytes | None]
    """Returns the bytes of an object, if the other replica has it."""
    refs: Sequence[refs.Ref]
    file: Callable[[Head], Path | None] = lambda head: None
    """Returns the other replica's file of a version, if it is at hand. It may have private parts."""
    in_step_since: datetime | None = None
    """When the two replicas first synced. A later erasure of the whole project is meant for both."""


@dataclass(slots=True)
class Joined:
    """What a join did to the scope's memories."""

    changed: int = 0
    contested: list[str] = field(default_factory=list)
    """The memories that were changed on both sides. The other change stays in their history."""
    kept: list[Path] = field(default_factory=list)
    """Where files went that held more than their stored version, and were replaced or removed."""


def join(gate: Gate, writer: Writer, history: History) -> Joined:
    """Add a history to the gate's scope. Running it again does no harm."""
    scope = gate.scope
    new = [entry for entry in history.entries if entry.hash not in scope.journal.chain_of]
    joined = scope.joined(new)
    erases = erasure_arrivals.prepare(gate, writer, history.entries, joined)
    states_erased = _store_objects(gate, history, joined)
    done = _take_in(gate, writer, history, joined)
    join_refs(scope, history.refs)
    for batch in {entry.id for entry in history.entries if entry.op in ("withdraw", "reinstate")}:
        if batch in scope.rulings.undone:
            withdrawals.set_aside(writer, batch, sessions.paths(scope))
        else:
            withdrawals.put_back(writer, batch)
            scope.withdrawn(batch).unlink(missing_ok=True)
    if erases or states_erased:
        erasure_arrivals.enforce(
            gate, writer, erasure_arrivals.reaching(scope, gate.outer), new, since=history.in_step_since
        )
    return done


def _store_objects(gate: Gate, history: History, joined: Scope) -> bool:
    """Store the objects that we lack, and return whether any of them states something that is erased."""
    erased = erasure_arrivals.values_of(erasure_arrivals.reaching(joined, gate.outer))
    states_erased = False
    for entry in history.entries:
        wanted = entry.object and joined.rulings.erased_ids.isdisjoint((entry.id, entry.object))
        data = history.object(entry.object) if wanted and not joined.version(entry) else None
        if data and objects.is_intact(entry.object, data):
            files.write_atomic(joined.objects / entry.object, data)
            version = joined.version(entry)
            states_erased |= bool(version and erased and erased.find(f"{version.path}\n{version.markdown}"))
    return states_erased


def _own(version: Version | None) -> Version | None:
    """Return the version, unless its file is in a linked folder."""
    return version if version and not version.is_linked else None


def _take_in(gate: Gate, writer: Writer, history: History, joined: Scope) -> Joined:
    scope, done = gate.scope, Joined()
    changed = {
        id: head
        for id, head in joined.heads.items()
        if id not in scope.heads or scope.heads[id].last.hash != head.last.hash or id in gate.edits.missing
    }
    olds = {id: old for id in changed if (old := _own(scope.live_version(id)))}
    done.kept = [aside for id, old in olds.items() if (aside := _keep_extras(scope, id, old))]
    vacated = {old.path: id for id, old in olds.items()}
    moves, shown = list[Entry](), dict[str, tuple[str, str]]()
    for id, head in sorted(changed.items(), key=lambda each: each[0] not in olds):  # ours keep their names
        if not (new := _own(joined.live_version(id))):
            continue
        path, name = new.path, head.put.object
        if path in shown or (os.path.lexists(scope.file(path)) and path not in vacated):
            path = memories.free_path(gate, joined.note(head.put, new), shown)
            name, data = objects.pack(Version(path, new.markdown, new.earlier))
            files.write_atomic(scope.objects / name, data)
            moves.append(
                replace(head.put, object=name, parents=(head.put.hash,), check=MOVED, batch=writer.batch)
            )
        if original := history.file(head):
            files.write_atomic(scope.file(path), original.read_bytes())
            vacated.pop(path, None)
        shown[path] = id, "" if original else name
    updates = {path: (id, "") for path, id in vacated.items()} | {p: s for p, s in shown.items() if s[1]}
    pending = [(id, name, path, files.stamp(scope.file(path))) for path, (id, name) in updates.items()]
    done.changed, done.contested = len(changed), _contested(scope, history, joined)
    if history.chains or moves or pending:
        writer.join_chains(history.chains, moves, pending)
    return done


def _keep_extras(scope: Scope, id: str, old: Version) -> Path | None:
    """Copy a memory's file aside if it has private parts or a refused edit, and return where it went."""
    file = scope.file(old.path)
    try:
        if inputs.read_text(file, limits.MEMORY_BYTES) == old.markdown:
            return None
    except FileNotFoundError:
        return None
    except BadInput:
        pass
    files.write_atomic(scope.set_aside(id), file.read_bytes())
    return scope.set_aside(id)


def _contested(scope: Scope, history: History, joined: Scope) -> list[str]:
    """Return the memories that each side changed in its own way, without knowing of the other's change."""
    theirs = [
        entry
        for entry in history.entries
        if entry.op in ("put", "forget") and not entry.branch and entry.hash not in scope.journal.chain_of
    ]
    followed = {parent for entry in theirs for parent in entry.parents}
    latest = {entry.id: entry for entry in theirs if entry.check != MOVED and entry.id in joined.heads}
    ours = (scope.heads[id].last for id in latest if id in scope.heads)

    def text_of(entry: Entry) -> str | None:
        return version.markdown if entry.object and (version := joined.version(entry)) else None

    rivals = (last for last in ours if last.hash not in followed and last.check != MOVED)
    return [last.id for last in rivals if text_of(last) != text_of(latest[last.id])]


def join_refs(scope: Scope, theirs: Sequence[refs.Ref]) -> None:
    """Add the branches and tags that the scope lacks, and mark as deleted those that the journal says are.

    If a name is taken, the ref's id is appended to it. A name that is erased on either side becomes the id.
    """
    before = refs.load(scope.refs)
    last = {entry.id: entry.op for entry in scope.journal.entries if entry.op in ("branch", "tag", "drop")}
    known = [replace(ref, deleted=last[ref.id] == "drop") if ref.id in last else ref for ref in before]
    for ref in theirs:
        if last.get(ref.id) != "drop" and all(ref.id != each.id for each in known):
            name = f"{ref.name}-{ref.id}" if refs.named(known, ref.name) else ref.name
            known.append(replace(ref, name=name, deleted=False))
    unnamed, erased = {ref.id for ref in theirs if ref.name == ref.id}, scope.rulings.erased_values
    known = [
        replace(ref, name=ref.id) if ref.id in unnamed or erased.find(ref.name) else ref for ref in known
    ]
    if known != before:
        files.write_record(scope.refs, known)
