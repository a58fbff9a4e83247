"""Clearing all that is derived from a vault, once something in it has been erased."""

import gc
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from afterword.auto import log
from afterword.code import anchors
from afterword.core import files, sqlite
from afterword.core.times import iso
from afterword.gate import project_merge
from afterword.gate.gate import Gate
from afterword.home import ledger_writes
from afterword.home.home import LOG, Home
from afterword.ledger import erasure, sessions
from afterword.mount import answers
from afterword.vault.projects import Project
from afterword.vault.sessions import FOLDER

SCRATCH = "scratch"
"""The folder in `state/` for copies that a backup or a restore is working on."""
DAMAGED = "damaged"
"""The folder in `state/` for databases that `doctor` has set aside."""
_HELD_OPEN = "held-open"
_WAIT = 600
_NEVER = datetime.fromtimestamp(0, UTC)


def scratch_lock(home: Home, wait: float) -> AbstractContextManager[None]:
    return files.locked(home.settings.state / "locks" / SCRATCH, wait)


def clear_scratch(home: Home) -> None:
    with scratch_lock(home, _WAIT):
        shutil.rmtree(home.settings.state / SCRATCH, ignore_errors=True)


def clear(home: Home) -> list[Path]:
    """Finish every erasure that has been journalled, whichever process began it.

    Returns what another process holds open, and the next call will try again to remove.
    """
    if not files.entries(home.vault.unfinished):
        return []
    with files.locked(home.settings.state / "locks" / "erasing", _WAIT):
        project_merge.discard_merged(home.vault)
        projects = [None, *home.projects.all()]
        for project in projects:
            _finish(home, project, projects)
        known = {home.gate(project).scope.id for project in projects}
        left = _sweep_cache(home, projects, known)
        if left:
            (home.vault.unfinished / _HELD_OPEN).touch()
        for entry in files.entries(home.vault.unfinished):
            if entry.is_file() and entry.name.partition(".")[0] not in (*known, _HELD_OPEN if left else ""):
                Path(entry).unlink()
        return left


def _finish(home: Home, project: Project | None, every: Sequence[Project | None]) -> None:
    gate = home.gate(project)
    marker = home.vault.erasing(gate.scope.id, "derived")
    if not (begun := files.stamp(marker)):
        return
    gate.sync(_WAIT)
    for reader in [project] if project else every:  # every shard holds the global ones
        _clear_cache(home, reader)
    _clear_state(home, gate)
    erasures = gate.scope.rulings.tombstones.values()
    wiped = max((entry.at for entry in erasures if entry.check == "project"), default=_NEVER)
    _clear_ledger(home, project, wiped)
    _clear_model(home, project, wiped)
    if files.stamp(marker) == begun:
        marker.unlink()


def _sweep_cache(home: Home, projects: Sequence[Project | None], known: Collection[str]) -> list[Path]:
    """Old generations; and the shards of projects that are gone, or for reading at another point."""
    home.close()
    gc.collect()  # which unmaps this process's own
    others = [Path(entry) for entry in files.entries(home.settings.cache) if entry.name not in known]
    for folder in others:
        shutil.rmtree(folder, ignore_errors=True)
    old = [folder for project in projects for folder in home.index(project).shard.sweep(_WAIT)]
    return [*filter(Path.is_dir, others), *old]


def _clear_cache(home: Home, project: Project | None) -> None:
    """No index can forget in place, so it is built again. The vectors of what remains are carried over."""
    gate, shard = home.gate(project), home.index(project).shard
    if not shard.folder.parent.exists():
        return
    gate.refresh()
    for entry in files.entries(shard.folder.parent):
        if entry.name.startswith((".", "manifest", "code-")):
            (shard.folder.parent / entry.name).unlink(missing_ok=True)
    gate.manifest.save(anew=True)
    list(shard.rebuild(_WAIT, keep_vectors=True))


def _clear_state(home: Home, gate: Gate) -> None:
    rulings, state = gate.scope.rulings, home.settings.state
    home.following.drop(lambda session: rulings.has_erased("", session))
    log.scrub(home.vault)
    answers.sweep(home.settings, 0)
    anchors.keep_only(state, gate.scope.id, gate.scope.heads)
    for folder in (SCRATCH, DAMAGED):
        shutil.rmtree(state / folder, ignore_errors=True)
    for path in (state / LOG, (state / LOG).with_suffix(".old.log")):
        with suppress(FileNotFoundError):
            path.unlink()


def _clear_ledger(home: Home, project: Project | None, wiped: datetime) -> None:
    rulings = home.gate(project).scope.rulings
    with _or_deleting(home.ledger.delete), home.ledger.insisting() as database:
        keys = ledger_writes.keys_of(project) if project else sessions.every_project(database)
        erasure.erase(database, keys, rulings.erased_ids, partial(rulings.has_erased, ""), wiped.timestamp())


def _clear_model(home: Home, project: Project | None, wiped: datetime) -> None:
    from afterword.learn import model_jobs, skill_folders
    from afterword.llm import database

    gate, state = home.gate(project), home.settings.state
    rulings = gate.scope.rulings

    def states_erased(text: str) -> bool:
        is_session = project and text.startswith(f"{FOLDER}/") and text.endswith(".jsonl")
        return not gate.scope.file(text).exists() if is_session else bool(rulings.erased_values.find(text))

    with (
        _or_deleting(lambda: sqlite.delete(state / database.FILE)),
        database.opened(state, create=False) as opened,
    ):
        keys = model_jobs.keys_of(project) if project else None
        database.erase(opened, keys, rulings.has_erased_source, states_erased, iso(wiped))
    skill_folders.refresh(home, gate)


@contextmanager
def _or_deleting(delete: Callable[[], None]) -> Iterator[None]:
    """A damaged file is of no use, and may hold the text."""
    try:
        yield
    except sqlite.Corrupt:
        delete()
