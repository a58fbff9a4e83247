"""Finding the memories that give another value for the same thing, while both still hold."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from afterword.core import files
from afterword.gate.contests import KEEP_BOTH
from afterword.gate.gate import Gate
from afterword.home.call import Call
from afterword.index.standing import SERIES, Filed, Standing
from afterword.language import conflicts

_FILE = "rivals-1.json"


class _Compared(Struct):
    """The versions that have been compared with the others, by the start of their objects' names."""

    seen: set[str] = set()
    with_rivals: set[str] = set()


def _key(filed: Filed) -> str:
    return filed.card.object[:16]


def _rivals(standing: Standing, filed: Filed) -> list[Filed]:
    """Return the memories that surely conflict with one, unless there are so many that they make a list."""
    found = standing.rivals(filed.card.claims, filed.card.id)
    return [each for each, strength in found if strength == conflicts.SURE] if len(found) <= SERIES else []


def _with_rivals(call: Call, gate: Gate) -> list[Filed]:
    """Return the memories that may have a rival. Each version is compared once, as the deadline allows."""
    standing, path = gate.standing(), call.home.settings.cache / gate.scope.id / _FILE
    holding = {_key(each): each for each in standing.holding() if each.card.claims}
    before = files.read_record(path, _Compared) or _Compared()
    known = _Compared(before.seen & holding.keys(), before.with_rivals & holding.keys())
    for key in holding.keys() - known.seen:
        if call.deadline.has_passed:
            break
        if rivals := _rivals(standing, holding[key]):
            known.with_rivals.update((key, *map(_key, rivals)))
        known.seen.add(key)
    if known != before:
        with suppress(OSError):
            files.write_record(path, known, durable=False)
    return [holding[key] for key in sorted(known.with_rivals)]


def _is_newer(one: Filed, other: Filed) -> bool:
    is_after = one.is_after(other)
    if is_after is None or (one.start == other.start and one.chain != other.chain):
        return (one.head.put.at, one.card.id) > (other.head.put.at, other.card.id)
    return is_after


def unsettled(call: Call, gate: Gate) -> Iterator[tuple[Filed, tuple[str, ...]]]:
    """Yield the newer memory of each conflict that no person has ruled on, with the ids of the older ones."""
    if not (some := _with_rivals(call, gate)):
        return
    entries = (
        entry for each in gate.visible for entry in each.scope.journal.entries if entry.op == KEEP_BOTH
    )
    settled = {frozenset((entry.id, other)) for entry in entries for other in entry.ids}
    for filed in some:
        older = (each.card.id for each in _rivals(gate.standing(), filed) if _is_newer(filed, each))
        if ids := tuple(id for id in older if frozenset((filed.card.id, id)) not in settled):
            yield filed, ids
