"""Starting the daemon and the background jobs, and asking for a project to be indexed."""

import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from afterword import wire
from afterword.core import files
from afterword.home.call import Call
from afterword.home.home import Home
from afterword.vault.projects import Project
from afterword.vault.scope import GLOBAL

_FRESH_SECONDS = 60
_FRUGAL = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
"""glibc otherwise keeps tens of megabytes for each thread that has ever written to the index."""


def detach(home: Home, arguments: Sequence[str], keep: Sequence[int] = ()) -> subprocess.Popen[bytes]:
    """Start `afterword.daemon` so that it outlives the host. -P keeps a repository's files off its path."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "afterword.daemon", *arguments],
        env=wire.forwarded(dict(home.env)) | _FRUGAL | {"AFTERWORD_HOME": home.settings.home},
        cwd=Path(home.settings.home).anchor,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=keep,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def start(call: Call, job: str, subject: str = "") -> subprocess.Popen[bytes]:
    """Start one of the jobs that `admin/jobs.py` lists."""
    return detach(call.home, [job, subject, call.cwd])


def _may_index(call: Call) -> bool:
    return call.home.settings.daemon and call.switches.is_on("index")


def _request_file(call: Call, project: Project | None) -> Path:
    return call.home.path("index-requests") / (project.id if project else GLOBAL)


def index_requests(home: Home) -> list[Path]:
    """Return an empty file for each scope that waits to be indexed. The scope's id is its name."""
    return [Path(entry) for entry in files.entries(home.path("index-requests"))]


def request_index(call: Call, project: Project | None) -> None:
    """Leave a request that the project be indexed. The daemon starts the job for it."""
    if _may_index(call):
        files.make_folder(call.home.path("index-requests"))
        _request_file(call, project).touch()


def start_indexer(call: Call) -> subprocess.Popen[bytes] | None:
    """Start the `index` job if any project waits for it, and return its process."""
    return start(call, "index") if index_requests(call.home) and _may_index(call) else None


def index_soon(call: Call, project: Project | None) -> None:
    """Have a project indexed in the background. A request that is still fresh has a job on its way."""
    with suppress(OSError):
        request = _request_file(call, project)
        if not request.exists() or time.time() - request.stat().st_mtime > _FRESH_SECONDS:
            request_index(call, project)
            start_indexer(call)
