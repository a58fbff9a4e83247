"""Adding another scope's whole history to this scope, to restore a backup or to merge a project.

Nothing here is rolled back, and what is erased on either side is erased on both. If the work is cut short,
running it again finishes it.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from afterword.core import files
from afterword.core.records import Caller
from afterword.gate import event_arrivals, histories
from afterword.gate.gate import Gate
from afterword.gate.histories import History
from afterword.vault import objects, refs, sessions
from afterword.vault.journal import SYNCED
from afterword.vault.projects import IDENTITY
from afterword.vault.scope import FORGOTTEN, Head, Scope


def absorb(gate: Gate, caller: Caller, source: Scope) -> None:
    """Add the journal, memories, branches, other files and events of `source` to the gate's scope."""
    source.refresh()

    def object_of(name: str) -> bytes | None:
        return (source.objects / name).read_bytes() if objects.read(source.objects, name) else None

    def file_of(head: Head) -> Path | None:
        own = source.heads.get(head.put.id)
        version = source.version(head.put) if own and own.last == head.last else None
        return source.file(version.path) if version and source.file(version.path).is_file() else None

    with gate.open_synced(caller) as writer:
        chains = dict(_new_chains(gate.scope, source))
        history = History(source.journal.entries, chains, object_of, refs.load(source.refs), file_of)
        histories.join(gate, writer, history)
        _copy_other_files(gate.scope, source)
        writer.log([writer.entry(event_arrivals.ABSORB, count=len(source.heads))])
    event_arrivals.join_files(gate, caller, [*sessions.paths(source), *sessions.copies(source)])


def _new_chains(scope: Scope, source: Scope) -> Iterator[tuple[str, bytes]]:
    """Yield each of our journal files that the chains of `source` add to, with the lines to append."""
    ours = {file.name: Path(file).read_bytes() for file in files.entries(scope.journal.folder)}
    for name, chain in source.journal.chains.items():
        data = (source.journal.folder / name).read_bytes()[: chain.offset]
        if place := place_for_chain(ours, data):
            is_synced = name.startswith(SYNCED) and place not in ours
            yield SYNCED * is_synced + place, data[len(ours.get(place, b"")) :]


def place_for_chain(ours: dict[str, bytes], data: bytes) -> str | None:
    """Return the file name under which to store a chain, or None if `ours` already contains the chain.

    A chain that continues one of ours replaces that file. Any other gets a new file.
    """
    ours = {name: known for name, known in ours.items() if known and name.endswith(".jsonl")}
    if not data or any(known.startswith(data) for known in ours.values()):
        return None
    shorter = (name for name, known in ours.items() if data.startswith(known))
    return next(shorter, f"{hashlib.sha256(data).hexdigest()[:16]}.jsonl")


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
