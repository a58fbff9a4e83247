"""The choice of the passages of an episode that say how it ended."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from afterword.core.records import Event
from afterword.core.results import Hit
from afterword.core.text import is_acknowledgement, one_line
from afterword.episodes import prose, speech
from afterword.episodes.boundaries import Exchange
from afterword.episodes.records import ANSWER, ASIDE, PERSON, Episode, Quote, Round
from afterword.language.subjects import subject

_MAX_QUOTES = 48
_MAX_FILES = 40
_ELSEWHERE = 99
"""The `place` of a passage that a prompt matched, but that is not among the episode's stored quotes."""
_LEAST_TERMS = 5
_PASSAGES = {
    ANSWER: 5,
    ASIDE: 1,
    "commit": 2,
    "pull-request": 2,
    "plan": 1,
    "report": 2,
    "recap": 1,
    "compaction": 2,
}
"""How many passages are kept from the start of each source."""
_SPOKEN_CHARS = 500
"""A longer prompt is mostly pasted, and only the rules that it sets are the person's."""
_WORTH = {"commit": 0.6, "pull-request": 0.6, ANSWER: 0.5, "plan": 0.5, "recap": 0.2, ASIDE: 0.1}


def worth(quote: Quote) -> float:
    """Return how well a passage tells a result, whatever is asked: from about 0 to 1.5."""
    substance = min(len(quote.terms), 25) / 50
    faults = 0.1 * min(quote.place, 3) + 0.3 * quote.proposes - quote.clarity
    of_source = _WORTH.get(quote.source, 0.7 * quote.lasts)
    return of_source + substance + 0.35 * quote.explains + 0.1 * quote.acted - faults


def _clarity(text: str, *, is_done: bool) -> float:
    names = max(prose.code_share(text) - 0.2, 0)
    return -round(names + 0.25 * prose.leans_back(text) + 0.2 * (not is_done and prose.proposes(text)), 2)


def _quote(event: Event | Hit, source: str, number: int, text: str, place: int = 0, **marks: bool) -> Quote:
    return Quote(
        event=event.id,
        source_id=event.source_id,
        at=event.at,
        source=source,
        turn=number,
        place=place,
        text=text,
        terms=subject(text),
        clarity=_clarity(text, is_done=marks.get("acted", False) or source == PERSON),
        explains=prose.explains(text),
        **marks,
    )


def _is_remark(exchange: Exchange, words: str) -> bool:
    """Return whether the person only told the agent something.

    A report of a fault is no remark, and is recognised by the work or the explanation that it gets.
    """
    if speech.asks(words) or exchange.used_tools or (exchange.prompt and exchange.prompt.about):
        return False
    answer = exchange.last_words
    return not (prose.explains(answer) and any(map(prose.explains, prose.passages(answer))))


def _of_person(exchange: Exchange, number: int, *, opens: bool, is_discussion: bool) -> Iterator[Quote]:
    """Yield the quote of the person's words in an exchange, if they are worth one.

    From the opening request, only the facts are kept. A later prompt is kept whole if it settles anything.
    """
    words = exchange.words
    if not exchange.prompt or speech.is_document(words):
        return
    if len(words) > _SPOKEN_CHARS * (2 if is_discussion else 1):
        rules = filter(speech.sets_rule, prose.sentences(words.partition("```")[0][:2000]))
        words = one_line(" ".join(rules), _SPOKEN_CHARS)
    facts = speech.facts(words)
    if opens and exchange.edited and not (speech.declares(facts) or speech.sets_rule(facts)):
        facts = ""
    corrects = not opens and speech.corrects(words)
    is_reply = not opens and not all(map(speech.is_question, prose.sentences(words)))
    text = words if is_reply or corrects else facts
    if is_discussion and not text and words:
        yield _quote(exchange.prompt, PERSON, number, one_line(words, _SPOKEN_CHARS // 2), asks=True)
    elif subject(text) or (is_discussion and is_reply):
        about = f"(to: {one_line(exchange.prompt.about, 160)}) " if exchange.prompt.about else ""
        text = about + " ".join(text.replace("```", "`").split())
        is_remark = bool(facts) and (is_discussion or not is_reply) and _is_remark(exchange, words)
        marks = {
            "states": bool(facts),
            "lasts": bool(facts) and (speech.sets_rule(facts) or is_remark),
            "corrects": corrects,
            "reverses": corrects and (speech.rejects(words) or speech.objects(words) or speech.undoes(words)),
        }
        yield _quote(exchange.prompt, PERSON, number, text, **marks)


def _from_agent(event: Event | Hit, source: str, number: int, text: str, place: int, round: Round) -> Quote:
    proposes = round.is_open and source in (ANSWER, ASIDE, "report") and prose.proposes(text)
    return _quote(event, source, number, text, place, proposes=proposes, acted=round.acted)


def matching(episode: Episode, hit: Hit) -> list[Quote]:
    """Return the quotes that tell what a matched passage tells, if anything in it may be quoted."""
    own = [quote for quote in episode.quotes if quote.event == hit.id]
    terms = subject(hit.text)
    if same := [quote for quote in own if 2 * len(quote.terms & terms) > min(len(quote.terms), len(terms))]:
        return same
    for number, round in enumerate(episode.rounds):
        if hit.id == round.prompt and own and own[0].source == PERSON and (facts := speech.facts(hit.text)):
            return [replace(own[0], text=facts, terms=subject(facts), place=_ELSEWHERE)]
        if hit.id in round.said:
            source = own[0].source if own else hit.kind if hit.kind in _PASSAGES else ASIDE
            passages = (each for each in prose.passages(hit.text) if len(subject(each)) >= _LEAST_TERMS)
            return [_from_agent(hit, source, number, each, _ELSEWHERE, round) for each in passages][:1]
    return []


def _sources(exchange: Exchange, *, was_built: bool) -> Iterator[tuple[Event, str, str]]:
    """Yield each event in which the agent may have written down a result, its source, and its text."""
    if exchange.prompt and was_built and speech.is_document(exchange.words):
        yield exchange.prompt, "plan", exchange.words[exchange.words.find("#") :]
    main = [event for event in exchange.events if not event.agent]
    last_call = max((place for place, event in enumerate(main) if event.tool), default=-1)
    said = [(place, event) for place, event in enumerate(main) if event.kind == "turn"]
    is_explained = any(prose.explains(event.text) for place, event in said if place > last_call)
    asides = [event for place, event in said if place < last_call and prose.explains(event.text)]
    for place, event in enumerate(main):
        if event.form in _PASSAGES and not event.declined:
            yield event, event.form, event.text
        elif event.kind == "turn" and place > last_call:
            yield event, ANSWER, event.text
        elif asides and event is asides[-1] and not is_explained:
            yield event, ASIDE, event.text


def _of_agent(
    exchanges: Sequence[Exchange], number: int, round: Round, *, is_discussion: bool
) -> Iterator[Quote]:
    was_built = any(each.edited for each in exchanges[number:])
    for event, source, text in _sources(exchanges[number], was_built=was_built):
        passages = prose.passages(text, keep_questions=is_discussion and number + 1 < len(exchanges))
        if source in (ASIDE, "report", "compaction"):
            fallback = [] if source == ASIDE else passages[:1]
            passages = [*filter(prose.explains, passages)] or fallback
        for place, passage in enumerate(passages[: _PASSAGES[source]]):
            if event.id in round.said and not is_acknowledgement(passage):
                yield _from_agent(event, source, number, passage, place, round)


def is_taken_back(exchange: Exchange, reply: Exchange) -> bool:
    """Return whether the person rejected an exchange's outcome, and the agent went on to replace it."""
    if exchange.last_words.endswith("?") and not exchange.edited:
        return False
    if speech.undoes(reply.words):
        return exchange.edited and reply.used_tools
    if speech.objects(reply.words) and exchange.files & reply.files:
        return True
    return speech.rejects(reply.words) and (reply.edited or not exchange.edited)


def _round(exchange: Exchange, reply: Exchange | None) -> Round:
    acted = exchange.edited or exchange.committed
    written = (each for each in exchange.events if not each.agent and not each.declined)
    said = [each.id for each in written if each.kind == "turn" or each.form in _PASSAGES]
    if exchange.prompt and speech.is_document(exchange.words):
        said.append(exchange.prompt.id)
    return Round(
        prompt=exchange.prompt.id if exchange.prompt else "",
        said=() if reply and is_taken_back(exchange, reply) else tuple(said),
        acted=acted,
        is_open=not (acted or (reply and speech.agrees(reply.words))),
        files=tuple(sorted(exchange.files)[:_MAX_FILES]),
    )


def rounds_of(exchanges: Sequence[Exchange]) -> tuple[Round, ...]:
    return tuple(map(_round, exchanges, [*exchanges[1:], None]))


def quotes_of(exchanges: Sequence[Exchange], rounds: Sequence[Round]) -> tuple[Quote, ...]:
    """Return an episode's best quotes, in the order in which they were said."""
    is_discussion = not any(exchange.used_tools for exchange in exchanges)
    first = next((exchange for exchange in exchanges if exchange.prompt), None)
    found: list[Quote] = []
    for number, exchange in enumerate(exchanges):
        found += _of_person(exchange, number, opens=exchange is first, is_discussion=is_discussion)
        found += _of_agent(exchanges, number, rounds[number], is_discussion=is_discussion)
    kept = set(sorted(found, key=lambda quote: (quote.source == PERSON, worth(quote)))[-_MAX_QUOTES:])
    return tuple(quote for quote in found if quote in kept)
