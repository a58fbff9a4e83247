"""The hub's checks on a push: what a member may send, and what must wait for a reviewer."""

from collections.abc import Sequence

import msgspec

from afterword.core.errors import Refused
from afterword.core.ids import MEMORY_ID
from afterword.core.records import Note
from afterword.core.team import Change, Member, Push, Text, digest_of
from afterword.gate.checks import admit_markdown
from afterword.hub import removal
from afterword.hub.authority import Authority
from afterword.hub.database import Database, Denied
from afterword.vault.rulings import Rulings

_REVIEWED_KINDS = ("rule", "skill")


def _checked_note(change: Change, data: str, rulings: Rulings) -> Note:
    """Return the memory in a change's object. Raise `Denied` if it is damaged, secret, rejected or erased."""
    if digest_of(data.encode()) != change.object or not MEMORY_ID.fullmatch(change.id):
        raise Denied(400, f"the object of {change.id} does not match its digest. Nothing was stored.")
    try:
        markdown = msgspec.json.decode(data, type=Text).markdown
        admitted = admit_markdown(markdown, "note", strict=True)
    except (Refused, ValueError, RecursionError) as error:
        raise Denied(422, f"the hub refused {change.id}: {error}", change.source) from None
    if admitted.markdown != markdown:
        raise Denied(422, f"the hub found a secret in {change.id}. Take it out.", change.source)
    is_erased = not rulings.erased_ids.isdisjoint((change.id, change.object))
    if is_erased or rulings.values.find(admitted.note.said):
        raise Denied(422, f"{change.id} states what the team has rejected or erased. Edit it.", change.source)
    return admitted.note


def admit(database: Database, member: Member, sent: Push, changes: Sequence[Change]) -> list[bool]:
    """Check the changes, and return for each one whether it must wait for a reviewer.

    A change waits if it makes, edits, replaces or forgets a rule or a skill, or if it brings back a memory
    that a higher role forgot or retracted. If any change is not allowed, `Denied` is raised.
    """
    place = member.workspace, sent.project
    rulings = removal.rulings([*removal.tombstones(database, place), *changes])
    notes = {
        each.hash: _checked_note(each, sent.objects.get(each.object, ""), rulings)
        for each in changes
        if each.op == "put"
    }
    touched = [*(each.id for each in changes), *(id for note in notes.values() for id in note.supersedes)]
    rows = database.execute(
        "SELECT memory FROM entries WHERE workspace = %s AND project = %s AND waits AND memory = ANY(%s)",
        [*place, touched],
    )
    authority = Authority(database, member, sent.project, changes)
    versions = [(each.id, notes[each.hash]) for each in changes if each.hash in notes]
    guarded = {id for (id,) in rows} | authority.overruled(versions)
    waits = []
    for each in changes:
        authority.check(each)
        note = notes.get(each.hash)
        if note and (note.kind in _REVIEWED_KINDS or not guarded.isdisjoint(note.supersedes)):
            guarded.add(each.id)
        waits.append(each.op in ("put", "forget") and each.id in guarded)
    return waits
