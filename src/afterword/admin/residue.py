"""Purging every store of what was erased from the vault."""

import gc
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from afterword.auto import log
from afterword.capture.spool import Spool
from afterword.code import anchors
from afterword.core import files, sqlite
from afterword.core.times import iso
from afterword.gate import project_merge
from afterword.gate.gate import Gate
from afterword.handlers import conversation
from afterword.home import ledger_writes
from afterword.home.home import Home
from afterword.home.stores import STORES
from afterword.ledger import erasure, sessions
from afterword.vault import masks
from afterword.vault.projects import Project
from afterword.vault.sessions import FOLDER

_HELD_OPEN = "held-open"
_WAIT = 600
_NEVER = datetime.fromtimestamp(0, UTC)


class _Erased(NamedTuple):
    """A scope in which something was erased. Its journal says what."""

    home: Home
    project: Project | None
    gate: Gate

    @property
    def readers(self) -> list[Project | None]:
        """The projects whose index holds this scope. Every index holds the global memories."""
        return [self.project] if self.project else [None, *self.home.projects.all()]

    @property
    def wiped(self) -> datetime:
        """When the whole project was last erased."""
        tombstones = self.gate.scope.rulings.tombstones.values()
        return max((entry.at for entry in tombstones if entry.check == "project"), default=_NEVER)

    @property
    def masked(self) -> datetime:
        """When secrets were last masked. Nothing says what they were, so any older answer may quote one."""
        return max((e.at for e in self.gate.scope.journal.entries if e.op == masks.OP), default=_NEVER)

    def has_session(self, session: str) -> bool:
        return self.gate.scope.rulings.has_erased("", session)

    def is_in(self, text: str) -> bool:
        return bool(self.gate.scope.rulings.erased_values.find(text))


def _purge_graph(erased: _Erased) -> None:
    for project in erased.readers:
        for path in (erased.home.settings.cache / erased.home.gate(project).scope.id).glob("code-*"):
            path.unlink(missing_ok=True)


def _purge_manifest(erased: _Erased) -> None:
    """Files of an earlier format go too, and so do the hidden ones of a write that was cut short."""
    for gate in map(erased.home.gate, erased.readers):
        if (folder := erased.home.settings.cache / gate.scope.id).exists():
            gate.refresh()
            for path in (*folder.glob("manifest*"), *folder.glob(".*")):
                path.unlink(missing_ok=True)
            gate.manifest.save(anew=True)


def _purge_index(erased: _Erased) -> None:
    """No index can forget in place, so it is built again. The vectors of what remains are carried over."""
    for project in erased.readers:
        if (shard := erased.home.index(project).shard).folder.parent.exists():
            list(shard.rebuild(_WAIT, keep_vectors=True))


def _purge_ledger(erased: _Erased) -> None:
    ledger, project = erased.home.ledger, erased.project
    with _or_deleting(ledger.delete), ledger.required() as database:
        keys = ledger_writes.keys_of(project) if project else sessions.every_project(database)
        ids = erased.gate.scope.rulings.erased_ids
        erasure.erase(database, keys, ids, erased.has_session, erased.wiped.timestamp())


def _purge_model(erased: _Erased) -> None:
    from afterword.llm import database

    home, project, scope = erased.home, erased.project, erased.gate.scope

    def states_erased(text: str) -> bool:
        is_session = project and text.startswith(f"{FOLDER}/") and text.endswith(".jsonl")
        return not scope.file(text).exists() if is_session else erased.is_in(text)

    delete = partial(sqlite.delete, home.path("model"))
    with _or_deleting(delete), database.opened(home.settings.state, create=False) as opened:
        keys = project.ids if project else None
        before = iso(max(erased.wiped, erased.masked))
        database.erase(opened, keys, scope.rulings.has_erased_source, states_erased, before)


def _purge_skills(erased: _Erased) -> None:
    from afterword.learn import skill_copies

    skill_copies.refresh(erased.home, erased.gate)


@contextmanager
def _or_deleting(delete: Callable[[], None]) -> Iterator[None]:
    """A damaged database is of no use, and may hold the text."""
    try:
        yield
    except sqlite.Corrupt:
        delete()


PURGES: dict[str, Callable[[_Erased], None]] = {
    "auto-log": lambda erased: log.scrub(erased.home.vault),
    "graph": _purge_graph,
    "manifest": _purge_manifest,
    "index": _purge_index,
    "ledger": _purge_ledger,
    "model": _purge_model,
    "anchors": lambda erased: anchors.keep_only(erased.home, erased.gate.scope.id, erased.gate.scope.heads),
    "watermarks": lambda erased: Spool(erased.home).purge(erased.has_session, erased.is_in),
    "conversations": lambda erased: conversation.forget_files(erased.home),
    "skills": _purge_skills,
}
"""How to purge a store that has text. Any other such store is deleted whole."""


def delete_store(home: Home, name: str) -> None:
    for path in STORES[name].found(home.settings):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def clear(home: Home) -> list[Path]:
    """Finish every erasure that has been journalled, whichever process began it.

    Returns the folders that another process holds open, which the next call will try again to remove.
    """
    if not files.entries(home.vault.unfinished):
        return []
    with home.lock("erasing", _WAIT):
        project_merge.discard_merged(home.vault)
        projects = [None, *home.projects.all()]
        for project in projects:
            _purge_all(_Erased(home, project, home.gate(project)))
        known = {home.gate(project).scope.id for project in projects}
        left = _sweep_cache(home, projects, known)
        if left:
            (home.vault.unfinished / _HELD_OPEN).touch()
        for entry in files.entries(home.vault.unfinished):
            if entry.is_file() and entry.name.partition(".")[0] not in (*known, _HELD_OPEN if left else ""):
                Path(entry).unlink()
        return left


@contextmanager
def clearing(home: Home) -> Iterator[None]:
    """Finish any erasure that the work inside brings in, as a team's sync may, even if that work fails."""
    try:
        yield
    finally:
        clear(home)


def _purge_all(erased: _Erased) -> None:
    marker = erased.home.vault.erasure_marker(erased.gate.scope.id, "derived")
    if not (begun := files.stamp(marker)):
        return
    erased.gate.sync(_WAIT)
    for name, store in STORES.items():
        if store.has_text and name not in PURGES:
            delete_store(erased.home, name)
    for purge in PURGES.values():
        purge(erased)
    if files.stamp(marker) == begun:
        marker.unlink()


def _sweep_cache(home: Home, projects: Sequence[Project | None], known: Collection[str]) -> list[Path]:
    """Remove each index's old generations, and the indexes of merged projects and of earlier points."""
    home.close()
    gc.collect()  # which unmaps this process's own
    others = [Path(entry) for entry in files.entries(home.settings.cache) if entry.name not in known]
    for folder in others:
        shutil.rmtree(folder, ignore_errors=True)
    old = [folder for project in projects for folder in home.index(project).shard.sweep(_WAIT)]
    return [*filter(Path.is_dir, others), *old]
