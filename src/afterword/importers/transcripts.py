"""Importing hosts' transcripts. Each goes to the project of the folder that it was recorded in."""

import ntpath
import os
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path

from afterword.capture import forks
from afterword.capture.corrections import Reading
from afterword.capture.decisions import Decisions
from afterword.capture.playback import RecordedSession
from afterword.capture.transcripts import Capture, Filing, Watermark
from afterword.core import inputs
from afterword.core.deadline import LOCK_WAIT
from afterword.core.errors import AfterwordError, BadInput, Busy, Problem
from afterword.core.results import Imported
from afterword.core.sqlite import Corrupt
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
    own = {path.resolve(): host for host in every_host() for path in host.history(request.call.home.env)}
    found: list[RecordedSession] = []
    for path in request.files((".jsonl",)):
        with _skipping(request.report, path):
            for host, transcript in _transcripts(path, own.get(path)):
                with _skipping(request.report, path):
                    found.append(_recorded(host, transcript))
    read: dict[tuple[Gate, str], set[str]] = defaultdict(set)
    shared: set[str] = set()
    with closing(Decisions(request.call.home, is_import=True)) as decisions:
        # What is kept out of a session, or masked in it, must be known before its forks and subagents.
        found.sort(key=lambda each: _rank(each.context, decisions))
        for done, recorded in enumerate(found, 1):
            if recorded.context.for_others or recorded.context.parent in shared:
                shared.add(recorded.context.session)
                continue
            with _skipping(request.report, recorded.path):
                for gate, name in _import(request, recorded, decisions):
                    read[gate, recorded.host.name].add(name)
            request.progress("Importing", done, len(found))
    for (gate, name), names in read.items():
        recorder = request.recorder(gate)
        request.report.revised += forks.demote_copies(recorder, host_named(name), names, LOCK_WAIT)


@contextmanager
def _skipping(report: Imported, path: Path) -> Iterator[None]:
    """Report a transcript that can't be imported, and go on."""
    try:
        yield
    except (Busy, Corrupt):
        raise
    except (AfterwordError, PermissionError, FileNotFoundError) as error:
        report.skip(Problem.of(path, error))


def _rank(context: Context, decisions: Decisions) -> tuple[bool, bool, bool]:
    return bool(context.agent), bool(context.parent), not decisions.singles_out(context.session)


def _recorded(host: Host, transcript: Path) -> RecordedSession:
    context = _context(host, transcript)
    context.session = context.session or transcript.stem
    return RecordedSession(host, transcript, context)


def recorded_sessions(
    paths: Sequence[Path], env: Mapping[str, str], problems: list[Problem]
) -> Iterator[RecordedSession]:
    """Yield the sessions in these files and folders or, given none, all on this machine."""
    own = {path.resolve(): host for host in every_host() for path in host.history(env)}
    found = (inputs.walk(path, (".jsonl",)) if path.is_dir() else [path] for path in paths or own)
    for path in dict.fromkeys(Path(file).resolve() for some in found for file in some):
        try:
            for host, transcript in _transcripts(path, own.get(path)):
                yield _recorded(host, transcript)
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


def _captured_in(home: Home, host: Host, session: str) -> str:
    """Return a folder of the project that has captured a session, or has erased it, or "" if none has."""
    for project in (each for each in home.projects.all() if each.identity.folders):
        (gate := home.gate(project)).refresh()
        if gate.scope.file(sessions.name_of(host.name, session)).exists() or gate.scope.rulings.has_erased(
            "", session
        ):
            return project.identity.folders[0]
    return ""


def _import(
    request: ImportRequest, recorded: RecordedSession, decisions: Decisions
) -> list[tuple[Gate, str]]:
    """Import one transcript. Return each gate and file that holds a part of its session."""
    host, path, context, call = recorded.host, recorded.path, recorded.context, request.call
    context.cwd = context.cwd or _captured_in(call.home, host, context.session)
    session, checkout, report = context.session, checkout_of(recorded), request.report
    report.warnings.extend(each for each in checkout.problems if each not in report.warnings)
    if not checkout.capture:
        return []
    decisions.survey_beside(host, path)
    recorder = cache(lambda each: request.recorder(request.gate(each)))

    def own_gate() -> Gate | None:
        return recorder(checkout).gate if call.home.projects.resolve("", checkout, create=False) else None

    capture = Capture(
        host,
        path,
        session,
        Filing(context.cwd, checkout, recorder, own_gate, bool(call.named)),
        decisions,
        report,
        read := Reading(),
        keeps_changes=call.switches.is_on("lessons"),
    )
    before = report.imported, report.revised
    deque(capture.run(Watermark(context=Context(session)), LOCK_WAIT), maxlen=0)
    own = sessions.name_of(host.name, context.agent if context.apart else session)
    # Nothing in the transcript is worth keeping, but what an earlier reading stored must be demoted.
    if read.dismissed and not capture.files and _is_stored(call.home, own):
        capture.revise(checkout, own, LOCK_WAIT)
    if (report.imported, report.revised) != before and not context.agent:
        changed = sources.changed_at(path)
        request.sessions.extend((changed, each, host.name, session) for each in capture.files or [checkout])
    return [(recorder(each).gate, file) for each, file in capture.files.items()]
