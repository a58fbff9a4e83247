"""Which memories hold at one moment, and which texts state something that does not."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from afterword.core.results import State
from afterword.core.values import Value, Values
from afterword.index import statements
from afterword.index.manifest import Card, Manifest
from afterword.index.statements import Statement
from afterword.vault.checkpoints import AUTOMATIC
from afterword.vault.notes import is_query_result
from afterword.vault.scope import Head

REMOVED = ("held", "forgotten", "rejected")
"""No read gives these. History gives the other states."""
_STATEMENT = 16
"""A value with fewer letters is a mere word or two, and is not held against the turns that have them."""
_MOMENT = timedelta(minutes=1)
SERIES = 3
"""A statement with more rivals than this is one of a list, such as the ports of many services."""


@dataclass(frozen=True, slots=True)
class Filed:
    head: Head
    card: Card
    chain: str
    """Of the journal entry that stored it."""

    @classmethod
    def of(cls, manifest: Manifest, head: Head, card: Card) -> "Filed":
        return cls(head, card, manifest.scope.journal.chain_of[head.put.hash])

    @property
    def _is_dated_by_clock(self) -> bool:
        """Whether its start is merely what the wall clock said when this version was stored."""
        return not self.card.valid_from and abs(self.start - self.head.put.at) < _MOMENT

    @property
    def start(self) -> datetime:
        return self.card.valid_from or self.card.recorded or self.head.put.at

    def is_after(self, other: "Filed") -> bool | None:
        """None if neither is clearly later."""
        mine, theirs = self.head.put, other.head.put
        in_turn = self.chain == other.chain and mine.batch != theirs.batch
        if in_turn and self._is_dated_by_clock and other._is_dated_by_clock:
            return mine.clock > theirs.clock  # the wall clock may have been set back in between
        if self.start != other.start:
            return self.start > other.start
        if self.card.valid_from or mine.batch == theirs.batch or mine.clock == theirs.clock:
            return None
        return mine.clock > theirs.clock


def _removal(head: Head) -> State | None:
    if head.last.trust == "rejected":
        return "rejected"
    return "forgotten" if not head.live else "held" if head.put.trust == "candidate" else None


class Standing:
    def __init__(self, manifests: Sequence[Manifest], moment: datetime, *, in_the_past: bool = False) -> None:
        """`in_the_past` also leaves out what was recorded after `moment`, unless it was true by then."""
        self.manifests, self.moment = manifests, moment
        self.filed = {
            card.id: Filed.of(each, head, card) for each in manifests[::-1] for head, card in each.all()
        }
        self.states: dict[str, State] = {}
        """Of the memories that do not hold."""
        self.successors: dict[str, str] = {}
        self.changes: datetime | None = None
        """When time alone next changes any of this."""
        for id, each in self.filed.items():
            start, end = each.start if in_the_past else each.card.valid_from, each.card.valid_until
            if state := _removal(each.head):
                self.states[id] = state
            elif start and start > moment:
                self.states[id] = "future"
            elif end and end <= moment:
                self.states[id] = "expired"
            for edge in (start, end):
                if edge and edge > moment:
                    self.changes = min(edge, self.changes or edge)
        self._supersede()
        self._values, self._claims = Values[str](), defaultdict[str, list[tuple[Statement, str]]](list)
        self._gather()
        rejections = any(each.scope.rulings.values for each in manifests)
        self.has_corrections = bool(rejections or self._values or self._claims)

    def _supersede(self) -> None:
        """Newest first, so a chain holds though a link is forgotten, and a ring leaves one standing."""
        replacing = [each for each in self.filed.values() if each.card.supersedes]
        for each in sorted(replacing, key=lambda each: (each.start, each.head.put.clock), reverse=True):
            id, older = each.card.id, list(each.card.supersedes)
            while self.states.get(id) in (None, "expired") and older:
                if (old := older.pop()) != id and old not in self.successors:
                    self.successors[old] = id
                    if old in self.filed and self.filed[old].head.put.trust != "candidate":
                        older += self.filed[old].card.supersedes
                    if old in self.filed and self.states.get(old) not in REMOVED:
                        self.states[old] = "superseded"

    def _gather(self) -> None:
        """What used to be said. A value that was deliberately brought back is current again."""
        holding = [each for id, each in self.filed.items() if id not in self.states]
        affirmed = [each.card for each in holding if self.is_deliberate(each.card.id)]
        current = {card.value for card in affirmed}
        for each in holding:
            self._note_values(each.card.earlier, each.card.id, current)
        barred = {entry.id for each in self.manifests for entry in each.scope.rulings.tombstones.values()}
        for id, state in self.states.items():
            card, last = self.filed[id].card, self.filed[id].head.last
            never_held = state in ("held", "future") or last.check == "undo"
            is_lifted = state == "rejected" and id not in barred
            if (
                never_held
                or is_lifted
                or card.is_linked
                or card.kind == "checkpoint"
                or card.value in current
            ):
                continue
            kept = self.filed[self.successors[id]].card.claims if id in self.successors else []
            stale = [
                claim for claim in card.claims if not any(statements.restates(new, claim) for new in kept)
            ]
            is_refined = bool(card.claims) and not stale
            self._note_values(card.earlier if is_refined else (card.value, *card.earlier), id, current)
            for claim in stale:
                self._claims[max(claim.content, key=len)].append((claim, id))

    def _note_values(self, values: Sequence[Value], id: str, current: set[Value]) -> None:
        for value in values:
            if value.length >= _STATEMENT and value not in current:
                self._values.add(value, id, deniable=True)

    def is_deliberate(self, id: str) -> bool:
        """Whether its writer is known to have meant it to hold now, whatever was said before."""
        each = self.filed[id]
        return bool(each.card.supersedes or each.card.valid_from or each.head.put.trust == "verified")

    def state(self, id: str) -> State:
        return self.states.get(id, "live")

    def caveat(self, id: str) -> str:
        """Why a memory does not hold; empty if it does."""
        card, state = self.filed[id].card, self.state(id)
        if state == "superseded":
            return f"superseded by {self.successors[id]}"
        if state == "expired":
            return f"no longer true since {card.valid_until:%Y-%m-%d}"
        return f"true from {self.filed[id].start:%Y-%m-%d}" if state == "future" else self.states.get(id, "")

    def quotes_forgotten(self, id: str) -> bool:
        """What Afterword wrote goes with the turns that it quotes; a query's result, with any source."""
        each, forgotten = self.filed[id], self.manifests[0].scope.rulings.forgotten_events
        if is_query_result(each.card.fields):
            return any(id in forgotten or self.states.get(id) in REMOVED for id in each.card.sources)
        return each.head.put.channel == AUTOMATIC and any(map(forgotten.__contains__, each.card.sources))

    def is_barred(self, text: str) -> bool:
        return any(each.scope.rulings.values.find(text) for each in self.manifests)

    def outdated_in(self, text: str, passage: str) -> list[tuple[State, str]]:
        """What became of each past value that the text states, or its passage rewords; and whose it was."""
        ids = list(self._values.within(text))
        for said in statements.statements_in(passage) if self._claims else ():
            near = (pair for word in said.content for pair in self._claims.get(word, ()))
            ids += [id for claim, id in near if statements.restates(said, claim)]
        return [(self.states.get(id, "superseded"), id) for id in dict.fromkeys(ids)]

    def of_event(self, id: str, text: str, passage: str = "") -> tuple[State, str]:
        """An event stands or falls with what it states. Also gives the memory that it goes with."""
        if id in self.manifests[0].scope.rulings.forgotten_events:
            return "forgotten", ""
        if self.is_barred(text):
            return "rejected", ""
        past = self.outdated_in(text, passage or text)
        return min(past, key=lambda each: each[0] not in REMOVED, default=("live", ""))

    def _repeats_the_past(self, card: Card) -> bool:
        near = (
            (said, pair) for said in card.claims for w in said.content for pair in self._claims.get(w, ())
        )
        stale = (
            statements.restates(said, claim) and self.states[id] not in REMOVED for said, (claim, id) in near
        )
        return not self.is_deliberate(card.id) and any(stale)

    def rivals(self, said: list[Statement], own: str = "") -> list[tuple[Filed, int]]:
        """The memories that hold and look like another value for the same thing, newest first."""
        found = []
        for card in (card for manifest in self.manifests for _, card in manifest.near(said)):
            if card.id != own and card.id in self.filed and card.id not in self.states:
                other = self.filed[card.id]
                later = own not in self.filed or other.is_after(self.filed[own]) is not False
                strength = (
                    statements.conflict(said, card.claims)
                    if later
                    else statements.conflict(card.claims, said)
                )
                if strength and not self._repeats_the_past(card):
                    found.append((other, strength))
        return sorted(found, key=lambda pair: (pair[0].start, pair[0].head.put.clock), reverse=True)
