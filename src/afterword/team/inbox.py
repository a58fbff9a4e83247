"""Bringing the vault in line with the hub's log."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from afterword.core.ids import rival_id
from afterword.core.team import BATCH, Change, Logged, Synced
from afterword.gate import hub_arrivals, hub_rulings
from afterword.gate.gate import Gate
from afterword.gate.hub_arrivals import Arrival
from afterword.gate.hub_rulings import Exchanged
from afterword.gate.memories import with_private_parts
from afterword.team import sessions
from afterword.team.client import Client
from afterword.team.history import HubLog
from afterword.team.membership import Shared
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


def _exchanged_versions(scope: Scope, hub_log: HubLog) -> dict[Entry, tuple[str, ...]]:
    """Return the versions that went to the hub or came from it, with the hub's names for each.

    A rival edit has an id of its own here. Until it is approved or edited, it goes with the memory that it
    is a version of.
    """
    found: dict[Entry, tuple[str, ...]] = {}
    for put in (each for each in scope.journal.entries if each.object and not hub_log.is_news(each)):
        twin, head = hub_log.twin(put), scope.heads.get(put.id)
        is_rival = bool(head and head.is_rival)
        found[put] = (
            (put.id, twin.change.object, twin.change.id if is_rival else put.id) if twin else (put.id,)
        )
    return found


def tombstones(client: Client, shared: Shared, gate: Gate, hub_log: HubLog, done: Synced) -> None:
    """Apply the hub's new rejections, erasures and lifts to what was shared, and count them in `done`."""
    scope = gate.scope
    if not (new := _untaken(scope, hub_log)):
        return
    # Erasing a text erases any memory whose current version has it, so outdated memories update first.
    behind = [each for each in _plan(gate, hub_log, only_plain=True) if each.id in scope.heads]
    _carry_out(client, shared.share.name, gate, hub_log, behind, done)
    erasures, rejections, lifts = (
        [each for each in new if each.change.op == op] for op in ("erase", "reject", "lift")
    )
    events = list(sessions.sent(scope, shared.folder)) if erasures else []
    exchanged = Exchanged(_exchanged_versions(scope, hub_log), events)
    if rejections:
        hub_rulings.reject(gate, rejections, exchanged)
    if erasures:
        done.warnings += (
            f"{laid.author} erased {id} for the team. It stays here, tagged private, as it holds words "
            f"that you never shared. `afterword erase {id}` removes it."
            for id, laid in hub_rulings.erase(gate, erasures, exchanged).items()
        )
    if lifts:  # last, as a lift may name an erasure that has only just been applied
        hub_rulings.lift(gate, _with_their_tombstones(scope, hub_log, lifts))
    done.received += len(new)


def _with_their_tombstones(
    scope: Scope, hub_log: HubLog, lifts: Sequence[Logged]
) -> dict[Logged, list[Entry]]:
    """Return each of the hub's lifts with the tombstones that it names here."""
    here = defaultdict(list)
    for tombstone in scope.rulings.tombstones.values():
        if twin := hub_log.twin(tombstone):
            here[twin.change.hash].append(tombstone)
    return {laid: [each for hash in laid.change.parents for each in here[hash]] for laid in lifts}


def _is_settled(head: Head, base: Logged | None, version: Logged, hub_log: HubLog) -> bool:
    """Return whether the hub's current version of a memory calls for no change here."""
    is_put = version.change.op == "put"
    is_back = is_put and not head.live and head.last.is_from_hub
    is_waiting = bool(base and base.waits and base.change.hash not in hub_log.verdicts)
    return (base is version and not is_back) or is_waiting or not (head.live or is_put)


def _ours_stays(gate: Gate, id: str, version: Logged, hub_log: HubLog) -> bool:
    """Return whether the local version must stay: it is verified, is unsent, or has private parts."""
    head = gate.scope.heads[id]
    if head.live and head.put.trust == "verified" and not (version.change.by_person or version.waits):
        return True
    return hub_log.is_news(head.last) or bool(with_private_parts(gate, id))


def _plan(gate: Gate, hub_log: HubLog, *, only_plain: bool = False) -> Iterator[_Step]:
    """Yield the steps that bring the vault in line with the hub's log.

    If the hub forgot a memory that must stay here, the forgetting is proposed to the person on the way.
    `only_plain` leaves out every memory that both sides have changed.
    """
    scope = gate.scope
    bases, current, taken = hub_log.bases(scope), hub_log.current(), _taken(scope, hub_log)
    erased = hub_log.erased() | scope.rulings.erased_ids
    for id, version in current.items():
        is_put = version.change.op == "put"
        if not erased.isdisjoint((id, version.change.id, version.change.object)):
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
            yield _Step(rival_id(version.change.hash), version, is_live=True)
        elif id in bases:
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
    _carry_out(client, project, gate, hub_log, list(_plan(gate, hub_log)), done)


def twins(
    client: Client, project: str, gate: Gate, hub_log: HubLog, unsent: Sequence[Change], done: Synced
) -> bool:
    """Take the hub's new memories before any is first sent from here, so that the team gets no text twice.

    Return whether an unsent memory has thereby become part of a teammate's.
    """
    if not (ids := {each.id for each in unsent if each.op == "put" and not each.parents}):
        return False
    plain = _plan(gate, hub_log, only_plain=True)
    new = [each for each in plain if each.id not in gate.scope.heads and not each.is_rival]
    _carry_out(client, project, gate, hub_log, new, done, leaving={each.source for each in unsent})
    return hub_arrivals.join_twins(gate, ids)


def _carry_out(
    client: Client,
    project: str,
    gate: Gate,
    hub_log: HubLog,
    steps: Sequence[_Step],
    done: Synced,
    leaving: Collection[str] = (),
) -> None:
    """`leaving` has the hashes of the journal entries that are about to be sent."""

    def is_unshared(put: Entry) -> bool:
        return hub_log.is_news(put) and put.hash not in leaving

    heads = gate.scope.heads
    expected = {each.id: heads[each.id].last.hash if each.id in heads else "" for each in steps}
    for batch in _batches(steps):
        texts = dict(client.texts(project, [each.version.change.object for each in batch if each.is_live]))
        arrivals = [
            Arrival(id, version, texts[version.change.object] if is_live else None, expected[id])
            for id, version, is_live in batch
            if not is_live or version.change.object in texts
        ]
        hub_arrivals.take_memories(gate, arrivals, is_unshared, done)
