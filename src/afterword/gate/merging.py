"""Moving everything of one project into another. Cut short, it is finished by running it again."""

import dataclasses
import os
import shutil
from itertools import islice

from msgspec.structs import replace

from afterword.gate.events import Recorder
from afterword.gate.gate import Gate
from afterword.gate.memories import free_path, with_private_parts
from afterword.model.errors import AfterwordError
from afterword.model.records import Caller
from afterword.vault import notes, reading, sessions
from afterword.vault.objects import Version
from afterword.vault.projects import IDENTITY, Project, Projects
from afterword.vault.scope import FORGOTTEN
from afterword.vault.writer import Change


def merge(projects: Projects, source: Project, target: Project, old: Gate, new: Gate, caller: Caller) -> None:
    with old.open(caller) as leaving:
        old.take_edits(leaving)
        if problem := next(iter(old.edits.problems or sessions.verify(old.scope)), None):
            raise AfterwordError(f"{problem} Then merge again.")
        _copy_memories(old, new, caller)
        recorder = Recorder(new, caller)
        for name in sessions.stamps(old.scope):
            events = (event for _, event in sessions.read(old.scope.file(name)) if event)
            while some := list(islice(events, 5000)):
                recorder.store(replace(event, batch=recorder.batch) for event in some)
        identity = source.identity
        projects.extend(
            target,
            replace(identity, names=(*identity.names, source.name), merged=(*identity.merged, source.id)),
        )
        (source.folder / IDENTITY).unlink()
        shutil.rmtree(source.folder / sessions.FOLDER, ignore_errors=True)
        shutil.rmtree(source.folder / FORGOTTEN, ignore_errors=True)
        for path in list(reading.walk(source.folder, notes.SUFFIXES)):
            os.unlink(path)
    if any(files for _, _, files in os.walk(source.folder)):  # attachments, or anything else of the person's
        shutil.move(source.folder, target.folder / f".from-{source.name}-{source.id}")
    else:
        shutil.rmtree(source.folder)


def _copy_memories(old: Gate, new: Gate, caller: Caller) -> None:
    """Earlier versions stay in the old journal, which the target's identity names."""
    with new.open(caller) as writer:
        new.take_edits(writer)
        for id, head in old.scope.heads.items():
            version = old.scope.version(head.put)
            if version and id not in new.scope.heads and not os.path.isabs(version.path):
                path = version.path
                if os.path.lexists(new.scope.file(path)):
                    path = free_path(new, old.scope.note(head.put, version))
                copy = Change(id, Version(path, version.markdown), head.put.trust)
                last = copy if head.live else Change(id, None)
                last = dataclasses.replace(last, file=path, written=with_private_parts(old, id))
                writer.commit([last] if head.live else [copy, last], author=head.put.author)
