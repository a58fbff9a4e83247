"""Which checkpoint a session should go on from, and which of its plans and decisions still hold."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from msgspec.structs import replace

from afterword.core.results import Hit
from afterword.episodes import prose
from afterword.episodes.records import Episode
from afterword.index import statements
from afterword.index.standing import Filed
from afterword.language.subjects import subject
from afterword.recall.board import Board, BoardItem, SavedCheckpoint, is_automatic
from afterword.recall.pack import caveats
from afterword.vault.checkpoints import DETACHED

STALE = timedelta(7)
ABANDONED = timedelta(30)
_WITHDRAWAL = re.compile(
    r"""(?i)\b(?:decided\ against|instead(?!\ of)|after\ all|drop(?:ped|ping)?|scrap(?:ped)?|cancel(?:l?ed)?
    |abandon(?:ed)?|shelved|withdrawn|ruled\ out|is\ off)\b""",
    re.X,
)
_COMPARED = 40
_THREADS = 3
_COVERED = 0.7
_NOT_YET = re.compile(r"(?i)n['’]t\b|\b(?:not|never|still|yet|next|will|to ?do|remains?)\b")
_claims_in = lru_cache(512)(statements.statements_in)


@lru_cache(4096)
def _conflict(old: str, new: str) -> int:
    return statements.conflict(_claims_in(old), _claims_in(new))


@dataclass(frozen=True, slots=True)
class Place:
    """Where a session is, and what it is about to do."""

    branch: str
    session: str = ""
    task: str = ""
    compacted: bool = False
    is_asked: bool = False
    """Whether someone asked to resume, which also brings the last automatic checkpoint."""


def _offered(board: Board, place: Place, now: datetime) -> list[SavedCheckpoint]:
    """Newest first. Other branches' checkpoints are not offered."""
    branches = ("", place.branch or DETACHED)
    every = [each for each in board.checkpoints if place.is_asked or not is_automatic(each.filed)]
    here = [each for each in every if each.filed.card.fields.get("branch", "") in branches]
    task = subject(place.task)
    about = [each for each in here if task and len(task & subject(each.parts.task)) * 2 >= len(task)]
    # Age alone abandons nothing: the project must have moved on.
    recent = [each for each in here if now - each.filed.start < ABANDONED or each is board.checkpoints[0]]
    if about and recent and not subject(about[0].parts.task) & subject(recent[0].parts.task):
        return about
    return recent or about


def _covers(text: str, topic: str) -> bool:
    wanted = subject(topic)
    return bool(wanted) and len(wanted & subject(text[:5000])) >= _COVERED * len(wanted)


def _ran_beside(later: Filed, earlier: Filed, episodes: Sequence[Episode]) -> bool:
    """Whether a checkpoint's session was at work before another session saved the earlier one."""
    own = set(later.card.sources) - set(earlier.card.sources)
    starts = (each.started for each in episodes if f"session:{each.session}" in own)
    return any(start and start < earlier.start for start in starts)


def _continues(later: SavedCheckpoint, earlier: SavedCheckpoint, episodes: Sequence[Episode]) -> bool:
    """A checkpoint that names no task is about the work in hand, unless two sessions ran side by side."""
    new, old = later.parts, earlier.parts
    if not (subject(new.task) and subject(old.task)):
        return not _ran_beside(later.filed, earlier.filed, episodes)
    said = f"{new.task} {new.state}"
    return _covers(said, old.task) or _covers(old.task, new.task) or _covers(said, old.next)


def _after(saved: SavedCheckpoint, episodes: Sequence[Episode]) -> SavedCheckpoint | None:
    """Return what is left of a checkpoint after later work: nothing if its next step is done."""
    filed, parts = saved
    for episode in (each for each in episodes if each.started and each.started >= filed.start):
        told = (s for quote in episode.quotes if quote.acted for s in prose.sentences(quote.text))
        done = [each for each in told if episode.state != "undone" and not _NOT_YET.search(each)]
        if any(_covers(each, parts.next) for each in done):
            return None
        goes_on = bool(done) and _covers(f"{episode.title.whole} {episode.request}", parts.task)
        left = (each for each in parts.blockers if not (goes_on or any(_covers(s, each) for s in done)))
        parts = replace(parts, blockers=tuple(left))
    return SavedCheckpoint(filed, parts)


def thread(board: Board, place: Place, episodes: Sequence[Episode], now: datetime) -> list[SavedCheckpoint]:
    """Return the checkpoints to go on from, newest first. One displaces only the work that it continues."""
    source = f"session:{place.session}"
    if own := [each for each in board.checkpoints if place.compacted and source in each.filed.card.sources]:
        return own[: 1 + is_automatic(own[0].filed)]
    offered = _offered(board, place, now)
    recent = [each for each in offered[:_COMPARED] if offered[0].filed.start - each.filed.start < STALE]
    deliberate = [each for each in offered[:_COMPARED] if not is_automatic(each.filed)]
    # A session that only talked does not displace the last one that changed something.
    changed = [each for each in recent if each.filed.card.paths or not is_automatic(each.filed)]
    last = [each for each in recent if is_automatic(each.filed) and each in (offered[0], *changed[:1])]
    open_work = (
        _after(each, episodes)
        for number, each in enumerate(deliberate)
        if each in recent and not any(_continues(later, each, episodes) for later in deliberate[:number])
    )
    return [*last, *filter(None, open_work)][:_THREADS]


def withdrawal(board: Board, filed: Filed, plan: str) -> BoardItem | None:
    """A later decision or dead end that takes back a plan."""
    planned = subject(plan)
    enough = max(1, min(2, len(planned)), len(planned) / 2)
    dead_ends = board.dead_ends[:_COMPARED]
    notes = (board.whole(each) for each in board.filed[:_COMPARED] if each.card.kind in ("note", "fact"))
    for said in (*board.decisions[:_COMPARED], *dead_ends, *filter(None, notes)):
        shared = planned & subject(said.text[:600])
        if not said.filed.is_after(filed) or len(shared) < enough:
            continue
        is_denied = any(claim.denied & shared for claim in _claims_in(said.text))
        is_changed = _conflict(plan, said.text) == statements.DIRECT
        if is_denied or is_changed or _WITHDRAWAL.search(said.text) or said in dead_ends:
            return said
    return None


def _overrules(new: Hit, old: Hit) -> bool | None:
    """True if it is clearly a newer value; False if the two only disagree; None if they are unrelated."""
    if not (strength := _conflict(old.text, new.text)):
        return None
    if old.trust == "disputed" or (old.trust == "verified" and new.trust != "verified"):
        return False
    apart = bool(old.at and new.at and new.at - old.at >= timedelta(1))
    is_change = any(claim.is_change for claim in _claims_in(new.text))
    if strength == statements.DIRECT:
        return is_change or (apart and (old.author, old.host) == (new.author, new.host))
    return False if is_change else None


def settled(hits: Sequence[Hit]) -> Iterator[Hit]:
    """Given newest first. An overruled value is left out, and a disagreement is flagged on both sides."""
    notes: dict[int, str] = {}
    gone: set[int] = set()
    for place, old in enumerate(hits[:_COMPARED]):
        for other, new in enumerate(hits[:place]):
            if other in gone or (ruling := _overrules(new, old)) is None:
                continue
            if ruling and len(_claims_in(old.text)) == 1:
                gone.add(place)
                notes.setdefault(other, "replaces an earlier value")
                break
            notes[place], notes[other] = f"conflicts with {new.id}", f"conflicts with {old.id}"
    for place, hit in enumerate(hits):
        if place not in gone:
            yield _noted(hit, notes[place]) if place in notes else hit


def _noted(hit: Hit, note: str) -> Hit:
    """The note takes the place of what the hit said of its rivals."""
    of_rivals = ("may be replaced", "conflicts with")
    rest = (each for each in hit.caveat.split("; ") if not each.startswith(of_rivals))
    return replace(hit, caveat=caveats(*rest, note))
