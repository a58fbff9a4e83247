"""The jobs that need a model: queuing them, and working them off."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Connection, Row

from afterword.auto import log
from afterword.core.errors import AfterwordError, Busy, describe
from afterword.core.learned import Learned
from afterword.core.settings import Mode
from afterword.gate.redaction import redact
from afterword.home import background
from afterword.home.call import Call
from afterword.home.home import Home
from afterword.learn import skill_copies, skill_trials
from afterword.learn.job_kinds import KINDS, Work
from afterword.llm import database, jobs, meter
from afterword.llm.database import Marks
from afterword.llm.model import Model
from afterword.llm.recordings import Recording
from afterword.llm.seams import Nonsense, Unavailable
from afterword.vault import sessions
from afterword.vault.projects import Project

_SUMMARY_EVERY_SECONDS = 20 * 60
_SUMMARY_FROM_BYTES = 4000
_USE_WITHIN_BYTES = 2_000_000
"""How much of the end of a session's file is searched for a use of a skill."""
_PATIENCE = 60
"""The longest wait for the model's server that a job sits out, in seconds."""
_LOCK_SECONDS = 600


@dataclass(frozen=True, slots=True)
class AnswerSource:
    """Where a job's answers come from: a mode in place of the setting's, and recordings from a file."""

    mode: Mode | None = None
    given: Mapping[str, Recording] | None = None


def _uses_a_skill(home: Home, project: Project, file: Path) -> bool:
    copies = skill_copies.load(home).copies.values()
    if not (installed := {each.name for each in copies if each.scope == project.id}):
        return False
    events = sessions.last_events(file, _USE_WITHIN_BYTES)
    return any(skill_trials.is_use(event, skill) for event in events for skill in installed)


def queue_for_session(call: Call, project: Project, name: str, *, ended: bool) -> None:
    """Queue the model jobs that the session's file `name` calls for, and start a worker if any are due."""
    home = call.home
    file = home.gate(project).scope.file(name)
    if not file.exists():
        return
    wanted = []
    if ended or file.stat().st_size >= _SUMMARY_FROM_BYTES:
        wanted += [(kind, name, 0 if ended else _SUMMARY_EVERY_SECONDS) for kind in ("results", "summary")]
    if _uses_a_skill(home, project, file):
        wanted.append(("correct", name, 0))
    if ended:
        wanted += [("mine", "", 0), ("wishes", "", 0)]
    with suppress(AfterwordError), database.opened(home.settings.state, create=True, wait=0.2) as opened:
        for kind, subject, spacing in wanted:
            if call.switches.is_on(KINDS[kind].switch):
                jobs.add(opened, project.id, kind, subject, asked=False, spacing=spacing)
    if home.settings.daemon and are_due(home):
        background.start(call, "model")


def _has_work(opened: Connection) -> bool:
    return bool(jobs.due(opened)) and not meter.wait_left(opened, firm_only=False)


def are_due(home: Home) -> bool:
    with suppress(AfterwordError), database.opened(home.settings.state, create=False, wait=0.2) as opened:
        return _has_work(opened)
    return False


def work(home: Home) -> None:
    """Run the model jobs that are due, until there are none."""
    with suppress(Busy, Unavailable), database.opened(home.settings.state, create=False) as opened:
        # The queue is checked again once the lock is free, or a late job could be missed.
        while _has_work(opened):
            with home.lock("model-worker", 0):
                for id in jobs.due(opened):
                    try:
                        _run(home, opened, id, AnswerSource(), in_background=True)
                    except Unavailable:
                        raise
                    except AfterwordError:
                        continue


def run_now(
    home: Home, project: Project, wanted: Sequence[tuple[str, str]] | None, answers: AnswerSource
) -> Learned:
    """Queue and run a job for each kind and subject in `wanted`.

    If `wanted` is None, run all of the project's jobs that are not done.
    """
    found = Learned()
    faults: list[AfterwordError] = []
    again = answers.mode if wanted else None
    with database.opened(home.settings.state, create=bool(wanted)) as opened:
        if wanted is None:
            ids = jobs.revive(opened, project.ids)
        else:
            added = (jobs.add(opened, project.id, *each, asked=True) for each in wanted)
            ids = jobs.in_turn(opened, list(filter(None, added)))
        for done, id in enumerate(ids):
            try:
                found.add(_run(home, opened, id, answers, in_background=False, again=again))
            except Unavailable as fault:
                left = len(ids) - done
                raise Unavailable(f"{fault} Still queued: {left}; see `afterword learn status`.") from None
            except AfterwordError as fault:
                faults.append(fault)
    if faults:
        others = f" That is {len(faults)} of {len(ids)} jobs; see `afterword learn status`."
        raise AfterwordError(f"{faults[0]}{others if len(ids) > 1 else ''}")
    return found


def _model_for(home: Home, opened: Connection, project: Project, answers: AnswerSource) -> Model:
    def is_erased(sources: Collection[str]) -> bool:
        gate = home.gate(project)
        gate.refresh()
        return any(
            each.scope.rulings.has_erased_source(source) for each in gate.visible for source in sources
        )

    mode = answers.mode or home.settings.model_mode
    return Model(
        home.settings, home.env, opened, project.ids, redact, is_erased, mode, answers.given, _PATIENCE
    )


def _attempts_spent_by(error: Exception) -> int:
    if isinstance(error, Unavailable):
        return 0
    return 1 if isinstance(error, Nonsense | Busy) else jobs.ATTEMPTS


def _run(
    home: Home,
    opened: Connection,
    id: int,
    answers: AnswerSource,
    *,
    in_background: bool,
    again: Mode | None = None,
) -> Learned:
    """Run one queued job, and record how it ended.

    Only one job runs at a time in each home, which is also what keeps the meter true.
    """
    with home.lock("model", _LOCK_SECONDS):
        if not (job := jobs.take(opened, id)):
            return Learned()
        switch = KINDS[job["kind"]].switch
        project = None
        try:
            project = next((each for each in home.projects.all() if job["project"] in each.ids), None)
            if not project or not (job["asked"] or home.switches().is_on(switch)):
                jobs.finish(opened, id, Learned())
                return Learned()
            found = _do(home, job, project, _model_for(home, opened, project, answers), again)
        except Exception as error:  # whatever it is, the job must not be left as running
            jobs.put_back(opened, id, redact(describe(error)), _attempts_spent_by(error))
            if in_background:
                log.record(home.vault, switch, log.FAILED + describe(error), project.name if project else "")
            if isinstance(error, AfterwordError):
                raise
            raise AfterwordError(describe(error)) from None
        jobs.finish(opened, id, found)
        if job["error"] or (in_background and (found.calls or found.stored)):
            log.record(home.vault, switch, f"n={len(found.stored)}", project.name)
        return found


def _do(home: Home, job: Row, project: Project, model: Model, again: Mode | None) -> Learned:
    # A job that failed before, though the model has answered since, may itself be the cause.
    is_suspect = bool(job["error"]) and not meter.faults(model.database)
    gate = home.gate(project)
    gate.sync()
    marks = Marks(model.database, project.id)
    work = Work(home, gate, job["subject"], model, marks, bool(job["asked"]), again)
    try:
        found = KINDS[job["kind"]].do(work)
    except Unavailable as error:
        if error.wait is None and is_suspect and not model.calls:
            meter.lift(model.database)
            raise Nonsense(f"{error} It has answered other jobs.") from None
        raise
    found.calls, found.replayed = model.calls, model.replayed
    return found
