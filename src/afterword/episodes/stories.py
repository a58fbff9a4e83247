"""Stories, which tell an episode in a few quotes: the lead, which matters most, and what later changed it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from afterword.core.results import Hit
from afterword.core.text import count_tokens
from afterword.episodes import prose, retellings
from afterword.episodes.quote_picker import worth
from afterword.episodes.records import ANSWER, PERSON, Episode, Quote, Title
from afterword.language.subjects import subject

Score = Callable[[Quote], float]
Stands = Callable[[str, str], bool]
"""A function that takes an event's id and words from that event, and says whether they may still be shown."""

LINE = "episode"
"""The kind of a hit that only names an episode."""
_SHORT_CHARS = 250
"""A passage of fewer characters is followed by the next one from its event."""
_LEAD_INS = {
    "commit": "Commit",
    "pull-request": "Pull request",
    "plan": "From its plan",
    "report": "A subagent's report",
}
_POSING = re.compile(r"(?im)^(?=[ \t>*-]{0,8}(?:the user (?:then )?said\b|user:))")
_LEAD_IN_TOKENS = 10
_REPEATED = 0.6
"""With this share of its terms in another quote, a quote adds too little."""
_GIST_CHARS = 300


@dataclass(frozen=True, slots=True)
class Story:
    """The text that tells an episode, and the quote that it is built around."""

    lead: Quote
    text: str
    events: list[str]
    """The ids of the events that the text quotes."""


def standing_part(episode: Episode, stands: Stands) -> Episode:
    """Return the episode without the words that have been forgotten, replaced or erased since."""
    title, named = (
        t if stands(t.event, t.whole) else Title() for t in (episode.title, episode.session_title)
    )
    return replace(
        episode,
        title=title,
        session_title=named,
        edits={file: id for file, id in episode.edits.items() if stands(id, file)},
        quotes=tuple(q for q in episode.quotes if stands(q.event, q.text)),
    )


def results(episode: Episode) -> list[Quote]:
    """Return the quotes that can stand by themselves. A request, or a remark on the work in hand, can't."""
    return [quote for quote in episode.quotes if quote.source != PERSON or quote.lasts]


def _amendments(episode: Episode, lead: Quote) -> Iterator[Quote]:
    """Yield what the person changed or laid down after the lead, the latest first, and how that ended."""
    later = [quote for quote in episode.quotes if quote.turn > lead.turn]
    changes = [quote for quote in later if (quote.corrects and quote.states) or quote.lasts or quote.reverses]
    changes = [q for q in changes if q.turn <= lead.turn + 2 or len(q.terms & lead.terms) >= 2]
    for change in changes[::-1]:
        yield change
        endings = [quote for quote in later if quote.turn == change.turn and quote.source != PERSON]
        if change is changes[-1] and (ending := max(endings, key=worth, default=None)) and ending.acted:
            yield ending


def _thread(episode: Episode, score: Score) -> list[Quote]:
    """Return all of a negotiation: what the person settled, then what they replied to, then the rest."""
    settling = [quote for quote in episode.quotes if quote.source == PERSON and not quote.asks]
    answered = {quote.turn - 1 for quote in settling}

    def need(quote: Quote) -> tuple[int, float]:
        is_answered = quote.turn in answered and not quote.asks
        return 2 + quote.corrects if quote in settling else is_answered, score(quote)

    return sorted(episode.quotes, key=need, reverse=True)


def _cost(quote: Quote) -> int:
    return count_tokens(quote.text) + _LEAD_IN_TOKENS


def _chosen(episode: Episode, lead: Quote, score: Score, tokens: int, more: Sequence[Quote]) -> list[Quote]:
    """Return the lead and what belongs with it, in order. The lead never comes without its last amendment."""
    amendments = list(_amendments(episode, lead))
    kept = [lead, *amendments[:1]]
    rest = amendments[1:]
    if episode.is_negotiation:
        rest += _thread(episode, score)
    elif lead.source == PERSON:
        rest += [quote for quote in episode.quotes if quote.states and 0 < abs(quote.turn - lead.turn) <= 2]
    elif len(lead.text) < _SHORT_CHARS:
        rest += [q for q in episode.quotes if q.event == lead.event and q.place == lead.place + 1]
    if lead.turn and not episode.is_negotiation:  # the title has the first question
        rest += [quote for quote in episode.quotes if quote.asks and quote.turn == lead.turn]
    tokens -= sum(map(_cost, kept))
    for quote in (*rest, *more):
        is_new = all(len(quote.terms & other.terms) < _REPEATED * len(quote.terms) for other in kept)
        if quote not in kept and (is_new or quote in rest) and _cost(quote) <= tokens:
            kept.append(quote)
            tokens -= _cost(quote)
    order = episode.turns
    return sorted(kept, key=lambda quote: (order.index(quote.event), quote.place))


def _lead_in(quote: Quote, before: Quote | None, *, is_discussion: bool) -> str:
    if before and before.event == quote.event:
        return ""
    if is_discussion:
        return "User: " if quote.source == PERSON else "Agent: "
    name = "Only proposed" if quote.proposes else _LEAD_INS.get(quote.source, "")
    if quote.source == PERSON:
        name = "The user then said" if before else "The user said"
    if before:
        return f"{name or 'Then'} ({quote.event}): "
    return f"{name}: " if name else ""


def _unposed_text(quote: Quote) -> str:
    """Return a quote's text, marked so that an agent's line can't pose as the person's words."""
    return quote.text if quote.source == PERSON else _POSING.sub("(The agent wrote:) ", quote.text)


def _text(episode: Episode, quotes: Sequence[Quote]) -> str:
    if len(quotes) == 1 and quotes[0].source == PERSON:
        return quotes[0].text
    pairs = zip(quotes, [None, *quotes], strict=False)
    is_discussion = episode.is_discussion and any(quote.source == PERSON for quote in quotes)
    lines = (
        _lead_in(quote, before, is_discussion=is_discussion) + _unposed_text(quote) for quote, before in pairs
    )
    return "\n".join(lines)


def around(episode: Episode, lead: Quote, score: Score, tokens: int, more: Sequence[Quote] = ()) -> Story:
    """Return the story of an episode around the quote `lead`.

    It has as many of the quotes that belong with the lead, and then of `more`, as fit in `tokens`.
    """
    quotes = _chosen(episode, lead, score, tokens, more)
    return Story(lead, _text(episode, quotes), list(dict.fromkeys(quote.event for quote in quotes)))


def finale(episode: Episode) -> Score:
    """Return a function that scores how well a quote tells the ending. A later quote counts for more."""
    last = max((quote.turn for quote in results(episode)), default=0)
    return lambda q: worth(q) + 0.4 * (q.event == episode.title.event) - 0.1 * min(last - q.turn, 5)


def ending(episode: Episode, tokens: int) -> Story | None:
    """Return the story of how an episode ended, for a reader who has asked nothing in particular."""
    if not (leads := results(episode)):
        return None
    lead = max(leads[::-1], key=(score := finale(episode)))
    closing = [q for q in leads if q.source == ANSWER and not q.place and q.turn >= lead.turn]
    is_written_up = lead.source in ("commit", "pull-request")
    return around(episode, lead, score, tokens, [] if is_written_up else closing[-1:])


def gist(episode: Episode) -> Story | None:
    """Return how an episode ended in a sentence or two, from a result that nothing changed afterwards."""
    final = [q for q in results(episode) if not (q.proposes or next(_amendments(episode, q), None))]
    if not (lead := max(final[::-1], key=finale(episode), default=None)):
        return None
    text, title = "", subject(episode.title.text)
    for sentence in prose.sentences(lead.text):
        if len(text) + len(sentence) > _GIST_CHARS and text:
            break
        if text or not subject(sentence) <= title:
            text = f"{text} {sentence}".lstrip()
    return Story(lead, _text(episode, [replace(lead, text=text)]), [lead.event]) if text else None


def _state(episode: Episode, state: str) -> str:
    if not state and episode.state == "committed" and episode.commits:
        return f"committed {episode.commits[-1][:7]}"
    return state or episode.state


def outcome(episode: Episode, state: str = "") -> str:
    """Return an episode's state and files, in a few words. `state` is what git says, if git was asked."""
    more = f" and {len(episode.files) - 1} more" if len(episode.files) > 1 else ""
    file = "/".join(episode.files[0].split("/")[-3:]) if episode.files else ""
    return "; ".join(filter(None, (_state(episode, state), episode.pull_request, file + more)))


def _retold(episode: Episode, hit: Hit) -> Hit:
    """Return the hit with the model's result in place of its text, if there is one, and labelled so."""
    if not episode.retelling:
        return hit
    return replace(
        hit,
        text=_POSING.sub("(The model wrote:) ", episode.retelling.text),
        author=retellings.AUTHOR,
        outcome="; ".join(filter(None, (episode.retelling.label, hit.outcome))),
    )


def as_hit(episode: Episode, story: Story, state: str = "") -> Hit:
    """Return a story as a hit with the id of the lead's event.

    A fact that the person stated gets no title, because it needs no introduction. The person's own words
    never give way to a model's.
    """
    lead = story.lead
    is_fact = lead.source == PERSON and story.text == lead.text
    hit = Hit(
        id=lead.event,
        kind=lead.source if lead.source in _LEAD_INS else "turn",
        text=story.text,
        title="" if is_fact else episode.title.text,
        author="user" if lead.source == PERSON else "assistant",
        at=lead.at,
        session=episode.session,
        source_id=lead.source_id,
        host=episode.host,
        branch=episode.branch or None,
        outcome=None if is_fact else outcome(episode, state),
        score=1,
    )
    return hit if lead.source == PERSON else _retold(episode, hit)


def as_line(episode: Episode, state: str = "", here: str = "", story: Story | None = None) -> Hit:
    """Return a hit that names the episode, with few words or none. Its branch is left out if it is `here`."""
    hit = Hit(
        id=episode.id,
        kind=LINE,
        text=story.text if story else "",
        title=episode.title.text,
        at=episode.ended,
        session=episode.session,
        branch=episode.branch if episode.branch not in ("", here) else None,
        outcome=_state(episode, state),
        score=1,
    )
    return _retold(episode, hit) if story and story.lead.source != PERSON else hit
