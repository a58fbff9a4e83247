"""Conflicts and trust: the gate's last two steps before the journal."""

from collections.abc import Iterable
from dataclasses import dataclass

from afterword.core.errors import Refused
from afterword.core.records import Caller, Note
from afterword.core.results import Receipt
from afterword.gate.gate import Gate
from afterword.index.cards import statements_of
from afterword.index.standing import SERIES
from afterword.language import conflicts
from afterword.vault.writer import Writer

KEEP_BOTH = "keep-both"


@dataclass(frozen=True, slots=True)
class Contest:
    """The trust that a new version gets, and the ids of the memories that it conflicts with."""

    trust: str
    rivals: tuple[str, ...] = ()

    def receipt(self, id: str, path: str | None) -> Receipt:
        others = ", ".join(self.rivals)
        if self.trust == "candidate":
            why = f"it contests {others}, which a person verified, so " if others else ""
            return Receipt(id, "held", path, f"{why}it waits for `afterword review`.", self.rivals)
        advice = f"it looks like a new value for {others}. If so, save it again as superseding that."
        return Receipt(id, "stored", path, advice if others else None, self.rivals)


def is_verified(gate: Gate, id: str) -> bool:
    heads = (each.scope.heads.get(id) for each in gate.visible)
    return any(head and head.live and head.put.trust == "verified" for head in heads)


def is_guarded(gate: Gate, caller: Caller, id: str) -> bool:
    """Return whether the caller may not change a memory.

    Only a person may change a verified one, and no agent may change a global one.
    """
    return (not caller.is_person and is_verified(gate, id)) or (caller.role == "agent" and not gate.outer)


def rivals_of(gate: Gate, note: Note) -> dict[str, int]:
    """Return the memories for which a note looks like a new value, each with the conflict's strength."""
    stated = statements_of(note)
    near = (its.card for each in gate.visible for its in each.manifest.near(stated) if its.card.id != note.id)
    alike = sum(bool(conflicts.conflict(card.claims, stated)) for card in near)
    if not alike or alike > 10 * SERIES:  # so most writes needn't work out every memory's standing
        return {}
    found = {each.card.id: strength for each, strength in gate.standing().rivals(stated)}
    found.pop(note.id, None)
    return {id: n for id, n in found.items() if id not in note.supersedes} if len(found) <= SERIES else {}


def contested(gate: Gate, note: Note, rivals: dict[str, int]) -> tuple[str, ...]:
    """Return the verified memories that a note supersedes or directly contradicts."""
    direct = [id for id, strength in rivals.items() if strength == conflicts.SURE]
    return tuple(id for id in (*note.supersedes, *direct) if is_verified(gate, id))


def contested_by(gate: Gate, note: Note) -> tuple[str, ...]:
    """Return what `contested` would. Other memories are compared only if a verified one is contradicted."""
    stated = statements_of(note)
    near = (its for each in gate.visible for its in each.manifest.near(stated))
    verified = (each.card.claims for each in near if each.head.put.trust == "verified")
    strengths = (conflicts.conflict(*pair) for said in verified for pair in ((said, stated), (stated, said)))
    return contested(gate, note, rivals_of(gate, note) if conflicts.SURE in strengths else {})


def judge(gate: Gate, caller: Caller, note: Note) -> Contest:
    """Decide a note's trust. It is held if it contests a verified memory and the caller is not a person."""
    rivals = rivals_of(gate, note)
    if not caller.is_person and (verified := contested(gate, note, rivals)):
        return Contest("candidate", verified)
    return Contest(caller.trust, tuple(rivals))


def keep_both(writer: Writer, id: str, others: Iterable[str]) -> None:
    """Journal a person's ruling that a memory stands beside those that it seems to conflict with."""
    if ids := tuple(dict.fromkeys(others)):
        writer.log([writer.entry(KEEP_BOTH, id=id, ids=ids)])


def require_person_or_propose(writer: Writer, action: str, id: str) -> None:
    """Refuse any caller but a person. An agent's attempt is journalled as a proposal for `review`."""
    if writer.caller.role == "agent":
        writer.log([writer.entry("propose", id=id, check=action)])
        raise Refused("authority", f"only a person can {action} {id}. It is proposed in `afterword review`.")
    writer.caller.require_person(f"{action} {id}")
