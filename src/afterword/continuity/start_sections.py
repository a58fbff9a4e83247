"""Choosing what is on offer for each section of a start pack."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from afterword.continuity import recent, threads
from afterword.continuity.recent import Recent
from afterword.continuity.threads import Place
from afterword.core.results import Hit
from afterword.core.text import count_tokens
from afterword.episodes import stories
from afterword.episodes.records import PERSON, Episode
from afterword.episodes.retellings import Retelling
from afterword.index.cards import Filed
from afterword.index.shelves import SUBJECT_CHARS, Label
from afterword.language.subjects import subject
from afterword.recall import briefing
from afterword.recall.board import Board, BoardItem, SavedCheckpoint
from afterword.recall.briefing import Section
from afterword.recall.pack import caveats

_LEAST_LINE_TOKENS = 20
"""No line with its label takes fewer tokens. This bounds how many lines of a section can fit."""


class _Offer(NamedTuple):
    items: list[BoardItem]
    last: Filed | None
    """The memory at which reading stopped, or None if there are no more."""


def _offer(some: Iterable[BoardItem], tokens: int) -> _Offer:
    """Return the first items, enough to fill a whole pack. A long one may not fit, and counts for little."""
    items, left = list[BoardItem](), tokens
    for item in some:
        if items and left < 0 and item.id != items[-1].id:
            return _Offer(items, items[-1].filed)
        items.append(item)
        size = count_tokens(item.text)
        left -= _LEAST_LINE_TOKENS + size * (size < tokens // 4)
    return _Offer(items, None)


def _retelling(saved: SavedCheckpoint, episodes: Sequence[Episode]) -> Retelling | None:
    """Return the model's result for the episode whose ending is an automatic checkpoint's state."""
    sources = saved.filed.card.sources if saved.filed.is_automatic else ()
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


def _plain(item: BoardItem) -> BoardItem:
    return item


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
    told = {source for each in thread if each.filed.is_automatic for source in each.filed.card.sources}
    others = [
        each for each in work.episodes if each.session != place.session and each.title.event not in told
    ]
    return recent.chart(Recent(others, work.states), place.branch, now, in_full=place.is_asked)


def sections(
    board: Board,
    place: Place,
    episodes: Sequence[Episode],
    states: Callable[[], Mapping[str, str]],
    now: datetime,
    wanted: Callable[[Filed], bool],
    mark: Callable[[Hit], Hit],
    tokens: int,
) -> list[Section]:
    """Return the sections of a start pack in the order in which they are shown, with no line taken yet.

    `states` waits for what git says of the episodes. `wanted` says which memories may be shown.
    `mark` adds to a hit what is known of its memory's files.
    """
    thread = [saved for saved in threads.thread(board, place, episodes, now) if wanted(saved.filed)]
    task = subject(place.task or " ".join(saved.parts.task for saved in thread))

    def shared_with_task(text: str) -> int:
        return len(task & subject(text[:SUBJECT_CHARS]))

    def first(some: Iterable[BoardItem], *, pinned: bool = False) -> _Offer:
        return _offer(
            (item for item in some if wanted(item.filed) and item.filed.card.pinned == pinned), tokens
        )

    def total(offer: _Offer, label: Label, *values: str) -> int:
        return len(offer.items) + (board.count_before(offer.last, label, *values) if offer.last else 0)

    def of_kinds(
        title: str, shows: Mapping[str, Callable[[BoardItem], BoardItem]], share: int = 1
    ) -> Section:
        found = {kind: first(board.items(Label.KIND, kind)) for kind in shows}
        hits = [mark(shows[kind](item).hit()) for kind, some in found.items() for item in some.items]
        return Section(title, hits, sum(total(found[kind], Label.KIND, kind) for kind in found), share)

    def nearest_first(title: str, kind: str, share: int = 1) -> Section:
        newest, near = first(board.recorded(kind)), list[BoardItem]()
        if task and (last := newest.last):
            about = board.shelf(Label.ABOUT, *(f"{kind} {term}" for term in task))
            older = board.recorded(kind, (each for each in about if each.start < last.start))
            texts = {item.text for item in newest.items}
            near = first(
                item for item in older if item.text not in texts and shared_with_task(item.text)
            ).items
        hits = [mark(item.hit(kind)) for item in (*newest.items, *near)]
        kept = list(threads.settled(hits, board)) if kind == "decision" else hits
        kept.sort(key=lambda hit: -min(2, shared_with_task(hit.text)))
        return Section(title, kept, total(newest, Label.RECORDS, kind) - len(hits) + len(kept), share)

    pinned = first(board.items(Label.PINNED), pinned=True)
    stopped = [hit for saved in thread for hit in _checkpoint_lines(board, saved, episodes, now)]
    notes = islice(
        board.shelf(Label.KIND, "note"), min(tokens // _LEAST_LINE_TOKENS + 1, sys.maxsize) if thread else 0
    )
    since = (each for each in notes if each.is_after(thread[0].filed))
    alike = (each for each in since if shared_with_task(each.card.text or each.card.title))
    noted = [mark(item.hit()) for item in first(filter(None, map(board.whole, alike))).items]
    rules = of_kinds(briefing.RULES, {"rule": _plain, "preference": _plain}, share=2)
    dead_ends = nearest_first(briefing.DEAD_ENDS, "dead-end", share=2)
    decisions = nearest_first(briefing.DECISIONS, "decision")
    told, lines = _recent_work(Recent(episodes, states()), thread, place, now)
    return [
        Section(
            briefing.PINNED, [mark(item.hit()) for item in pinned.items], total(pinned, Label.PINNED), share=4
        ),
        rules,
        Section(briefing.STOPPED, stopped, len(stopped), share=4),
        Section(briefing.HERE, told, len(told), share=2),
        Section(briefing.NOTED, noted, len(noted)),
        dead_ends,
        decisions,
        of_kinds(briefing.GOALS, {"goal": _goal, "kpi": _kpi}),
        Section(briefing.ELSEWHERE, lines, len(lines)),
    ]
