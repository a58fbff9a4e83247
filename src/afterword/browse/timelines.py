"""The list of sessions, and each session's timeline: its events, with what was recalled beside them."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice

from afterword.browse.overview import Part
from afterword.capture import intake
from afterword.core import files, limits
from afterword.core.errors import NotFound
from afterword.core.measurements import TracedRecall
from afterword.core.records import Event
from afterword.core.results import Item, State
from afterword.experiments import trials
from afterword.gate.gate import Gate
from afterword.home.call import Call
from afterword.index.standing import REMOVED
from afterword.ledger import observations
from afterword.memories import episodes, items
from afterword.vault import sessions

_SESSIONS_PER_PAGE = 30
_EVENTS = 100
"""The events on one page of a timeline."""
_OPENING = 20
"""How many of a session's first events are searched for its opening prompt."""
_SAME_PROMPT = timedelta(minutes=2)
"""A recall this close in time to a prompt is taken to be that prompt's."""


@dataclass(frozen=True, slots=True)
class ListedSession:
    """One row in the list of sessions."""

    opening: Event
    title: str
    last: datetime | None
    events: int


@dataclass(frozen=True, slots=True)
class TimelineStep:
    event: Event
    state: State
    recalls: list[TracedRecall] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Timeline:
    opening: list[TracedRecall]
    """The recalls that came before the first event."""
    steps: Part[TimelineStep]
    mentions: dict[str, Item]
    held_out: bool
    title: str


def latest(call: Call, start: int) -> Part[ListedSession]:
    """Return one page of the project's sessions."""
    intake.drain(call)
    index, openings = call.index(call.find_project()), []
    every = index.read(lambda snapshot: snapshot.sessions) or []
    standing = index.gates[0].standing()
    for name, last, count in every[start : start + _SESSIONS_PER_PAGE]:
        if first := list(islice(sessions.events_in([index.scopes[0].file(name)]), _OPENING)):
            event = next((each for each in first if each.speaker == "user" and not each.tool), first[0])
            openings.append((event, datetime.fromtimestamp(last, UTC) if last else None, count))
    titles = episodes.session_titles(call, (event.session for event, _, _ in openings))

    def title_of(opening: Event) -> str:
        title = titles.get(opening.session)
        if not title and standing.of_event(opening.id, opening.shown)[0] not in REMOVED:
            title = opening.shown
        return title or opening.session

    found = [ListedSession(event, title_of(event), ended, count) for event, ended, count in openings]
    return Part(found, start, _SESSIONS_PER_PAGE, len(every))


def _lines(gate: Gate, session: str, host: str) -> list[bytes]:
    names = [sessions.name_of(host, session)] if host else sessions.names_of(gate.scope, session)
    return [line for name in names for _, line in files.whole_lines(gate.scope.file(name))]


def _place(recall: TracedRecall, events: Sequence[Event], times: Sequence[datetime]) -> int:
    """Return the position of the event that a recall follows, or -1 if it precedes them all.

    Some hosts stamp a prompt before its hook runs and some after, so the nearest prompt is preferred.
    """
    last = bisect_right(times, recall.at) - 1
    prompts = [
        (abs(event.at - recall.at), place)
        for place, event in enumerate(events[max(last, 0) : last + 2], max(last, 0))
        if recall.kind == "prompt" and event.at and event.speaker == "user" and not event.tool
    ]
    gap, nearest = min(prompts, default=(timedelta.max, 0))
    return nearest if gap <= _SAME_PROMPT else last


def timeline(call: Call, session: str, host: str, start: int, around: str) -> Timeline:
    """Return the page that begins at the event numbered `start`, or the page with the event `around`."""
    intake.drain(call)
    gate, recalls, held_out = call.gates()[0], list[TracedRecall](), False
    lines, standing = _lines(gate, session, host), gate.standing()
    with trials.ledger(call) as opened, suppress(NotFound):
        trace = observations.trace(*opened, session, "", limits.OBSERVATIONS)
        recalls, held_out = trace.recalls, any(each.held_out for each in trace.sessions)
    if not lines and not recalls:
        raise NotFound(f"this project has nothing of the session {session[:60]!r}.")
    if around:
        key = f'"id":"{around}"'.encode()
        start = next((place for place, line in enumerate(lines) if key in line), 0) // _EVENTS * _EVENTS
    # The pages on either side are read too, as a recall may belong to one of their events.
    before, shown, after = (
        [*filter(None, map(sessions.decode, lines[max(first, 0) : max(first + _EVENTS, 0)]))]
        for first in (start - _EVENTS, start, start + _EVENTS)
    )
    events, times = [*before, *shown, *after], [datetime.min.replace(tzinfo=UTC)]
    for event in events:
        times.append(max(times[-1], event.at or times[-1]))
    steps, opening = [TimelineStep(each, standing.of_event(each.id, each.shown)[0]) for each in shown], []
    for recall in recalls:
        if 0 <= (place := _place(recall, events, times[1:]) - len(before)) < len(steps):
            steps[place].recalls.append(recall)
        elif place < 0 and not start:
            opening.append(recall)
    placed = [*opening, *(recall for step in steps for recall in step.recalls)]
    ids = dict.fromkeys(each.memory_id for recall in placed for each in recall.candidates if each.delivered)
    part = Part(steps, start, _EVENTS, len(lines))
    title = episodes.session_titles(call, [session]).get(session, "")
    return Timeline(opening, part, items.mentions(call, list(ids)), held_out, title)
