"""Whether the result of an episode would help with a prompt, in the conversation as it stands.

A logistic model over named signs. A new sign is an entry in `signs` and a weight in weights.json.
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

_SHORT = 300
_FAMILIAR = 0.7
_PASTED = 12
_NEAR = 0.3
_AMENDING = 0.15
"""The share of a later episode's terms that it must have in common with one that it amends."""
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
        return sum(weight for term, weight in self.telling.items() if term in some)

    def has(self, quote: Quote) -> bool:
        """Whether a long passage is in the prompt already, as a pasted plan or review is."""
        return len(quote.terms) >= _PASTED and len(quote.terms - self.terms) < 0.1 * len(quote.terms)

    def falls_under(self, rule: Quote) -> bool:
        """Whether most of a short prompt's words are a good part of a rule's. Everyday words count too."""
        asked, ruled = (
            {t for t in terms(text[:_SHORT]) if t not in STOP} for text in (self.prompt, rule.text)
        )
        common = len(asked & ruled)
        return bool(self.terms & rule.terms) and common >= max(2, len(asked) / 2, len(ruled) / 4)

    @cached_property
    def is_follow_up(self) -> bool:
        """Whether it is a reply or an order about what the conversation has already touched."""
        if not self.heard.prompts:
            return False
        familiar = self.shared(self.heard.among(self.telling)) / self.substance
        if speech.replies(self.prompt):
            return len(self.terms) < 2 or familiar > _FAMILIAR / 2
        return not self.wonders and familiar > _FAMILIAR

    @cached_property
    def wonders(self) -> bool:
        return speech.wonders(self.prompt[:_SHORT])

    @cached_property
    def is_about_branch(self) -> bool:
        return "branch" in self.prompt[:_SHORT].lower()

    @cached_property
    def is_question(self) -> bool:
        """Whether it is short and wants to be told something."""
        return len(self.prompt) < _SHORT and speech.inquires(self.prompt)

    @cached_property
    def looks_back(self) -> bool:
        return speech.looks_back(self.prompt[:_SHORT])

    @cached_property
    def is_document(self) -> bool:
        return speech.is_document(self.prompt)


@dataclass(frozen=True, slots=True)
class Key:
    """A passage that matches the prompt."""

    hit: Hit
    likeness: float
    """The confidence that it is about the same thing."""
    cosine: float
    """How far its vector's likeness lies above the store's noise floor; zero with no vectors."""


@dataclass(frozen=True, slots=True)
class Match:
    """An episode that a prompt has found."""

    episode: Episode
    lead: Quote
    keys: Sequence[Key]
    own_key: Key | None
    """The key that is the lead's own passage, if any is."""
    margin: float
    """By how much its best key outranks that of any other episode. It is negative for all but the first."""

    @property
    def likeness(self) -> float:
        return max(key.likeness for key in self.keys)


def signs(occasion: Occasion, match: Match) -> dict[str, float]:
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
        "about_branch": occasion.is_about_branch,
        "document": occasion.is_document,
    }


def chance(found: Mapping[str, float], weights: Mapping[str, float]) -> float:
    return 1 / (1 + math.exp(-sum(weight * found[name] for name, weight in weights.items())))


def confidence(occasion: Occasion, match: Match, weights: Weights, *, has_vectors: bool) -> float:
    """Return how sure it is that a result is worth speaking for.

    Work must be likely to help. What was only said needs only to be about the same thing, and so does
    the answer to a direct question about the past.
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


def _takes_up(later: Episode, earlier: Episode) -> bool:
    is_later = bool(later.started and earlier.ended and later.started >= earlier.ended)
    return is_later and len(later.terms & earlier.terms) >= max(2, _AMENDING * len(later.terms))


def corrects(later: Episode, earlier: Episode) -> bool:
    """Whether a later episode on the same subject opens by rejecting what was done."""
    return (speech.rejects(later.request) or speech.undoes(later.request)) and _takes_up(later, earlier)


def _may_amend(later: Episode, earlier: Episode) -> bool:
    adds = earlier.is_negotiation and any(quote.states for quote in later.quotes)
    return corrects(later, earlier) or (adds and _takes_up(later, earlier))


def with_companions(matches: Sequence[Match], confidences: Sequence[float]) -> list[float]:
    """Lift what should come along once a pack speaks at all.

    That is a later episode that may amend one, and a change that falls only a little short.
    """
    spoken = [match.episode for match, sure in zip(matches, confidences, strict=True) if sure >= SPEAK]

    def comes_along(match: Match, sure: float) -> bool:
        is_near = bool(spoken) and match.lead.acted and sure >= _NEAR
        return is_near or any(_may_amend(match.episode, each) for each in spoken)

    pairs = zip(matches, confidences, strict=True)
    return [max(sure, SPEAK) if comes_along(match, sure) else sure for match, sure in pairs]
