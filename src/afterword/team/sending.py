"""What leaves: which memories and tombstones, and sending them."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec.structs import replace

from afterword.gate.gate import Gate
from afterword.gate.memories import current
from afterword.index.manifest import Card
from afterword.model.team import BATCH, BODY_BYTES, Change, Push, Stored, Synced, Text, digest_of
from afterword.team.consent import Share, Team
from afterword.team.history import History
from afterword.vault.checkpoints import AUTOMATIC
from afterword.vault.journal import Entry
from afterword.vault.rulings import is_event
from afterword.vault.scope import Head, parse

if TYPE_CHECKING:
    from afterword.team.client import Client


class Parcel(NamedTuple):
    change: Change
    data: str = ""
    """Its object."""


def may_leave(gate: Gate, head: Head, card: Card, share: Share) -> bool:
    """Checkpoints and the wiki's prose are about one person's checkout."""
    is_wiki = card.kind == "doc" and head.put.channel == AUTOMATIC
    if (
        card.is_linked
        or is_wiki
        or card.kind == "checkpoint"
        or (card.kind == "summary" and not share.summaries)
    ):
        return False
    if head.put.trust in ("candidate", "rejected") or gate.standing().quotes_forgotten(card.id):
        return False
    note = parse(current(gate, card.id))
    is_private = (
        "private" in map(str.lower, note.tags) or dict(note.properties).get("private", "").lower() == "true"
    )
    return not is_private and not gate.standing().is_barred(note.said)


def _tombstones(gate: Gate, history: History, share: Share) -> Iterator[Parcel]:
    """One that is about a memory which the team never had stays here, as its digest could be guessed at."""
    entries, shared = gate.scope.journal.entries, history.bases(gate.scope)
    objects = {
        each.object: twin.change.object for each in entries if each.object and (twin := history.twin(each))
    }
    twins = {
        each.hash: twin.change.hash for each in entries if each.op != "put" and (twin := history.twin(each))
    }
    whole_projects = {each.batch for each in entries if (each.op, each.check) == ("erase", "project")}

    def concerns_team(id: str) -> bool:
        return id in shared or (id[:1] in ("e", "s") and len(id) < 64)

    for each in entries:
        if each.clock <= share.since or each.batch in whole_projects or not history.is_news(each):
            continue
        change = Change(op="erase", source=each.hash, by_person=each.is_persons)
        if each.digest and (not each.id or each.id in shared or (is_event(each.id) and share.sessions)):
            yield Parcel(
                replace(change, op=each.op, id=each.id, salt=each.salt, digest=each.digest, count=each.count)
            )
        elif each.op == "erase" and (
            ids := [objects.get(id, id) for id in each.ids if id in objects or concerns_team(id)]
        ):
            yield Parcel(replace(change, ids=tuple(ids)))
        elif each.op == "lift" and (lifted := tuple(twins[hash] for hash in each.parents if hash in twins)):
            yield Parcel(replace(change, op="lift", parents=lifted))
        elif each.op == "forget" and is_event(each.id) and share.sessions:
            yield Parcel(replace(change, op="forget", id=each.id))


def _of(entry: Entry, parent: str) -> Change:
    return Change(
        op="put" if entry.op == "put" else "forget",
        id=entry.id,
        source=entry.hash,
        parents=(parent,) * bool(parent),
        by_person=entry.is_persons,
    )


def unsent(gate: Gate, history: History, share: Share) -> Iterator[Parcel]:
    """It is worked out from the two journals, so there is no queue to lose. Only the latest version goes."""
    yield from _tombstones(gate, history, share)
    bases = history.bases(gate.scope)
    for head, card in gate.manifest.all():
        if not history.is_news(head.last):
            continue
        base = bases.get(card.id)
        change = _of(head.last, base.change.hash if base else "")
        if head.live and may_leave(gate, head, card, share):
            version = current(gate, card.id)
            data = msgspec.json.encode(Text(version.markdown, version.salt))
            yield Parcel(replace(change, object=digest_of(data)), data.decode())
        elif not head.live and base and base.change.op == "put":
            yield Parcel(change)


def _batch(parcels: Sequence[Parcel], replica: str, previous: str) -> list[Parcel]:
    batch, size = list[Parcel](), 0
    for change, data in parcels[:BATCH]:
        if (size := size + len(msgspec.json.encode((change, data)))) > BODY_BYTES // 2 and batch:
            break
        batch.append(Parcel(replace(change, replica=replica, prev=previous).sealed(), data))
        previous = batch[-1].change.hash
    return batch


def send(
    client: "Client", team: Team, share: Share, replica: str, history: History, parcels: Sequence[Parcel]
) -> Synced:
    """What the hub's gate turns down is reported, and holds up nothing else."""
    from afterword.team.client import TurnedDown

    done, previous = Synced(), history.tip(replica, team.member.name)
    while batch := _batch(parcels, replica, previous):
        objects = {change.object: data for change, data in batch if data}
        try:
            client.ask("push", Push(share.name, [change for change, _ in batch], objects), Stored)
        except TurnedDown as refusal:
            if not refusal.source or all(change.source != refusal.source for change, _ in batch):
                raise
            done.warnings.append(str(refusal))
            parcels = [each for each in parcels if each.change.source != refusal.source]
        else:
            done.sent, previous, parcels = (
                done.sent + len(batch),
                batch[-1].change.hash,
                parcels[len(batch) :],
            )
    return done
