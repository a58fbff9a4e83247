"""Indexing and embedding off the prompt's path, in a process of low priority that ends with its work."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from afterword import wire
from afterword.admin import residue
from afterword.auto import log
from afterword.capture import intake
from afterword.core import files
from afterword.core.errors import AfterwordError, Busy, describe
from afterword.core.results import no_progress
from afterword.home.home import Home
from afterword.vault.projects import Project
from afterword.vault.scope import GLOBAL

_FRESH_SECONDS = 60
_FRUGAL = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
"""glibc otherwise keeps tens of megabytes for each thread that has ever written to the index."""


def detach(
    role: Sequence[str], home: str, env: Mapping[str, str], keep: Sequence[int] = ()
) -> subprocess.Popen[bytes]:
    """Start `afterword.daemon` so that it outlives the host. -P keeps a repository's files off its path."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "afterword.daemon", *role],
        env=wire.forwarded(dict(env)) | _FRUGAL | {"AFTERWORD_HOME": home},
        cwd=Path(home).anchor,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=keep,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def warm(home: Home) -> None:
    """Load what the first prompt will need."""
    for module in ("afterword.memories.lookup", "filelock", "yaml"):
        import_module(module)
    with suppress(AfterwordError):
        if model := home.embedder():
            model.embed("warm")


def _ticket(home: Home, project: Project | None) -> Path:
    return files.make_folder(home.settings.state / "chores") / (project.id if project else GLOBAL)


def is_allowed(home: Home) -> bool:
    return home.settings.daemon and home.switches().is_on("index")


def request(home: Home, project: Project | None) -> None:
    _ticket(home, project).touch()


def requested(home: Home) -> list[Path]:
    return [Path(entry) for entry in files.entries(home.settings.state / "chores")]


def start(home: Home) -> subprocess.Popen[bytes] | None:
    return detach(["work"], home.settings.home, home.env) if requested(home) and is_allowed(home) else None


def nudge(home: Home, project: Project | None) -> None:
    """Have the project indexed. A ticket that is still fresh has a worker on its way already."""
    with suppress(OSError):
        ticket = _ticket(home, project)
        fresh = ticket.exists() and time.time() - ticket.stat().st_mtime < _FRESH_SECONDS
        if not fresh and is_allowed(home):
            ticket.touch()
            start(home)


def lower_priority() -> None:
    if hasattr(os, "nice"):
        os.nice(19)


def work(home: Home) -> None:
    lower_priority()
    try:
        while requested(home):  # looked at again once the lock is free, or a late request could be missed
            with files.locked(home.settings.state / "locks" / "worker", 0):
                for ticket in requested(home):
                    ticket.unlink(missing_ok=True)
                    _index(home, ticket.name)
    except Busy:
        pass


def _index(home: Home, id: str) -> None:
    from afterword.home import index_upkeep

    totals: list[int] = []
    try:
        residue.clear(home)
        intake.drain(home, 30, float("inf"))
        project = next((project for project in home.projects.all() if project.id == id), None)
        index_upkeep.index_text(home, project, no_progress)
        faults = index_upkeep.index_vectors(
            home, project, lambda _, done, total: totals.append(total), threads=1
        )
    except (AfterwordError, OSError) as error:
        faults = [describe(error)]
    with suppress(AfterwordError, OSError):
        if faults or totals:
            log.record(home.vault, "index", log.FAILED + faults[0] if faults else f"n={max(totals)}")


def daemon_lock(home: Home) -> Path:
    return files.make_folder(home.settings.state / "locks") / "daemon"
