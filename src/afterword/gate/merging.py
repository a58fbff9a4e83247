"""Moving everything of one project into another. Cut short, it is finished by running it again."""

import shutil

from msgspec.structs import replace

from afterword.gate import absorbing, erasure
from afterword.gate.gate import Gate
from afterword.model.errors import AfterwordError
from afterword.model.records import Caller
from afterword.vault import sessions
from afterword.vault.projects import IDENTITY, Project, Projects


def merge(projects: Projects, source: Project, target: Project, old: Gate, new: Gate, caller: Caller) -> None:
    with old.open(caller) as leaving:
        if caller.role == "agent":
            caller.require_person("merge two projects")
        old.take_edits(leaving)
        if problem := next(iter(old.edits.problems or sessions.verify(old.scope)), None):
            raise AfterwordError(f"{problem} Then merge again.")
        new.sync()
        for one, other in ((old, new), (new, old)):
            if lost := erasure.plan(one, erasure.Target(erased=other.scope.rulings.erased_values)):
                raise AfterwordError(
                    f"{len(lost.memories)} memories and {len(lost.events)} events of {one.scope.folder.name} "
                    f"state what was erased in {other.scope.folder.name}. `afterword erase` them, "
                    "or `lift` that."
                )
        absorbing.absorb(new, caller, old.scope)
        identity = source.identity
        aliases = replace(
            identity, names=(*identity.names, source.name), merged=(*identity.merged, source.id)
        )
        projects.scope(projects.extend(target, aliases))
        (source.folder / IDENTITY).unlink()
        for folder in (source.folder, old.scope.objects, old.scope.journal.folder):
            shutil.rmtree(folder, ignore_errors=True)
        old.scope.refs.unlink(missing_ok=True)
