"""Which checkpoint a session should go on from, and which of its plans and decisions still hold."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from msgspec.structs import replace

from afterword.continuity.board import Board, Said, is_automatic
from afterword.continuity.dead_ends import is_about, subject
from afterword.index import claims
from afterword.index.standing import Filed
from afterword.model.results import Hit
from afterword.vault.checkpoints import DETACHED, Checkpoint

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


def _is_own(filed: Filed, place: Place) -> bool:
    return f"session:{place.session}" in filed.card.sources


def thread(board: Board, place: Place, now: datetime) -> list[tuple[Filed, Checkpoint]]:
    """The checkpoint to go on from, then any that it does not stand in for.

    Other branches' are not offered.
    """
    branches = ("", place.branch or DETACHED)
    here = [pair for pair in board.checkpoints if pair[0].card.fields.get("branch", "") in branches]
    own = [pair for pair in board.checkpoints if place.compacted and _is_own(pair[0], place)]
    named = subject(place.task)
    about = [pair for pair in here if named and len(named & subject(pair[1].task)) * 2 >= len(named)]
    # Age alone abandons nothing: the project must have moved on.
    recent = [pair for pair in here if now - pair[0].start < ABANDONED or pair is board.checkpoints[0]]
    if about and recent and not subject(about[0][1].task) & subject(recent[0][1].task):
        recent = []
    if not (found := own or recent or about):
        return []
    (last, parsed), *rest = found
    before = (pair for pair in rest if is_automatic(last) and last.start - pair[0].start < STALE)
    # A side errand does not end the work that was handed over before it. Going on with that work does.
    for filed, earlier in before:
        if not is_automatic(filed) or (earlier.next and not parsed.next):
            done = f"{parsed.task} {parsed.state}"
            goes_on = is_about(done, earlier.task) or is_about(done, earlier.next)
            if goes_on and (parsed.next or is_about(parsed.state, earlier.next)):
                break
            return [found[0], (filed, replace(earlier, blockers=()) if goes_on else earlier)]
    return found[:1]


def withdrawal(board: Board, filed: Filed, plan: str) -> Said | None:
    """A later decision or dead end that takes back a plan."""
    planned = subject(plan)
    notes = (board.whole(each) for each in board.filed[:_COMPARED] if each.card.kind in ("note", "fact"))
    for said in (*board.decisions[:_COMPARED], *board.dead_ends[:_COMPARED], *filter(None, notes)):
        shared = planned & subject(said.text[:600])
        if (
            said.filed.is_after(filed)
            and shared
            and len(shared) >= max(min(2, len(planned)), len(planned) / 2)
        ):
            stated = _claims_in(said.text)
            is_denied = any(claim.denied & shared for claim in stated) or _WITHDRAWAL.search(said.text)
            is_changed = _conflict(plan, said.text) == claims.DIRECT
            if is_denied or is_changed or said in board.dead_ends[:_COMPARED]:
                return said
    return None


def _overrules(new: Hit, old: Hit) -> bool | None:
    """True if it is clearly a newer value; False if the two only disagree; None if they are unrelated."""
    if not (strength := _conflict(old.text, new.text)):
        return None
    if old.trust == "disputed" or (old.trust == "verified" != new.trust):
        return False
    apart = bool(old.at and new.at and new.at - old.at >= timedelta(1))
    is_change = any(claim.is_change for claim in _claims_in(new.text))
    if strength == claims.DIRECT:
        return is_change or (apart and (old.author, old.host) == (new.author, new.host))
    return False if is_change else None


def settled(hits: Sequence[Hit]) -> Iterator[Hit]:
    """Given newest first. An overruled value is left out, and a disagreement is flagged on both sides."""
    notes, gone = dict[int, str](), set[int]()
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
            note, known = notes.get(place, ""), hit.caveat.split("; ")
            rest = [
                each
                for each in known
                if not (note and each.startswith(("may be replaced", "conflicts with")))
            ]
            yield replace(hit, caveat="; ".join(filter(None, (*rest, note))))
