"""Long queries, made from the histories: whole commit messages, errors, and questions buried in output."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from afterword import Memory
from afterword.admin import replay
from afterword.capture import playback
from afterword.core.records import Event
from afterword.home.call import open_call
from bench.report import table
from bench.sets import Labelled

_LEAST_CHARS = 250
_PASTED_OUTPUTS = 3
_MOST_QUERIES = 150
Case = tuple[str, set[str]]
"""A query, and the sessions or items that answer it."""


def _events(folders: Sequence[Path]) -> Iterator[Event]:
    for recorded in replay.find(open_call("python", None), folders, []):
        yield from (event for step in playback.steps(recorded, set()) for event in step.events)


def cases(sets: Sequence[Labelled], folders: Sequence[Path]) -> dict[tuple[Labelled, str], list[Case]]:
    """Return the cases of each kind for each set. A set of sessions must be one of the histories."""
    events = [e for e in _events(folders) if len(e.error or e.text) >= _LEAST_CHARS and (e.error or e.form)]
    chance, found = random.Random(0), {}
    for labelled in (each for each in sets if each.kind != "locomo"):
        sessions = {item.get("session") for item in labelled.items}
        own = [event for event in events if event.session in sessions]
        output = [event.error for event in events if event.error and event.session not in sessions]
        kinds = {
            "commits and pull requests": [
                (e.text, {e.session}) for e in own if e.form in ("commit", "pull-request")
            ],
            "errors": [(event.error, {event.session}) for event in own if event.error],
            "a question above other output": [
                (
                    "\n".join([each["query"], "", *chance.sample(output, _PASTED_OUTPUTS)]),
                    labelled.relevant(each),
                )
                for each in labelled.questions
                if len(output) >= _PASTED_OUTPUTS
            ],
        }
        for kind, some in kinds.items():
            if some:
                found[labelled, kind] = chance.sample(some, min(_MOST_QUERIES, len(some)))
    return found


def hit_rate(labelled: Labelled, some: Sequence[Case]) -> float:
    with Memory(labelled.name) as memory:
        found = (
            memory.search(query, group_by="session" if labelled.by_session else None) for query, _ in some
        )
        names = [{labelled.name_of(hit) for hit in each.hits[:5]} for each in found]
    return fmean(bool(first & relevant) for first, (_, relevant) in zip(names, some, strict=True))


def run(sets: Sequence[Labelled], folders: Sequence[Path]) -> None:
    for labelled in sets:
        labelled.open().close()
    rows = {
        f"{labelled.name}: {kind}": {"queries": str(len(some)), "hit@5": hit_rate(labelled, some)}
        for (labelled, kind), some in cases(sets, folders).items()
    }
    if rows:
        table("Long queries", rows)
