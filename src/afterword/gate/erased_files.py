"""Removing from the vault whatever the journal says is erased."""

import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from afterword.core import files
from afterword.core.records import Event
from afterword.gate import masked_files
from afterword.vault import appends, objects, seals, sessions
from afterword.vault.journal import Entry
from afterword.vault.refs import Ref
from afterword.vault.rulings import Rulings, by_ids, trimmed
from afterword.vault.scope import Scope
from afterword.vault.writer import Writer


def purge(
    writer: Writer, also: Callable[[str], bool] = lambda name: False, among: Collection[Path] | None = None
) -> None:
    """Delete the erased files, objects and events of the writer's scope. Running it again does no harm.

    Names that state an erased value go too, and so do those that `also` accepts. Given `among`, no other
    file of events is read.
    """
    _purge(writer, writer.scope.rulings, also, among)


def purge_named(writer: Writer, erasures: Iterable[Entry]) -> None:
    """Delete just what these entries name by id, whether or not they are in force."""
    _purge(writer, by_ids(erasures), lambda name: False, None)


def _purge(
    writer: Writer, rulings: Rulings, also: Callable[[str], bool], among: Collection[Path] | None
) -> None:
    scope = writer.scope
    is_erased = cache(lambda name: also(name) or bool(rulings.erased_values.find(name)))
    _rename_refs(scope, is_erased)
    _remove_files(scope, rulings.erased_ids)  # first, as only the objects know their paths
    masked_files.rewrite(writer)
    for entry in scope.journal.entries:
        if entry.object.isalnum() and not rulings.erased_ids.isdisjoint((entry.id, entry.object)):
            (scope.objects / entry.object).unlink(missing_ok=True)
            seals.remove(scope, entry.object)
    for file in files.entries(scope.objects):
        if file.name in rulings.erased_ids:
            os.unlink(file)

    for path in sessions.every_file(scope) if among is None else sorted(among):
        _purge_events(writer, rulings, path, is_erased)
    appends.clear(scope)
    for folder in (scope.folder, scope.objects):
        for partial in folder.rglob(f".*{files.PARTIAL}"):
            partial.unlink(missing_ok=True)


def _purge_events(writer: Writer, rulings: Rulings, path: Path, is_erased: Callable[[str], bool]) -> None:
    """A file that loses its last event is removed, with any damaged lines in it."""
    events = list(sessions.events_in([path]))
    barred = set(filter(rulings.bars, events))
    kept = [event for event in events if event not in barred]

    def keep(line: Event | bytes) -> bool:
        if isinstance(line, Event):
            return line not in barred
        text = line.decode(errors="replace").replace("\\n", " ")
        return bool(kept or not barred) and not rulings.erased_values.find(text)

    writer.sift(path, keep)
    if (left := [trimmed(event, is_erased, rulings.erased_ids) for event in kept]) != kept:
        pairs = zip(kept, left, strict=True)
        revised = [old if old == new else replace(new, revision=old.revision + 1) for old, new in pairs]
        writer.revise(str(path.relative_to(writer.scope.folder)), revised)


def readable_refs(scope: Scope) -> list[Ref]:
    """Return the branches and tags. A damaged file of them stops no erasure, and `doctor` reports it."""
    return files.read_record(scope.refs, list[Ref]) or []


def _rename_refs(scope: Scope, is_erased: Callable[[str], bool]) -> None:
    """Give each branch and tag whose name is erased its id for a name."""
    known = readable_refs(scope)
    if (left := [replace(ref, name=ref.id) if is_erased(ref.name) else ref for ref in known]) != known:
        files.write_record(scope.refs, left)


def remove_empty_folders(scope: Scope, path: str) -> None:
    """Remove the folders that a file has left empty, as their names may be erased text."""
    with suppress(OSError):
        for folder in Path(path).parents[:-1]:
            scope.file(str(folder)).rmdir()


def _remove_files(scope: Scope, erased: set[str]) -> None:
    """Delete the file of each erased memory, under any name that it has had and that no other memory has."""
    puts = [e for e in scope.journal.entries if e.op == "put" and not e.branch and e.id in erased]
    versions = (objects.read(scope.objects, entry.object) for entry in puts)
    if paths := {version.path for version in versions if version and not version.is_linked}:
        others = map(scope.live_version, scope.heads.keys() - erased)
        for path in paths - {version.path for version in others if version}:
            scope.file(path).unlink(missing_ok=True)
            remove_empty_folders(scope, path)
    for id in {entry.id for entry in puts}:
        scope.set_aside(id).unlink(missing_ok=True)
