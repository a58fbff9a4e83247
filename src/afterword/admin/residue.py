"""Purging every store of a home of what the journals say is erased, wherever that was decided."""

import gc
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from afterword.admin import purges
from afterword.auto import log
from afterword.capture.spool import Spool
from afterword.code import anchors
from afterword.core import files, sqlite
from afterword.core.times import iso
from afterword.core.values import Values
from afterword.gate import erasure_arrivals, project_merge
from afterword.gate.gate import Gate
from afterword.handlers import conversation
from afterword.home import ledger_writes
from afterword.home.call import UNASKED
from afterword.home.home import Home
from afterword.home.stores import STORES
from afterword.ledger import erasure, sessions
from afterword.vault import masks
from afterword.vault.journal import Entry
from afterword.vault.projects import Project
from afterword.vault.rulings import without_uuids
from afterword.vault.scope import GLOBAL
from afterword.vault.sessions import FOLDER

_WAIT = 600
_NEVER = datetime.fromtimestamp(0, UTC)


class _Erased(NamedTuple):
    """A scope in which something was erased. Its journal says what."""

    home: Home
    project: Project | None
    gate: Gate
    values: Values[Entry]
    """The texts that the new erasures name."""
    at: datetime
    """When the last of them was made. What a store gained later is kept, unless it holds one of the texts."""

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
        return self.gate.scope.rulings.has_erased("", session) or self.is_in(without_uuids(session))

    def has_source(self, source: str) -> bool:
        is_session = source.startswith("session:") and self.has_session(source.removeprefix("session:"))
        return is_session or self.gate.scope.rulings.has_erased_source(source)

    def is_in(self, text: str) -> bool:
        return self.values.is_part_of(text)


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
            gate.manifest.pack()


def _purge_index(erased: _Erased) -> None:
    for project in erased.readers:
        if (shard := erased.home.index(project).shard).folder.parent.exists():
            shard.forget(_WAIT)


def _purge_ledger(erased: _Erased) -> None:
    ledger, project = erased.home.ledger, erased.project
    with _or_deleting(ledger.delete), ledger.required() as database:
        keys = ledger_writes.keys_of(project) if project else sessions.every_project(database)
        ids = erased.gate.scope.rulings.erased_ids
        erasure.erase(database, keys, ids, erased.has_session, erased.wiped.timestamp())
        erasure.clear_texts(database, keys, erased.is_in, erased.at.timestamp())
        sqlite.flush(database)


def _purge_model(erased: _Erased) -> None:
    from afterword.llm import database

    home, project, scope = erased.home, erased.project, erased.gate.scope

    def states_erased(text: str) -> bool:
        is_session = project and text.startswith(f"{FOLDER}/") and text.endswith(".jsonl")
        return not scope.file(text).exists() if is_session else erased.is_in(text)

    delete = partial(sqlite.delete, home.path("model"))
    with _or_deleting(delete), database.opened(home.settings.state, create=False) as opened:
        keys = project.ids if project else None
        times = iso(max(erased.wiped, erased.masked)), erased.at.timestamp()
        database.erase(opened, keys, erased.has_source, states_erased, *times)


def _purge_anchors(erased: _Erased) -> None:
    """A memory that stays may be anchored to a file whose name is erased."""

    def stays(gate: Gate, id: str, own: anchors.Anchors) -> bool:
        if id not in gate.scope.heads:
            gate.refresh()  # It may have been saved a moment ago.
        return id in gate.scope.heads and not any(map(erased.is_in, own.symbols))

    for gate in map(erased.home.gate, erased.readers):
        gate.refresh()
        anchors.keep_only(erased.home, gate.scope.id, partial(stays, gate))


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
    "anchors": _purge_anchors,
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
    """Finish every erasure that has been journalled, whichever process, home or machine began it.

    Returns the folders that another process holds open, which the next call will try again to remove.
    """
    record = purges.load(home)
    if not (record.held_open or files.entries(home.vault.unfinished) or purges.behind(home, record)):
        return []
    with home.lock("erasing", _WAIT):
        project_merge.discard_merged(home.vault)
        record = purges.load(home)
        projects = {GLOBAL: None, **{project.id: project for project in home.projects.all()}}
        for id, new in _finish_in_vault(home, projects, record).items():
            gate = home.gate(projects[id])
            _purge_all(
                _Erased(
                    home, projects[id], gate, erasure_arrivals.values_of(new), max(entry.at for entry in new)
                )
            )
            record.done.setdefault(id, set()).update(entry.hash for entry in new)
        _remove_partials(home, projects)
        left = _sweep_cache(home, list(projects.values()), projects)
        record.held_open = bool(left)
        purges.save(home, record)
        in_use = set(map(home.vault.erasure_marker, projects))
        for path in map(Path, files.entries(home.vault.unfinished)):
            if path.is_file() and path not in in_use and not path.name.endswith(files.PARTIAL):
                path.unlink(missing_ok=True)
        return left


@contextmanager
def clearing(home: Home) -> Iterator[None]:
    """Finish any erasure that the work inside brings in, as a team's sync may, even if that work fails."""
    try:
        yield
    finally:
        clear(home)


def _finish_in_vault(
    home: Home, projects: dict[str, Project | None], record: purges.Purges
) -> dict[str, list[Entry]]:
    """Erase from the vault what the new erasures still reach, and return their entries by scope.

    Git brings a journal, but leaves this machine's sessions and objects as they were.
    """

    def new_in(gate: Gate) -> list[Entry]:
        done = record.done.get(gate.scope.id, ())
        return [entry for entry in gate.scope.rulings.erasures if entry.hash not in done]

    behind, new = purges.behind(home, record), {}
    for_all: list[Entry] = []
    for id, project in projects.items():  # the global scope comes first
        if not (id in behind or for_all or home.vault.erasure_marker(id).exists()):
            continue
        gate = home.gate(project)
        with gate.open_synced(UNASKED, wait=_WAIT) as writer:
            others = _of_other_replicas(gate)
            arrived = erasure_arrivals.in_force(gate.scope, set(others).intersection(new_in(gate)))
            if arrived or for_all:
                erasure_arrivals.enforce(gate, writer, [*arrived, *for_all], others)
            if not project:
                for_all = erasure_arrivals.for_every_project(arrived)
            new[id] = new_in(gate)
    return {id: entries for id, entries in new.items() if entries}


def _of_other_replicas(gate: Gate) -> list[Entry]:
    journal = gate.scope.journal
    own = journal.chains.get(f"{gate.vault.replica}.jsonl")
    return [entry for entry in journal.entries if not own or journal.chain_of[entry.hash] != own.root]


def _purge_all(erased: _Erased) -> None:
    for name, store in STORES.items():
        if store.has_text and name not in PURGES:
            delete_store(erased.home, name)
    for purge in PURGES.values():
        purge(erased)


def _remove_partials(home: Home, scopes: Collection[str]) -> None:
    """Remove what writes that were cut short have left in the folders that all scopes share."""
    folders = home.vault.internals, home.settings.state
    partials = [path for folder in folders for path in folder.rglob(f".*{files.PARTIAL}")]
    for id in scopes if partials else ():
        with home.vault.lock(id, _WAIT):
            pass  # Any write to the scope that was under way has now finished with its file.
    for path in partials:
        path.unlink(missing_ok=True)


def _sweep_cache(home: Home, projects: Sequence[Project | None], known: Collection[str]) -> list[Path]:
    """Remove each index's old generations, and the indexes of merged projects and of earlier points."""

    def sweep() -> list[Path]:
        home.close()
        others = [Path(entry) for entry in files.entries(home.settings.cache) if entry.name not in known]
        for folder in others:
            shutil.rmtree(folder, ignore_errors=True)
        old = [folder for project in projects for folder in home.index(project).shard.sweep(_WAIT)]
        return [*filter(Path.is_dir, others), *old]

    if not sweep():
        return []
    gc.collect()  # which unmaps what this process itself still had open
    return sweep()
