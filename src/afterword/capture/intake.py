"""Working off the spool of transcripts."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from afterword.capture.spool import Followed
from afterword.capture.transcripts import Capture, Watermark
from afterword.core import files
from afterword.core.errors import AfterwordError, BadInput, Busy, describe
from afterword.core.records import Caller
from afterword.core.results import Imported
from afterword.core.times import now
from afterword.gate.events import Recorder
from afterword.home import pauses
from afterword.home.call import Call
from afterword.home.home import Home
from afterword.hosts import sources
from afterword.hosts.host import Host
from afterword.hosts.records import Record
from afterword.hosts.table import host_named
from afterword.hosts.transcript import Context
from afterword.vault.checkout import Checkout, inspect

_FIRST_LOOK = 86400
_LAST_LOOK = 25 * 86400
"""Within the month for which a watermark is kept."""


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
        if sources.stamp(followed.path) not in ("", followed.stamp):
            home.following.queue(followed.key)
    return drain(home, wait, until)


def _start(home: Home, followed: Followed, checkout: Checkout) -> tuple[Capture, Callable[[], Recorder]]:
    session = followed.mark.context.session
    call = Call(home, Caller("agent", "hook", followed.host), followed.cwd, followed.project)
    paused = [pause for pause in pauses.load(home.settings.state) if pause.reaches(session, followed.cwd)]
    if followed.since:
        paused.append(pauses.Pause("session", session, datetime.min.replace(tzinfo=UTC), followed.since))
    capture = Capture(host_named(followed.host), Path(followed.path), checkout, paused, Imported())
    return capture, cache(lambda: Recorder(home.gate(call.project()), call.caller))


def take(home: Home, followed: Followed, records: Sequence[Record], wait: float) -> None:
    """For a host whose hooks bring what was said."""
    if (checkout := inspect(followed.cwd)).capture and home.switches().is_on("capture"):
        capture, recorder = _start(home, followed, checkout)
        capture.take(records, Context(followed.mark.context.session, branch=checkout.branch), recorder, wait)
        home.following.note_capture(followed.host)


def follow_history(home: Home, host: Host, project: str) -> list[str]:
    """For a host that fires no hooks: capture what its transcripts have gained since the first look."""
    mark = home.settings.state / f"following-{host.name}"
    if not mark.exists():
        files.write_atomic(mark, b"")
    for path in host.history(home.env):
        changed = path.stat().st_mtime
        if changed < mark.stat().st_mtime - _FIRST_LOOK or time.time() - changed > _LAST_LOOK:
            continue
        start = Watermark(context=Context(path.stem))
        followed = Followed(host.name, str(path), str(path.parent), home.settings.vault, project, mark=start)
        known = home.following.load(followed.key)
        if known is None or known.stamp != sources.stamp(path):
            home.following.follow(followed)
            home.following.queue(followed.key)
    return drain(home, 10, float("inf"))


def _capture(home: Home, followed: Followed, wait: float, until: float) -> bool:
    """Whether the transcript was read to its end."""
    stamp, checkout, context = sources.stamp(followed.path), inspect(followed.cwd), followed.mark.context
    if stamp == followed.stamp or not checkout.capture:
        return True
    if not home.switches().is_on("capture"):
        followed.since = now()
        home.following.save(followed)
        return True
    if sources.was_replaced(followed.stamp, stamp):
        followed.mark = Watermark(context=Context(context.session, context.agent))
    (capture, recorder), start = _start(home, followed, checkout), followed.mark.offset
    for mark, finished in capture.run(followed.mark, recorder, wait):
        followed.mark, followed.stamp = mark, stamp if finished else ""
        home.following.save(followed)
        if not finished and mark.offset > start and time.monotonic() > until:
            return False
    home.following.note_capture(followed.host)
    if problems := capture.report.problems:
        home.log(f"skipped {len(problems)} lines, the first at {problems[0]}")
    return True
