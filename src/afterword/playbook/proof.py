"""Whether a correction or an error has come less often since its entry was first handed over."""

from collections.abc import Iterable
from datetime import UTC, datetime
from math import comb

from msgspec.structs import replace

from afterword.core.playbook import PlaybookEntry, Proof
from afterword.home import ledger_writes
from afterword.home.call import Call
from afterword.ledger import observations
from afterword.playbook.book import Book
from afterword.playbook.records import Learnt

_SIGNIFICANT = 0.05
_ENOUGH_AFTER = 20
"""After this many sessions, an error or correction that comes as often as ever is said to do so."""
_TO_BE_LEARNT = {"wish": 1, "habit": 4, "failing-command": 2, "pitfall": 2}
"""How often each kind must have come to be an entry at all. Those times prove nothing about its rate."""


def _chance_of_so_few(before: int, of_before: int, after: int, of_after: int) -> float:
    """Return the one-sided p-value of Fisher's exact test."""
    came = before + after
    ways = sum(comb(of_after, count) * comb(of_before, came - count) for count in range(after + 1))
    return ways / comb(of_before + of_after, came)


def _proof(learnt: Learnt, times: list[datetime | None], handed_over: datetime) -> Proof:
    """Sessions count from the first in which it came. The one that was first handed the entry is "after"."""
    first = learnt.came_in[0]
    split = max(sum(not at or at < handed_over for at in times), first + 1)
    before, of_before = sum(number < split for number in learnt.came_in), split - first
    after, of_after = len(learnt.came_in) - before, len(times) - split
    given = min(before, _TO_BE_LEARNT[learnt.entry.kind])
    counts = handed_over, before, of_before, after, of_after
    if _chance_of_so_few(before - given, of_before - given, after, of_after) < _SIGNIFICANT:
        return Proof(*counts, "less often")
    is_as_often = of_after >= _ENOUGH_AFTER and after * of_before >= before * of_after
    return Proof(*counts, "no less often" if is_as_often else "too early to tell")


def added(call: Call, book: Book, some: Iterable[Learnt]) -> list[PlaybookEntry]:
    """Return the entries, each with its proof if the ledger knows when it was first handed over."""
    some, keys = list(some), ledger_writes.keys(call, call.find_project())
    ids = [each.entry.id for each in some if each.came_in]
    firsts = call.home.ledger.attempt(
        lambda ledger: observations.first_delivered(ledger, keys, ids), writes=False
    )
    return [
        replace(each.entry, proof=_proof(each, book.times, datetime.fromtimestamp(at, UTC)))
        if (at := (firsts or {}).get(each.entry.id))
        else each.entry
        for each in some
    ]


def does_nothing(entry: PlaybookEntry) -> bool:
    """Return whether telling a pitfall beforehand has changed nothing. It still comes with its error."""
    return entry.kind == "pitfall" and entry.proof is not None and entry.proof.verdict == "no less often"
