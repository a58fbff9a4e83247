"""Telling the episodes that `resume` has found: each once, and more fully than a prompt's pack does."""

from collections.abc import Sequence

from msgspec.structs import replace

from afterword.core.results import Hit
from afterword.episodes import quote_picker, retellings, speech, stories
from afterword.episodes.records import Episode
from afterword.recall.retrieval import Retriever
from afterword.recall.screen import Screen

_RESULT_TOKENS = 200


def in_full(retriever: Retriever, hits: Sequence[Hit]) -> list[Hit]:
    """Return the hits with one telling of each episode in place of its passages. A mere request goes."""
    screen, told = Screen(retriever.snapshot, retriever.standing), dict[str, Hit]()
    for hit in hits:
        row = retriever.snapshot.row_of(hit.id) if hit.host else None
        if row is None or not (episode := retriever.snapshot.episode(row)):
            told.setdefault(hit.id, hit)
        elif episode.id not in told and (whole := _telling(screen.standing_part(episode), hit)):
            told[episode.id] = whole
        elif episode.id in told and not _is_request(hit) and hit.text not in told[episode.id].text:
            told.setdefault(hit.id, hit)
    return list(told.values())


def _is_request(hit: Hit) -> bool:
    is_prompt = hit.kind == "turn" and hit.author == "user"
    return is_prompt and not speech.sets_rule(hit.text) and speech.asks(hit.text)


def _telling(episode: Episode, hit: Hit) -> Hit | None:
    """Return an episode's story around the passage that was found, or around its ending for a request."""
    if hit.outcome is not None and episode.retelling:
        return hit
    results, score = stories.results(episode), stories.finale(episode)
    own = [quote for quote in results if quote.event == hit.id] or quote_picker.matching(episode, hit)
    leads = results if _is_request(hit) else own or results
    if not leads:
        return None if _is_request(hit) else hit
    more = sorted(results, key=score, reverse=True)
    story = stories.around(episode, max(leads, key=score), score, _RESULT_TOKENS, more)
    is_longer = len(story.text) > len(hit.text) or _is_request(hit)
    return replace(stories.as_hit(episode, story), caveat=hit.caveat) if is_longer else hit


def told_once(hits: list[Hit]) -> list[Hit]:
    """Return the hits with each result that a model wrote once, and without the passage that it replaces."""
    retold = [hit for hit in hits if hit.author == retellings.AUTHOR and hit.outcome]
    firsts = {hit.text: hit for hit in reversed(retold)}.values()
    replaced = {hit.id for hit in retold}
    return [hit for hit in hits if hit in firsts or hit.id not in replaced]
