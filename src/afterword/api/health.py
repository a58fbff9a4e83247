"""`status` and `doctor`."""

import os
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import islice

from msgspec.structs import asdict

from afterword import __version__, wire
from afterword.api import background, capturing, indexing, learning, pausing, residue, setup
from afterword.api.home import Home
from afterword.api.store import Patience
from afterword.api.workspace import Workspace
from afterword.hosts.table import every_host
from afterword.learn import installing
from afterword.llm import database, meter
from afterword.model.errors import AfterwordError, describe
from afterword.model.results import Check, Diagnosis, HostStatus, Status, no_progress
from afterword.vault import sessions
from afterword.vault.projects import Project


def daemon_id(home: Home, subject: str = wire.STATUS) -> int | None:
    try:
        answer = wire.ask(home.settings.home, subject, {}, b"", 5)
    except TimeoutError:
        path = wire.socket_path(home.settings.home)
        raise AfterwordError(f"the daemon does not answer. Delete {path}, and it ends by itself.") from None
    return int(answer) if answer else None


def _host_states(home: Home, warnings: list[str]) -> list[HostStatus]:
    """Of those that are on this machine, or have been. If there are none, of the two commonest."""
    captures, found = home.following.last_captures(), []
    present = [host for host in every_host() if host.name in captures or host.folder(home.env).is_dir()]
    for host in present or islice(every_host(), 2):
        wired = False
        try:
            wired = any(host.commands(home.env))
        except AfterwordError as error:
            warnings.append(str(error))
        last = datetime.fromtimestamp(int(captures[host.name]), UTC) if host.name in captures else None
        found.append(HostStatus(host.name, wired, last))
    return found


def status(workspace: Workspace) -> Status:
    home = workspace.home
    warnings = capturing.drain(home, 10, float("inf"))
    project, hosts, daemon = workspace.find_project(), _host_states(home, warnings), None
    try:
        daemon = daemon_id(home)
    except AfterwordError as error:
        warnings.append(str(error))
    coverage = indexing.coverage(home, project, warnings)
    if coverage.vectors == "on" and coverage.embedded < coverage.passages:
        background.nudge(home, project)
    model = None
    try:
        model = learning.model_meter(workspace)
    except AfterwordError as error:
        coverage.warnings.append(str(error))
    switches = home.switches()
    coverage.warnings.extend(switches.problems)
    coverage.warnings.extend(
        f"{name} is switched off in auto.md." for name in ("capture", "recall") if not switches.is_on(name)
    )
    return Status(
        **asdict(coverage),
        version=__version__,
        home=home.settings.home,
        vault=home.settings.vault,
        project=project.name if project else None,
        daemon=daemon,
        paused=[pause.where for pause in pausing.in_force(workspace)],
        hosts=hosts,
        model=model,
    )


def _scopes(home: Home) -> list[Project | None]:
    return [None, *home.projects.all()]


def _files(home: Home) -> Iterator[object]:
    if home.vault.root.exists() and not os.access(home.vault.root, os.W_OK):
        yield f"{home.vault.root} is read-only, so nothing can be saved. Change its permissions."
    yield from home.switches().problems
    for gate in map(home.gate, _scopes(home)):
        gate.sync()
        yield from gate.edits.problems
        yield from sessions.verify(gate.scope)
        if gone := len(gate.edits.missing):
            yield f"{gate.scope.folder} lacks {gone} files. See `--missing` in `afterword index --help`."


def _journal(home: Home) -> Iterator[object]:
    for gate in map(home.gate, _scopes(home)):
        yield from gate.scope.journal.verify()
        gate.sync()
        for id, head in gate.scope.heads.items():
            if head.live and not gate.scope.version(head.put):
                yield f"the stored version of {id} is damaged or gone. Restore a backup."


def _index(home: Home) -> Iterator[object]:
    residue.clear(home)
    for project in _scopes(home):
        indexing.index_text(home, project, no_progress)
        store = home.store(project)
        indexed = store.read(lambda snapshot: snapshot.count_items(notes=True), Patience(), []) or 0
        live = sum(head.live for scope in store.scopes for head in scope.heads.values())
        if indexed != live:
            where = store.scopes[0].folder
            yield f"{where} has {live} memories and its index {indexed}. Run `afterword index --rebuild`."


def _vectors(home: Home) -> Iterator[object]:
    if model := home.embedder():
        model.embed("a trial")
    yield from ()


def _ledger(home: Home) -> Iterator[object]:
    from afterword.experiments import variants

    home.ledger.check()
    variants.in_play(home.settings)
    yield from ()


def _model(home: Home) -> Iterator[object]:
    installing.load(home.settings.state)
    with database.opened(home.settings.state, create=False) as opened:
        if home.settings.has_model and (reason := meter.read(opened, home.settings).reason):
            yield f"the last call did not work: {reason}"


def _hosts(home: Home) -> Iterator[object]:
    for host in every_host():
        yield from setup.fire(host, home.env)
    daemon_id(home)


_CHECKS: dict[str, Callable[[Home], Iterator[object]]] = {
    "files": _files,
    "journal": _journal,
    "index": _index,
    "vectors": _vectors,
    "ledger": _ledger,
    "model": _model,
    "hosts": _hosts,
}


def doctor(home: Home) -> Diagnosis:
    checks = []
    for name, check in _CHECKS.items():
        problems: list[str] = []
        try:
            problems.extend(map(str, check(home)))
        except (AfterwordError, OSError) as error:
            problems.append(describe(error))
        checks.append(Check(name, problems))
    off = [] if home.embedder() else ["vectors are off, so search goes by words alone."]
    return Diagnosis(not any(check.problems for check in checks), checks, _host_states(home, []), off)
