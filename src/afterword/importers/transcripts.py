"""Hosts' own transcripts. Each goes to the project of the folder that it was recorded in."""

import ntpath
import os
from collections.abc import Mapping
from functools import cache, partial
from itertools import islice
from pathlib import Path

from afterword.gate.gate import WAIT
from afterword.hosts.capture import Capture, Watermark
from afterword.hosts.host import Host
from afterword.hosts.table import HOSTS
from afterword.hosts.transcript import Context
from afterword.importers.job import Job
from afterword.model.errors import AfterwordError, BadInput, Busy, Problem
from afterword.vault import reading
from afterword.vault.checkout import Checkout, inspect, normalise_remote

_HEAD_LINES = 200
_UNSORTED = "unsorted"
"""The project of transcripts that name no folder."""


def find(env: Mapping[str, str], cwd: str) -> list[Path]:
    return [path for host in HOSTS.values() if (path := host.folder(env) / host.history).is_dir()]


def run(job: Job) -> None:
    files = job.files((".jsonl",))
    for done, path in enumerate(files, 1):
        try:
            _import_file(job, path)
        except Busy:
            raise
        except (AfterwordError, PermissionError, FileNotFoundError) as error:
            job.report.skip(Problem.of(path, error))
        job.progress("Importing", done, len(files))


def _identify(path: Path) -> tuple[Host, Context] | None:
    """The host and the session, from the first records; None if the file is empty."""
    lines = list(islice(reading.json_lines(path), 1))
    records = (
        line.value for line in islice(reading.json_lines(path), _HEAD_LINES) if isinstance(line.value, dict)
    )
    for record in records:
        if host := next((host for host in HOSTS.values() if host.reader.recognises(record)), None):
            reader = host.reader(Context())
            while record and not (reader.context.session and reader.context.cwd):
                list(reader.read(record))
                record = next(records, {})
            return host, reader.context
    if lines:
        titles = " or ".join(host.title for host in HOSTS.values())
        raise BadInput(f"this is not a transcript of {titles}. For other records, use `import events`.")
    return None


def _checkout(context: Context) -> Checkout:
    if os.path.isabs(context.cwd) and "\0" not in context.cwd:
        return inspect(context.cwd, context.remote)
    if ntpath.isabs(context.cwd):  # recorded on Windows
        return Checkout(
            Path(context.cwd), context.cwd.replace("\\", "/"), None, normalise_remote(context.remote)
        )
    return Checkout(Path(_UNSORTED), "", named=_UNSORTED)


def _import_file(job: Job, path: Path) -> None:
    if not (identified := _identify(path)):
        return
    host, context = identified
    session = context.session or path.stem
    checkout = _checkout(context)
    if not checkout.capture:
        return
    paused = [pause for pause in job.pauses if pause.reaches(session, context.cwd)]
    capture = Capture(host, path, checkout, paused, job.report)
    before = job.report.imported
    for _ in capture.run(Watermark(context=Context(session)), cache(partial(job.recorder, checkout)), WAIT):
        pass
    if job.report.imported > before and not context.agent:
        job.sessions.append((path.stat().st_mtime, checkout, host.name, session))
