"""The headings of a start pack, and how its sections are fitted into a budget of tokens."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace

from afterword.core import times
from afterword.core.results import Briefing, Hit
from afterword.core.text import count_tokens
from afterword.core.times import age
from afterword.recall import pack
from afterword.recall.pack import caveats

PINNED = "Pinned"
RULES = "Rules"
PLAYBOOK = "How work is done here"
STOPPED = "Where the work stopped"
HERE = "Earlier work here, newest first"
NOTED = "Noted since"
RELEVANT = "About the task"
DEAD_ENDS = "Dead ends"
DECISIONS = "Decisions"
GOALS = "Open goals"
ELSEWHERE = "Recent work"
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


def cost_of(hit: Hit) -> int:
    """Return the tokens that a line with a label of its own takes."""
    return count_tokens(_items([hit], times.now()))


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
    counted = (each for each in some if each.title != ELSEWHERE)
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
