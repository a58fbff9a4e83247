"""Finding a file-sync tool's conflict copies, and merging what they add so that they can be removed."""

import filecmp
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from afterword.core import files, inputs
from afterword.core.errors import BadInput
from afterword.core.limits import MEMORY_BYTES
from afterword.core.records import Caller
from afterword.gate import absorption, event_arrivals, histories, project_merge
from afterword.gate.gate import Gate
from afterword.vault import conflicts, journal, objects, refs, sessions
from afterword.vault.conflicts import ConflictCopy
from afterword.vault.projects import IDENTITY, Identity, Project, Projects
from afterword.vault.scope import Scope

_NAMED_BY_US = re.compile(
    r"\.afterword(/.*)?|auto(-log)?\.md|global|projects(/[^/]+(/\.project\.json|/sessions(/.*)?)?)?"
)
GateOf = Callable[[Project | None], Gate]


def find(projects: Projects, gate_of: GateOf) -> Iterator[ConflictCopy]:
    """Yield every conflict copy in the vault. The gates must have been synced with their files."""
    root, known = projects.vault.root, projects.all()
    memories = set()
    for gate in map(gate_of, (None, *known)):
        yield from gate.edits.copies
        memories |= {copy.path for copy in gate.edits.copies}
        memories |= {gate.scope.file(card.path) for head, card in gate.manifest.all() if head.live}
    for copy in conflicts.copies_in(root, lambda path: bool(_NAMED_BY_US.fullmatch(path))):
        owner = next((each.folder for each in known if copy.path.is_relative_to(each.folder)), None)
        is_own_project = owner and not copy.original.is_relative_to(owner)
        if copy.path not in memories and not is_own_project:
            yield copy


def cure(
    projects: Projects, gate_of: GateOf, caller: Caller, copy: ConflictCopy
) -> Callable[[], None] | None:
    """Return a function that merges and removes the copy, or None if a person must choose what to keep."""
    if caller.role == "agent":
        return partial(caller.require_person, "merge and remove conflict copies")
    if _is_same(copy):
        return partial(_remove, copy)
    for project in (None, *projects.all()):
        gate = gate_of(project)
        scope, original = gate.scope, copy.original
        if original.parent == scope.journal.folder and _is_whole(copy.path, journal.decode):
            return partial(_take_chain, gate, caller, copy)
        if original.parent == scope.objects and objects.is_intact(original.name, copy.path.read_bytes()):
            return partial(_take_object, gate, caller, copy)
        if original == scope.refs and files.read_record(copy.path, list[refs.Ref]) is not None:
            return partial(_take_refs, gate, caller, copy)
        if original.parent.parent == scope.folder / sessions.FOLDER and _is_whole(copy.path, sessions.decode):
            return partial(_take_events, gate, caller, copy)
        if project and original == scope.folder / IDENTITY:
            identity = files.read_record(copy.path, Identity)
            others = {each.id for each in projects.all()} - {project.id}
            if identity and identity.id.isalnum() and identity.id not in others:
                return partial(_take_identity, projects, project, gate, caller, copy, identity)
    return None


def _is_same(copy: ConflictCopy) -> bool:
    if not copy.original.is_file():
        return False
    with suppress(BadInput):  # the two may differ in encoding or line ends alone
        if copy.path.suffix == ".md":
            return inputs.read_text(copy.path, MEMORY_BYTES) == inputs.read_text(copy.original, MEMORY_BYTES)
    return filecmp.cmp(copy.path, copy.original, shallow=False)


def _is_whole(path: Path, decode: Callable[[bytes], object]) -> bool:
    with open(path, "rb") as file:
        return all(decode(line) or line.isspace() for line in file)


def _remove(copy: ConflictCopy) -> None:
    """Delete a copy, and any folders that this empties if they are conflict copies too."""
    copy.path.unlink(missing_ok=True)
    with suppress(OSError):
        for folder, original in zip(copy.path.parents, copy.original.parents, strict=True):
            if folder != original:
                folder.rmdir()


def _take_chain(gate: Gate, caller: Caller, copy: ConflictCopy) -> None:
    with gate.open(caller):
        data = copy.path.read_bytes()
        folder = gate.scope.journal.folder
        others = {each.name: Path(each) for each in files.entries(folder) if Path(each) != copy.path}
        ours = {name: path.read_bytes() for name, path in others.items()}
        if name := absorption.place_for_chain(ours, data):
            files.write_atomic(folder / name, data)
        _remove(copy)


def _take_object(gate: Gate, caller: Caller, copy: ConflictCopy) -> None:
    """Move a copied object to its proper name. If it has been erased, only delete the copy."""
    with gate.open(caller):
        name, data = copy.original.name, copy.path.read_bytes()
        owners = {entry.id for entry in gate.scope.journal.entries if entry.object == name}
        markdown = msgspec.json.decode(data, type=objects.Version).markdown
        states_erased = any(each.scope.rulings.erased_values.find(markdown) for each in gate.visible)
        if not states_erased and not any(each in gate.scope.rulings.erased_ids for each in (name, *owners)):
            files.write_atomic(copy.original, data)
        _remove(copy)


def _take_refs(gate: Gate, caller: Caller, copy: ConflictCopy) -> None:
    with gate.open(caller):
        histories.join_refs(gate.scope, refs.load(copy.path))
        _remove(copy)


def _take_events(gate: Gate, caller: Caller, copy: ConflictCopy) -> None:
    event_arrivals.join_files(gate, caller, [copy.path])
    _remove(copy)


def _take_identity(
    projects: Projects, project: Project, gate: Gate, caller: Caller, copy: ConflictCopy, identity: Identity
) -> None:
    """Merge a copy of a project's identity file.

    If two machines each made the project before they synced, it has two ids and two journals, which are
    joined here.
    """
    if identity.id == project.id:
        projects.extend(project, identity)
    else:
        absorption.absorb(gate, caller, Scope(projects.vault.internals, identity.id, project.folder))
        projects.extend(project, replace(identity, merged=(*identity.merged, identity.id)))
        files.make_folder(projects.vault.merged_folder(identity.id))
        project_merge.discard_merged(projects.vault)
    _remove(copy)
