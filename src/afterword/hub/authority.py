"""Which rulings a member may make. Some take a reviewer, and no role undoes the ruling of a higher one."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import timedelta
from typing import NamedTuple

import msgspec

from afterword.core.limits import SHORTEST_SHARED
from afterword.core.records import Note
from afterword.core.team import ROLES, Change, Member, Role, outranks
from afterword.core.values import Values
from afterword.hub import members, removal
from afterword.hub.database import Database, Denied, Place
from afterword.vault.journal import Entry

_WHERE = "WHERE e.workspace = %s AND e.project = %s"
_OBJECT = "objects o ON (o.workspace, o.project, o.name) = (e.workspace, e.project, e.object)"
_CLOCK_SKEW = timedelta(minutes=5)
"""How far a member's clock may be ahead of the hub's, for an end date to count as a retraction."""
_SURELY_LONG = 6 * SHORTEST_SHARED
"""A value of this length has enough letters, as no character counts for more than six in its normal form."""


class _Ruling(NamedTuple):
    change: Change
    role: Role


class Authority:
    """One member's authority over a project, given the rulings that the hub holds."""

    def __init__(self, database: Database, member: Member, project: str) -> None:
        self._database, self._member = database, member
        self._place: Place = member.workspace, project

    def check(self, change: Change) -> None:
        """Raise `Denied` if the change is a ruling that the member may not make."""
        if change.op in ("approve", "withdraw"):
            self._check_verdict(change)
        elif change.op in ("reject", "erase") and self._member.role != "admin":
            self._check_tombstone(change)
        elif change.op == "lift":
            self._check_lift(change)

    def overruled(self, versions: Sequence[tuple[str, Note]]) -> set[str]:
        """Return the ids of the memories that a higher role ended, and that these versions bring back."""
        higher = [role for role in ROLES if outranks(role, self._member.role)]
        rows = self._database.execute(
            f"SELECT DISTINCT ON (e.memory) e.memory, op, at, data FROM entries e LEFT JOIN {_OBJECT}"
            f" {_WHERE} AND e.memory = ANY(%s) AND role <> 'writer' AND role = ANY(%s)"
            " AND op IN ('put', 'forget') AND NOT waits ORDER BY e.memory, seq DESC",
            [*self._place, [id for id, _ in versions], higher],
        )
        forgotten, ends = set(), {}
        for id, op, at, data in rows:
            end = note.valid_until if data and (note := removal.note_in(data)) else None
            if op == "forget":
                forgotten.add(id)
            elif end and end <= at + _CLOCK_SKEW:
                ends[id] = end
        later = (
            id for id, new in versions if id in ends and (not new.valid_until or new.valid_until > ends[id])
        )
        return forgotten.union(later)

    def _rulings(self, *ops: str) -> list[_Ruling]:
        listed = ", ".join(f"'{op}'" for op in ops)  # as constants, which the partial indexes need
        rows = self._database.execute(
            f"SELECT change, role FROM entries e {_WHERE} AND op IN ({listed}) ORDER BY seq", self._place
        )
        return [_Ruling(msgspec.json.decode(change, type=Change), role) for change, role in rows]

    def _is_above(self, ruling: _Ruling) -> bool:
        return outranks(ruling.role, self._member.role)

    def _refusal(self, change: Change, role: Role, what: str) -> Denied:
        return Denied(
            403, f"only {_a(role)} can {change.op} {what} for the whole team. Ask one.", change.source
        )

    def _approvals(self) -> Iterator[tuple[str, str, str, bytes | None, Role]]:
        """Yield each approved version's hash, memory, object's name and data, and its approver's role."""
        verdicts = self._rulings("approve", "withdraw")
        withdrawn = {hash for each, _ in verdicts if each.op == "withdraw" for hash in each.parents}
        roles: dict[str, Role] = {}
        for each, role in sorted(verdicts, key=lambda ruling: ROLES.index(ruling.role)):
            roles |= {hash: role for hash in each.parents if hash not in withdrawn}
        rows = self._database.execute(
            f"SELECT hash, e.memory, object, data FROM entries e LEFT JOIN {_OBJECT} {_WHERE}"
            " AND hash = ANY(%s)",
            [*self._place, list(roles)],
        )
        return ((hash, id, name, data, roles[hash]) for hash, id, name, data in rows.fetchall())

    def _check_verdict(self, change: Change) -> None:
        """Refuse an approval or withdrawal unless a reviewer makes it, about versions that need review."""
        members.require(self._member, "reviewer")
        versions = self._database.execute(
            f"SELECT author, e.memory, op, data FROM entries e LEFT JOIN {_OBJECT} {_WHERE}"
            " AND hash = ANY(%s) AND waits",
            [*self._place, list(change.parents)],
        ).fetchall()
        if len(versions) != len(change.parents):
            raise Denied(404, "that is no version of a rule or skill. `afterword team review` lists them.")
        above = {hash: id for hash, id, _, _, role in self._approvals() if outranks(role, self._member.role)}
        if change.op == "withdraw":
            if above.keys() & change.parents:
                raise self._refusal(change, "admin", "what an admin approved")
            return
        if any(author == self._member.name for author, *_ in versions):
            raise Denied(403, "nobody can approve their own work. Ask another reviewer.")
        if any({*each.parents} & {*change.parents} for each, _ in self._rulings("withdraw")):
            raise Denied(403, "that version was withdrawn for good. Its author can send a new one.")
        notes = [(id, note) for _, id, _, data in versions if data and (note := removal.note_in(data))]
        if self.overruled(notes) or any(op == "forget" and id in above.values() for _, id, op, _ in versions):
            raise self._refusal(change, "admin", "a change that undoes an admin's ruling")

    def _check_lift(self, change: Change) -> None:
        rulings = self._rulings("reject", "erase", "lift")
        lifted = {hash for each, _ in rulings if each.op == "lift" for hash in each.parents}
        for each in rulings:
            if each.change.hash in {*change.parents} - lifted and self._is_above(each):
                raise self._refusal(change, each.role, f"what {_a(each.role)} ruled")

    def _check_tombstone(self, change: Change) -> None:
        values = removal.values_of(change)
        if self._member.role == "writer" and change.digest and self._is_short(change, values):
            raise self._refusal(change, "reviewer", "so short a text")
        for _, id, name, data, role in self._approvals():
            if not data or not outranks(role, self._member.role):
                continue
            if {id, name} & {change.id, *change.ids} or values.find(removal.stated_text(data)):
                raise self._refusal(change, role, "an approved rule or skill")
        rulings = self._rulings("reject", "erase", "lift")
        lifts = {hash: each for each in rulings if self._is_above(each) for hash in each.change.parents}
        for laid, _ in rulings if change.digest else ():
            if (lift := lifts.get(laid.hash)) and self._is_same_value(laid, change):
                raise self._refusal(change, lift.role, f"what {_a(lift.role)} allowed again")

    def _is_short(self, change: Change, values: Values[Entry]) -> bool:
        """Return whether a tombstone's text has too few letters, as far as the texts on the hub show.

        Its `count` is the length of the normal form, in which some characters count for several.
        """
        if not SHORTEST_SHARED <= change.count < _SURELY_LONG:
            return change.count < SHORTEST_SHARED
        return (text := self._first_stating(values)) is not None and _letters(values, text) < SHORTEST_SHARED

    def _first_stating(self, *values: Values[Entry]) -> str | None:
        """Return a text on the hub that states all of these values, or None if there is none."""
        with closing(removal.texts(self._database, self._place)) as texts:
            return next((text for _, text in texts if all(each.find(text) for each in values)), None)

    def _is_same_value(self, one: Change, other: Change) -> bool:
        """Return whether two tombstones bar one text. With two salts, only a text on the hub can show it."""
        if not one.digest or one.count != other.count or one.salt == other.salt:
            return one.digest == other.digest
        return self._first_stating(removal.values_of(one), removal.values_of(other)) is not None


def _a(role: Role) -> str:
    return f"an {role}" if role == "admin" else f"a {role}"


def _letters(values: Values[Entry], text: str) -> int:
    """Return how many letters and digits are in the part of the text that states one of the values."""
    end = bisect_left(range(len(text)), True, key=lambda n: bool(values.find(text[:n])))
    start = bisect_left(range(end), True, key=lambda n: not values.find(text[n:end])) - 1
    return sum(map(str.isalnum, text[start:end]))
