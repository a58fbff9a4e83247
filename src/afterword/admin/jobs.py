"""The table of background jobs. Each runs in a process of its own, so that no session waits for one.

A hook reads this table, so a job imports its feature only when it is needed.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from afterword.admin import purges
from afterword.auto import log
from afterword.capture import intake
from afterword.code.anchor_view import AnchorView
from afterword.core.deadline import Deadline
from afterword.core.errors import AfterwordError, Busy, describe
from afterword.core.results import JobStatus, no_progress
from afterword.core.times import now
from afterword.gate.gate import Gate
from afterword.home import background
from afterword.home.call import Call
from afterword.home.home import Home
from afterword.index.shelves import Label
from afterword.sync import destinations
from afterword.team import consent

_DREAM_EVERY = timedelta(hours=24)
_REHEARSAL_SECONDS = 60
"""With any deadline, a start pack takes a large project's playbook as it is."""
_START = ("SessionStart",)
_START_AND_END = (*_START, "SessionEnd")


def _this_project(call: Call) -> list[str]:
    return [project.name] if (project := call.find_project()) else []


class BackgroundJob(NamedTuple):
    run: Callable[[Call, str], int]
    """Does the job for one subject, and returns how many things it did."""
    switch: str = ""
    needs: Callable[[Call], bool] = lambda call: True
    """Whether this home and project have what the job works on."""
    after: tuple[str, ...] = _START
    """The hook events after which it may be due."""
    due: Callable[[Call], Iterable[str]] = _this_project
    """Returns the subjects for which to start it now."""
    subject: str = "project"
    """What the auto log calls its subject."""
    logs_start: bool = False
    """Whether `due` records each start in the auto log, which then needs an end too."""

    def is_on(self, call: Call) -> bool:
        return (not self.switch or call.switches.is_on(self.switch)) and self.needs(call)


def _index(call: Call, _: str) -> int:
    """Index each project that was asked for, and log each.

    The requests are read again once the lock is free, or a late one could be missed.
    """
    home = call.home
    with suppress(Busy):
        while background.index_requests(home):
            with home.lock("worker", 0):
                for request in background.index_requests(home):
                    request.unlink(missing_ok=True)
                    _index_project(call.renewed(), request.name)
    return 0


def _index_project(call: Call, id: str) -> None:
    from afterword.admin import residue
    from afterword.home import index_upkeep, second_opinion
    from afterword.inbox import conflicts
    from afterword.playbook import book

    home, totals = call.home, list[int]()
    try:
        residue.clear(home)
        intake.drain(call)
        project = next((project for project in home.projects.all() if project.id == id), None)
        index_upkeep.index_text(home, project, no_progress)
        faults = index_upkeep.index_vectors(home, project, lambda _, done, total: totals.append(total), 1)
        if project and _needs_preparing(call, home.gate(project)):
            _prepare(call, project.name)
        else:
            book.current(call, home.gate(project))
            conflicts.pairs(call, home.gate(project))
        faults += second_opinion.judge_new(home, project, no_progress)
    except (AfterwordError, OSError) as error:
        faults = [describe(error)]
    if faults or totals:
        log.record(home.vault, "index", log.FAILED + faults[0] if faults else f"n={max(totals)}")


def _survey(call: Call, project: str) -> int:
    with suppress(Busy), call.home.lock("survey", 0):
        call.in_project(project).gates()  # With no deadline, this looks at every file and packs the manifest.
    return 0


def _survey_due(call: Call) -> list[str]:
    gates = call.home.gate(call.find_project()).visible
    return (_this_project(call) or [""]) if any(gate.awaits_survey for gate in gates) else []


def _needs_preparing(call: Call, gate: Gate) -> bool:
    from afterword.playbook import book

    return gate.is_large or book.is_left_to_background(call, gate)


def _prepare_due(call: Call) -> list[str]:
    """A daemon closes sessions itself, and has the `index` job do the rest after each turn."""
    is_due = not call.in_daemon and _needs_preparing(call, call.home.gate(call.find_project()))
    return _this_project(call) if is_due else []


def _close_and_prepare(call: Call, project: str) -> int:
    from afterword.continuity import session_upkeep

    session_upkeep.close_others(call)
    _prepare(call, project)
    return 0


def _prepare(call: Call, project: str) -> None:
    """Work out beforehand what the next start of a large project has no time for."""
    from afterword.continuity import start_pack
    from afterword.inbox import conflicts
    from afterword.memories import listings
    from afterword.playbook import book

    call = call.in_project(project)
    with suppress(Busy), call.home.lock("prepare", 0):
        gate = call.gates()[0]
        is_resting = book.is_resting(call, gate)
        if not is_resting:
            book.current(call, gate)
        start_pack.rehearse(call.by(Deadline.after(_REHEARSAL_SECONDS)))
        if not is_resting:  # A list checks each new version against the tombstones, and keeps the results.
            listings.headlines(call, None, forgotten=False)
        conflicts.pairs(call, gate)


def _purge(call: Call, _: str) -> int:
    from afterword.admin import residue

    residue.clear(call.home)
    return 0


def _purge_due(call: Call) -> list[str]:
    return [""] if purges.behind(call.home, purges.load(call.home)) else []


def _model(call: Call, _: str) -> int:
    from afterword.learn import model_jobs

    model_jobs.work(call.home)
    return 0


def _model_due(call: Call) -> list[str]:
    from afterword.learn import model_jobs

    return [""] if model_jobs.are_due(call.home) else []


def _import(call: Call, name: str) -> int:
    from afterword.importers import imports

    return imports.repeat(call, name)


def _imports_due(call: Call) -> Iterable[str]:
    from afterword.importers import imports

    def is_due(changed: float, last: datetime) -> bool:
        return last.timestamp() < changed or last > now()  # a start in the future means that the clock moved

    for source in imports.followed(call):
        changed = source.last_change()
        if changed and log.claim(call.home.vault, "import", partial(is_due, changed), source=source.name):
            yield source.name


def _graph(call: Call, project: str) -> int:
    from afterword.code import checkout_graph

    with suppress(Busy), call.home.lock("graph", 0):
        return checkout_graph.build(call.in_project(project)).parsed
    return 0


def _dream(call: Call, project: str) -> int:
    from afterword.learn import model_jobs, on_request

    return len(on_request.dream_now(call.in_project(project), model_jobs.AnswerSource()).stored)


def _dream_due(call: Call) -> list[str]:
    claim = partial(log.claim, call.home.vault, "dream", lambda last: abs(now() - last) >= _DREAM_EVERY)
    return list(filter(claim, _this_project(call)))


def _review(call: Call, project: str) -> int:
    from afterword.learn import acceptance
    from afterword.memories import items

    call = call.in_project(project)
    return acceptance.accept_quoted(call.gates()[0], call.caller, partial(items.find_event, call))


def _review_due(call: Call) -> list[str]:
    heads = (each.head for each in call.home.gate(call.find_project()).manifest.shelf(Label.WAITING))
    return _this_project(call) if any(head.live and head.put.trust == "candidate" for head in heads) else []


def _team(call: Call, project: str) -> int:
    from afterword.admin import residue
    from afterword.team import exchange

    with residue.clearing(call.home):
        return exchange.sync_unasked(call.in_project(project))


def _sync(call: Call, _: str) -> int:
    from afterword.admin import residue
    from afterword.sync import requests

    with residue.clearing(call.home):
        return requests.sync_unasked(call)


def _syncs_in_background(call: Call) -> bool:
    return any(each.background for each in destinations.load(call.home).values())


def _shares_in_background(call: Call) -> bool:
    known = consent.load(call.home)
    project = call.find_project() if known.shares else None
    return bool(project and (found := known.of(project.id)) and found[1].background)


JOBS = {
    # The daemon starts this one whenever a call has asked for it.
    "index": BackgroundJob(_index, "index", lambda call: call.home.settings.daemon, after=()),
    # These two do for a large project what its hooks do for a small one.
    "survey": BackgroundJob(_survey, due=_survey_due, after=(*_START_AND_END, "UserPromptSubmit")),
    "prepare": BackgroundJob(_close_and_prepare, due=_prepare_due, after=_START_AND_END),
    "purge": BackgroundJob(_purge, due=_purge_due, after=_START_AND_END),
    "model": BackgroundJob(
        _model, needs=lambda call: call.home.settings.daemon and call.home.settings.has_model, due=_model_due
    ),
    "graph": BackgroundJob(_graph, "graph", lambda call: AnchorView(call, call.find_project()).has_graph),
    "import": BackgroundJob(_import, "import", due=_imports_due, subject="source", logs_start=True),
    "dream": BackgroundJob(_dream, "dream", due=_dream_due, logs_start=True),
    "review": BackgroundJob(_review, "review", due=_review_due),
    "team": BackgroundJob(_team, needs=_shares_in_background, after=_START_AND_END),
    "sync": BackgroundJob(_sync, needs=_syncs_in_background, after=_START_AND_END, due=lambda _: [""]),
}


def start_due(call: Call, event: str) -> None:
    """Start each job that is due after a hook event."""
    for name, job in JOBS.items():
        with suppress(AfterwordError):  # one job's trouble holds up no other
            for subject in job.due(call) if event in job.after and job.is_on(call) else ():
                background.start(call, name, subject)


def run(home: Home, name: str, subject: str, cwd: str) -> bool:
    """Do a job in this process, and return whether it worked. Every fault goes to the auto log."""
    job = JOBS[name]
    try:
        outcome = f"n={job.run(Call.unasked(home, cwd), subject)}"
    except Exception as error:
        outcome = log.FAILED + describe(error)
    if job.logs_start or outcome != "n=0":
        log.record(home.vault, name, outcome, **{job.subject: subject})
    return not outcome.startswith(log.FAILED)


def states(call: Call, warnings: list[str]) -> list[JobStatus]:
    """Say of each job whether it is on, for `status`."""
    found = []
    for name, job in JOBS.items():
        try:
            found.append(JobStatus(name, job.is_on(call)))
        except AfterwordError as error:
            warnings.append(str(error))
    return found
