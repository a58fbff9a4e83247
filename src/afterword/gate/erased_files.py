"""Removing from the vault whatever the journal says is erased."""

import os

from afterword.core import files
from afterword.core.records import Event
from afterword.vault import objects, sessions
from afterword.vault.rulings import Rulings
from afterword.vault.scope import Scope
from afterword.vault.writer import Writer


def purge(writer: Writer, rulings: Rulings | None = None) -> None:
    """Delete the files, objects and events that `rulings` erase, by default the scope's own.

    Running it again does no harm.
    """
    scope, rulings = writer.scope, rulings or writer.scope.rulings
    _remove_files(scope, rulings.erased_ids)  # first, as only the objects know their paths
    for entry in scope.journal.entries:
        if entry.object.isalnum() and not rulings.erased_ids.isdisjoint((entry.id, entry.object)):
            (scope.objects / entry.object).unlink(missing_ok=True)
    for file in files.entries(scope.objects):
        if file.name in rulings.erased_ids:
            os.unlink(file)

    def keep(line: Event | bytes) -> bool:
        if isinstance(line, Event):
            return not rulings.bars(line)
        return not rulings.erased_values.find(line.decode(errors="replace").replace("\\n", " "))

    for path in sessions.every_file(scope):
        # A file that loses its last event is removed, with any damaged lines in it.
        all_erased = {keep(event) for event in sessions.events_in([path])} == {False}
        writer.sift(path, (lambda _: False) if all_erased else keep)
    for folder in (scope.folder, scope.objects):
        for partial in folder.rglob(f".*{files.PARTIAL}"):
            partial.unlink(missing_ok=True)


def _remove_files(scope: Scope, erased: set[str]) -> None:
    """Delete the file of each erased memory, under any name that it has had and that no other memory has."""
    puts = [e for e in scope.journal.entries if e.op == "put" and not e.branch and e.id in erased]
    versions = (objects.read(scope.objects, entry.object) for entry in puts)
    if paths := {version.path for version in versions if version and not os.path.isabs(version.path)}:
        others = map(scope.live_version, scope.heads.keys() - erased)
        for path in paths - {version.path for version in others if version}:
            scope.file(path).unlink(missing_ok=True)
    for id in {entry.id for entry in puts}:
        scope.set_aside(id).unlink(missing_ok=True)
