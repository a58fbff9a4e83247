"""The jobs that need a model: queuing them, and working them off."""

import json
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from sqlite3 import Connection

from afterword.api import background, skills
from afterword.api.home import Home
from afterword.api.workspace import Workspace
from afterword.auto import log
from afterword.gate.gate import Gate
from afterword.gate.redaction import redact
from afterword.learn import correcting, documents, dream, installing, material, mining, summaries
from afterword.learn.skills import families
from afterword.llm import database, jobs, meter
from afterword.llm.database import Marks
from afterword.llm.model import Model
from afterword.llm.recordings import Recording
from afterword.llm.seams import Nonsense, Unavailable
from afterword.model.errors import AfterwordError, Busy, describe
from afterword.model.learning import Learned
from afterword.model.records import Caller
from afterword.model.settings import Mode
from afterword.team import outcomes
from afterword.vault import files, sessions
from afterword.vault.projects import Project

_SUMMARY_EVERY = 20 * 60
_SUMMARY_FROM_BYTES = 4000
_PATIENCE = 60
_WAIT = 600
UNASKED = Caller("script", "scheduler", "afterword", unasked=True)


@dataclass(frozen=True, slots=True)
class Replay:
    mode: Mode | None = None
    given: Mapping[str, Recording] | None = None


@dataclass(frozen=True, slots=True)
class _Work:
    home: Home
    gate: Gate
    subject: str
    model: Model
    marks: Marks
    asked: bool
    again: Mode | None
    """The mode, if it was named for this very job, which then also goes over what is done."""


def _summary(work: _Work) -> Learned:
    events = material.events_of(work.gate, work.gate.scope.file(work.subject))
    grew = summaries.grow(work.gate, events, work.model, again=work.again == "live")
    return Learned([summaries.id_of(events)] if grew else [])


def _mine(work: _Work) -> Learned:
    least_new, again = 1 if work.asked else mining.RECURRENCES, work.again in ("live", "replay-only")
    return mining.mine(work.gate, work.model, work.marks, least_new, again=again)


def _correct(work: _Work) -> Learned:
    home, found = work.home, Learned()
    events = material.events_of(work.gate, work.gate.scope.file(work.subject))
    running = {sessions.name_of(each.host, each.mark.context.session) for each in home.following.unclosed()}
    report = partial(outcomes.note, home.settings.state, work.gate.scope.id)
    try:
        for family in families(work.gate).values():
            version, copies = family.current, installing.load(home.settings.state).of(family).values()
            if since := min(
                (each.since for each in copies if version and each.id == version.note.id), default=None
            ):
                ended = work.subject not in running
                found.add(
                    correcting.correct(family, since, events, work.model, work.marks, report, ended=ended)
                )
    finally:
        skills.refresh(home, work.gate)
    return found


def _dream(work: _Work) -> Learned:
    def likeness(texts: Sequence[str]) -> Sequence[Sequence[float]]:
        import numpy as np

        assert embedder
        vectors = np.stack([embedder.embed(text[:600]).vector for text in texts])
        cosines: list[list[float]] = (vectors @ vectors.T).tolist()
        return cosines

    embedder = work.home.embedder()
    return dream.dream(work.gate, UNASKED, work.model, likeness if embedder else None)


def _docs(work: _Work) -> Learned:
    from afterword.api.wiki import wiki_of
    from afterword.code import prose

    (cwd, below, write_new), found = json.loads(work.subject), Learned()
    with wiki_of(Workspace(work.home, UNASKED, cwd, work.gate.scope.folder.name)) as wiki:
        top = wiki.path_named(below).removeprefix("./")
        for path in (
            path for path in wiki.paths if path == top or (path.startswith(top) and top[-1:] in ("", "/"))
        ):
            found.add(
                prose.bring_up_to_date(wiki, Path(wiki.graph.tree), path, work.model, write_new=write_new)
            )
    return found


_KINDS: dict[str, tuple[str, Callable[[_Work], Learned]]] = {
    "summary": ("model-summary", _summary),
    "mine": ("mine-skills", _mine),
    "correct": ("correct-skills", _correct),
    "dream": ("dream", _dream),
    "docs": ("docs", _docs),
    "distil": ("distil", lambda work: documents.distil(work.gate, Path(work.subject), work.model)),
}
"""Each with its switch, which is also its name in the auto log. The last two run only on request."""


def keys_of(project: Project) -> list[str]:
    return [project.id, *project.identity.merged]


def queue_for_session(home: Home, project: Project, name: str, *, ended: bool) -> None:
    gate, switches, wanted = home.gate(project), home.switches(), []
    if not (file := gate.scope.file(name)).exists():
        return
    if ended or file.stat().st_size >= _SUMMARY_FROM_BYTES:
        wanted.append(("summary", name, 0 if ended else _SUMMARY_EVERY))
    installed = {
        each.name for each in installing.load(home.settings.state).copies.values() if each.scope == project.id
    }
    if any(
        correcting.is_use(event, skill)
        for event in sessions.last_events(file, 2_000_000 * bool(installed))
        for skill in installed
    ):
        wanted.append(("correct", name, 0))
    wanted += [("mine", "", 0)] * ended
    with suppress(AfterwordError), database.opened(home.settings.state, create=True, wait=0.2) as opened:
        for kind, subject, spacing in wanted:
            if switches.is_on(_KINDS[kind][0]):
                jobs.add(opened, project.id, kind, subject, asked=False, spacing=spacing)
    launch(home)


def launch(home: Home) -> None:
    """A worker, if there is work that is due. It ends when there is none."""
    with suppress(AfterwordError), database.opened(home.settings.state, create=False, wait=0.2) as opened:
        if home.settings.daemon and jobs.due(opened) and not meter.wait_left(opened, firm_only=False):
            background.detach(["learn"], home.settings.home, home.env)


def work(home: Home) -> None:
    if hasattr(os, "nice"):
        os.nice(19)
    state = home.settings.state
    with suppress(Busy, Unavailable), database.opened(state, create=False) as opened:
        # Looked at again once the lock is free, or a late job could be missed.
        while jobs.due(opened) and not meter.wait_left(opened, firm_only=False):
            with files.locked(state / "locks" / "model-worker", 0):
                for id in jobs.due(opened):
                    try:
                        _run(home, opened, id, Replay(), unseen=True)
                    except Unavailable:
                        raise
                    except AfterwordError:
                        continue


def run_now(
    home: Home, project: Project, wanted: Sequence[tuple[str, str]] | None, replay: Replay
) -> Learned:
    """These kinds and subjects; given None, all of the project's that are not done."""
    found, faults = Learned(), list[AfterwordError]()
    with database.opened(home.settings.state, create=bool(wanted)) as opened:
        if wanted is None:
            ids = jobs.revive(opened, keys_of(project))
        else:
            added = (jobs.add(opened, project.id, *each, asked=True) for each in wanted)
            ids = jobs.in_turn(opened, list(filter(None, added)))
        for done, id in enumerate(ids):
            try:
                found.add(_run(home, opened, id, replay, unseen=False, again=replay.mode if wanted else None))
            except Unavailable as fault:
                raise Unavailable(
                    f"{fault} Still queued: {len(ids) - done}; see `afterword learn status`."
                ) from None
            except AfterwordError as fault:
                faults.append(fault)
    if faults:
        others = (
            f" That is {len(faults)} of {len(ids)} jobs; see `afterword learn status`."
            if len(ids) > 1
            else ""
        )
        raise AfterwordError(f"{faults[0]}{others}")
    return found


def _run(
    home: Home, opened: Connection, id: int, replay: Replay, *, unseen: bool, again: Mode | None = None
) -> Learned:
    """One job at a time in each home, which is also what keeps the meter true."""
    with files.locked(home.settings.state / "locks" / "model", _WAIT):
        if not (job := jobs.take(opened, id)):
            return Learned()
        (switch, do), found = _KINDS[job["kind"]], Learned()
        project = next((each for each in home.projects.all() if job["project"] in keys_of(each)), None)
        if not project or not (job["asked"] or home.switches().is_on(switch)):
            jobs.finish(opened, id, found)
            return found
        gate, settings = home.gate(project), home.settings

        def is_erased(sources: Collection[str]) -> bool:
            gate.refresh()
            return any(
                each.scope.rulings.has_erased_source(source) for each in gate.visible for source in sources
            )

        mode = replay.mode or settings.model_mode
        model = Model(
            settings, home.env, opened, keys_of(project), redact, is_erased, mode, replay.given, _PATIENCE
        )
        # It met a fault before, and the model has answered since.
        is_suspect = bool(job["error"]) and not meter.faults(opened)
        try:
            gate.sync()
            found = do(
                _Work(home, gate, job["subject"], model, Marks(opened, project.id), bool(job["asked"]), again)
            )
        except Exception as error:  # whatever it is, the job must not be left as running
            if isinstance(error, Unavailable) and error.wait is None and is_suspect and not model.calls:
                meter.lift(opened)
                error = Nonsense(f"{error} It has answered other jobs.")
            counts = (
                0
                if isinstance(error, Unavailable)
                else 1
                if isinstance(error, Nonsense | Busy)
                else jobs.ATTEMPTS
            )
            jobs.put_back(opened, id, redact(describe(error)), counts)
            if unseen:
                log.record(home.vault, switch, log.FAILED + describe(error), project.name)
            raise error if isinstance(error, AfterwordError) else AfterwordError(describe(error)) from None
        found.calls, found.replayed = model.calls, model.replayed
        jobs.finish(opened, id, found)
        if job["error"] or (unseen and (found.calls or found.stored)):
            log.record(home.vault, switch, f"n={len(found.stored)}", project.name)
        return found
