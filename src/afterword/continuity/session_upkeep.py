"""What is drawn from a session, as it goes and at its end: a checkpoint, lessons, a summary, model jobs."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

from afterword.auto import log
from afterword.capture.spool import Followed
from afterword.continuity import checkpoint_writes
from afterword.core.errors import AfterwordError, Busy, describe
from afterword.core.records import Caller
from afterword.home.call import Call
from afterword.home.home import Home
from afterword.vault import sessions
from afterword.vault.checkout import inspect
from afterword.vault.projects import Project

_TAIL_BYTES = 200_000


def call_of(home: Home, followed: Followed) -> Call:
    """As that session's hooks have it."""
    return Call(home, Caller("agent", "hook", followed.host), followed.cwd, followed.project)


def _do(home: Home, project: Project, switch: str, work: Callable[[], int]) -> None:
    try:
        if home.switches().is_on(switch) and (count := work()):
            log.record(home.vault, switch, f"n={count:d}", project.name)
    except Busy:
        raise
    except AfterwordError as error:
        log.record(home.vault, switch, log.FAILED + describe(error), project.name)


def _queue(home: Home, project: Project, name: str, *, ended: bool) -> None:
    if home.settings.has_model:
        from afterword.learn import model_jobs

        model_jobs.queue_for_session(home, project, name, ended=ended)


def after_turn(home: Home, followed: Followed, wait: float) -> None:
    """Only the end of the session's file is read, so a turn costs the same however long it has run."""
    name = sessions.name_of(followed.host, followed.mark.context.session)
    with suppress(AfterwordError):
        if not (project := call_of(home, followed).find_project()):
            return
        gate = home.gate(project)
        latest = sessions.last_events(gate.scope.file(name), _TAIL_BYTES)
        if any(event.failed for event in latest):
            from afterword.learn import lessons, material

            def keep_lessons() -> int:
                return len(lessons.keep(gate, material.standing_events(gate, latest), wait))

            _do(home, project, "lessons", keep_lessons)
        _queue(home, project, name, ended=False)


def close(home: Home, followed: Followed, wait: float, *, always: bool = False) -> None:
    """If it can't be done now, the session stays open. `always` is for a checkpoint before a compaction."""
    from afterword.learn import lessons, material, summaries
    from afterword.memories import episodes

    host, session = followed.host, followed.mark.context.session
    project = None
    with suppress(AfterwordError):  # a folder that may not use its project has been told so by each hook
        project = call_of(home, followed).find_project()
    if project:
        gate = home.gate(project)
        name = sessions.name_of(host, session)
        extract = episodes.extractor(home, gate, wait, time.monotonic() + wait)
        checkpoint = partial(
            checkpoint_writes.save_automatic, gate, host, session, extract, wait, always=always
        )
        events = cache(lambda: material.events_of(gate, gate.scope.file(name)))
        try:
            _do(home, project, "checkpoint", checkpoint)
            _do(home, project, "lessons", lambda: len(lessons.keep(gate, events(), wait)))
            _do(home, project, "summary", lambda: summaries.keep(gate, events(), extract(events()), wait))
        except Busy:
            return
    if home.following.is_queued(followed.key):  # its last turns are still to be captured
        return
    home.following.close(followed.key)
    if project:
        _queue(home, project, name, ended=True)


def close_others(call: Call, wait: float, until: float = math.inf) -> None:
    """Close this checkout's sessions that never said that they had ended, as far as time allows."""
    home = call.home
    here = inspect(call.cwd).folder
    for followed in home.following.unclosed():
        is_other = followed.mark.context.session != call.caller.session
        if is_other and followed.vault == home.settings.vault and inspect(followed.cwd).folder == here:
            close(home, followed, wait)
            if time.monotonic() > until:
                return
