"""Showing a turn together with the events around it in its session."""

from collections import deque
from itertools import islice

from msgspec.structs import replace

from afterword.capture import intake
from afterword.core import limits
from afterword.core.errors import NotFound, UsageError
from afterword.core.records import Event
from afterword.core.results import Detail, Item
from afterword.home.call import Call
from afterword.index.standing import REMOVED
from afterword.memories import episodes, items
from afterword.vault import sessions
from afterword.vault.rulings import is_event


def files_of_session(call: Call, name: str) -> list[str]:
    """Return the names of a session's files. `name` is the session's id, or the id of any turn in it."""
    intake.drain(call)
    turn = items.find_event(call, name)
    scope = call.gate(call.find_project()).scope
    if not (found := sessions.names_of(scope, turn.session if turn else name)):
        raise NotFound(f"this project has nothing of the session {name[:60]!r}. Hits show their session.")
    return found


def _neighbours(call: Call, turn: Event, count: int) -> tuple[list[Item], list[Item]]:
    """Return up to `count` events before a turn, and as many after it.

    A subagent's events stay apart from the main conversation's. Events that were taken back are left out.
    """
    gate = call.gate(call.find_project())
    standing = gate.standing()
    every = sessions.events_in([gate.scope.file(sessions.name_of(turn.host, turn.session))])
    thread = (each for each in every if each.id == turn.id or (each.is_evidence and each.agent == turn.agent))
    details = (items.as_detail(each, standing) for each in thread)
    shown = (each for each in details if each.id == turn.id or each.state not in REMOVED)
    before = deque[Item](maxlen=count)
    for each in shown:
        if each.id == turn.id:
            break
        before.append(each)
    return list(before), list(islice(shown, count))


def show(call: Call, id: str, around: int) -> Detail:
    """Return a whole item. A turn comes with its titles, and with up to `around` events on each side."""
    if not 0 <= around <= limits.AROUND:
        raise UsageError(f"around can't be {around}. Ask for 0 to {limits.AROUND} events on each side.")
    found = items.show(call, id)
    if not (is_event(id) and found.session and (turn := items.find_event(call, id))):
        if around:
            raise UsageError(f"{id} is no turn of a session, so nothing is around it. Leave out around.")
        return found
    before, after = _neighbours(call, turn, around) if around else ([], [])
    session_title = episodes.session_titles(call, [turn.session]).get(turn.session, "")
    title = episodes.title_at(call, id)
    return replace(found, title=title, session_title=session_title, before=before, after=after)
