"""Whether the result of an episode would help with a prompt, in the conversation as it stands.

A logistic model over named signs. A new sign is an entry in `signs` and a weight in weights.json.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from afterword.episodes import speech
from afterword.episodes.prose import code_share
from afterword.episodes.quoting import worth
from afterword.episodes.records import PERSON, Episode, Quote, is_trunk
from afterword.language.subjects import subject
from afterword.model.results import Hit
from afterword.recall.audience import Heard
from afterword.recall.question import Question

_SHORT = 300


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

    def shared(self, terms: Collection[str]) -> float:
        return sum(weight for term, weight in self.telling.items() if term in terms)

    @cached_property
    def familiar(self) -> float:
        """The share of the prompt's subject that the conversation has already touched."""
        return self.shared(self.heard.among(self.telling)) / self.substance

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

    def known(self, terms: frozenset[str]) -> float:
        """Return the share of a passage's terms that the agent already has."""
        return len((terms & self.terms) | self.heard.among(terms)) / max(len(terms), 1)


@dataclass(frozen=True, slots=True)
class Key:
    """A passage that matches the prompt."""

    hit: Hit
    likeness: float
    """The confidence that it is about the same thing."""
    cosine: float
    """How far its vector's likeness lies above the store's noise floor; zero with no vectors."""
    tokens: float
    """The same, for the likeness of its tokens."""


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
    episode, lead, question = match.episode, match.lead, occasion.question
    title = subject(episode.title.text)
    names = subject(" ".join(file.rpartition("/")[2] for file in episode.files))
    is_apart = not (is_trunk(occasion.branch) or is_trunk(episode.branch))
    hours = (occasion.now - episode.ended).total_seconds() / 3600 if episode.ended else 0
    likeness = min(max(match.likeness, 0.001), 0.999)
    return {
        "bias": 1,
        "likeness": math.log(likeness / (1 - likeness)) / 4,
        "keys": math.log(len(match.keys)),
        "keyed": bool(match.own_key),
        "cosine": 3 * max(key.cosine for key in match.keys),
        "tokens": 3 * max(key.tokens for key in match.keys),
        "own_cosine": 3 * match.own_key.cosine if match.own_key else 0,
        "own_tokens": 3 * match.own_key.tokens if match.own_key else 0,
        "own_likeness": match.own_key.likeness if match.own_key else 0,
        "aside": lead.source == "aside",
        "last_turns": len(episode.rounds) - lead.turn <= 2,
        "margin": min(max(match.margin, -3), 3),
        "whole_shared": math.log1p(occasion.shared(episode.terms)),
        "whole_share": occasion.shared(episode.terms) / occasion.substance,
        "size": math.log1p(len(episode.terms)) / 4,
        "edits": bool(episode.files),
        "commit": lead.source in ("commit", "pull-request"),
        "plan": lead.source == "plan",
        "answer": lead.source == "answer",
        "code": code_share(lead.text),
        "fresh": hours < 3,
        "depth": math.log1p(occasion.heard.prompts),
        "reply": speech.replies(occasion.prompt),
        "request_share": occasion.shared(episode.topic) / occasion.substance,
        "title_named": len(title & occasion.terms) / max(len(title), 1),
        "result_share": occasion.shared(lead.terms) / occasion.substance,
        "result_shared": math.log1p(occasion.shared(lead.terms)),
        "files_shared": math.log1p(occasion.shared(names)),
        "same_branch": is_apart and occasion.branch in episode.branches,
        "other_branch": is_apart and occasion.branch not in episode.branches,
        "age": math.log1p(min(max(hours, 0), 24 * 14)) / 4,
        "opens": not occasion.heard.prompts,
        "familiar": occasion.familiar,
        "known": occasion.known(lead.terms),
        "document": occasion.is_document,
        "document_known": occasion.is_document * len(title & occasion.terms) / max(len(title), 1),
        "substance": math.log1p(occasion.substance),
        "chore": question.chore,
        "question": occasion.is_question,
        "looks_back": occasion.looks_back,
        "worth": worth(lead),
        "explains": lead.explains,
        "acted": lead.acted,
        "proposes": lead.proposes,
        "person": lead.source == PERSON,
        "lasts": lead.lasts,
        "discussion": episode.is_discussion,
        "negotiation": episode.is_negotiation,
        "clarity": lead.clarity,
    }


def chance(found: Mapping[str, float], weights: Mapping[str, float]) -> float:
    return 1 / (1 + math.exp(-sum(weight * found[name] for name, weight in weights.items())))


def confidence(occasion: Occasion, match: Match, weights: Mapping[str, float]) -> float:
    """A stated fact, a discussion, and the answer to a direct question need only be about the same thing."""
    fitted = chance(signs(occasion, match), weights)
    is_asked = occasion.is_question and (occasion.looks_back or not occasion.heard.prompts)
    is_settled = (match.lead.lasts or match.episode.is_discussion) and not occasion.is_document
    is_follow_up = occasion.familiar > 0.7
    return max(fitted, match.likeness) if is_asked or (is_settled and not is_follow_up) else fitted
