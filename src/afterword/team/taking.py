"""Bringing the vault in line with the hub's log."""

from collections.abc import Iterator, Sequence

from afterword.gate import receiving
from afterword.gate.gate import Gate
from afterword.gate.memories import with_private_parts
from afterword.gate.receiving import Arrival
from afterword.model.team import BATCH, CHANNEL, Logged, Synced
from afterword.team.client import Client
from afterword.team.history import History, rival_id
from afterword.vault.scope import Scope

_Wanted = tuple[str, Logged, bool]
"""A memory that is to change, the version that says so, and whether it is then live."""


def _taken(scope: Scope, history: History) -> set[str]:
    return {twin.change.hash for each in scope.journal.entries if (twin := history.twin(each))}


def _untaken(scope: Scope, history: History) -> list[Logged]:
    """Less the tombstones on texts that have been lifted since."""
    rulings = [each for each in history.entries if each.change.op in ("reject", "erase", "lift")]
    taken, lifted = _taken(scope, history), {hash for each in rulings for hash in each.change.parents}
    return [
        each
        for each in rulings
        if each.change.hash not in taken and not (each.change.digest and each.change.hash in lifted)
    ]


def tombstones(client: Client, project: str, gate: Gate, history: History, done: Synced) -> None:
    if new := _untaken(scope := gate.scope, history):
        # An erased text takes a memory whose current version has it, so those that are behind catch up first.
        wanted = _plan(gate, history, only_plain=True)
        _carry_out(client, project, gate, [each for each in wanted if each[0] in scope.heads], done)
    for laid in new:
        ids, batches = set(laid.change.ids), set()
        for each in scope.journal.entries:
            if twin := history.twin(each):
                if each.object and twin.change.object in laid.change.ids:
                    ids.add(
                        each.id
                        if each.id in scope.heads and scope.heads[each.id].put is each
                        else each.object
                    )
                batches.update([each.batch] if twin.change.hash in laid.change.parents else [])
        lifted = [hash for hash, each in scope.rulings.tombstones.items() if each.batch in batches]
        receiving.take_tombstone(gate, laid, sorted(ids), lifted)
        done.received += 1
    own = {each.change.id for each in history.entries}
    rivals = ((id, base) for id, base in history.bases(scope).items() if id in scope.heads and id not in own)
    if orphans := [id for id, base in rivals if base.change.id in scope.rulings.erased_ids]:
        receiving.erase_rivals(gate, orphans)


def _plan(gate: Gate, history: History, *, only_plain: bool = False) -> Iterator[_Wanted]:
    """`only_plain` leaves out where both sides have changed a memory."""
    scope, bases, current = gate.scope, history.bases(gate.scope), history.current()
    taken = _taken(scope, history)
    for id, version in current.items():
        head, base, is_put = scope.heads.get(id), bases.get(id), version.change.op == "put"
        if not scope.rulings.erased_ids.isdisjoint((id, version.change.id, version.change.object)):
            continue
        if not head:
            yield from [(id, version, True)] * is_put
            continue
        is_back = not head.live and head.last.channel == CHANNEL and is_put
        is_waiting = base and base.waits and base.change.hash not in history.verdicts
        if (base is version and not is_back) or is_waiting or not (head.live or is_put):
            continue
        is_vouched = (
            head.live and head.put.trust == "verified" and not (version.change.by_person or version.waits)
        )
        if not (is_vouched or history.is_news(head.last) or (is_put and with_private_parts(gate, id))):
            yield id, version, is_put
        elif only_plain:
            continue
        elif is_put and version.change.hash not in taken:  # ours stays, and theirs waits beside it
            yield rival_id(version), version, True
        elif not is_put and version.change.hash not in taken:
            receiving.propose_forgetting(gate, version)
    for id, base in bases.items():
        head, is_withdrawn = scope.heads.get(id), history.verdicts.get(base.change.hash) == "withdraw"
        is_outdated = id != base.change.id and current.get(base.change.id) is not base
        if (
            head
            and head.live
            and id not in current
            and not history.is_news(head.last)
            and (is_withdrawn or is_outdated)
        ):
            yield id, base, False


def _batches(wanted: Sequence[_Wanted]) -> Iterator[Sequence[_Wanted]]:
    """Rivals come last, as each is compared with the version that stands."""
    for are_rivals in (False, True):
        some = [each for each in wanted if (each[0] != each[1].change.id) == are_rivals]
        yield from (some[start : start + BATCH] for start in range(0, len(some), BATCH))


def memories(client: Client, project: str, gate: Gate, history: History, done: Synced) -> None:
    _carry_out(client, project, gate, list(_plan(gate, history)), done)


def _carry_out(client: Client, project: str, gate: Gate, wanted: Sequence[_Wanted], done: Synced) -> None:
    heads = gate.scope.heads
    expected = {id: heads[id].last.hash if id in heads else "" for id, _, _ in wanted}
    for some in _batches(wanted):
        texts = dict(client.texts(project, [version.change.object for _, version, live in some if live]))
        arrivals = [
            Arrival(id, version, texts[version.change.object] if live else None, expected[id])
            for id, version, live in some
            if not live or version.change.object in texts
        ]
        receiving.take_memories(gate, arrivals, done)
