"""Taking memories from a team's hub. They pass the same checks as any write, whatever the hub checked."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from afterword.core import files
from afterword.core.errors import BadInput, Refused
from afterword.core.records import FROM_HUB, Caller, Note
from afterword.core.team import Logged, Synced
from afterword.gate import contests, memories
from afterword.gate.checks import admit_markdown
from afterword.gate.gate import Gate
from afterword.vault import frontmatter, notes
from afterword.vault.frontmatter import Value
from afterword.vault.journal import Entry
from afterword.vault.objects import Version
from afterword.vault.scope import parse
from afterword.vault.writer import Change

TEAM = Caller("script", FROM_HUB, FROM_HUB)


@dataclass(frozen=True, slots=True)
class Arrival:
    """A version of a memory from the hub, to be stored here under `id`."""

    id: str
    version: Logged
    markdown: str | None
    """The version's text, or None if the memory is to be forgotten."""
    expected: str
    """The hash of the memory's last entry when this was planned. If that has changed, this is skipped."""


def credit(version: Logged) -> dict[str, str]:
    return {"author": version.author, "origin": version.change.hash}


def _replaces_unshared(gate: Gate, note: Note, is_unshared: Callable[[Entry], bool]) -> bool:
    """Return whether a note supersedes a memory that the team does not have, as it did not before."""
    before = card.supersedes if (card := gate.manifest.of(note.id)) else ()
    heads = (each.scope.heads.get(id) for id in note.supersedes if id not in before for each in gate.visible)
    return any(head and head.live and is_unshared(head.put) for head in heads)


def _trust(gate: Gate, arrival: Arrival, note: Note, is_unshared: Callable[[Entry], bool]) -> str:
    """Return an arrival's trust here.

    A teammate's memory is `asserted`, unless a reviewer approved it. It is held if it is a rival edit, which
    is stored under another id, if it contests a verified memory, or if it would replace a private one.
    """
    if arrival.id != arrival.version.change.id or _replaces_unshared(gate, note, is_unshared):
        return "candidate"
    if arrival.version.waits:
        return "verified"
    contested = set(contests.contested_by(gate, note))
    if arrival.version.change.by_person:
        contested -= set(note.supersedes)
    return "candidate" if contested else "asserted"


def _change(
    gate: Gate, arrival: Arrival, taken: set[str], is_unshared: Callable[[Entry], bool]
) -> Change | None:
    id, version = arrival.id, arrival.version
    if arrival.markdown is None:
        return replace(memories.removal(gate, id), fields=credit(version))
    note = replace(admit_markdown(arrival.markdown, "note", strict=True).note, id=id)
    if gate.scope.rulings.team_values.find(note.said):
        raise Refused("tombstone", "it states what the team has rejected or erased.")
    fields: dict[str, Value] = {"id": id, "trust": (trust := _trust(gate, arrival, note, is_unshared))}
    fields |= {"author": version.author, "channel": FROM_HUB}
    if id != version.change.id:
        other = gate.manifest.of(version.change.id)
        if other and gate.scope.heads[other.id].live and other.key == notes.duplicate_key(note):
            return None
        fields |= {"supersedes": [version.change.id, *note.supersedes], "origin": None}
    markdown = admit_markdown(frontmatter.with_fields(arrival.markdown, fields), "note", strict=True).markdown
    path = memories.free_path(gate, note, taken)
    change = memories.transplant(gate, id, Version(path, markdown), trust, taken)
    return replace(change, fields=credit(version))


def _may_be_edited(gate: Gate, id: str) -> bool:
    """Return whether a memory's file may have changed since the files were last scanned."""
    card = gate.manifest.of(id)
    return bool(card and not card.has_stamp(files.stamp(gate.scope.file(card.path))))


def take_memories(
    gate: Gate, arrivals: Sequence[Arrival], is_unshared: Callable[[Entry], bool], done: Synced
) -> None:
    """Store or forget the arrivals. `is_unshared` says whether the hub lacks a local version.

    A sync comes in many batches, so the files are scanned only if this one could overwrite a hand edit.
    """
    with gate.open(TEAM) as writer:
        if any(_may_be_edited(gate, each.id) for each in arrivals):
            gate.take_edits(writer)
        changes, taken = [], set[str]()
        for each in arrivals:
            head = gate.scope.heads.get(each.id)
            if (head.last.hash if head else "") != each.expected:
                continue
            try:
                if change := _change(gate, each, taken, is_unshared):
                    changes.append(change)
                    taken.add(change.file or "")
            except BadInput as refusal:
                done.warnings.append(f"{each.id}, by {each.version.author}, was not taken: {refusal}")
        writer.commit(changes)
        done.received += len(changes)
        done.held += [each.id for each in changes if each.trust == "candidate"]


def join_twins(gate: Gate, ids: Collection[str]) -> bool:
    """Join these unsent memories with teammates' that have the same text, and return whether any was.

    As when a text is saved twice here, the earlier memory gains the later one's tags, pin and trust.
    """
    with gate.open_synced(TEAM) as writer:
        live = [(head, card) for head, card in gate.manifest.all() if head.live]
        taken = (card for head, card in live if head.put.is_from_hub and head.put.trust == "asserted")
        theirs = {(card.key, card.kind): card for card in taken if gate.standing().state(card.id) == "live"}
        named = {id for _, card in live for id in (*card.links, *card.supersedes, *card.sources)}
        has_joined = False
        for head, card in ((head, card) for head, card in live if card.id in ids and card.id not in named):
            twin = theirs.get((card.key, card.kind))
            if not twin or twin.fields != card.fields or memories.with_private_parts(gate, card.id):
                continue
            own = gate.scope.note(head.put, memories.current(gate, card.id))
            with suppress(Refused):  # a file has an edit that was refused, so both memories stay
                removal, markdown = memories.removal(gate, card.id), memories.as_written(gate, twin.id)
                if added := memories.additions(twin.id, parse(memories.current(gate, twin.id)), own):
                    saver = Caller("person" if head.put.is_by_person else "script", own.channel, own.author)
                    markdown = frontmatter.with_fields(markdown, added)
                    memories.rewrite(gate, writer.as_caller(saver), twin.id, markdown, own.trust)
                writer.commit([removal], check="undo")
                has_joined = True
        return has_joined


def propose_forgetting(gate: Gate, version: Logged) -> None:
    with gate.open(TEAM) as writer:
        writer.log([writer.entry("propose", id=version.change.id, check="forget", **credit(version))])
