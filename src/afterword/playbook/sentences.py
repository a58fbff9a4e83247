"""Finding, in the person's own words, the standing rules, the corrections and the steps asked for."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from afterword.core.records import Event
from afterword.episodes import speech
from afterword.language.analyser import EXACT, terms
from afterword.language.vocabulary import STOP
from afterword.playbook import cues
from afterword.playbook.records import Sighting

_TYPED_CHARS = 700
"""A longer message is taken for pasted text, or for a program's prompt."""
_SENTENCE_CHARS = 240
_CORRECTION_CHARS = 160
_STEP_TERMS = 7
_OF_ONE_TASK = re.compile(r"://|#\d")
_CLAUSE = re.compile(r"(?i),? (?:and then|and also|and|then|also) |[,;] ")
_FILLERS = (STOP | frozenset(terms("please always never use go forward ever repo don't"))) - set(
    terms("before after")
)
_A_TASK_ITSELF = re.compile(
    r"""(?ix)^(?:review|look|take|read|check|compare|see|show|list|find|explain|tell|think|figure|investigate|debug
    |try|go|continue|keep|start|finish|fix|address|resolve|merge|rebase|pull|push|commit|switch|implement|help)\b
    |^\w+\ (?:an?\ |the\ )?(?:new\ )?(?:commit|branch|pr|pull\ request|plan|change)s?$"""
)
"""Matches an order that is the work or git's routine. An agent that did it unasked would overstep."""


@lru_cache(8192)
def words_of(text: str) -> frozenset[str]:
    """Return a sentence's terms. Those of everyday work, such as "commit", count here, unlike in a search."""
    return frozenset(term for term in terms(text) if not term.startswith(EXACT)) - _FILLERS


def _own_sentences(event: Event) -> list[str]:
    """Return the sentences that the person typed in a turn, without anything that they pasted or quoted."""
    text = event.text.replace("’", "'")
    if (
        event.speaker != "user"
        or event.kind != "turn"
        or len(text) > _TYPED_CHARS
        or cues.DOCUMENT.search(text)
        or speech.is_question(event.about)  # the answer is usually an option that the agent wrote
    ):
        return []
    lines = (line.lstrip("-*0123456789.) ") for line in cues.PASTED.sub("\n", text).splitlines())
    every: list[str] = []
    for each in (
        each.strip() for line in lines for each in re.split(r"(?<=[\w)`][.?!]) +(?<!e\.g\. )", line)
    ):
        if every and cues.is_only_a_scope(each):
            every[-1] += f" {each}"
        else:
            every.append(each)
    return [each for each in every if len(each) <= _SENTENCE_CHARS and words_of(each)]


def _steps_asked(sentence: str) -> Iterator[str]:
    """Yield each short order in a sentence, even one that is put as "can you…?"."""
    for clause in _CLAUSE.split(sentence):
        order = cues.POLITE.sub("", clause).rstrip("?.! ")
        is_step = speech.orders(order) and not (_A_TASK_ITSELF.search(order) or _OF_ONE_TASK.search(order))
        if is_step and 1 < len(words_of(order)) <= _STEP_TERMS:
            yield order


def sightings(events: Sequence[Event]) -> Iterator[Sighting]:
    for event in events:
        for sentence in _own_sentences(event):
            refuses_command = event.about.lower().startswith("bash") and not speech.is_question(sentence)
            if cues.lays_down_a_rule(sentence):
                yield Sighting.of(event, "rule", event.about, sentence)
            elif len(sentence) <= _CORRECTION_CHARS and (refuses_command or cues.corrects(sentence)):
                yield Sighting.of(event, "correction", event.about, sentence)
            elif steps := list(_steps_asked(sentence)):
                yield from (Sighting.of(event, "request", "", each) for each in steps)
            elif len(event.text) <= _CORRECTION_CHARS and len(words_of(sentence)) > 1:
                yield Sighting.of(
                    event, "remark", "", sentence
                )  # only a model can tell if it is a correction
