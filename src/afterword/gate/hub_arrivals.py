"""Applying changes from a team's hub. They pass the same checks as any write, whatever the hub checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from afterword.core.errors import BadInput
from afterword.core.records import Caller, Note
from afterword.core.team import CHANNEL, Logged, Synced
from afterword.core.values import Value as TextValue
from afterword.core.values import Values
from afterword.gate import contests, erasure, memories
from afterword.gate.checks import admit_markdown
from afterword.gate.gate import Gate
from afterword.vault import frontmatter, notes
from afterword.vault.frontmatter import Value
from afterword.vault.journal import Entry
from afterword.vault.objects import Version
from afterword.vault.writer import Change

_TEAM = Caller("script", CHANNEL, CHANNEL)


@dataclass(frozen=True, slots=True)
class Arrival:
    """A version of a memory from the hub, to be stored here under `id`."""

    id: str
    version: Logged
    markdown: str | None
    """The version's text, or None if the memory is to be forgotten."""
    expected: str
    """The hash of the memory's last entry when this was planned. If that has changed, this is skipped."""


def _credit(version: Logged) -> dict[str, str]:
    return {"author": version.author, "origin": version.change.hash}


def _trust(gate: Gate, arrival: Arrival, note: Note) -> str:
    """Return an arrival's trust here.

    A teammate's memory is `asserted`, unless a reviewer approved it. It is held if it is a rival edit, which
    is stored under another id, or if it contests a verified memory.
    """
    if arrival.id != arrival.version.change.id:
        return "candidate"
    if arrival.version.waits:
        return "verified"
    contested = set(contests.contested(gate, note, contests.rivals_of(gate, note)))
    if arrival.version.change.by_person:
        contested -= set(note.supersedes)
    return "candidate" if contested else "asserted"


def _change(gate: Gate, arrival: Arrival, taken: set[str]) -> Change | None:
    id, version = arrival.id, arrival.version
    if arrival.markdown is None:
        return replace(memories.removal(gate, id), fields=_credit(version))
    note = replace(admit_markdown(arrival.markdown, "note", strict=True).note, id=id)
    fields: dict[str, Value] = {"id": id, "trust": (trust := _trust(gate, arrival, note))}
    fields |= {"author": version.author, "channel": CHANNEL}
    if id != version.change.id:
        other = gate.manifest.of(version.change.id)
        if other and gate.scope.heads[other.id].live and other.key == notes.duplicate_key(note):
            return None
        fields |= {"supersedes": [version.change.id, *note.supersedes], "origin": None}
    markdown = admit_markdown(frontmatter.with_fields(arrival.markdown, fields), "note", strict=True).markdown
    path = memories.free_path(gate, note, taken)
    change = memories.transplant(gate, id, Version(path, markdown), trust, taken)
    return replace(change, fields=_credit(version))


def take_memories(gate: Gate, arrivals: Sequence[Arrival], done: Synced) -> None:
    with gate.open_synced(_TEAM) as writer:
        changes, taken = [], set[str]()
        for each in arrivals:
            head = gate.scope.heads.get(each.id)
            if (head.last.hash if head else "") != each.expected:
                continue
            try:
                if change := _change(gate, each, taken):
                    changes.append(change)
                    taken.add(change.file or "")
            except BadInput as refusal:
                done.warnings.append(f"{each.id}, by {each.version.author}, was not taken: {refusal}")
        writer.commit(changes)
        done.received += len(changes)
        done.held += [each.id for each in changes if each.trust == "candidate"]


def propose_forgetting(gate: Gate, version: Logged) -> None:
    with gate.open(_TEAM) as writer:
        writer.log([writer.entry("propose", id=version.change.id, check="forget", **_credit(version))])


def erase_rivals(gate: Gate, ids: Sequence[str]) -> None:
    """Erase the rival edits of an erased memory. They have their own ids, but are versions of it."""
    with gate.open_synced(_TEAM) as writer:
        erasure.erase(gate, writer, erasure.Target(ids))


def take_tombstone(gate: Gate, laid: Logged, ids: Sequence[str], lifted: Sequence[str]) -> None:
    """Apply a rejection, an erasure or a lift from the hub.

    `ids` and `lifted` use this replica's names. The entry that marks the change as taken is written last.
    """
    change = laid.change
    with gate.open_synced(_TEAM) as writer:
        entry = writer.entry(
            change.op,
            id=change.id,
            ids=tuple(ids),
            parents=tuple(lifted),
            salt=change.salt,
            digest=change.digest,
            count=change.count or len(ids or lifted),
            **_credit(laid),
        )
        if change.op == "erase":
            values = Values[Entry]()
            if change.digest:
                values.add(TextValue(change.count, change.digest), entry, change.salt)
            erasure.erase(gate, writer, erasure.Target(ids, erased=values))
            erasure.enact(gate, writer, [entry])
        else:
            writer.log([entry])
