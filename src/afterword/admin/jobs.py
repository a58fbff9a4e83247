"""Jobs that a session's start sets off, each in a process of its own, so that no session waits for one."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from afterword.auto import log
from afterword.code.anchor_view import AnchorView
from afterword.core import files, inputs
from afterword.core.errors import AfterwordError, Busy, describe
from afterword.core.results import Switches, no_progress
from afterword.core.times import now
from afterword.home import background
from afterword.home.call import Call
from afterword.home.home import Home
from afterword.importers import imports
from afterword.learn import acceptance, on_request
from afterword.learn.job_kinds import UNASKED
from afterword.learn.model_jobs import AnswerSource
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


def launch_due(call: Call, switches: Switches) -> None:
    """A start in the future means that the clock was moved, and must not stop a job until then."""
    home = call.home

    def launch(*job: str) -> None:
        background.detach(["auto", *job], home.settings.home, home.env)

    with suppress(Busy):  # another host is starting, and does the same
        for source in imports.followed(call) if switches.is_on("import") else ():
            if _claim_import(home, source.name, source.paths):
                launch("import", source.name, call.cwd)
        if not (project := call.find_project()):
            return
        if switches.is_on("graph") and AnchorView(call, project).has_graph:
            launch("graph", project.name, call.cwd)
        if switches.is_on("dream") and log.claim(home.vault, "dream", _is_dream_due, project.name):
            launch("dream", project.name, call.cwd)
        heads = home.gate(project).scope.heads.values()
        if switches.is_on("review") and any(head.live and head.put.trust == "candidate" for head in heads):
            launch("review", project.name, call.cwd)


def _import(call: Call, name: str) -> int:
    source = next(each for each in imports.followed(call) if each.name == name)
    call = Call(call.home, UNASKED, source.cwd, source.project)
    paths = [*map(Path, source.paths)]
    report = imports.run(call, source.importer, paths, no_progress, dry_run=False, names=source.names)
    imports.make_searchable(call.home, report, no_progress)
    if report.problems:
        first = report.problems[0]
        raise AfterwordError(f"{report.imported} imported, and {len(report.problems)} not: {first}")
    return report.imported


def _in_project(call: Call, name: str) -> Call:
    return Call(call.home, UNASKED, call.cwd, name)


def _dream(call: Call, project: str) -> int:
    return len(on_request.dream_now(_in_project(call, project), AnswerSource()).stored)


def _review(call: Call, project: str) -> int:
    call = _in_project(call, project)
    return acceptance.accept_quoted(call.gates()[0], UNASKED, partial(items.find_event, call))


def _graph(call: Call, project: str) -> int:
    from afterword.code import checkout_graph

    with suppress(Busy), files.locked(call.home.settings.state / "locks" / "graph", 0):
        return checkout_graph.build(_in_project(call, project)).parsed
    return 0


def _team(call: Call, project: str) -> int:
    from afterword.team import exchange

    return exchange.sync_unasked(_in_project(call, project))


_JOBS: dict[str, Callable[[Call, str], int]] = {
    "import": _import,
    "dream": _dream,
    "review": _review,
    "graph": _graph,
    "team": _team,
}


def run(home: Home, switch: str, subject: str, cwd: str) -> None:
    background.lower_priority()
    try:
        outcome = f"n={_JOBS[switch](Call(home, UNASKED, cwd), subject)}"
    except Exception as error:  # nobody is watching, so every fault goes to the log
        outcome = log.FAILED + describe(error)
    if switch == "import":
        log.record(home.vault, switch, outcome, source=subject)
    elif switch == "dream" or outcome != "n=0":  # the others log no start that would need an end
        log.record(home.vault, switch, outcome, project=subject)
