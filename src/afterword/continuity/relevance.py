"""Gathering what bears on the task that `resume` is given.

The caller has asked for it, so the search reaches further than it does for a prompt's pack.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice

from msgspec.structs import replace

from afterword.continuity import tellings, threads
from afterword.core.results import Hit
from afterword.core.times import age
from afterword.episodes import prose
from afterword.home.call import Call
from afterword.index.shelves import Label
from afterword.language.subjects import subject
from afterword.memories.lookup import Lookup
from afterword.recall import dates, selection
from afterword.recall.audience import Audience
from afterword.recall.board import Board, BoardItem
from afterword.recall.briefing import DEAD_ENDS, DECISIONS, RELEVANT, STOPPED, Section
from afterword.recall.leaders import Found
from afterword.recall.pack import caveats
from afterword.recall.retrieval import Retriever

_DIRECT_HITS = 8
_FOLLOWED = 3
"""How many of the best hits have their links and names followed, and how many names in each."""
_NEAR = 15
"""How many search hits, or latest checkpoints, are compared with the task."""
_RARE_FREQUENCY = 5
"""A term is rare if at most this many passages hold it."""
_ANCHOR_CHARS = 300
_UNLIKE, _LIKE_WITH_A_WORD, _LIKE_THE_TASK, _LIKE = 0.1, 0.2, 0.26, 0.4
"""Degrees of likeness between two texts, on a scale where 0 is chance."""
_NEARLY_BEST = 0.7
_UNQUOTED_KINDS = ("tool", "checkpoint", "summary", "skill", "title")
_REVIEWING = subject("recap overview catch progress activity decide decision learn")
"""Terms by which a task asks about a period, and that name no subject."""
_WIKILINK = re.compile(r"\[\[([^\]|#\n]{1,100})")
_NO_SUBJECT = re.compile(r"(?i)\bhow \w+|^\W*\w+(?= (?:up|the|an?|our|out)\b)")
"""The words of a task that ask for a measure, or say what to do."""
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][\w-]{2,}")


def _in_period(board: Board, period: dates.Period) -> Iterator[Hit]:
    for each in board.shelf(Label.ANY):
        if not period.holds(each.start) or each.card.kind in ("doc", "summary", "skill"):
            continue
        if each.card.kind == "checkpoint":
            parts = board.checkpoint(each).parts
            yield BoardItem(each, f"{parts.task} {parts.state}").hit()
        elif item := board.whole(each):
            yield item.hit()


def _linked(board: Board, hit: Hit) -> Iterator[Hit]:
    names = tuple(name.strip().casefold() for name in _WIKILINK.findall(hit.text))
    links = filed.card.links if (filed := board.get(hit.id)) else ()
    if not names and not links:
        return
    for each in board.shelf(Label.ANY):
        title = each.card.title.casefold()
        is_linked = each.card.id in links or title.partition(":")[0] in names or title in names
        if is_linked and (item := board.whole(each)):
            yield item.hit(caveat=f"linked from {hit.id}")


def _passages(retriever: Retriever, query: str) -> list[tuple[Hit, float | None]]:
    return [each for each in retriever.near(query, _NEAR) if each[0].kind not in _UNQUOTED_KINDS]


def _rare(retriever: Retriever, about: frozenset[str]) -> set[str]:
    return {term for term in about if retriever.snapshot.frequency(term) <= _RARE_FREQUENCY}


def _taking_up(retriever: Retriever, text: str, task: str) -> Iterator[Hit]:
    """Yield the passages that say more of what `text` says, in any words, or of a rare name in it."""
    rare, names = (
        _rare(retriever, subject(each) - subject(task)) for each in (text, " ".join(_NAME.findall(text)))
    )
    for hit, likeness in _passages(retriever, text[:_ANCHOR_CHARS])[: _FOLLOWED + 1]:
        shared = rare & subject(hit.text)
        least = _LIKE_WITH_A_WORD if shared else _LIKE
        if shared & names or len(shared) >= 2 or (likeness or 0) >= least:
            yield hit


def _follow_ups(retriever: Retriever, stopped: Sequence[Hit], task: str) -> Iterator[Hit]:
    """Yield what was said after a checkpoint about one of its lines."""
    for line in stopped[:_NEAR]:
        label, _, text = line.text.partition(": ")
        if label not in ("Files", "Git") and line.at:
            yield from (hit for hit in _taking_up(retriever, text, task) if hit.at and hit.at > line.at)


def _direct(retriever: Retriever, task: str) -> list[Hit]:
    """Return what a prompt would get, then the passages that share the task's words or its meaning."""
    hits = selection.select(retriever, task, "", Audience(_DIRECT_HITS, 10**6)).hits
    known = frozenset(term for term in subject(task) if retriever.snapshot.frequency(term))
    rare, near = _rare(retriever, known), _passages(retriever, task)
    best = max((likeness or 0 for _, likeness in near), default=0)
    for hit, likeness in near:
        shared = known & subject(hit.text)
        by_words = shared & rare or len(shared) >= min(2, len(known) or 2)
        is_unlike = likeness is not None and likeness < _UNLIKE and len(shared) < 2
        if (by_words and not is_unlike) or (likeness or 0) >= max(_LIKE_THE_TASK, _NEARLY_BEST * best):
            hits.append(hit)
    return hits


def _without_old_plans(board: Board, hits: list[Hit]) -> list[Hit]:
    """Leave out the turns that state a plan. Its checkpoint shows it, but only while it holds."""
    saved = map(board.checkpoint, board.shelf(Label.SAVED_CHECKPOINT))
    plans = [line for _, parts in saved for line in (parts.next, *parts.blockers) if line]
    last = next((each.start for each in board.shelf(Label.KIND, "checkpoint")), None)

    def is_plan(hit: Hit) -> bool:
        is_overtaken = bool(last and hit.at and hit.at < last and prose.only_plans(hit.text))
        return hit.kind == "turn" and (is_overtaken or any(plan in hit.text for plan in plans))

    return [hit for hit in tellings.told_once(hits) if not is_plan(hit)]


def _firsts(hits: Iterable[Hit]) -> list[Hit]:
    """Return the first hit with each id, in order."""
    firsts: dict[str, Hit] = {}
    for hit in hits:
        firsts.setdefault(hit.id, hit)
    return list(firsts.values())


def _settled(hits: list[Hit], board: Board, now: datetime) -> list[Hit]:
    """Return the hits in the same order, each once, without the values that a newer hit overrules."""
    firsts = {hit.id: hit for hit in _firsts(hits)}
    # Of two that are equally new, the one that was found last counts as the newer.
    distinct = [firsts[id] for id in dict.fromkeys(hit.id for hit in reversed(hits))]
    newest_first = sorted(distinct, key=lambda hit: hit.at or now, reverse=True)
    kept = {hit.id: hit for hit in threads.settled(newest_first, board)}
    return [kept[id] for id in firsts if id in kept]


def _gather(
    retriever: Retriever, board: Board, task: str, stopped: Sequence[Hit], now: datetime
) -> tuple[list[Hit], list[str]]:
    """Return the hits for a task, best first, and remarks on what was not found.

    `stopped` has the lines of the checkpoints that the pack goes on from.
    """
    period = dates.period(task, now)
    about = subject(dates.without_time(task))
    if period and not about - _REVIEWING:
        return list(_in_period(board, period)), []
    hits = _firsts(hit for hit in _direct(retriever, task) if hit.kind != "checkpoint")
    hits = tellings.in_full(retriever, hits)[:_DIRECT_HITS]
    hits = _firsts([*hits[:_FOLLOWED], *_follow_ups(retriever, stopped, task), *hits])
    for hit in hits[:_FOLLOWED]:
        hits += [*_linked(board, hit), *_taking_up(retriever, hit.text, task)]
    if period and not hits and len(about) == 1:
        return list(_in_period(board, period)), []
    if period:
        hits = [hit for hit in hits if hit.at and period.holds(hit.at)] or hits
    kept = _settled(_without_old_plans(board, tellings.in_full(retriever, hits)), board, now)
    latest = (each.card.text or "" for each in islice(board.shelf(Label.KIND, "checkpoint"), _NEAR))
    if not kept and any(about & subject(text) for text in latest):
        return [], []
    unheard = retriever.unheard_of(_NO_SUBJECT.sub("", task))
    remarks = ["Nothing matched this task."] * bool(about and not kept)
    return kept, remarks + [f"No record mentions: {', '.join(unheard[:5])}."] * bool(unheard)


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
    aged = [
        replace(h, caveat=caveats(age(h.at, now), h.caveat)) if h.at and h.outcome is not None else h
        for h in hits
    ]
    sections.insert(4, Section(RELEVANT, aged, len(aged), share=4))


def add_to(call: Call, sections: list[Section], task: str, now: datetime) -> tuple[list[str], list[str]]:
    """Add a section about the task. Return remarks for the pack, and warnings for the person."""
    lookup = Lookup(call)
    remarks: list[str] = []
    stopped = [line for section in sections if section.title == STOPPED for line in section.lines]

    def ask(retriever: Retriever) -> Found:
        hits, remarks[:] = _gather(retriever, lookup.board(), task, stopped, now)
        return Found(hits=hits)

    lookup.run(ask)
    _insert(sections, lookup.found.hits, task, now)
    return remarks, lookup.warnings
