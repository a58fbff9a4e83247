"""Backups, which hold everything, and exports, which any program can read."""

import errno
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from afterword.admin import purges, residue
from afterword.capture import intake
from afterword.core import files, sqlite
from afterword.core.deadline import LOCK_WAIT
from afterword.core.errors import AfterwordError, BadInput, UsageError
from afterword.core.reports import Archive
from afterword.core.times import iso
from afterword.gate import absorption
from afterword.gate.gate import Gate
from afterword.home.call import Call
from afterword.home.home import Home
from afterword.home.stores import STORES
from afterword.importers.events import exported
from afterword.index.standing import REMOVED
from afterword.vault import frontmatter, sessions
from afterword.vault.layout import Vault
from afterword.vault.projects import Projects
from afterword.vault.scope import GLOBAL, Scope

_MARK = "afterword-backup"
_FORMAT = b"1\n"
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError)
_VAULT_SETTING = re.compile(rb"(?im)^[ \t]*vault[ \t]*=.*\n?")
_TRANSIENT = {(".afterword", "locks"), (".afterword", "pending"), (".afterword", "erasing")}
_BACKED_UP = [store for store in STORES.values() if store.in_backup]
_OF_SCOPES = {"projects", GLOBAL, *(f".afterword/{name}" for name in ("journal", "objects", "refs"))}


@contextmanager
def _scratch(home: Home) -> Iterator[Path]:
    with home.lock("scratch", LOCK_WAIT):
        folder = home.path("scratch")
        shutil.rmtree(folder, ignore_errors=True)  # what one that was cut short has left
        try:
            yield files.make_folder(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _summary(path: Path, scopes: list[Scope]) -> Archive:
    live = sum(head.live for scope in scopes for head in scope.heads.values())
    events = sum(1 for scope in scopes for _ in sessions.events_in(sessions.paths(scope)))
    return Archive(str(path.absolute()), [s.folder.name for s in scopes if s.id != GLOBAL], live, events)


def _check_target(home: Home, path: Path) -> None:
    if path.resolve().is_relative_to(home.vault.root.resolve()):
        raise UsageError(f"{path} is inside the vault. Choose a place outside it.")
    if path.is_file() or files.entries(path):
        raise AfterwordError(f"{path} exists, and is never overwritten. Choose another name.")


def _vault_files(root: Path) -> Iterator[Path]:
    for folder, below, names in os.walk(root):
        parts = Path(folder).relative_to(root).parts
        below[:] = sorted(name for name in below if name != ".git" and (*parts, name) not in _TRANSIENT)
        found = (Path(folder, name) for name in sorted(names) if not name.endswith(files.PARTIAL))
        yield from (file for file in found if file.is_file() and not file.is_symlink())


def backup(call: Call, path: Path) -> Archive:
    """Write the vault and the stores that are marked for it to a new zip file, as they are at one moment."""
    home = call.home
    call.caller.refuse_agent("back up every project")
    _check_target(home, path)
    intake.drain(call)
    gates = [*map(home.gate, (*home.projects.all(), None))]
    with ExitStack() as held:
        scratch = held.enter_context(_scratch(home))
        for gate in gates:
            gate.take_edits(held.enter_context(gate.open(call.caller)))
        with (
            files.replacing(path) as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
        ):
            for each in _vault_files(home.vault.root):
                archive.write(each, files.printable(f"vault/{each.relative_to(home.vault.root).as_posix()}"))
            for store in _BACKED_UP:
                source = store.path(home.settings)
                if store.is_database:
                    source = sqlite.copy(source, scratch / source.name)
                if source.exists():
                    archive.write(source, store.place)
            archive.writestr(_MARK, _FORMAT)  # last, as damage to a zip's directory hides what follows it
        return _summary(path, [gate.scope for gate in gates])


def _unpack(path: Path, folder: Path) -> None:
    """Extract a backup. `zipfile` keeps every name inside the folder, makes no links, and checks each CRC."""
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.read(_MARK) != _FORMAT:
                raise BadInput(f"{path} is a backup of a newer Afterword. Upgrade Afterword.")
            if any(each.compress_type not in _METHODS for each in archive.infolist()):
                raise zipfile.BadZipFile("it is compressed in another way")
            size = sum(each.file_size for each in archive.infolist())
            if 2 * size > shutil.disk_usage(folder).free:
                raise BadInput(
                    f"{path} holds {size:,} bytes, and restoring needs twice that. Free some space."
                )
            archive.extractall(folder)
    except (*_BAD_ZIP, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # these mean bad data
            raise
        reason = " ".join(str(error).split())[:100]
        raise BadInput(
            f"{path} is damaged, or no backup of Afterword's ({reason}). Nothing was changed."
        ) from None


def restore(call: Call, path: Path, *, dry_run: bool) -> Archive:
    """Add what the backup has and this home lacks. Later changes, rejections and erasures all stand."""
    home, caller = call.home, call.caller
    if not dry_run or caller.role == "agent":
        caller.require_person("restore a backup")
    with _scratch(home) as folder:
        _unpack(path, folder)
        vault = Vault(msgspec.structs.replace(home.settings, home=str(folder), vault=str(folder / "vault")))
        theirs = Projects(vault)
        pairs = [(None, vault.global_scope), *((project, theirs.scope(project)) for project in theirs.all())]
        for _, scope in pairs:
            scope.refresh()
            if problem := next(scope.journal.verify(), None):
                raise BadInput(f"{path} has a broken journal: {problem.reason} Nothing was changed.")
        summary = _summary(path, [scope for _, scope in pairs])
        if not dry_run:
            _restore_settings(home, folder)
            purges.start_over(home)
            for project, scope in pairs:
                if project or scope.journal.entries:
                    absorption.absorb(home.gate(project and home.projects.adopt(project)), caller, scope)
    residue.clear(home)
    return summary


def _restore_settings(home: Home, folder: Path) -> None:
    """Copy from an unpacked backup the files outside any scope that this home does not have."""
    home.vault.create()
    wanted = {folder / store.place: store.path(home.settings) for store in _BACKED_UP}
    if home.settings.telemetry == "off":
        del wanted[folder / STORES["ledger"].place]
    for file in _vault_files(folder / "vault"):
        path = file.relative_to(folder / "vault")
        if _OF_SCOPES.isdisjoint(parent.as_posix() for parent in path.parents):
            wanted[file] = home.vault.root / path
    for source, target in wanted.items():
        if source.exists() and not target.exists():
            data = source.read_bytes()
            # The backup's `vault` setting would point away from what is being restored.
            files.write_atomic(target, _VAULT_SETTING.sub(b"", data) if source.parent == folder else data)


def export(call: Call, folder: Path, *, everywhere: bool) -> Archive:
    """Write a project's memories as Markdown and its events as JSON Lines, without what was taken back."""
    _check_target(call.home, folder)
    intake.drain(call)
    gates = call.gates()
    gate = gates[-1] if everywhere else gates[0]
    if not gate.outer and not everywhere:
        raise AfterwordError("this folder has no project yet. Give --project, or --global.")
    standing, count = gate.standing(), 0
    events = sessions.events_in(sessions.paths(gate.scope))
    with files.replacing(folder / "events.jsonl") as file:
        for event in events:
            if standing.of_event(event.id, event.shown)[0] not in REMOVED:
                file.write(exported(event))
                count += 1
    names = [] if everywhere else [gate.scope.folder.name]
    return Archive(str(folder.absolute()), names, _export_memories(gate, folder / "memories"), count)


def _export_memories(gate: Gate, folder: Path) -> int:
    standing, count = gate.standing(), 0
    files.make_folder(folder)
    for head, card in gate.manifest.all():
        version = gate.scope.live_version(card.id)
        if not version or card.is_linked or standing.state(card.id) == "rejected":
            continue
        note = gate.scope.note(head.put, version)
        if not standing.is_barred(note.said, shared=standing.is_shared(card.id)):
            recorded = iso(note.recorded or head.put.at)
            fields = {"id": note.id, "kind": note.kind, "title": note.title, "recorded": recorded}
            files.write_atomic(folder / card.path, frontmatter.with_fields(version.markdown, fields).encode())
            count += 1
    return count
