"""Importing hosts' transcripts. Each goes to the project of the folder that it was recorded in."""

import ntpath
import os
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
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
from afterword.home.home import Home
from afterword.hosts import sources
from afterword.hosts.host import Host
from afterword.hosts.table import every_host, host_named
from afterword.hosts.transcript import Context
from afterword.importers.request import ImportRequest
from afterword.vault import sessions
from afterword.vault.checkout import Checkout, inspect, normalise_remote

_HEAD_LINES = 200
_NOT_A_TRANSCRIPT = "this is not a transcript of any host. For other records, use `import events`."
_UNSORTED = "unsorted"
"""The project of transcripts that name no folder."""


def find(env: Mapping[str, str], cwd: str) -> list[Path]:
    return [path for host in every_host() for path in host.history(env)]


def run(request: ImportRequest) -> None:
    files = request.files((".jsonl",))
    own = {path.resolve(): host for host in every_host() for path in host.history(request.call.home.env)}
    read: dict[tuple[Gate, str], set[str]] = defaultdict(set)
    for done, path in enumerate(files, 1):
        try:
            for host, transcript in _transcripts(path, own.get(path)):
                for gate, name in _import(request, host, transcript):
                    read[gate, host.name].add(name)
        except Busy:
            raise
        except (AfterwordError, PermissionError, FileNotFoundError) as error:
            request.report.skip(Problem.of(path, error))
        request.progress("Importing", done, len(files))
    for (gate, name), names in read.items():
        recorder = request.recorder(gate)
        request.report.revised += forks.demote_copies(recorder, host_named(name), names, LOCK_WAIT)


def recorded_sessions(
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


def checkout_of(recorded: RecordedSession) -> Checkout:
    return _checkout(recorded.host, recorded.context)


def _transcripts(path: Path, owner: Host | None) -> list[tuple[Host, Path]]:
    """Return the transcripts in a file, each with its host.

    `owner` is the host in whose folder the file lies. It is tried first, as some hosts share a format.
    """
    if path.suffix.lower() == sources.DATABASE:
        return _in_database(path, owner)
    if not (host := _host_of(path, owner)):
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
    raise BadInput(_NOT_A_TRANSCRIPT)


def _host_of(path: Path, owner: Host | None) -> Host | None:
    """Return the host that wrote a file, judging by its first records, or None if the file is empty."""
    # Codex's oldest records are the least distinct, so it is asked last.
    hosts = sorted(every_host(), key=lambda each: (each is not owner, each.name == "codex"))
    faults = []
    for line in islice(sources.records(path), _HEAD_LINES):
        if isinstance(record := line.value, BadInput):
            faults.append(record)
        elif host := next((each for each in hosts if each.reader.recognises(record)), None):
            return host
        else:
            faults.insert(0, BadInput(_NOT_A_TRANSCRIPT))
    if faults:
        raise faults[0]
    return None


def _context(host: Host, path: Path) -> Context:
    """Return the session's id and folder, as the transcript's first records give them."""
    reader = host.reader(Context(cwd=host.recorded_in(path)))
    for line in islice(sources.lines(host, path), _HEAD_LINES):
        if isinstance(line.value, dict):
            deque(reader.read(line.value), maxlen=0)
        if reader.context.session and reader.context.cwd:
            break
    return reader.context


def _checkout(host: Host, context: Context) -> Checkout:
    if host.project:
        return Checkout(Path(host.project), "", named=host.project)
    cwd = context.cwd
    if os.path.isabs(cwd) and "\0" not in cwd:
        return inspect(cwd, context.remote)
    if ntpath.isabs(cwd):  # recorded on Windows
        return Checkout(Path(cwd), cwd.replace("\\", "/"), None, normalise_remote(context.remote))
    return Checkout(Path(_UNSORTED), "", named=_UNSORTED)


def _is_stored(home: Home, name: str) -> bool:
    """Return whether any project has a file of this name."""
    return any((project.folder / name).exists() for project in home.projects.all())


def _import(request: ImportRequest, host: Host, path: Path) -> list[tuple[Gate, str]]:
    """Import one transcript. Return the gate and the file that hold its session, if anything was kept."""
    context = _context(host, path)
    session, checkout, report = context.session or path.stem, _checkout(host, context), request.report
    if not checkout.capture:
        return []
    paused = [pause for pause in request.pauses if pause.reaches(session, context.cwd)]
    capture = Capture(
        host,
        path,
        checkout,
        paused,
        report,
        read := Reading(),
        keeps_changes=request.call.switches.is_on("lessons"),
    )
    recorder = cache(lambda: request.recorder(request.gate(checkout)))
    before = report.imported, report.revised
    deque(capture.run(Watermark(context=Context(session)), recorder, LOCK_WAIT), maxlen=0)
    own = sessions.name_of(host.name, context.agent if context.apart else session)
    # Nothing in the transcript is worth keeping, but what an earlier reading stored must be demoted.
    if read.dismissed and not capture.file and _is_stored(request.call.home, own):
        capture.revise(recorder(), own, LOCK_WAIT)
    if (report.imported, report.revised) != before and not context.agent:
        request.sessions.append((sources.changed_at(path), checkout, host.name, session))
    return [(recorder().gate, capture.file)] if capture.file else []
