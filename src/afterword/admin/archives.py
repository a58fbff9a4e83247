"""Backups, which hold everything, and exports, which any program can read."""

import errno
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, count
from pathlib import Path, PurePosixPath

import msgspec

from afterword.admin import credentials, purges, residue
from afterword.capture import intake
from afterword.core import files, sqlite
from afterword.core.deadline import LOCK_WAIT
from afterword.core.errors import AfterwordError, BadInput, UsageError
from afterword.core.reports import Archive
from afterword.core.settings import user_home
from afterword.core.times import iso, now
from afterword.gate import absorption
from afterword.gate.gate import Gate
from afterword.home import pauses, withheld
from afterword.home.call import Call
from afterword.home.home import Home
from afterword.home.stores import STORES
from afterword.importers.events import exported
from afterword.index.standing import REMOVED
from afterword.vault import frontmatter, git_rules, sessions
from afterword.vault.layout import Vault
from afterword.vault.projects import Projects
from afterword.vault.scope import GLOBAL, Scope

_MARK = "afterword-backup"
_LEFT_OUT = f"{_MARK}-left-out.json"
_OWN_FOLDER = "afterword-backups"
_FORMAT = b"1\n"
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError)
_VAULT_SETTING = re.compile(rb"(?im)^[ \t]*vault[ \t]*=.*\n?")
_TRANSIENT = {(".afterword", name) for name in ("locks", "pending", "erasing", "seals")}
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


def _summary(path: Path, scopes: list[Scope], left_out: list[str]) -> Archive:
    live = sum(head.live for scope in scopes for head in scope.heads.values())
    events = sum(1 for scope in scopes for _ in sessions.events_in(sessions.paths(scope)))
    names = [scope.folder.name for scope in scopes if scope.id != GLOBAL]
    return Archive(str(path.absolute()), names, live, events, left_out)


def _new_place(home: Home, suffix: str) -> Path:
    """Return a new name for a backup or an export that was given none.

    It is not in the current folder, which is often a repository, nor in the home, which it must outlive.
    """
    git_rules.for_archives(folder := user_home(home.env) / _OWN_FOLDER)
    stem = f"afterword-{now().astimezone():%Y%m%d-%H%M%S}"
    names = chain([f"{stem}{suffix}"], (f"{stem}-{number}{suffix}" for number in count(2)))
    return next(folder / name for name in names if not (folder / name).exists())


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


def backup(call: Call, path: Path | None) -> Archive:
    """Write the vault and the stores that are marked for it to a new zip file, as they are at one moment.

    Keys and tokens are left out.
    """
    home = call.home
    call.caller.refuse_agent("back up every project")
    _check_target(home, path := path or _new_place(home, ".zip"))
    intake.drain(call)
    gates = [*map(home.gate, (*home.projects.all(), None))]
    with ExitStack() as held:
        scratch = held.enter_context(_scratch(home))
        for gate in gates:
            gate.take_edits(held.enter_context(gate.open(call.caller)))
        versions = (gate.scope.live_version(id) for gate in gates for id in gate.scope.heads)
        sieve = credentials.Sieve(home, {version.markdown for version in versions if version})
        with (
            files.replacing(path) as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            for name, data in _contents(home, sieve, scratch):
                archive.writestr(name, data)
            archive.writestr(_LEFT_OUT, msgspec.json.encode(sieve.left_out))
            archive.writestr(_MARK, _FORMAT)  # last, as damage to a zip's directory hides what follows it
        return _summary(path, [gate.scope for gate in gates], sieve.left_out)


def _contents(home: Home, sieve: credentials.Sieve, scratch: Path) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the bytes of each file of a backup."""
    for file in _vault_files(home.vault.root):
        name = files.printable(file.relative_to(home.vault.root).as_posix())
        place = PurePosixPath(sieve.masked(name.encode()).decode())
        if (data := sieve.vault_file(place, file.read_bytes())) is not None:
            yield f"vault/{place}", data
    for store in _BACKED_UP:
        source = store.path(home.settings)
        if store.is_database:
            source = sqlite.copy(source, scratch / source.name)
        if source.exists():
            is_config = source == home.settings.config
            yield store.place, sieve.settings() if is_config else sieve.masked(source.read_bytes())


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
        left_out = files.read_record(folder / _LEFT_OUT, list[str]) or []
        summary = _summary(path, [scope for _, scope in pairs], left_out)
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
    pauses.absorb(home, folder / STORES["pauses"].place)
    withheld.absorb(home, folder / STORES["withheld"].place)
    for file in _vault_files(folder / "vault"):
        path = file.relative_to(folder / "vault")
        if _OF_SCOPES.isdisjoint(parent.as_posix() for parent in path.parents):
            wanted[file] = home.vault.root / path
    for source, target in wanted.items():
        if source.exists() and not target.exists():
            data = source.read_bytes()
            # The backup's `vault` setting would point away from what is being restored.
            files.write_atomic(target, _VAULT_SETTING.sub(b"", data) if source.parent == folder else data)


def export(call: Call, folder: Path | None, *, everywhere: bool) -> Archive:
    """Write a project's memories as Markdown and its events as JSON Lines, without what was taken back."""
    _check_target(call.home, folder := folder or _new_place(call.home, ""))
    intake.drain(call)
    gates = call.gates()
    gate = gates[-1] if everywhere else gates[0]
    if not gate.outer and not everywhere:
        raise AfterwordError("this folder has no project yet. Give --project, or --global.")
    standing, written = gate.standing(), 0
    events = sessions.events_in(sessions.paths(gate.scope))
    with files.replacing(folder / "events.jsonl") as file:
        for event in events:
            if standing.of_event(event.id, event.shown)[0] not in REMOVED:
                file.write(exported(event))
                written += 1
    names = [] if everywhere else [gate.scope.folder.name]
    return Archive(str(folder.absolute()), names, _export_memories(gate, folder / "memories"), written)


def _export_memories(gate: Gate, folder: Path) -> int:
    standing, written = gate.standing(), 0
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
            written += 1
    return written
