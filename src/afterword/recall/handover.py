"""The step from the passages that match a prompt, its keys, to the result of their episode."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from afterword.core.results import Hit
from afterword.episodes import quote_picker, stories
from afterword.episodes.records import PERSON, Episode, Quote
from afterword.language import amounts
from afterword.language.subjects import subject
from afterword.recall.usefulness import Key, Match, Occasion
from afterword.recall.verdict import SPEAK

_QUOTED_KEYS = 3
_FIRST_TOKENS, _OTHER_TOKENS = 290, 170
"""The token budget of the best episode, and that of any other."""
_FRAME_TOKENS = 90
"""The tokens that are set aside for the pack's fence and the hit's label."""


@dataclass(frozen=True, slots=True)
class Result:
    """An episode's result as a hit, with the match that it came from."""

    hit: Hit
    match: Match
    told: Episode
    """The episode with only the quotes that the hit rests on."""


def _ranks(episode: Episode, keys: Sequence[Key], matched: Mapping[Quote, Key]) -> dict[Quote, float]:
    """Return how well each quote matches, by its key's rank. A reply does nearly as well as its prompt."""
    by_event = {key.hit.id: 1 / place for place, key in enumerate(keys, 1)}
    ranks = {q: 0.9 * by_event.get(episode.rounds[q.turn].prompt, 0) for q in episode.quotes}
    return ranks | {q: max(by_event[key.hit.id], ranks.get(q, 0)) for q, key in matched.items()}


def _room(episode: Episode, margin: float, rivals: Sequence[Key]) -> int:
    """Return how many tokens an episode's result may take.

    A rule must come whole, so a negotiation may fill the pack, unless another episode needs a share.
    """
    if episode.is_negotiation and all(key.likeness < SPEAK for key in rivals):
        return sys.maxsize
    return _FIRST_TOKENS if margin >= 0 else _OTHER_TOKENS


def _asks_for_detail(occasion: Occasion, episode: Episode, lead: Quote) -> bool:
    """Return whether the prompt is a question about something in the lead that the model's result lacks."""
    if not (occasion.is_question and episode.retelling):
        return False
    details = lead.terms - episode.topic
    return 2 * occasion.shared(details & subject(episode.retelling.text)) < occasion.shared(details)


def result_of(
    occasion: Occasion, episode: Episode, keys: Sequence[Key], rivals: Sequence[Key], tokens: int
) -> Result | None:
    """Return the parts of an episode that bear on the prompt, if it has a result. Keys come best first.

    `rivals` are the keys of the other episodes that the prompt has found.
    """
    matched = {q: key for key in keys[:_QUOTED_KEYS][::-1] for q in quote_picker.matching(episode, key.hit)}
    results = stories.results(episode)
    leads = [*results, *(quote for quote in matched if quote.source != PERSON)]
    if occasion.is_question:
        # A report of a fault reads like a fact, but has little in it that a question about that fault lacks.
        stated = (quote for quote in (*episode.quotes, *matched) if quote.states)
        leads += [quote for quote in stated if len(quote.terms - occasion.terms) >= 2]
    if not (leads := [quote for quote in leads if not occasion.has(quote)]):
        return None
    most = max(*(occasion.shared(quote.terms) for quote in leads), 0.5)
    ranks, by_rank = _ranks(episode, keys, matched), 3 if occasion.is_question else 1

    def score(quote: Quote) -> float:
        return quote_picker.worth(quote) + occasion.shared(quote.terms) / most + by_rank * ranks.get(quote, 0)

    lead, *others = sorted(dict.fromkeys(leads[::-1]), key=score, reverse=True)
    endings = [quote for quote in results if not occasion.has(quote)]
    more = [*sorted(endings, key=stories.finale(episode))[-1:], *(q for q in others if q in matched)]
    margin = keys[0].hit.score - max((key.hit.score for key in rivals), default=0)
    room = min(tokens - _FRAME_TOKENS, _room(episode, margin, rivals))
    if episode.is_discussion:
        beside = (quote for quote in episode.quotes if quote.turn == lead.turn and occasion.is_question)
        more = [quote for quote in beside if any(amount for _, amount in amounts.pieces(quote.text))]
    story = stories.around(episode, lead, score, room, more)
    told = replace(episode, retelling=None) if _asks_for_detail(occasion, episode, lead) else episode
    hit = replace(stories.as_hit(told, story), score=keys[0].hit.score)
    quotes = tuple(
        each for each in told.quotes if told.retelling or each.event in story.events or each == lead
    )
    return Result(hit, Match(episode, lead, keys, matched.get(lead), margin), replace(told, quotes=quotes))
