"""Pausing capture and recall."""

from afterword.core.errors import UsageError
from afterword.core.times import now
from afterword.home import pauses
from afterword.home.call import Call
from afterword.home.pauses import Pause, Where
from afterword.vault.checkout import inspect


def in_force(call: Call, session: str = "") -> list[Pause]:
    found = pauses.load(call.home.settings.state)
    return [p for p in found if not p.end and p.reaches(session or call.caller.session, call.cwd)]


def pause(call: Call, where: Where | None, session: str, *, off: bool) -> list[str]:
    """Returns the pauses that are then in force here."""
    state, session = call.home.settings.state, session or call.caller.session
    if off:
        pauses.end(state, [p for p in in_force(call, session) if where in (None, p.where)], now())
    else:
        where = where or ("session" if session else "folder")
        targets = {"session": session, "folder": str(inspect(call.cwd).root), "everywhere": "*"}
        if where not in targets:
            raise UsageError(f"{where!r} can't be paused. Use one of: {', '.join(targets)}.")
        if not targets[where]:
            raise UsageError("this is not an agent's shell, so there is no session. Name one with --session.")
        pauses.begin(state, Pause(where, targets[where], now()))
    return [pause.where for pause in in_force(call, session)]
