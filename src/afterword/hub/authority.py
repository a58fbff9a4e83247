"""Which rulings a member may make. Some take a reviewer, and no role undoes the ruling of a higher one."""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import closing
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

import msgspec

from afterword.core.limits import SHORTEST_SHARED
from afterword.core.records import Note
from afterword.core.team import ROLES, Change, Member, Role, outranks
from afterword.core.values import Value, Values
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


class _Approved(NamedTuple):
    hash: str
    id: str
    object: str
    text: str | None
    """What the version states, or None if it forgets its memory or has been erased."""
    role: Role


class Authority:
    """One member's authority over a project, given the rulings that the hub holds."""

    def __init__(self, database: Database, member: Member, project: str, changes: Sequence[Change]) -> None:
        """`changes` are those that will be checked. What the hub holds is read once for them all."""
        self._database, self._member, self._changes = database, member, changes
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

    @cached_property
    def _approved_above(self) -> list[_Approved]:
        """The versions that a higher role than the member's approved."""
        verdicts = self._rulings("approve", "withdraw")
        withdrawn = {hash for each, _ in verdicts if each.op == "withdraw" for hash in each.parents}
        roles: dict[str, Role] = {}
        for each, role in sorted(verdicts, key=lambda ruling: ROLES.index(ruling.role)):
            roles |= {hash: role for hash in each.parents if hash not in withdrawn}
        rows = self._database.execute(
            f"SELECT hash, e.memory, object, data FROM entries e LEFT JOIN {_OBJECT} {_WHERE}"
            " AND hash = ANY(%s)",
            [*self._place, [hash for hash, role in roles.items() if outranks(role, self._member.role)]],
        )
        return [
            _Approved(hash, id, name, removal.stated_text(data) if data else None, roles[hash])
            for hash, id, name, data in rows
        ]

    @cached_property
    def _tombstones(self) -> list[_Ruling]:
        return self._rulings("reject", "erase", "lift")

    @cached_property
    def _in_force_above(self) -> dict[str, Role]:
        """The role of each ruling that a higher role made and nobody has lifted, by its hash."""
        lifted = {hash for each, _ in self._tombstones if each.op == "lift" for hash in each.parents}
        above = filter(self._is_above, self._tombstones)
        return {each.hash: role for each, role in above if each.hash not in lifted}

    @cached_property
    def _lifted_above(self) -> list[_Ruling]:
        """The tombstones that a higher role lifted, each with that role."""
        above = filter(self._is_above, self._tombstones)
        roles = {hash: role for each, role in above for hash in each.parents}
        return [_Ruling(each, roles[each.hash]) for each, _ in self._tombstones if each.hash in roles]

    @cached_property
    def _examples(self) -> dict[tuple[str, str], str]:
        """For each salt and digest among the changes that may be of a short text, a text that states it."""
        values = Values[tuple[str, str]]()
        for each in self._changes:
            if each.digest and SHORTEST_SHARED <= each.count < _SURELY_LONG:
                value, is_deniable = Value(each.count, each.digest), each.op == "reject"
                values.add(value, (each.salt, each.digest), each.salt, deniable=is_deniable)
        found: dict[tuple[str, str], str] = {}
        for _, text in removal.texts(self._database, self._place):
            found |= {key: text for key in values.within(text) if key not in found}
        return found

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
        above = {each.hash: each.id for each in self._approved_above}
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
        for hash in change.parents:
            if role := self._in_force_above.get(hash):
                raise self._refusal(change, role, f"what {_a(role)} ruled")

    def _check_tombstone(self, change: Change) -> None:
        values = removal.values_of(change)
        if self._member.role == "writer" and change.digest and self._is_short(change, values):
            raise self._refusal(change, "reviewer", "so short a text")
        named = {change.id, *change.ids}
        for _, id, name, text, role in self._approved_above:
            if text is not None and (id in named or name in named or values.find(text)):
                raise self._refusal(change, role, "an approved rule or skill")
        for laid, role in self._lifted_above if change.digest else ():
            if self._is_same_value(laid, change):
                raise self._refusal(change, role, f"what {_a(role)} allowed again")

    def _is_short(self, change: Change, values: Values[Entry]) -> bool:
        """Return whether a tombstone's text has too few letters, as far as the texts on the hub show.

        Its `count` is the length of the normal form, in which some characters count for several.
        """
        if not SHORTEST_SHARED <= change.count < _SURELY_LONG:
            return change.count < SHORTEST_SHARED
        text = self._examples.get((change.salt, change.digest))
        return text is not None and bool(values.find(text)) and _letters(values, text) < SHORTEST_SHARED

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
