"""Bringing the vault in line with the hub's log."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from afterword.core.team import BATCH, CHANNEL, Change, Logged, Synced
from afterword.gate import hub_arrivals
from afterword.gate.gate import Gate
from afterword.gate.hub_arrivals import Arrival
from afterword.gate.memories import with_private_parts
from afterword.team.client import Client
from afterword.team.history import HubLog, rival_id
from afterword.vault.journal import Entry
from afterword.vault.scope import Head, Scope


class _Step(NamedTuple):
    """One change to make to the vault: to store a version, or to forget its memory if not `is_live`."""

    id: str
    """The id of the memory that is to change."""
    version: Logged
    is_live: bool

    @property
    def is_rival(self) -> bool:
        return self.id != self.version.change.id


def _taken(scope: Scope, hub_log: HubLog) -> set[str]:
    """Return the hashes of the hub's changes that the local journal already has."""
    return {twin.change.hash for each in scope.journal.entries if (twin := hub_log.twin(each))}


def _untaken(scope: Scope, hub_log: HubLog) -> list[Logged]:
    """Return the hub's rulings that have not been applied here, except tombstones on texts since lifted."""
    rulings = [each for each in hub_log.entries if each.change.op in ("reject", "erase", "lift")]
    taken = _taken(scope, hub_log)
    lifted = {hash for each in rulings for hash in each.change.parents}
    return [
        each
        for each in rulings
        if each.change.hash not in taken and not (each.change.digest and each.change.hash in lifted)
    ]


def _copies(scope: Scope, hub_log: HubLog) -> dict[str, list[Entry]]:
    """Return the local versions, by the name of their object on the hub."""
    found = defaultdict(list)
    for each in scope.journal.entries:
        if each.object and (twin := hub_log.twin(each)):
            found[twin.change.object].append(each)
    return found


def _name_here(scope: Scope, version: Entry) -> str:
    """Return what to erase here for a version: its memory if it is the current one, or else its object."""
    head = scope.heads.get(version.id)
    return version.id if head and head.put.hash == version.hash else version.object


def _lifted_by(change: Change, scope: Scope, hub_log: HubLog) -> list[str]:
    """Return the tombstones that a change lifts: those that it names, and the rest of their operations'."""
    if not change.parents:
        return []
    laid = scope.rulings.tombstones
    named = (
        each for each in laid.values() if (twin := hub_log.twin(each)) and twin.change.hash in change.parents
    )
    batches = {each.batch for each in named}
    return [hash for hash, each in laid.items() if each.batch in batches]


def tombstones(client: Client, project: str, gate: Gate, hub_log: HubLog, done: Synced) -> None:
    """Apply the hub's new rejections, erasures and lifts to the vault, and count them in `done`."""
    scope = gate.scope
    if new := _untaken(scope, hub_log):
        # Erasing a text erases any memory whose current version has it, so outdated memories update first.
        behind = [each for each in _plan(gate, hub_log, only_plain=True) if each.id in scope.heads]
        _carry_out(client, project, gate, behind, done)
        copies = _copies(scope, hub_log)
        for laid in new:
            change = laid.change
            here = (_name_here(scope, each) for id in change.ids for each in copies.get(id, ()))
            ids = {*change.ids, *here}
            hub_arrivals.take_tombstone(gate, laid, sorted(ids), _lifted_by(change, scope, hub_log))
            done.received += 1
    own = {each.change.id for each in hub_log.entries}
    rivals = ((id, base) for id, base in hub_log.bases(scope).items() if id in scope.heads and id not in own)
    if orphans := [id for id, base in rivals if base.change.id in scope.rulings.erased_ids]:
        hub_arrivals.erase_rivals(gate, orphans)


def _is_settled(head: Head, base: Logged | None, version: Logged, hub_log: HubLog) -> bool:
    """Return whether the hub's current version of a memory calls for no change here."""
    is_put = version.change.op == "put"
    is_back = is_put and not head.live and head.last.channel == CHANNEL
    is_waiting = bool(base and base.waits and base.change.hash not in hub_log.verdicts)
    return (base is version and not is_back) or is_waiting or not (head.live or is_put)


def _ours_stays(gate: Gate, id: str, version: Logged, hub_log: HubLog) -> bool:
    """Return whether the local version must stay: it is verified, is unsent, or has private parts."""
    head = gate.scope.heads[id]
    if head.live and head.put.trust == "verified" and not (version.change.by_person or version.waits):
        return True
    return hub_log.is_news(head.last) or (version.change.op == "put" and bool(with_private_parts(gate, id)))


def _plan(gate: Gate, hub_log: HubLog, *, only_plain: bool = False) -> Iterator[_Step]:
    """Yield the steps that bring the vault in line with the hub's log.

    If the hub forgot a memory that must stay here, the forgetting is proposed to the person on the way.
    `only_plain` leaves out every memory that both sides have changed.
    """
    scope = gate.scope
    bases, current, taken = hub_log.bases(scope), hub_log.current(), _taken(scope, hub_log)
    for id, version in current.items():
        is_put = version.change.op == "put"
        if not scope.rulings.erased_ids.isdisjoint((id, version.change.id, version.change.object)):
            continue
        if id not in scope.heads:
            if is_put:
                yield _Step(id, version, is_live=True)
        elif _is_settled(scope.heads[id], bases.get(id), version, hub_log):
            continue
        elif not _ours_stays(gate, id, version, hub_log):
            yield _Step(id, version, is_live=is_put)
        elif only_plain or version.change.hash in taken:
            continue
        elif is_put:
            yield _Step(rival_id(version), version, is_live=True)
        else:
            hub_arrivals.propose_forgetting(gate, version)
    for id, base in bases.items():
        head = scope.heads.get(id)
        if head and head.live and id not in current and not hub_log.is_news(head.last):
            is_withdrawn = hub_log.verdicts.get(base.change.hash) == "withdraw"
            is_outdated_rival = id != base.change.id and current.get(base.change.id) is not base
            if is_withdrawn or is_outdated_rival:
                yield _Step(id, base, is_live=False)


def _batches(steps: Sequence[_Step]) -> Iterator[Sequence[_Step]]:
    """Yield the steps in batches. Rivals come last, as each is compared with the current version."""
    for are_rivals in (False, True):
        some = [each for each in steps if each.is_rival == are_rivals]
        yield from (some[start : start + BATCH] for start in range(0, len(some), BATCH))


def memories(client: Client, project: str, gate: Gate, hub_log: HubLog, done: Synced) -> None:
    """Apply the hub's current versions to the vault, and count them in `done`."""
    _carry_out(client, project, gate, list(_plan(gate, hub_log)), done)


def _carry_out(client: Client, project: str, gate: Gate, steps: Sequence[_Step], done: Synced) -> None:
    heads = gate.scope.heads
    expected = {each.id: heads[each.id].last.hash if each.id in heads else "" for each in steps}
    for batch in _batches(steps):
        texts = dict(client.texts(project, [each.version.change.object for each in batch if each.is_live]))
        arrivals = [
            Arrival(id, version, texts[version.change.object] if is_live else None, expected[id])
            for id, version, is_live in batch
            if not is_live or version.change.object in texts
        ]
        hub_arrivals.take_memories(gate, arrivals, done)
