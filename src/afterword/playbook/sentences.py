"""Finding, in the person's own words, the standing rules, the corrections and the steps asked for.

The cues are English.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from afterword.core.records import Event
from afterword.episodes import prose, speech
from afterword.language.analyser import EXACT, terms
from afterword.language.vocabulary import STOP
from afterword.playbook.records import Sighting

_TYPED_CHARS = 700
"""A longer message is taken for pasted text, or for a program's prompt."""
_SENTENCE_CHARS = 240
_STEP_TERMS = 7
_PASTED = re.compile(
    r"""(?msx) ```.*?(?:```|\Z) | ^[ \t]*[>❯$⏺│|\[].*?$ | <(\w[\w-]*)[^>]*>.*?(?:</\1>|\Z)
    | "[^"]{25,}" | “.*?”
    | \b(?:says?|said|wrote|reads|writes|comments?|review|feedback|message|output|log|this|following|below)
      [^\n.:]{0,30}:\s.*"""
)
"""Code, quotations, a terminal's lines, and whatever follows a lead-in such as "the reviewer wrote:"."""
_DOCUMENT = re.compile(r"(?m)^#+ \S|^\s*(?:[-*] )?\*\*\w|\A(?:You are|/\w)")
_OF_ONE_TASK = re.compile(r"://|#\d")
_OPENING = r"""(?:(?:ok|okay|no|nope|yes|and|also|but|so|oh|hey|please|pls|remember(?:\ to)?|note|btw|again)
    \b[\s,:—–-]*)*"""
_STANDING = re.compile(
    rf"""(?ix) ^{_OPENING} (?:(?:before|after|when|in|for|on)\b[^,]{{3,60}},\ )?
      (?: (?:(?:you|we)\ (?:(?:should|must|need\ to)\ )?|i\ want\ you\ to\ |make\ sure\ (?:you|to)\ )?
          (?:always|never(?!\ ?mind))\ (?!\w+ed\b|said|saw|had|was|been|got|seen|did)[\w`]
        | do(?:n't|\ not)\ ever\b | i\ (?:always\ |generally\ )?prefer\ .+\ (?:over|to|rather\ than)\b
        | (?:whenever|every\ time|any\ time|each\ time)\ you\b
        | (?:in|for)\ this\ (?:repo|repository|project|codebase),?\ (?:we|use|do|always|never)\b
        | we\ (?:only\ )?use\ [^,]+,?\ (?:not|never)\b | our\ (?:rule|policy|convention)\ is\b )
    | \b(?:from\ now\ on|going\ forward|as\ a\ rule|wherever\ (?:we|you)\ can)\b
    | \bwhe(?:re|n)ever\ possible\b
    | ^{_OPENING} in\ (?:the\ )?future,?\ (?:please|use|do|make|run|ask)\b"""
)
_FOR_NOW = re.compile(
    r"""(?ix) \b(?:for\ now|right\ now|this\ time|today|yet|for\ this\ (?:one|task|change|fix|pr|branch)
    | in\ this\ (?:case|function|file|method|test|pr|branch|endpoint)|just\ this)\b"""
)
_POINTS_BACK = re.compile(
    r"(?i)\b(?:always|never|don't|not) \w+ (?:it|that|this|them|these|those)\b(?! (?:repo|project|codebase))"
)
_CORRECTING = re.compile(
    rf"""(?ix) ^{_OPENING}
      (?: do(?:n't|\ not)\ (?!know|think|worry)[\w`] | (?:stop|quit)\ \w+ing | avoid\b | prefer\b
        | no\ (?:need|more|\w+s)\b | you\ (?:forgot|keep|didn't|shouldn't|should\ not|were\ supposed)\b
        | i\ (?:told|asked)\ you\b | we\ (?:don't|do\ not|use)\b | (?:drop|skip|leave\ out|get\ rid\ of)\b
        | (?:use|run|write|put|keep|call)\b.*(?:\binstead\b|\brather\ than\b|\bnot\b) | too\ (?:many|much)\b )
    | ^(?:no|nope|again)[,.!:]\ [\w`] | ^\S+(?:\ \S+){{0,3}},\ not\ \S+\W*$"""
)
_CLAUSE = re.compile(r"(?i),? (?:and then|and also|and|then|also) |[,;] ")
_POLITE = re.compile(
    rf"(?ix)^{_OPENING}(?:(?:can|could|would)\ (?:you|we)\ |let'?s\ |now\ |then\ |also\ |please\ )*"
)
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
    if event.speaker != "user" or event.kind != "turn" or len(text) > _TYPED_CHARS or _DOCUMENT.search(text):
        return []
    lines = (line.lstrip("-*0123456789.) ") for line in _PASTED.sub("\n", text).splitlines())
    every = (each.strip() for line in lines for each in prose.sentences(line))
    return [each for each in every if len(each) <= _SENTENCE_CHARS and words_of(each)]


def _steps_asked(sentence: str) -> Iterator[str]:
    """Yield each short order in a sentence, even one that is put as "can you…?"."""
    for clause in _CLAUSE.split(sentence):
        order = _POLITE.sub("", clause).rstrip("?.! ")
        is_step = speech.orders(order) and not (_A_TASK_ITSELF.search(order) or _OF_ONE_TASK.search(order))
        if is_step and 1 < len(words_of(order)) <= _STEP_TERMS:
            yield order


def sightings(events: Sequence[Event]) -> Iterator[Sighting]:
    for event in events:
        for sentence in _own_sentences(event):
            is_statement = not speech.is_question(sentence) and not _FOR_NOW.search(sentence)
            if is_statement and _STANDING.search(sentence) and not _POINTS_BACK.search(sentence):
                yield Sighting.of(event, "rule", event.about, sentence)
            elif is_statement and (_CORRECTING.search(sentence) or event.about.lower().startswith("bash")):
                yield Sighting.of(event, "correction", event.about, sentence)
            else:
                yield from (Sighting.of(event, "request", "", each) for each in _steps_asked(sentence))
