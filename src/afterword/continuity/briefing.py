"""The pack for the start of a session."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from msgspec.structs import replace

from afterword.continuity import threads
from afterword.continuity.board import Board, Said
from afterword.continuity.dead_ends import subject
from afterword.continuity.threads import Place
from afterword.index.standing import Filed
from afterword.model.results import Briefing, Hit
from afterword.model.text import count_tokens
from afterword.model.times import age
from afterword.recall import pack
from afterword.vault.checkpoints import Checkpoint

RELEVANT, DEAD_ENDS, DECISIONS = "About the task", "Dead ends", "Decisions"
_LEAST_TOKENS = 20
"""No line takes fewer with its label, which bounds how many of a section need to be looked at."""
_SEARCHED = 1000
_FOOTER_TOKENS = 55


@dataclass(slots=True)
class Section:
    title: str
    lines: list[Hit]
    """The most wanted first."""
    total: int
    share: int = 1
    """How many of its lines are taken in each round."""
    taken: list[Hit] = field(default_factory=list)


def _checkpoint_lines(board: Board, filed: Filed, parsed: Checkpoint, now: datetime) -> Iterator[Hit]:
    card, plan = filed.card, parsed.next
    if plan and (later := threads.withdrawal(board, filed, plan)):
        plan = f"withdrawn since, by {later.id}: {later.text}"
    git = [f"at {card.fields['commit']}"] if "commit" in card.fields else []
    git += [f"{card.fields['uncommitted']} files uncommitted"] if "uncommitted" in card.fields else []
    parts = {
        "Task": [parsed.task],
        "Next": [plan],
        "Blocked": parsed.blockers,
        "State": [parsed.state],
        "Open question": parsed.questions,
        "Verified": parsed.verified,
        "Files": [", ".join(card.paths)],
        "Git": [", ".join(git)],
    }
    caveat = "old, so check that it still holds" if now - filed.start > threads.STALE else ""
    for name, values in parts.items():
        yield from (Said(filed, f"{name}: {value}").hit(caveat=caveat) for value in values if value)


def _goal(said: Said) -> Said:
    fields = said.filed.card.fields
    about = ", ".join(filter(None, (fields.get("status", "open"), fields.get("owner"))))
    return Said(said.filed, f"({about}) {said.text}")


def _kpi(said: Said) -> Said:
    fields = said.filed.card.fields
    numbers = (
        f"{name} {fields[name]} {fields.get('unit', '')}".strip()
        for name in ("current", "target")
        if name in fields
    )
    return Said(said.filed, f"{said.text}: {', '.join(numbers)}")


def sections(
    board: Board,
    place: Place,
    now: datetime,
    wanted: Callable[[Filed], bool],
    mark: Callable[[Hit], Hit],
    tokens: int,
) -> list[Section]:
    """`mark` adds what is known of a memory's files."""
    most = tokens // _LEAST_TOKENS + 1
    pinned = [said for each in board.filed if each.card.pinned and (said := board.whole(each))]
    found = [(each, parsed) for each, parsed in threads.thread(board, place, now) if wanted(each)]
    lines = [hit for each, parsed in found for hit in _checkpoint_lines(board, each, parsed, now)]
    since = [said for said in board.of_kind("note") if found and said.filed.is_after(found[0][0])]
    named = subject(place.task or " ".join(parsed.task for _, parsed in found))

    def section(title: str, some: Sequence[Said], kind: str = "", share: int = 1) -> Section:
        some = [said for said in some if wanted(said.filed) and said.filed.card.pinned == (title == "Pinned")]
        if not kind:
            return Section(title, [mark(said.hit()) for said in some[:most]], len(some), share)
        near = [said for said in some[most:_SEARCHED] if named & subject(said.text[:600])][:most]
        hits = [mark(said.hit(kind)) for said in (*some[:most], *near)]
        kept = list(threads.settled(hits)) if kind == "decision" else hits
        kept.sort(key=lambda hit: -min(2, len(named & subject(hit.text[:600]))))
        return Section(title, kept, len(some) - len(hits) + len(kept), share)

    return [
        section("Pinned", pinned, share=4),
        section("Rules", [*board.of_kind("rule"), *board.of_kind("preference")], share=2),
        Section("Where the work stopped", lines, len(lines), 4),
        section("Noted since", [said for said in islice(since, most) if named & subject(said.text[:600])]),
        section(DEAD_ENDS, board.dead_ends, "dead-end", 2),
        section(DECISIONS, board.decisions, "decision"),
        section("Open goals", [*map(_goal, board.of_kind("goal")), *map(_kpi, board.of_kind("kpi"))]),
    ]


def _joined(hits: Sequence[Hit], now: datetime) -> list[Hit]:
    """Lines of one memory share a label, which gives their age."""
    groups: dict[tuple[str, str], list[Hit]] = {}
    for hit in hits:
        groups.setdefault((hit.id, hit.caveat), []).append(hit)
    return [
        replace(
            first,
            text="\n".join(hit.text for hit in (first, *rest)),
            caveat="; ".join(filter(None, (age(first.at, now) if first.at else "", first.caveat))),
        )
        for first, *rest in groups.values()
    ]


def _body(section: Section, hits: Sequence[Hit], now: datetime) -> str:
    return f"## {section.title}\n{''.join(map(pack.render_item, _joined(hits, now)))}" if hits else ""


def compose(
    recall_id: str,
    some: Sequence[Section],
    tokens: int,
    now: datetime,
    *,
    remarks: Collection[str] = (),
    capped: bool,
) -> Briefing:
    """Sections take turns, so that a long one can't crowd out the rest. A line is whole or absent."""
    ending = "".join(f"{remark}\n" for remark in remarks)
    frame = pack.fenced(recall_id, ending + "\n")
    room = tokens - count_tokens(frame) - _FOOTER_TOKENS
    space = pack.HOST_CAP - len(frame.encode()) - 4 * _FOOTER_TOKENS if capped else float("inf")
    for turn in range(max((len(section.lines) for section in some), default=0)):
        for section in some:
            for hit in section.lines[turn * section.share : (turn + 1) * section.share]:
                if count_tokens(hit.text) > room:
                    continue
                if any((each.id, each.caveat) == (hit.id, hit.caveat) for each in section.taken):
                    added = pack.quoted(hit.text)
                else:
                    added = _body(section, [hit], now).split("\n", bool(section.taken))[-1]
                if (cost := count_tokens(added)) <= room and (size := len(added.encode())) <= space:
                    section.taken.append(hit)
                    room, space = room - cost, space - size
    left = {each.title: count for each in some if (count := each.total - len(each.taken))}
    if left:
        counts = ", ".join(f"{count} of {title.lower()}" for title, count in left.items())
        ending += f"Did not fit: {counts}. Use `resume` with a larger budget, or `search`.\n"
    for section in (section for section in some if section.title == RELEVANT):
        section.taken.sort(key=lambda hit: hit.at or now)
    text = pack.fenced(recall_id, "".join(_body(each, each.taken, now) for each in some) + ending)
    hits = [hit for each in some for hit in _joined(each.taken, now)]
    return (
        Briefing(recall_id, text, hits, left)
        if count_tokens(text) <= tokens
        else Briefing(recall_id, "", [], left)
    )
