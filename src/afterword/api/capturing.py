"""Working off the spool of transcripts."""

import time
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from afterword.api.home import Home
from afterword.api.workspace import Workspace
from afterword.gate.events import Recorder
from afterword.hosts import pauses
from afterword.hosts.capture import Capture, Watermark
from afterword.hosts.following import Followed
from afterword.hosts.table import host_named
from afterword.hosts.transcript import Context
from afterword.model.errors import AfterwordError, BadInput, Busy, describe
from afterword.model.records import Caller
from afterword.model.results import Imported
from afterword.model.times import now
from afterword.vault import files
from afterword.vault.checkout import inspect


def drain(home: Home, wait: float, until: float) -> list[str]:
    """Capture what is queued, and return any warnings. What can't be done now stays queued."""
    warnings = []
    for followed, tickets in home.following.queued():
        if followed and followed.vault != home.settings.vault:
            continue
        try:
            try:
                if followed and (time.monotonic() > until or not _capture(home, followed, wait, until)):
                    break
            except (FileNotFoundError, BadInput) as error:
                home.log(f"no capture from {followed and followed.path}: {describe(error)}")
            for ticket in tickets:
                ticket.unlink(missing_ok=True)
        except Busy:
            continue
        except (AfterwordError, OSError) as error:
            warnings.append(f"this session is not saved yet: {describe(error)}")
    return warnings


def catch_up(home: Home, wait: float, until: float) -> list[str]:
    """Also capture the sessions that were killed before their last hook."""
    for followed in home.following.unclosed():
        if files.stamp(followed.path) not in ("", followed.stamp):
            home.following.queue(followed.key)
    return drain(home, wait, until)


def _capture(home: Home, followed: Followed, wait: float, until: float) -> bool:
    """Whether the transcript was read to its end."""
    stamp, checkout, context = files.stamp(followed.path), inspect(followed.cwd), followed.mark.context
    if stamp == followed.stamp or not checkout.capture:
        return True
    if not home.switches().is_on("capture"):
        followed.since = now()
        home.following.save(followed)
        return True
    if files.was_replaced(followed.stamp, stamp):
        followed.mark = Watermark(context=Context(context.session, context.agent))
    workspace = Workspace(home, Caller("agent", "hook", followed.host), followed.cwd, followed.project)
    recorder = cache(lambda: Recorder(home.gate(workspace.project()), workspace.caller))
    paused = [
        pause for pause in pauses.load(home.settings.state) if pause.reaches(context.session, followed.cwd)
    ]
    if followed.since:
        paused.append(
            pauses.Pause("session", context.session, datetime.min.replace(tzinfo=UTC), followed.since)
        )
    capture = Capture(host_named(followed.host), Path(followed.path), checkout, paused, report := Imported())
    start = followed.mark.offset
    for mark, finished in capture.run(followed.mark, recorder, wait):
        followed.mark, followed.stamp = mark, stamp if finished else ""
        home.following.save(followed)
        if not finished and mark.offset > start and time.monotonic() > until:
            return False
    if report.problems:
        home.log(f"skipped {len(report.problems)} lines, the first at {report.problems[0]}")
    return True
