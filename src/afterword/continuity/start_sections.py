"""Choosing what is on offer for each section of a start pack."""

import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import islice

from afterword.continuity import recent, threads
from afterword.continuity.recent import Recent
from afterword.continuity.threads import Place
from afterword.core.results import Hit
from afterword.episodes import stories
from afterword.episodes.records import PERSON, Episode
from afterword.episodes.retellings import Retelling
from afterword.index.standing import Filed
from afterword.language.subjects import subject
from afterword.recall import briefing
from afterword.recall.board import Board, BoardItem, SavedCheckpoint, is_automatic
from afterword.recall.briefing import Section
from afterword.recall.pack import caveats

_LEAST_LINE_TOKENS = 20
"""No line with its label takes fewer tokens. This bounds how many lines of a section can fit."""
_SEARCHED_ITEMS = 1000
"""How many of the newest decisions or dead ends are compared with the task."""


def _retelling(saved: SavedCheckpoint, episodes: Sequence[Episode]) -> Retelling | None:
    """Return the model's result for the episode whose ending is an automatic checkpoint's state."""
    sources = saved.filed.card.sources if is_automatic(saved.filed) else ()
    told = (each for each in episodes if each.title.event in sources and stories.results(each))
    if not (last := next(told, None)) or not last.retelling:
        return None
    ending = stories.ending(last, 0)
    return last.retelling if ending and ending.lead.source != PERSON else None


def _checkpoint_lines(
    board: Board, saved: SavedCheckpoint, episodes: Sequence[Episode], now: datetime
) -> Iterator[Hit]:
    filed, parts = saved
    retelling = _retelling(saved, episodes)
    plan = parts.next
    if plan and (later := threads.withdrawal(board, filed, plan)):
        plan = f"withdrawn since, by {later.id}: {later.text}"
    git = []
    if "commit" in filed.card.fields:
        git.append(f"at {filed.card.fields['commit']}")
    if "uncommitted" in filed.card.fields:
        git.append(f"{filed.card.fields['uncommitted']} files uncommitted")
    lines = {
        "Task": [parts.task],
        "Next": [plan],
        "Blocked": parts.blockers,
        "State": [] if retelling else [parts.state],
        "Open question": parts.questions,
        "Verified": parts.verified,
        "Files": [", ".join(filed.card.paths)],
        "Git": [", ".join(git)],
    }
    caveat = "old, so check that it still holds" if now - filed.start > threads.STALE else ""
    for name, values in lines.items():
        yield from (BoardItem(filed, f"{name}: {value}").hit(caveat=caveat) for value in values if value)
        if retelling and name == "State":
            yield BoardItem(filed, f"State: {retelling.text}").hit(caveat=caveats(caveat, retelling.label))


def _goal(item: BoardItem) -> BoardItem:
    fields = item.filed.card.fields
    about = ", ".join(filter(None, (fields.get("status", "open"), fields.get("owner"))))
    return BoardItem(item.filed, f"({about}) {item.text}")


def _kpi(item: BoardItem) -> BoardItem:
    fields = item.filed.card.fields
    numbers = (
        f"{name} {fields[name]} {fields.get('unit', '')}".strip()
        for name in ("current", "target")
        if name in fields
    )
    return BoardItem(item.filed, f"{item.text}: {', '.join(numbers)}")


def _recent_work(
    work: Recent, thread: Sequence[SavedCheckpoint], place: Place, now: datetime
) -> tuple[list[Hit], list[Hit]]:
    """Return the lines for earlier work here, and the lines for other recent work.

    What the session already has is left out: its own work, and the work that an automatic checkpoint tells.
    """
    if place.compacted:
        return [], []
    told = {source for each in thread if is_automatic(each.filed) for source in each.filed.card.sources}
    others = [
        each for each in work.episodes if each.session != place.session and each.title.event not in told
    ]
    return recent.chart(Recent(others, work.states), place.branch, now, in_full=place.is_asked)


def sections(
    board: Board,
    place: Place,
    work: Recent,
    now: datetime,
    wanted: Callable[[Filed], bool],
    mark: Callable[[Hit], Hit],
    tokens: int,
) -> list[Section]:
    """Return the sections of a start pack in the order in which they are shown, with no line taken yet.

    `wanted` says which memories may be shown. `mark` adds to a hit what is known of its memory's files.
    """
    most = min(tokens // _LEAST_LINE_TOKENS + 1, sys.maxsize)
    thread = [saved for saved in threads.thread(board, place, work.episodes, now) if wanted(saved.filed)]
    told, lines = _recent_work(work, thread, place, now)
    task = subject(place.task or " ".join(saved.parts.task for saved in thread))

    def shared_with_task(text: str) -> int:
        return len(task & subject(text[:600]))

    def belonging(title: str, some: Sequence[BoardItem]) -> list[BoardItem]:
        return [
            item
            for item in some
            if wanted(item.filed) and item.filed.card.pinned == (title == briefing.PINNED)
        ]

    def in_order(title: str, some: Sequence[BoardItem], share: int = 1) -> Section:
        some = belonging(title, some)
        return Section(title, [mark(item.hit()) for item in some[:most]], len(some), share)

    def nearest_first(title: str, some: Sequence[BoardItem], kind: str, share: int = 1) -> Section:
        some = belonging(title, some)
        near = [item for item in some[most:_SEARCHED_ITEMS] if shared_with_task(item.text)][:most]
        hits = [mark(item.hit(kind)) for item in (*some[:most], *near)]
        kept = list(threads.settled(hits, board)) if kind == "decision" else hits
        kept.sort(key=lambda hit: -min(2, shared_with_task(hit.text)))
        return Section(title, kept, len(some) - len(hits) + len(kept), share)

    pinned = filter(None, (board.whole(each) for each in board.filed if each.card.pinned))
    stopped = [hit for saved in thread for hit in _checkpoint_lines(board, saved, work.episodes, now)]
    since = (item for item in board.of_kind("note") if thread and item.filed.is_after(thread[0].filed))
    return [
        in_order(briefing.PINNED, list(pinned), share=4),
        in_order(briefing.RULES, [*board.of_kind("rule"), *board.of_kind("preference")], share=2),
        Section(briefing.STOPPED, stopped, len(stopped), share=4),
        Section(briefing.HERE, told, len(told), share=2),
        in_order(briefing.NOTED, [item for item in islice(since, most) if shared_with_task(item.text)]),
        nearest_first(briefing.DEAD_ENDS, board.dead_ends, "dead-end", share=2),
        nearest_first(briefing.DECISIONS, board.decisions, "decision"),
        in_order(briefing.GOALS, [*map(_goal, board.of_kind("goal")), *map(_kpi, board.of_kind("kpi"))]),
        Section(briefing.ELSEWHERE, lines, len(lines)),
    ]
