"""Knowing an event that is read again, although another release redacted it otherwise.

An event's id comes from its redacted text, so the same record can come with a new id.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import combinations, islice

from msgspec.structs import replace

from afterword.core.records import Event
from afterword.core.text import MARK, merged, storable, without
from afterword.gate.checks import content_id
from afterword.gate.redaction import PRIVATE_TAG, private_spans, redact, secret_spans
from afterword.gate.secrets import forms

_DOUBTFUL = re.compile(
    r"""(?:(?:[Pp]assword|PASSWORD|[Ss]ecret|SECRET|[Tt]oken|TOKEN|_key|_KEY)["']? ?[:=] ?["']?| -p(?=r))"""
    r"""([^\s"'`,;)}]{4,200})"""
)
"""A value that stands where a secret might, whatever its shape."""
_WORDINGS = 256
_AT_ONE_PLACE = 16
"""If more events than this share a place, it tells too little about which is which."""


def wordings(text: str, redacted: str) -> Iterator[str]:
    """Yield other ways in which a text may have been redacted: with some of its doubtful parts masked."""
    spans = {run.span() for run in forms.long_runs(text)}
    spans.update(found.span(1) for found in _DOUBTFUL.finditer(text))
    if opening := next((tag for tag in PRIVATE_TAG.finditer(text) if not tag[1]), None):
        spans.add((opening.start(), len(text)))
    if text != redacted:
        spans.update(private_spans(text), secret_spans(text))
    # The likeliest are those with few parts masked, or with few left.
    sizes = sorted(range(len(spans) + 1), key=lambda size: min(size, len(spans) - size))
    for some in islice((some for size in sizes for some in combinations(sorted(spans), size)), _WORDINGS):
        if (wording := without(text, merged(some))) != redacted:
            yield wording


def former_ids(given: Event, admitted: Event) -> list[str]:
    """Return the ids that an event would have with its other wordings."""
    return [
        content_id(replace(admitted, text=each)) for each in wordings(storable(given.text), admitted.text)
    ]


def _place(event: Event) -> Hashable:
    return event.agent, event.source_id, event.at, event.speaker, event.tool, event.form


def _part_at_a_mask(one: str, other: str) -> bool:
    """Return whether two texts are the same up to where one of them has its first mask."""
    short, long = sorted((one, other), key=lambda text: len(text.partition(MARK)[0]))
    start, mark, _ = short.partition(MARK)
    return bool(mark) and long.startswith(start)


class Twins:
    """The stored events that a reading has not met again, by their place in the host's transcript."""

    def __init__(self, stored: Iterable[Event]) -> None:
        self._at: dict[Hashable, list[Event]] = defaultdict(list)
        for event in stored:
            if event.source_id or event.at:
                self._at[_place(event)].append(event)

    def of(self, event: Event, unmet: set[str]) -> str | None:
        """Return the id of an unmet event that differs from this one only in what is masked."""
        rivals = self._at.get(_place(event), [])
        for each in rivals if len(rivals) <= _AT_ONE_PLACE else ():
            if each.id in unmet and _part_at_a_mask(
                f"{each.text}\n{each.about}", f"{event.text}\n{event.about}"
            ):
                return each.id
        return None


def among_turns(stored: Iterable[Event]) -> Callable[[Event], bool]:
    """Return a test of whether a turn is one of these, for a host whose turns are known by text alone."""
    turns = [each for each in stored if not each.tool]
    said = {(each.speaker, text) for each in turns for text in (each.text, redact(each.text))}
    masked = [each for each in turns if MARK in each.text]

    def is_stored(event: Event) -> bool:
        if (event.speaker, event.text) in said:
            return True
        return any((event.speaker, each) in said for each in wordings(event.text, event.text)) or any(
            each.speaker == event.speaker and each.id == content_id(replace(each, text=event.text))
            for each in masked
        )

    return is_stored
