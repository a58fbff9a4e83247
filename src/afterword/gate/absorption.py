"""Adding another scope's whole history to this scope, to restore a backup or to merge a project.

Nothing here is rolled back, and what is erased on either side is erased on both. If the work is cut short,
running it again finishes it.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import msgspec

from afterword.core import files
from afterword.core.records import Caller
from afterword.gate import erasure, memories
from afterword.gate.events import Recorder
from afterword.gate.gate import Gate
from afterword.vault import objects, refs, sessions
from afterword.vault.objects import Version
from afterword.vault.projects import IDENTITY
from afterword.vault.scope import FORGOTTEN, Scope
from afterword.vault.writer import Change, Pending, Writer

_SLICE = 5000
"""How many events are stored each time that the lock is taken."""


def absorb(gate: Gate, caller: Caller, source: Scope) -> None:
    """Add the journal, memories, branches, other files and events of `source` to the gate's scope."""
    source.refresh()
    with gate.open_synced(caller) as writer:
        joined = gate.scope.joined(source)
        if erasures := any(entry.op == "erase" for entry in joined.rulings.tombstones.values()):
            erasure.mark_begun(gate)
        _copy_objects(source, joined)
        _join_histories(gate, writer, source, joined)
        join_refs(gate.scope, refs.load(source.refs))
        _copy_other_files(gate.scope, source)
        writer.log([writer.entry("absorb", count=len(source.heads))])
    join_events(gate, caller, [*sessions.paths(source), *sessions.copies(source)])
    if erasures:
        with gate.open(caller) as writer:  # one side may have other copies of what the other erased
            erasure.erase(gate, writer, erasure.Target(erased=gate.scope.rulings.erased_values))


def join_events(gate: Gate, caller: Caller, paths: Iterable[Path]) -> None:
    """Store the new events in these files, except the events of operations that were undone."""
    recorder, undone = Recorder(gate, caller), gate.scope.rulings.undone
    events = (event for event in sessions.events_in(paths) if event.batch not in undone)
    while some := list(islice(events, _SLICE)):
        recorder.store(some)


def _copy_objects(source: Scope, joined: Scope) -> None:
    for entry in source.journal.entries:
        wanted = joined.rulings.erased_ids.isdisjoint((entry.id, entry.object))
        if wanted and source.version(entry) and not objects.read(joined.objects, entry.object):
            files.write_atomic(joined.objects / entry.object, (source.objects / entry.object).read_bytes())


def _join_histories(gate: Gate, writer: Writer, source: Scope, joined: Scope) -> None:
    scope = gate.scope
    pending: list[Pending] = []
    moved = []
    for id, head in joined.heads.items():
        ours, old, new = scope.heads.get(id), scope.live_version(id), joined.live_version(id)
        if ours and ours.last == head.last and id not in gate.edits.missing:
            continue
        if old and not os.path.isabs(old.path) and (not new or new.path != old.path):
            pending.append((id, "", old.path, files.stamp(scope.file(old.path))))
        if not new or os.path.isabs(new.path):
            continue
        path = new.path
        if os.path.lexists(scope.file(path)) and not (old and old.path == path):
            path = memories.free_path(gate, joined.note(head.put, new))
            credit = {"author": head.put.author}
            moved.append(Change(id, Version(path, new.markdown), head.put.trust, fields=credit))
        original = source.file(new.path)
        if id in source.heads and source.heads[id].last == head.last and original.is_file():
            files.write_atomic(scope.file(path), original.read_bytes())  # it may have private parts
        else:
            pending.append((id, head.put.object, path, files.stamp(scope.file(path))))
    with writer.showing(pending):
        for name, data in _new_chains(scope, source):
            files.write_atomic(scope.journal.folder / name, data)
        scope.refresh()
    writer.commit(moved)


def _new_chains(scope: Scope, source: Scope) -> Iterator[tuple[str, bytes]]:
    ours = {file.name: Path(file).read_bytes() for file in files.entries(scope.journal.folder)}
    for name, chain in source.journal.chains.items():
        data = (source.journal.folder / name).read_bytes()[: chain.offset]
        if place := place_for_chain(ours, data):
            yield place, data


def place_for_chain(ours: dict[str, bytes], data: bytes) -> str | None:
    """Return the file name under which to store a chain, or None if `ours` already contains the chain.

    A chain that continues one of ours replaces that file. Any other gets a new file.
    """
    ours = {name: known for name, known in ours.items() if known and name.endswith(".jsonl")}
    if not data or any(known.startswith(data) for known in ours.values()):
        return None
    shorter = (name for name, known in ours.items() if data.startswith(known))
    return next(shorter, f"{hashlib.sha256(data).hexdigest()[:16]}.jsonl")


def join_refs(scope: Scope, theirs: list[refs.Ref]) -> None:
    """Add the branches and tags that the scope lacks. If a name is taken, the ref's id is appended to it."""
    known = refs.load(scope.refs)
    named = {entry.id: entry.op for entry in scope.journal.entries if entry.op in ("branch", "tag", "drop")}
    for ref in theirs:
        if named.get(ref.id) != "drop" and all(ref.id != each.id for each in known):
            clash = refs.named(known, ref.name)
            known.append(msgspec.structs.replace(ref, name=f"{ref.name}-{ref.id}") if clash else ref)
            files.write_record(scope.refs, known)


def _copy_other_files(scope: Scope, source: Scope) -> None:
    """Copy attachments, refused edits and files that are set aside, without overwriting any file."""
    versions = (source.live_version(id) for id in source.heads)
    known = {IDENTITY, *(version.path for version in versions if version)}
    for file in sorted(source.folder.rglob("*")):
        path = file.relative_to(source.folder)
        if path.as_posix() in known or path.parts[0] == sessions.FOLDER or file.is_symlink() or file.is_dir():
            continue
        data, target = file.read_bytes(), scope.folder / path
        if path.parts[0] == FORGOTTEN and path.stem in scope.rulings.erased_ids:
            continue
        if path.suffix != ".jsonl" and scope.rulings.erased_values.find(data.decode(errors="replace")):
            continue
        if target.exists() and target.read_bytes() != data and source.id != scope.id:
            target = target.with_stem(f"{target.stem}-{source.id}")
        if not target.exists():
            files.write_atomic(target, data)
