"""Hosts' own transcripts. Each goes to the project of the folder that it was recorded in."""

import ntpath
import os
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path

from afterword.capture import forks
from afterword.capture.corrections import Reading
from afterword.capture.playback import RecordedSession
from afterword.capture.transcripts import Capture, Watermark
from afterword.core import inputs
from afterword.core.deadline import LOCK_WAIT
from afterword.core.errors import AfterwordError, BadInput, Busy, Problem
from afterword.gate.gate import Gate
from afterword.hosts import sources
from afterword.hosts.host import Host
from afterword.hosts.table import every_host, host_named
from afterword.hosts.transcript import Context
from afterword.importers.request import ImportRequest
from afterword.vault import sessions
from afterword.vault.checkout import Checkout, inspect, normalise_remote

_HEAD_LINES = 200
_OF_NO_HOST = "this is not a transcript of any host. For other records, use `import events`."
_UNSORTED = "unsorted"
"""The project of transcripts that name no folder."""


def find(env: Mapping[str, str], cwd: str) -> list[Path]:
    return [path for host in every_host() for path in host.history(env)]


def run(job: ImportRequest) -> None:
    files = job.files((".jsonl",))
    own = {path.resolve(): host for host in every_host() for path in host.history(job.env)}
    read: dict[tuple[Gate, str], set[str]] = defaultdict(set)
    for done, path in enumerate(files, 1):
        try:
            for host, transcript in _transcripts(path, own.get(path)):
                for gate, name in _import(job, host, transcript):
                    read[gate, host.name].add(name)
        except Busy:
            raise
        except (AfterwordError, PermissionError, FileNotFoundError) as error:
            job.report.skip(Problem.of(path, error))
        job.progress("Importing", done, len(files))
    for (gate, name), names in read.items():
        job.report.revised += forks.demote_copies(job.recorder_of(gate), host_named(name), names, LOCK_WAIT)


def recordings(
    paths: Sequence[Path], env: Mapping[str, str], problems: list[Problem]
) -> Iterator[RecordedSession]:
    """Yield the sessions in these files and folders or, given none, all on this machine."""
    own = {path.resolve(): host for host in every_host() for path in host.history(env)}
    found = (inputs.walk(path, (".jsonl",)) if path.is_dir() else [path] for path in paths or own)
    for path in dict.fromkeys(Path(file).resolve() for some in found for file in some):
        try:
            for host, transcript in _transcripts(path, own.get(path)):
                context = _context(host, transcript)
                context.session = context.session or transcript.stem
                yield RecordedSession(host, transcript, context)
        except (AfterwordError, PermissionError, FileNotFoundError) as error:
            problems.append(Problem.of(path, error))


def checkout_of(recording: RecordedSession) -> Checkout:
    project = recording.host.project
    return Checkout(Path(project), "", named=project) if project else _checkout(recording.context)


def _transcripts(path: Path, owner: Host | None) -> list[tuple[Host, Path]]:
    """`owner` is the host in whose folder it lies, as some hosts share a format."""
    if path.suffix.lower() == sources.DATABASE:
        return _in_database(path, owner)
    if not (host := _writer_of(path, owner)):
        return []
    if host.database and path.suffix.lower() == ".jsonl":  # each line is a session, with its own project
        return [(host, Path(f"{path}#{line.start}")) for line in inputs.json_lines(path)]
    return [(host, path)]


def _in_database(path: Path, owner: Host | None) -> list[tuple[Host, Path]]:
    for host in [owner] if owner else every_host():
        with suppress(BadInput):
            if host.database:
                ids = sources.rows(path, host.database.sessions)
                return [(host, Path(sources.in_database(path, id))) for (id,) in ids]
    raise BadInput(_OF_NO_HOST)


def _writer_of(path: Path, owner: Host | None) -> Host | None:
    """None for an empty file."""
    # Codex's oldest records are the least distinct, so it is asked last.
    hosts = sorted(every_host(), key=lambda each: (each is not owner, each.name == "codex"))
    faults = []
    for line in islice(sources.records(path), _HEAD_LINES):
        if isinstance(record := line.value, BadInput):
            faults.append(record)
        elif host := next((each for each in hosts if each.reader.recognises(record)), None):
            return host
        else:
            faults.insert(0, BadInput(_OF_NO_HOST))
    if faults:
        raise faults[0]
    return None


def _context(host: Host, path: Path) -> Context:
    """The session and its folder, from the first records."""
    reader = host.reader(Context(cwd=host.recorded_in(path)))
    for line in islice(sources.lines(host, path), _HEAD_LINES):
        if isinstance(line.value, dict):
            deque(reader.read(line.value), maxlen=0)
        if reader.context.session and reader.context.cwd:
            break
    return reader.context


def _checkout(context: Context) -> Checkout:
    if os.path.isabs(context.cwd) and "\0" not in context.cwd:
        return inspect(context.cwd, context.remote)
    if ntpath.isabs(context.cwd):  # recorded on Windows
        return Checkout(
            Path(context.cwd), context.cwd.replace("\\", "/"), None, normalise_remote(context.remote)
        )
    return Checkout(Path(_UNSORTED), "", named=_UNSORTED)


def _import(job: ImportRequest, host: Host, path: Path) -> list[tuple[Gate, str]]:
    """Return the project and the file that hold the session, if any do."""
    context = _context(host, path)
    session = context.session or path.stem
    checkout = Checkout(Path(host.project), "", named=host.project) if host.project else _checkout(context)
    if not checkout.capture:
        return []
    paused = [pause for pause in job.pauses if pause.reaches(session, context.cwd)]
    capture = Capture(host, path, checkout, paused, job.report, read := Reading())
    recorder, before = cache(partial(job.recorder, checkout)), (job.report.imported, job.report.revised)
    deque(capture.run(Watermark(context=Context(session)), recorder, LOCK_WAIT), maxlen=0)
    own = sessions.name_of(host.name, context.agent if context.apart else session)
    if read.dismissed and not capture.file and job.is_stored(own):  # nothing in it is worth keeping
        capture.revise(recorder(), own, LOCK_WAIT)
    if (job.report.imported, job.report.revised) != before and not context.agent:
        job.sessions.append((sources.changed_at(path), checkout, host.name, session))
    return [(recorder().gate, capture.file)] if capture.file else []
