"""What learning reads: a session's events, without those that were taken back or only echo Afterword."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from afterword.core.records import Event
from afterword.gate.gate import Gate
from afterword.index.standing import REMOVED
from afterword.language.analyser import EXACT, terms
from afterword.language.vocabulary import GENERIC
from afterword.vault import sessions


def standing_events(gate: Gate, events: Iterable[Event]) -> list[Event]:
    """Return the events that are evidence and have not been taken back."""
    gate.refresh()
    standing = gate.standing()
    kept = [event for event in events if event.is_evidence]
    if standing.has_corrections or gate.scope.rulings.forgotten_events:
        return [event for event in kept if standing.of_event(event.id, event.shown)[0] not in REMOVED]
    return kept


def events_of(gate: Gate, file: Path) -> list[Event]:
    """Return the `standing_events` of one session's file."""
    return standing_events(gate, sessions.events_in([file]))


def source_of(events: Sequence[Event]) -> str:
    """Return the value by which a memory's `sources` names the session of these events."""
    return f"session:{events[0].session}"


def telling_terms(text: str) -> set[str]:
    """Return the terms that say what a text is about, without generic words and exact-match terms."""
    return {term for term in terms(text) if term not in GENERIC and not term.startswith(EXACT)}


def as_line(event: Event, limit: int) -> str:
    """Return an event as text of about `limit` characters at most.

    A long turn loses its middle, because its end says how it came out.
    """
    text = event.shown if event.tool else f"{event.form or event.speaker}: {event.shown}"
    return text if len(text) <= limit else f"{text[: limit // 2]} … {text[-limit // 2 :]}"


def in_slices(events: Sequence[Event], room: int, limit: int) -> Iterator[Sequence[Event]]:
    """Split events into runs whose lines fit in `room` characters, with each line cut to `limit`."""
    start = size = 0
    for end, event in enumerate(events):
        length = len(as_line(event, limit))
        if size + length > room and end > start:
            yield events[start:end]
            start, size = end, 0
        size += length
    if events:
        yield events[start:]
