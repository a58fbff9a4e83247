"""Pausing capture and recall."""

from afterword.core.errors import UsageError
from afterword.core.times import now
from afterword.home import pauses
from afterword.home.call import Workspace
from afterword.home.pauses import Pause, Where
from afterword.vault.checkout import inspect


def in_force(workspace: Workspace, session: str = "") -> list[Pause]:
    found = pauses.load(workspace.home.settings.state)
    return [p for p in found if not p.end and p.reaches(session or workspace.caller.session, workspace.cwd)]


def pause(workspace: Workspace, where: Where | None, session: str, *, off: bool) -> list[str]:
    """Returns the pauses that are then in force here."""
    state, session = workspace.home.settings.state, session or workspace.caller.session
    if off:
        pauses.end(state, [p for p in in_force(workspace, session) if where in (None, p.where)], now())
    else:
        where = where or ("session" if session else "folder")
        targets = {"session": session, "folder": str(inspect(workspace.cwd).root), "everywhere": "*"}
        if where not in targets:
            raise UsageError(f"{where!r} can't be paused. Use one of: {', '.join(targets)}.")
        if not targets[where]:
            raise UsageError("this is not an agent's shell, so there is no session. Name one with --session.")
        pauses.begin(state, Pause(where, targets[where], now()))
    return [pause.where for pause in in_force(workspace, session)]
