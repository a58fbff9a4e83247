"""How each use of a shared skill went. It waits in a file of its own until the next sync sends it."""

import os
from collections.abc import Iterator
from pathlib import Path

from afterword.core import files
from afterword.core.team import Change, digest_of
from afterword.team import consent
from afterword.team.history import HubLog
from afterword.team.outbox import Parcel
from afterword.vault.scope import Scope


def note(state: Path, project: str, use: str, skill: str, went_well: bool) -> None:
    if shared := consent.load(state).of(project):
        folder = consent.folder(state, project, *shared) / "outcomes"
        files.write_record(folder / digest_of(f"{use} {skill}".encode()), (skill, went_well))


def unsent(folder: Path, scope: Scope, history: HubLog) -> Iterator[Parcel]:
    bases = history.bases(scope)
    for file in files.entries(folder / "outcomes"):
        skill, went_well = files.read_record(Path(file), tuple[str, bool]) or ("", False)
        if skill not in bases or history.has_source(file.name):
            os.unlink(file)
        else:
            version = (bases[skill].change.hash,)
            yield Parcel(Change(op="success" if went_well else "failure", source=file.name, parents=version))
