"""Removing from the vault whatever the journal says is erased."""

import os

from afterword.core import files
from afterword.core.records import Event
from afterword.gate import masked_files
from afterword.vault import objects, sessions
from afterword.vault.scope import Scope
from afterword.vault.writer import Writer


def purge(writer: Writer) -> None:
    """Delete the erased files, objects and events of the writer's scope. Running it again does no harm."""
    scope, rulings = writer.scope, writer.scope.rulings
    _remove_files(scope)  # first, as only the objects know their paths
    masked_files.rewrite(writer)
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


def _remove_files(scope: Scope) -> None:
    on_main = (entry for entry in scope.journal.entries if entry.op in ("put", "forget") and not entry.branch)
    last = {entry.id: entry for entry in on_main if entry.id in scope.rulings.erased_ids}
    versions = (objects.read(scope.objects, entry.object) for entry in last.values() if entry.op == "put")
    if paths := {version.path for version in versions if version and not os.path.isabs(version.path)}:
        others = map(scope.live_version, scope.heads)
        for path in paths - {version.path for version in others if version}:
            scope.file(path).unlink(missing_ok=True)
    for id in last:
        scope.set_aside(id).unlink(missing_ok=True)
