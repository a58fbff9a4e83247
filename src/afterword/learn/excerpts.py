"""Choosing the events of a session that are worth a model's tokens."""

from collections.abc import Iterable

from afterword.core.records import Event
from afterword.episodes import prose
from afterword.learn import commands


def _says_something(event: Event) -> bool:
    if event.tool:
        acts = event.is_edit or (event.is_command and not commands.only_looks(event.text))
        return acts or event.declined
    return not (event.kind == "turn" and event.speaker != "user" and prose.only_narrates(event.text))


def worth_reading(events: Iterable[Event]) -> list[Event]:
    """Return the events without the agent's narration, its looking around, and calls repeated in a row."""
    kept: list[Event] = []
    for event in filter(_says_something, events):
        if not (event.tool and kept and kept[-1].shown == event.shown):
            kept.append(event)
    return kept
