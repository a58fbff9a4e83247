"""Gathering what bears on the task that `resume` is given.

The caller has asked for it, so the search reaches further than it does for a prompt's pack.
"""

import re
from collections.abc import Iterator
from datetime import datetime

from afterword.continuity import threads
from afterword.core.results import Hit
from afterword.episodes import prose, retellings, speech, stories
from afterword.home.call import Call
from afterword.language.subjects import subject
from afterword.memories.lookup import Lookup
from afterword.recall import dates, selection
from afterword.recall.audience import Audience
from afterword.recall.board import Board, BoardItem
from afterword.recall.briefing import DEAD_ENDS, DECISIONS, RELEVANT, Section
from afterword.recall.filters import Search
from afterword.recall.leaders import Found
from afterword.recall.retrieval import Retriever
from afterword.recall.screen import Screen

_DIRECT_HITS = 8
_FOLLOWED = 3
"""How many of the best hits have their links and names followed, and how many names in each."""
_NEAR = 15
"""How many search hits, or latest checkpoints, are compared with the task."""
_RARE_FREQUENCY = 5
"""A term is rare if at most this many passages hold it."""
_RESULT_TOKENS = 200
_WIKILINK = re.compile(r"\[\[([^\]|#\n]{1,100})")
_MEASURE = re.compile(r"(?i)\bhow \w+")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][\w-]{2,}")


def _in_period(board: Board, period: dates.Period) -> Iterator[Hit]:
    tasks = {each.card.id: f"{parts.task} {parts.state}" for each, parts in board.checkpoints}
    for each in board.filed:
        if period.holds(each.start) and each.card.kind not in ("doc", "summary", "skill"):
            item = BoardItem(each, tasks[each.card.id]) if each.card.id in tasks else board.whole(each)
            if item:
                yield item.hit()


def _linked(board: Board, hit: Hit) -> Iterator[Hit]:
    names = tuple(name.strip().casefold() for name in _WIKILINK.findall(hit.text))
    links = next((each.card.links for each in board.filed if each.card.id == hit.id), ())
    if not names and not links:
        return
    for each in board.filed:
        title = each.card.title.casefold()
        is_linked = each.card.id in links or title.partition(":")[0] in names or title in names
        if is_linked and (item := board.whole(each)):
            yield item.hit(caveat=f"linked from {hit.id}")


def _about_rare_names(retriever: Retriever, hit: Hit, task: str) -> Iterator[Hit]:
    """Yield other passages about the rare names in a hit, as the answer may lie one step further on."""
    for name in _NAME.findall(hit.text)[:_FOLLOWED]:
        wanted = subject(name)
        is_new = wanted and not wanted & subject(task)
        if is_new and max(map(retriever.snapshot.frequency, wanted)) <= _RARE_FREQUENCY:
            others = _passages(retriever, name)
            yield from (other for other in others if wanted <= subject(other.text))


def _is_request(hit: Hit) -> bool:
    is_prompt = hit.kind == "turn" and hit.author == "user"
    return is_prompt and not speech.sets_rule(hit.text) and speech.asks(hit.text)


def _outcome(retriever: Retriever, request: Hit) -> Hit | None:
    """Return how an old request's episode ended, to show in place of the request.

    Return None if the episode has no result, and the request itself if it is in no episode.
    """
    row = retriever.snapshot.row_of(request.id)
    if row is None or not (episode := retriever.snapshot.episode(row)):
        return request
    episode = Screen(retriever.snapshot, retriever.standing).standing_part(episode)
    told = stories.ending(episode, _RESULT_TOKENS)
    return stories.as_hit(episode, told) if told else None


def _passages(retriever: Retriever, query: str) -> list[Hit]:
    hits = retriever.search(query, Search(_NEAR)).hits
    return [hit for hit in hits if hit.kind not in ("tool", "checkpoint", "summary", "skill", "title")]


def _told_once(hits: list[Hit]) -> list[Hit]:
    """Return the hits with each result that a model wrote once, and without the passage that it replaces."""
    retold = [hit for hit in hits if hit.author == retellings.AUTHOR and hit.outcome]
    firsts = {hit.text: hit for hit in reversed(retold)}.values()
    replaced = {hit.id for hit in retold}
    return [hit for hit in hits if hit in firsts or hit.id not in replaced]


def _direct(retriever: Retriever, board: Board, task: str, about: frozenset[str]) -> list[Hit]:
    """Return what a prompt would get, then passages that share a rare word or two others with the task."""
    hits = selection.select(retriever, task, "", Audience(_DIRECT_HITS, 10**6)).hits
    known = {term for term in about if retriever.snapshot.frequency(term)}
    rare = {term for term in known if retriever.snapshot.frequency(term) <= _RARE_FREQUENCY}
    for hit in _passages(retriever, task):
        shared = known & subject(hit.text)
        if shared & rare or len(shared) >= min(2, len(known) or 2):
            hits += filter(None, [_outcome(retriever, hit) if _is_request(hit) else hit])
    # A turn that states a plan is left to its checkpoint, which is shown only while the plan holds.
    plans = [line for _, parts in board.checkpoints for line in (parts.next, *parts.blockers) if line]
    last = board.checkpoints[0].filed.start if board.checkpoints else None

    def is_plan(hit: Hit) -> bool:
        is_overtaken = bool(last and hit.at and hit.at < last and prose.only_plans(hit.text))
        return hit.kind == "turn" and (is_overtaken or any(plan in hit.text for plan in plans))

    return [hit for hit in _told_once(hits) if not is_plan(hit)]


def _settled(hits: list[Hit], board: Board, now: datetime) -> list[Hit]:
    """Return the hits in the same order, each once, without the values that a newer hit overrules."""
    firsts: dict[str, Hit] = {}
    for hit in hits:
        firsts.setdefault(hit.id, hit)
    # Of two that are equally new, the one that was found last counts as the newer.
    distinct = [firsts[id] for id in dict.fromkeys(hit.id for hit in reversed(hits))]
    newest_first = sorted(distinct, key=lambda hit: hit.at or now, reverse=True)
    kept = {hit.id: hit for hit in threads.settled(newest_first, board)}
    return [kept[id] for id in firsts if id in kept]


def _gather(retriever: Retriever, board: Board, task: str, now: datetime) -> tuple[list[Hit], list[str]]:
    """Return the hits for a task, best first, and remarks on what is not on record."""
    period = dates.period(task, now)
    about = subject(dates.without_time(task))
    if period and len(about) <= 1:
        return list(_in_period(board, period)), []
    hits = _direct(retriever, board, task, about)
    if period:
        hits = [hit for hit in hits if hit.at and period.holds(hit.at)] or hits
    hits = list({hit.id: hit for hit in hits if hit.kind != "checkpoint"}.values())[:_DIRECT_HITS]
    for hit in hits[:_FOLLOWED]:
        hits += [*_linked(board, hit), *_about_rare_names(retriever, hit, task)]
    if kept := _settled(hits, board, now):
        unheard = retriever.unheard_of(_MEASURE.sub("", task))
        return kept, [f"No record mentions: {', '.join(unheard[:5])}."] if unheard else []
    latest = (saved.filed.card.text or "" for saved in board.checkpoints[:_NEAR])
    if about and not any(about & subject(text) for text in latest):
        return [], ["Nothing is recorded about this task."]
    return [], []


def _insert(sections: list[Section], hits: list[Hit], task: str, now: datetime) -> None:
    """Add a section for the hits, and take them out of the other sections so that nothing is said twice.

    A task about a period of time gets the decisions and dead ends of that period only.
    """
    period = dates.period(task, now)
    found = {hit.id for hit in hits if hit.kind != "checkpoint"}
    for section in sections:
        if period and section.title in (DECISIONS, DEAD_ENDS):
            section.lines = [hit for hit in section.lines if hit.at and period.holds(hit.at)]
            section.total = len(section.lines)
        section.total -= sum(hit.id in found for hit in section.lines)
        section.lines = [hit for hit in section.lines if hit.id not in found]
    sections.insert(4, Section(RELEVANT, hits, len(hits), share=4))


def add_to(call: Call, sections: list[Section], task: str, now: datetime) -> tuple[list[str], list[str]]:
    """Add a section about the task. Return remarks for the pack, and warnings for the person."""
    lookup = Lookup(call)
    remarks: list[str] = []

    def ask(retriever: Retriever) -> Found:
        hits, remarks[:] = _gather(retriever, lookup.board(), task, now)
        return Found(hits=hits)

    lookup.run(ask)
    _insert(sections, lookup.found.hits, task, now)
    return remarks, lookup.warnings
