"""Gathering what bears on a task. It is asked for, so it reaches further than a prompt's pack does."""

import re
from collections.abc import Iterator
from datetime import datetime

from afterword.continuity import threads
from afterword.continuity.board import Board, Said
from afterword.continuity.briefing import DEAD_ENDS, DECISIONS, RELEVANT, Section
from afterword.continuity.dead_ends import subject
from afterword.model.results import Hit
from afterword.recall import dates
from afterword.recall.retrieval import Audience, Retriever, Search

_ITEMS = 8
_FOLLOWED = 3
_NEAR = 15
_RARE = 5
_WIKILINK = re.compile(r"\[\[([^\]|#\n]{1,100})")
_MEASURE = re.compile(r"(?i)\bhow \w+")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][\w-]{2,}")


def _in_period(board: Board, period: dates.Period) -> Iterator[Hit]:
    tasks = {each.card.id: f"{parsed.task} {parsed.state}" for each, parsed in board.checkpoints}
    for each in board.filed:
        if period.holds(each.start) and each.card.kind not in ("doc", "summary", "skill"):
            said = Said(each, tasks[each.card.id]) if each.card.id in tasks else board.whole(each)
            yield from [said.hit()] if said else []


def _linked(board: Board, hit: Hit) -> Iterator[Hit]:
    names = tuple(name.strip().casefold() for name in _WIKILINK.findall(hit.text))
    links = next((each.card.links for each in board.filed if each.card.id == hit.id), ())
    for each in board.filed if names or links else ():
        title = each.card.title.casefold()
        if (each.card.id in links or title.partition(":")[0] in names or title in names) and (
            said := board.whole(each)
        ):
            yield said.hit(caveat=f"linked from {hit.id}")


def _named(retriever: Retriever, hit: Hit, task: str) -> Iterator[Hit]:
    """What else is said of a rare name that a hit brings up, as the answer may lie one step on."""
    for name in _NAME.findall(hit.text)[:_FOLLOWED]:
        wanted = subject(name)
        if wanted and not wanted & subject(task) and max(map(retriever.snapshot.frequency, wanted)) <= _RARE:
            others = _passages(retriever, name)
            yield from (other for other in others if wanted <= subject(other.text))


def _passages(retriever: Retriever, query: str) -> list[Hit]:
    hits = retriever.search(query, Search(_NEAR)).hits
    return [hit for hit in hits if hit.kind not in ("tool", "checkpoint", "summary", "skill")]


def gather(retriever: Retriever, board: Board, task: str, now: datetime) -> tuple[list[Hit], list[str]]:
    """The hits, best first, and remarks on what is not on record."""
    period, about = dates.period(task, now), subject(dates.without_time(task))
    if period and len(about) <= 1:
        return list(_in_period(board, period)), []
    hits = retriever.recall(task, "", Audience(_ITEMS, 10**6)).hits
    unheard = retriever.unheard_of(_MEASURE.sub("", task))
    known = {term for term in about if retriever.snapshot.frequency(term)}
    rare = {term for term in known if retriever.snapshot.frequency(term) <= _RARE}
    for hit in _passages(retriever, task):
        shared = known & subject(hit.text)
        if shared & rare or len(shared) >= 2:
            hits.append(hit)
    # A turn that states a plan is left to its checkpoint, which is shown only while the plan holds.
    plans = [line for _, parsed in board.checkpoints for line in (parsed.next, *parsed.blockers) if line]
    hits = [hit for hit in hits if hit.kind != "turn" or not any(plan in hit.text for plan in plans)]
    if period:
        hits = [hit for hit in hits if hit.at and period.holds(hit.at)] or hits
    hits = list({hit.id: hit for hit in hits if hit.kind != "checkpoint"}.values())[:_ITEMS]
    for hit in hits[:_FOLLOWED]:
        hits += [*_linked(board, hit), *_named(retriever, hit, task)]
    order = {hit.id: place for place, hit in reversed(list(enumerate(hits)))}
    distinct = sorted((hits[place] for place in order.values()), key=lambda hit: hit.at or now, reverse=True)
    kept = sorted(threads.settled(distinct), key=lambda hit: order[hit.id])
    if (
        not kept
        and about
        and not any(about & subject(each.card.text or "") for each, _ in board.checkpoints[:_NEAR])
    ):
        return [], ["Nothing is recorded about this task."]
    return kept, [f"No record mentions: {', '.join(unheard[:5])}."] if kept and unheard else []


def add_to(sections: list[Section], hits: list[Hit], task: str, now: datetime) -> None:
    """Nothing is said twice. A task about a period gets the decisions and dead ends of that period only."""
    period = dates.period(task, now)
    for section in sections if period else ():
        if section.title in (DECISIONS, DEAD_ENDS):
            section.lines = [hit for hit in section.lines if hit.at and period and period.holds(hit.at)]
            section.total = len(section.lines)
    found = {hit.id: hit for hit in hits if hit.kind != "checkpoint"}
    for section in sections:
        kept = [hit for hit in section.lines if hit.id not in found]
        section.lines, section.total = kept, section.total - len(section.lines) + len(kept)
    sections.insert(3, Section(RELEVANT, hits, len(hits), 4))
