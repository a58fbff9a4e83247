"""From the passages that match a prompt to the result of their episode."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from afterword.episodes import quoting, telling
from afterword.episodes.records import Episode, Quote
from afterword.model.results import Hit
from afterword.recall.usefulness import Match, Occasion

_WORK_TOKENS = 300
"""A negotiation may take all that the pack has instead, as a rule must come whole."""
_FRAME_TOKENS = 90


@dataclass(frozen=True, slots=True)
class Key:
    """A passage that matches the prompt."""

    hit: Hit
    likeness: float


@dataclass(frozen=True, slots=True)
class Result:
    hit: Hit
    match: Match


def _passages(episode: Episode, keys: Sequence[Key]) -> Iterator[Quote]:
    """A direct question may be answered by any part of what was said, and not only by how it ended."""
    quoted = {quote.event: quote for quote in episode.quotes}
    for key in keys[:2]:
        if known := quoted.get(key.hit.id):
            yield from quoting.more_like(known, key.hit.text)


def _matched(episode: Episode, keys: Sequence[Key]) -> dict[str, float]:
    """Return how well each event matches, by its rank. A reply does nearly as well as its prompt."""
    ranks = {key.hit.id: 1 / place for place, key in reversed(list(enumerate(keys, 1)))}
    replies = (
        quote for quote in episode.quotes if episode.prompts[quote.turn] in ranks.keys() - {quote.event}
    )
    return ranks | {
        q.event: max(0.9 * ranks[episode.prompts[q.turn]], ranks.get(q.event, 0)) for q in replies
    }


def result_of(
    occasion: Occasion, episode: Episode, keys: Sequence[Key], margin: float, tokens: int
) -> Result | None:
    """Return the part of an episode that bears on the prompt, if it has a result. Keys come best first."""
    leads = telling.results(episode)
    if occasion.is_question:
        # A report of a fault reads like a fact, but has little in it that a question about that fault lacks.
        more = (*(quote for quote in episode.quotes if quote.states), *_passages(episode, keys))
        leads += [quote for quote in more if len(quote.terms - occasion.terms) >= 2]
    if not leads:
        return None
    most = max(*(occasion.shared(quote.terms) for quote in leads), 0.5)
    matched = _matched(episode, keys)
    by_words, by_rank = (1, 3) if occasion.is_question else (0.8, 0.4)

    def score(quote: Quote) -> float:
        shared = occasion.shared(quote.terms) / most
        return quoting.worth(quote) + by_words * shared + by_rank * matched.get(quote.event, 0)

    lead = max(leads[::-1], key=score)
    room = tokens - _FRAME_TOKENS
    told = telling.around(episode, lead, score, room if episode.is_negotiation else min(room, _WORK_TOKENS))
    hit = replace(telling.as_hit(episode, told), score=keys[0].hit.score)
    likeness = max(key.likeness for key in keys)
    return Result(hit, Match(episode, lead, likeness, len(keys), lead.event in matched, margin))
