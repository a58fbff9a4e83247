"""The sections of a start pack, and how they are fitted into a budget of tokens."""

import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from msgspec.structs import replace

from afterword.continuity import recent, threads
from afterword.continuity.recent import Recent
from afterword.continuity.threads import Place
from afterword.core.results import Briefing, Hit
from afterword.core.text import count_tokens
from afterword.core.times import age
from afterword.index.standing import Filed
from afterword.language.subjects import subject
from afterword.recall import pack
from afterword.recall.board import Board, BoardItem, SavedCheckpoint, is_automatic
from afterword.recall.pack import caveats

RELEVANT, DEAD_ENDS, DECISIONS = "About the task", "Dead ends", "Decisions"
_PINNED, _HERE, _ELSEWHERE = "Pinned", "Earlier work here, newest first", "Recent work"
_LEAST_LINE_TOKENS = 20
"""No line with its label takes fewer tokens. This bounds how many lines of a section can fit."""
_SEARCHED_ITEMS = 1000
"""How many of the newest decisions or dead ends are compared with the task."""
_FOOTER_TOKENS = 55


@dataclass(slots=True)
class Section:
    """One heading of a start pack, with the lines that may go under it."""

    title: str
    lines: list[Hit]
    """The lines on offer, the most wanted first."""
    total: int
    """How many lines there are in all, including those that are not on offer."""
    share: int = 1
    """How many lines the section may take in each round of filling the pack."""
    taken: list[Hit] = field(default_factory=list)
    """The lines that fit in the pack."""


def _checkpoint_lines(board: Board, saved: SavedCheckpoint, now: datetime) -> Iterator[Hit]:
    filed, parts = saved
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
        "State": [parts.state],
        "Open question": parts.questions,
        "Verified": parts.verified,
        "Files": [", ".join(filed.card.paths)],
        "Git": [", ".join(git)],
    }
    caveat = "old, so check that it still holds" if now - filed.start > threads.STALE else ""
    for name, values in lines.items():
        yield from (BoardItem(filed, f"{name}: {value}").hit(caveat=caveat) for value in values if value)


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
        return [item for item in some if wanted(item.filed) and item.filed.card.pinned == (title == _PINNED)]

    def in_order(title: str, some: Sequence[BoardItem], share: int = 1) -> Section:
        some = belonging(title, some)
        return Section(title, [mark(item.hit()) for item in some[:most]], len(some), share)

    def nearest_first(title: str, some: Sequence[BoardItem], kind: str, share: int = 1) -> Section:
        some = belonging(title, some)
        near = [item for item in some[most:_SEARCHED_ITEMS] if shared_with_task(item.text)][:most]
        hits = [mark(item.hit(kind)) for item in (*some[:most], *near)]
        kept = list(threads.settled(hits)) if kind == "decision" else hits
        kept.sort(key=lambda hit: -min(2, shared_with_task(hit.text)))
        return Section(title, kept, len(some) - len(hits) + len(kept), share)

    pinned = filter(None, (board.whole(each) for each in board.filed if each.card.pinned))
    stopped = [hit for saved in thread for hit in _checkpoint_lines(board, saved, now)]
    since = (item for item in board.of_kind("note") if thread and item.filed.is_after(thread[0].filed))
    return [
        in_order(_PINNED, list(pinned), share=4),
        in_order("Rules", [*board.of_kind("rule"), *board.of_kind("preference")], share=2),
        Section("Where the work stopped", stopped, len(stopped), share=4),
        Section(_HERE, told, len(told), share=2),
        in_order("Noted since", [item for item in islice(since, most) if shared_with_task(item.text)]),
        nearest_first(DEAD_ENDS, board.dead_ends, "dead-end", share=2),
        nearest_first(DECISIONS, board.decisions, "decision"),
        in_order("Open goals", [*map(_goal, board.of_kind("goal")), *map(_kpi, board.of_kind("kpi"))]),
        Section(_ELSEWHERE, lines, len(lines)),
    ]


def _joined(hits: Sequence[Hit], now: datetime) -> list[Hit]:
    """Join the lines of each memory into one hit, so that they share a label. The label gives their age."""
    groups: dict[tuple[str, str], list[Hit]] = {}
    for hit in hits:
        groups.setdefault((hit.id, hit.caveat), []).append(hit)
    return [
        replace(
            first,
            text="\n".join(hit.text for hit in (first, *rest)),
            caveat=caveats(age(first.at, now) if first.at and first.outcome is None else "", first.caveat),
        )
        for first, *rest in groups.values()
    ]


def _heading(section: Section) -> str:
    return f"## {section.title}\n"


def _items(hits: Sequence[Hit], now: datetime) -> str:
    return "".join(map(pack.render_item, _joined(hits, now)))


def _added_by(hit: Hit, section: Section, now: datetime) -> str:
    """Return the text that taking this line would add to the pack."""
    if any((each.id, each.caveat) == (hit.id, hit.caveat) for each in section.taken):
        return pack.quoted(hit.text)
    return _items([hit], now) if section.taken else _heading(section) + _items([hit], now)


def _fill(some: Sequence[Section], tokens: int, size: float, now: datetime) -> None:
    """Take as many whole lines as fit in `tokens` tokens and `size` bytes.

    The sections take turns, so that a long one can't crowd out the rest.
    """
    for turn in range(max((len(section.lines) for section in some), default=0)):
        for section in some:
            for hit in section.lines[turn * section.share : (turn + 1) * section.share]:
                if count_tokens(hit.text) > tokens:
                    continue
                added = _added_by(hit, section, now)
                if count_tokens(added) <= tokens and len(added.encode()) <= size:
                    section.taken.append(hit)
                    tokens -= count_tokens(added)
                    size -= len(added.encode())


def compose(
    recall_id: str,
    some: Sequence[Section],
    tokens: int,
    now: datetime,
    *,
    remarks: Collection[str] = (),
    capped: bool,
) -> Briefing:
    """Fit the sections into a pack of at most `tokens` tokens, which ends by saying what did not fit.

    A hook passes `capped`, which also keeps the pack below the size at which a host cuts it off.
    """
    ending = "".join(f"{remark}\n" for remark in remarks)
    frame = pack.fenced(recall_id, ending + "\n")
    size = pack.HOST_CAP - len(frame.encode()) - 4 * _FOOTER_TOKENS if capped else float("inf")
    _fill(some, tokens - count_tokens(frame) - _FOOTER_TOKENS, size, now)
    counted = (each for each in some if each.title != _ELSEWHERE)
    left = {each.title: each.total - len(each.taken) for each in counted if each.total != len(each.taken)}
    if left:
        counts = ", ".join(f"{count} of {title.lower().partition(',')[0]}" for title, count in left.items())
        ending += f"Did not fit: {counts}. Use `resume` with a larger budget, or `search`.\n"
    for section in some:
        if section.title == RELEVANT:
            section.taken.sort(key=lambda hit: hit.at or now)
    body = "".join(_heading(each) + _items(each.taken, now) for each in some if each.taken)
    text = pack.fenced(recall_id, body + ending)
    if count_tokens(text) > tokens:
        return Briefing(recall_id, "", [], left)
    return Briefing(recall_id, text, [hit for each in some for hit in _joined(each.taken, now)], left)
