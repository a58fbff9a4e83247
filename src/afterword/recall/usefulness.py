"""The estimate of whether an episode's result would help with a prompt, in the conversation as it stands.

It is a logistic regression over named signs. A new sign is an entry in `signs` and a weight in weights.json.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from afterword.core.results import Hit
from afterword.episodes import speech
from afterword.episodes.prose import code_share
from afterword.episodes.records import Episode, Quote, is_trunk
from afterword.language.analyser import terms
from afterword.language.subjects import subject
from afterword.language.vocabulary import STOP
from afterword.recall.audience import Heard
from afterword.recall.question import Question
from afterword.recall.verdict import SPEAK
from afterword.recall.weights import Weights

_SHORT_CHARS = 300
_FAMILIAR_SHARE = 0.7
_PASTED_TERMS = 12
_FRESH, _DAY = timedelta(hours=3), timedelta(1)


@dataclass(frozen=True)
class Occasion:
    """A prompt in its conversation."""

    prompt: str
    question: Question
    heard: Heard
    branch: str
    now: datetime

    @cached_property
    def telling(self) -> dict[str, float]:
        """How much each of the prompt's terms says of its subject."""
        weights = zip(self.question.terms, self.question.telling.tolist(), strict=True)
        return {term: weight for term, weight in weights if term in self.terms}

    @cached_property
    def terms(self) -> frozenset[str]:
        return subject(self.prompt[:20_000])

    @cached_property
    def substance(self) -> float:
        return max(sum(self.telling.values()) + self.question.unknown, 1e-6)

    def shared(self, some: Collection[str]) -> float:
        """Return the sum of `telling` over the prompt's terms that are among the given terms."""
        return sum(weight for term, weight in self.telling.items() if term in some)

    def has(self, quote: Quote) -> bool:
        """Return whether a long quote is in the prompt already, as a pasted plan or review is."""
        return len(quote.terms) >= _PASTED_TERMS and len(quote.terms - self.terms) < 0.1 * len(quote.terms)

    def falls_under(self, rule: Quote) -> bool:
        """Return whether most of a short prompt's words make up a good part of a rule's words.

        Everyday words count too.
        """
        asked, ruled = (set(terms(text[:_SHORT_CHARS])) - STOP for text in (self.prompt, rule.text))
        common = len(asked & ruled)
        return bool(self.terms & rule.terms) and common >= max(2, len(asked) / 2, len(ruled) / 4)

    @cached_property
    def is_follow_up(self) -> bool:
        """Whether the prompt is a reply or an order about what the conversation has already touched."""
        if not self.heard.prompts:
            return False
        familiar = self.shared(self.heard.among(self.telling)) / self.substance
        if speech.replies(self.prompt):
            return len(self.terms) < 2 or familiar > _FAMILIAR_SHARE / 2
        return not self.wonders and familiar > _FAMILIAR_SHARE

    @cached_property
    def wonders(self) -> bool:
        return speech.wonders(self.prompt[:_SHORT_CHARS])

    @cached_property
    def is_question(self) -> bool:
        """Whether the prompt is short and asks to be told something."""
        return len(self.prompt) < _SHORT_CHARS and speech.inquires(self.prompt)

    @cached_property
    def looks_back(self) -> bool:
        return speech.looks_back(self.prompt[:_SHORT_CHARS])

    @cached_property
    def is_document(self) -> bool:
        return speech.is_document(self.prompt)


@dataclass(frozen=True, slots=True)
class Key:
    """A passage that matches the prompt. It only finds an episode, whose result is what is handed over."""

    hit: Hit
    likeness: float
    """The confidence that the passage is about the same thing as the prompt."""
    cosine: float
    """How far the passage's cosine lies above the index's noise floor, or zero with no vectors."""


@dataclass(frozen=True, slots=True)
class Match:
    """An episode that a prompt has found."""

    episode: Episode
    lead: Quote
    """The quote that the episode's result is built around."""
    keys: Sequence[Key]
    own_key: Key | None
    """The key that is the lead's own passage, if any is."""
    margin: float
    """By how much the best key outscores that of any other episode. It is negative for all but the first."""

    @property
    def likeness(self) -> float:
        return max(key.likeness for key in self.keys)


def signs(occasion: Occasion, match: Match) -> dict[str, float]:
    """Return the value of each named sign of whether the match would help."""
    episode, lead = match.episode, match.lead
    is_apart = not (is_trunk(occasion.branch) or is_trunk(episode.branch))
    is_same_branch = is_apart and occasion.branch in episode.branches
    age = occasion.now - (episode.ended or occasion.now)
    likeness = min(max(match.likeness, 0.001), 0.999)
    return {
        "bias": 1,
        # How well it matches.
        "likeness": math.log(likeness / (1 - likeness)) / 4,
        "keys": math.log(len(match.keys)),
        "margin": min(max(match.margin, -3), 3),
        "cosine": 3 * match.own_key.cosine if match.own_key else 0,
        "request_share": occasion.shared(episode.topic) / occasion.substance,
        "result_shared": math.log1p(occasion.shared(lead.terms)),
        "episode_shared": math.log1p(occasion.shared(episode.terms)),
        "episode_size": math.log1p(len(episode.terms)),
        # What it has to tell.
        "names": code_share(lead.text),
        "final": len(episode.rounds) - lead.turn <= 2,
        "stale": not lead.acted and age > _DAY,
        "echo": len(lead.terms & occasion.terms) / max(len(lead.terms), 1),
        # Where and when it is offered.
        "same_branch": is_same_branch,
        "routine": (is_apart and not is_same_branch) * occasion.question.chore,
        "fresh": age < _FRESH,
        "opens": not occasion.heard.prompts,
        "wonders": occasion.wonders,
        "about_branch": "branch" in occasion.prompt[:_SHORT_CHARS].lower(),
        "document": occasion.is_document,
    }


def chance(found: Mapping[str, float], weights: Mapping[str, float]) -> float:
    """Return the probability that the weights give for these signs."""
    return 1 / (1 + math.exp(-sum(weight * found[name] for name, weight in weights.items())))


def confidence(occasion: Occasion, match: Match, weights: Weights, *, has_vectors: bool) -> float:
    """Return the confidence that a result is worth handing over.

    The result of work must be likely to help. What was only said needs only to be about the same thing as the
    prompt, and so does the answer to a direct question about the past.
    """
    episode, lead = match.episode, match.lead
    if lead.lasts and occasion.falls_under(lead):
        return max(match.likeness, SPEAK)
    if occasion.is_question and (occasion.looks_back or not occasion.heard.prompts or lead.lasts):
        least = match.likeness
    elif occasion.is_follow_up:
        return 0
    else:
        least = match.likeness * ((lead.lasts or episode.is_discussion) and not occasion.is_document)
    found = signs(occasion, match)
    helps = chance(found, (weights.hybrid if has_vectors else weights.text).usefulness)
    return max(least, helps, chance(found, weights.settled) * episode.is_negotiation)
