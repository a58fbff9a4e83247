"""Which checkpoint a session should go on from, and which of its plans and decisions still hold."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from msgspec.structs import replace

from afterword.continuity.board import Board, Said, Saved, is_automatic
from afterword.index import claims
from afterword.index.standing import Filed
from afterword.language.subjects import is_about, subject
from afterword.model.results import Hit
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
_claims_in = lru_cache(512)(claims.claims_in)


@lru_cache(4096)
def _conflict(old: str, new: str) -> int:
    return claims.conflict(_claims_in(old), _claims_in(new))


@dataclass(frozen=True, slots=True)
class Place:
    """Where a session is, and what it is about to do."""

    branch: str
    session: str = ""
    task: str = ""
    compacted: bool = False


def _offered(board: Board, place: Place, now: datetime) -> list[Saved]:
    """Newest first. Other branches' checkpoints are not offered."""
    source = f"session:{place.session}"
    own = [each for each in board.checkpoints if place.compacted and source in each.filed.card.sources]
    if own:
        return own
    branches = ("", place.branch or DETACHED)
    here = [each for each in board.checkpoints if each.filed.card.fields.get("branch", "") in branches]
    task = subject(place.task)
    about = [each for each in here if task and len(task & subject(each.parts.task)) * 2 >= len(task)]
    # Age alone abandons nothing: the project must have moved on.
    recent = [each for each in here if now - each.filed.start < ABANDONED or each is board.checkpoints[0]]
    if about and recent and not subject(about[0].parts.task) & subject(recent[0].parts.task):
        return about
    return recent or about


def thread(board: Board, place: Place, now: datetime) -> list[Saved]:
    """The checkpoint to go on from, then any that it does not stand in for."""
    offered = _offered(board, place, now)
    if not offered or not is_automatic(offered[0].filed):
        return offered[:1]
    last, *rest = offered
    done = f"{last.parts.task} {last.parts.state}"
    # A side errand does not end the work that was handed over before it. Going on with that work does.
    for filed, earlier in rest:
        is_handover = not is_automatic(filed) or (earlier.next and not last.parts.next)
        if not is_handover or last.filed.start - filed.start >= STALE:
            continue
        goes_on = is_about(done, earlier.task) or is_about(done, earlier.next)
        if goes_on and (last.parts.next or is_about(last.parts.state, earlier.next)):
            break
        return [last, Saved(filed, replace(earlier, blockers=()) if goes_on else earlier)]
    return [last]


def withdrawal(board: Board, filed: Filed, plan: str) -> Said | None:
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
        is_changed = _conflict(plan, said.text) == claims.DIRECT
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
    if strength == claims.DIRECT:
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
    rest = (
        each for each in hit.caveat.split("; ") if not each.startswith(("may be replaced", "conflicts with"))
    )
    return replace(hit, caveat=caveats(*rest, note))
