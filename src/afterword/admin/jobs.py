"""Jobs that a session's start sets off, each in a process of its own, so that no session waits for one."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from afterword.auto import log
from afterword.code.anchor_view import Anchoring
from afterword.core import files, inputs
from afterword.core.errors import AfterwordError, Busy, describe
from afterword.core.results import Switches, no_progress
from afterword.core.times import now
from afterword.home import background
from afterword.home.call import Workspace
from afterword.home.home import Home
from afterword.importers import imports
from afterword.learn import acceptance, on_request
from afterword.learn.job_kinds import UNASKED
from afterword.learn.model_jobs import Replay
from afterword.memories import items

_DREAM_EVERY = timedelta(hours=24)


def _last_change(paths: list[str]) -> float:
    """A database that is in use changes in its write-ahead log."""
    found = (inputs.walk(path, ("",)) if os.path.isdir(path) else (path, f"{path}-wal") for path in paths)
    return max((os.path.getmtime(file) for some in found for file in some if os.path.exists(file)), default=0)


def _claim_import(home: Home, name: str, paths: list[str]) -> bool:
    changed = _last_change(paths)

    def is_due(last: datetime) -> bool:
        return last.timestamp() < changed or last > now()

    return bool(changed) and log.claim(home.vault, "import", is_due, source=name)


def _is_dream_due(last: datetime) -> bool:
    return abs(now() - last) >= _DREAM_EVERY


def launch_due(workspace: Workspace, switches: Switches) -> None:
    """A start in the future means that the clock was moved, and must not stop a job until then."""
    home = workspace.home

    def launch(*job: str) -> None:
        background.detach(["auto", *job], home.settings.home, home.env)

    with suppress(Busy):  # another host is starting, and does the same
        for source in imports.followed(workspace) if switches.is_on("import") else ():
            if _claim_import(home, source.name, source.paths):
                launch("import", source.name, workspace.cwd)
        if not (project := workspace.find_project()):
            return
        if switches.is_on("graph") and Anchoring(workspace, project).has_graph:
            launch("graph", project.name, workspace.cwd)
        if switches.is_on("dream") and log.claim(home.vault, "dream", _is_dream_due, project.name):
            launch("dream", project.name, workspace.cwd)
        heads = home.gate(project).scope.heads.values()
        if switches.is_on("review") and any(head.live and head.put.trust == "candidate" for head in heads):
            launch("review", project.name, workspace.cwd)


def _import(workspace: Workspace, name: str) -> int:
    source = next(each for each in imports.followed(workspace) if each.name == name)
    workspace = Workspace(workspace.home, UNASKED, source.cwd, source.project)
    paths = [*map(Path, source.paths)]
    report = imports.run(workspace, source.importer, paths, no_progress, dry_run=False, names=source.names)
    imports.make_searchable(workspace.home, report, no_progress)
    if report.problems:
        first = report.problems[0]
        raise AfterwordError(f"{report.imported} imported, and {len(report.problems)} not: {first}")
    return report.imported


def _in_project(workspace: Workspace, name: str) -> Workspace:
    return Workspace(workspace.home, UNASKED, workspace.cwd, name)


def _dream(workspace: Workspace, project: str) -> int:
    return len(on_request.dream_now(_in_project(workspace, project), Replay()).stored)


def _review(workspace: Workspace, project: str) -> int:
    workspace = _in_project(workspace, project)
    return acceptance.accept_quoted(workspace.gates()[0], UNASKED, partial(items.find_event, workspace))


def _graph(workspace: Workspace, project: str) -> int:
    from afterword.code import checkout_graph

    with suppress(Busy), files.locked(workspace.home.settings.state / "locks" / "graph", 0):
        return checkout_graph.build(_in_project(workspace, project)).parsed
    return 0


def _team(workspace: Workspace, project: str) -> int:
    from afterword.team import exchange

    return exchange.sync_unasked(_in_project(workspace, project))


_JOBS: dict[str, Callable[[Workspace, str], int]] = {
    "import": _import,
    "dream": _dream,
    "review": _review,
    "graph": _graph,
    "team": _team,
}


def run(home: Home, switch: str, subject: str, cwd: str) -> None:
    background.lower_priority()
    try:
        outcome = f"n={_JOBS[switch](Workspace(home, UNASKED, cwd), subject)}"
    except Exception as error:  # nobody is watching, so every fault goes to the log
        outcome = log.FAILED + describe(error)
    if switch == "import":
        log.record(home.vault, switch, outcome, source=subject)
    elif switch == "dream" or outcome != "n=0":  # the others log no start that would need an end
        log.record(home.vault, switch, outcome, project=subject)
