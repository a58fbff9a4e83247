"""Finding the memories that give another value for the same thing, while both still hold."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from afterword.core import files
from afterword.gate.contests import KEEP_BOTH
from afterword.gate.gate import Gate
from afterword.home.call import Call
from afterword.index.standing import SERIES, Filed, Standing
from afterword.index.verdicts import pair
from afterword.language import conflicts

_FILE = "rivals-1.json"


class _Compared(Struct):
    """The versions that have been compared with the others, by the start of their objects' names."""

    seen: set[str] = set()
    pairs: set[tuple[str, str]] = set()
    """The versions that conflict, each pair in sorted order."""


def _key(filed: Filed) -> str:
    return filed.card.object[:16]


def _rivals(standing: Standing, filed: Filed) -> list[Filed]:
    """Return the memories that surely conflict with one."""
    found = standing.rivals(filed.card.claims, filed.card.id)
    return [each for each, strength in found if strength == conflicts.SURE]


def pairs(call: Call, gate: Gate) -> list[tuple[Filed, Filed]]:
    """Return the pairs of memories that conflict, except those with so many rivals that they make a list.

    Each version is compared once, as far as the deadline allows.
    """
    standing, path = gate.standing(), call.home.settings.cache / gate.scope.id / _FILE
    holding = {_key(each): each for each in standing.holding() if each.card.claims}
    before = files.read_record(path, _Compared) or _Compared()
    standing_pairs = {keys for keys in before.pairs if all(key in holding for key in keys)}
    known = _Compared(before.seen & holding.keys(), standing_pairs)
    for key in holding.keys() - known.seen:
        if call.deadline.has_passed:
            break
        others = map(_key, _rivals(standing, holding[key]))
        known.pairs.update(pair(key, other) for other in others)
        known.seen.add(key)
    if known != before:
        with suppress(OSError):
            files.write_record(path, known, durable=False)
    counts = Counter(key for keys in known.pairs for key in keys)
    few = (keys for keys in sorted(known.pairs) if all(counts[key] <= SERIES for key in keys))
    return [(holding[one], holding[other]) for one, other in few]


def _is_newer(one: Filed, other: Filed) -> bool:
    is_after = one.is_after(other)
    if is_after is None or (one.start == other.start and one.chain != other.chain):
        return (one.head.put.at, one.card.id) > (other.head.put.at, other.card.id)
    return is_after


def unsettled(call: Call, gate: Gate) -> Iterator[tuple[Filed, tuple[str, ...]]]:
    """Yield the newer memory of each conflict that no person has ruled on, with the ids of the older ones."""
    if not (some := pairs(call, gate)):
        return
    entries = (
        entry for each in gate.visible for entry in each.scope.journal.entries if entry.op == KEEP_BOTH
    )
    settled = {frozenset((entry.id, other)) for entry in entries for other in entry.ids}
    older = defaultdict(list)
    for one, other in some:
        new, old = (one, other) if _is_newer(one, other) else (other, one)
        if frozenset((new.card.id, old.card.id)) not in settled:
            older[new.card.id].append(old.card.id)
    yield from ((gate.standing().filed[id], tuple(ids)) for id, ids in older.items())
