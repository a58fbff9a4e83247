"""From a session's events to its sightings, and from all the sightings to entries."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from afterword.core.deadline import Deadline
from afterword.index.embedder import Embedder
from afterword.index.models import Unusable
from afterword.playbook import commands, pitfalls, sentences, wishes
from afterword.playbook.records import Learnt, Observed
from afterword.vault import sessions


def observe(file: Path, stamp: str) -> Observed:
    events = [each for each in sessions.events_in([file]) if each.is_evidence]
    found = list(sentences.sightings(events))
    for agent in dict.fromkeys(each.agent for each in events):  # subagents work side by side
        own = (each for each in events if each.agent == agent and not each.declined)
        actions = [each for each in own if each.is_edit or (each.is_command and not each.text.endswith("&"))]
        found += [*commands.sightings(actions), *pitfalls.sightings(actions)]
    began = next((each.at for each in events if each.at), None)
    return Observed(stamp, began, found, session=events[0].session if events else "")


def embed(observed: Iterable[Observed], embedder: Embedder | None, deadline: Deadline) -> bool:
    """Give the person's sentences their vectors, and return whether none is left that could have one."""
    if not embedder:
        return True
    for count, one in enumerate(each for each in observed if each.embedder != embedder.stamp):
        if count and deadline.has_passed:
            return False
        for each in (each for each in one.sightings if each.sort in ("rule", "correction", "request")):
            try:
                vector = embedder.likeness_vector(each.text)
            except Unusable:  # sentences are then compared by their words, and a search says why
                return True
            each.vector = np.round(vector * 127 / np.abs(vector).max()).astype(np.int8).tobytes()
        one.embedder = embedder.stamp
    return True


def entries(observed: Sequence[Observed], merges: Sequence[Sequence[str]] = ()) -> list[Learnt]:
    return [*wishes.entries(observed, merges), *commands.entries(observed), *pitfalls.entries(observed)]
