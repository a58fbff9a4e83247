"""The choice of a note on a file that an agent has just opened: a reason that its code doesn't show."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from afterword.continuity import file_commits
from afterword.core import inputs
from afterword.core.errors import BadInput
from afterword.core.results import Hit
from afterword.episodes import reasons, speech, stories
from afterword.episodes.quote_picker import worth
from afterword.episodes.records import Change, Quote
from afterword.home.call import Call
from afterword.hosts import instruction_files
from afterword.index.passages import digest
from afterword.language.analyser import term_code
from afterword.language.subjects import subject
from afterword.memories import episodes

_INDEX_SECONDS = 0.1
_GIT_SECONDS = 0.3
"""The time for all the runs of git together."""
_EPISODES = 30
_NOTE_TOKENS = 220
_REQUEST_CHARS = 500
"""A request says what it is about at its start. What follows is mostly pasted."""
_LINK = re.compile(r"https?://\S+")
_LEAST_REQUEST_TERMS = 3
_LEAST_RARE_TERMS = 2
_LEAST_SHARE = 0.2
"""The share of a request's terms that a passage must have to bear on it."""
_SHORT_FILE_LINES = 80
"""In a file of this size, a reason bears on any work that is done there."""
_FILE_BYTES = 300_000
_COMMENT_LINES = 8
_STATED_SHARE = 0.6
"""A text that has this share of a reason's terms close together already states it."""


@dataclass(frozen=True, slots=True)
class Reader:
    """What a conversation is about, and what it has been handed."""

    asked: Collection[int]
    """The codes of its request's terms."""
    shown: Collection[int]
    """The digests of the episodes and passages that it was handed."""
    told: Collection[str]
    """The ids of the items that it was handed."""


@dataclass(frozen=True, slots=True)
class Note:
    hit: Hit
    marks: tuple[int, int]
    """The digests of its episode and its passage, as a prompt's pack would record them."""


def request_codes(prompt: str) -> list[int] | None:
    """Return the codes of the terms that say what a prompt is about, or None if it only follows up.

    A pasted plan has none, because whoever wrote it has already studied the files.
    """
    if speech.is_document(prompt):
        return []
    about = subject(_LINK.sub(" ", prompt[:_REQUEST_CHARS]))
    words = [term for term in about if len(term) > 2 and term.isalpha()]
    return sorted(map(term_code, words)) if len(words) >= _LEAST_REQUEST_TERMS else None


def _unheard(call: Call, file: str, reader: Reader) -> Iterator[tuple[Change, Quote]]:
    """Yield the reasons about a file that the conversation does not have yet, newest first."""
    for change in episodes.changing(call, file, _EPISODES):
        episode = change.episode
        is_told = digest(episode.id) in reader.shown or any(q.event in reader.told for q in episode.quotes)
        if not (is_told or episode.session == call.caller.session or episode.state == "undone"):
            for quote in sorted(reasons.binding(episode, file), key=worth, reverse=True):
                yield change, quote


def _bears_on(call: Call, quote: Quote, file: str, asked: Collection[int]) -> bool:
    """Return whether a quote shares enough with the request, and a rare term in the reason itself."""
    shared = {term for term in quote.terms - subject(file) if term_code(term) in asked}
    if len(shared) < max(_LEAST_RARE_TERMS, _LEAST_SHARE * len(asked)):
        return False
    rare = episodes.rare_among(call, shared)
    return len(rare) >= _LEAST_RARE_TERMS and bool(rare & subject(reasons.stated_in(quote)))


def _states(lines: list[str], reason: frozenset[str]) -> bool:
    """Return whether a few adjacent lines, such as a comment, have most of a reason's terms."""
    each_line = [reason & subject(line) for line in lines]
    spans = (each_line[start : start + _COMMENT_LINES] for start, terms in enumerate(each_line) if terms)
    return any(len(frozenset().union(*span)) >= _STATED_SHARE * len(reason) for span in spans)


def _lines_of(call: Call, file: str) -> list[str] | None:
    """Return a file's lines, or None if it is too large or is not text. A missing file has no lines."""
    with suppress(BadInput, OSError):
        path = call.checkout.root / file
        return inputs.read_text(path, _FILE_BYTES).splitlines() if path.exists() else []
    return None


def _candidate(call: Call, file: str, reader: Reader) -> tuple[Change, Quote] | None:
    """Return the newest reason that bears on the work, and that nothing in front of the agent states."""
    if not (unheard := [*_unheard(call, file, reader)]) or (lines := _lines_of(call, file)) is None:
        return None
    for change, quote in unheard:
        if 0 < len(lines) <= _SHORT_FILE_LINES or _bears_on(call, quote, file, reader.asked):
            reason = subject(reasons.stated_in(quote)) - subject(file)
            asked = {term for term in reason if term_code(term) in reader.asked}
            is_said = len(asked | episodes.heard_among(call, reason)) >= _STATED_SHARE * len(reason)
            instructions = instruction_files.loaded_by(call.caller.name, call.checkout.root).splitlines()
            if not (is_said or _states(lines, reason) or _states(instructions, reason)):
                return change, quote
    return None


def note_on(call: Call, file: str, reader: Reader) -> Note | None:
    """Return the one note that a file's history has for this conversation. Most files have none."""
    if call.deadline.has_passed or not (found := _candidate(call.within(_INDEX_SECONDS), file, reader)):
        return None
    (change, quote), state = found, ""
    if call.checkout.git:
        timed = call.within(_GIT_SECONDS)
        tracked = file_commits.ask_git(timed, file, since=change.times[0])
        if not tracked or not (fate := file_commits.fate_of(timed, change, tracked)).may_hold:
            return None
        state = fate.state
    story = stories.around(change.episode, quote, worth, _NOTE_TOKENS)
    hit = stories.as_hit(reasons.narrowed(change), story, state)
    return Note(hit, (digest(change.episode.id), digest(quote.text)))
