"""Applying a team's rejections, erasures and lifts. They reach only what this replica shared with the team.

An entry that is written here names in `ids` all that it reaches. Its value bars only what goes to the hub or
comes from it, as `vault.rulings` knows from the entry's channel.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import msgspec

from afterword.core.records import Event
from afterword.core.team import Logged
from afterword.core.text import canonical
from afterword.core.values import Value, Values
from afterword.gate import erasure, memories
from afterword.gate.gate import Gate
from afterword.gate.hub_arrivals import TEAM, credit
from afterword.gate.redaction import redact
from afterword.vault import frontmatter, notes
from afterword.vault.checkpoints import AUTOMATIC
from afterword.vault.journal import Entry
from afterword.vault.objects import Version
from afterword.vault.rulings import session_key
from afterword.vault.scope import Scope, parse
from afterword.vault.writer import Change, Writer

_NAME_CHARS = 12


@dataclass(frozen=True, slots=True)
class Exchanged:
    """What this replica has sent to the hub, or taken from it."""

    versions: Mapping[Entry, Collection[str]]
    """The journal entry of each version, with the names by which the hub knows its memory and its object."""
    events: Sequence[Event]


def _values(laid: Logged) -> Values[bool]:
    values, change = Values[bool](), laid.change
    if change.digest:
        values.add(Value(change.count, change.digest), True, change.salt)
    return values


def _entry(writer: Writer, laid: Logged, ids: Collection[str] = (), parents: Sequence[str] = ()) -> Entry:
    change = laid.change
    return writer.entry(
        change.op,
        id=change.id,
        ids=tuple(sorted(ids)),
        parents=tuple(parents),
        salt=change.salt,
        digest=change.digest,
        count=change.count or len(ids or parents),
        **credit(laid),
    )


def _reached(gate: Gate, laid: Logged, exchanged: Exchanged) -> list[Entry]:
    """Return the shared versions that a ruling names, or that state its value."""
    values, named = _values(laid), set(laid.change.ids)
    return [
        put
        for put, names in exchanged.versions.items()
        if not named.isdisjoint(names)
        or (values and (version := gate.scope.version(put)) and values.find(parse(version).said))
    ]


def reject(gate: Gate, laid: Logged, exchanged: Exchanged) -> None:
    with gate.open_synced(TEAM) as writer:
        writer.log([_entry(writer, laid, {put.object for put in _reached(gate, laid, exchanged)})])


def lift(gate: Gate, laid: Logged, lifted: Sequence[Entry]) -> None:
    """Lift the team's tombstones. The person's own also guard what is private, so they are asked first."""
    own = {each.batch: each for each in lifted if not each.is_from_hub}.values()
    with gate.open(TEAM) as writer:
        asked = [
            writer.entry("propose", id=each.hash[:_NAME_CHARS], check="lift", **credit(laid)) for each in own
        ]
        theirs = [each.hash for each in lifted if each.is_from_hub]
        writer.log([*asked, _entry(writer, laid, parents=theirs)])


def erase(gate: Gate, laid: Logged, exchanged: Exchanged) -> list[str]:
    """Erase the shared versions and turns that a ruling reaches.

    Return the ids of the memories that stay as private ones, because they hold words that were never shared.
    """
    with gate.open_synced(TEAM) as writer:
        scope, reached = gate.scope, _reached(gate, laid, exchanged)
        ids, gone = {put.id for put in reached}, _with_the_same_words(scope, reached)
        named = ids & {*laid.change.ids}
        kept = []
        for id in sorted(ids & scope.heads.keys()):
            is_reached = scope.heads[id].put.object in gone
            if (is_reached or id in named) and (not is_reached or _has_private_side(gate, id)):
                _keep_private(gate, writer, id)
                kept.append(id)
            elif is_reached:
                gone.add(id)
        gone |= _misnamed(gate, writer, laid, exchanged, gone)
        turns, records = _turns(gate, laid, exchanged)
        gone |= turns
        if gone:
            erasure.enact(
                gate, writer, [msgspec.structs.replace(_entry(writer, laid, gone), records=records)]
            )
        else:
            writer.log([_entry(writer, laid)])
        return kept


def _with_the_same_words(scope: Scope, puts: Sequence[Entry]) -> set[str]:
    """Return the objects of these versions, and of those that differ only in a field, such as a pin.

    A memory that was joined with a teammate's is such a copy too, and its id is returned.
    """
    joined = {id for id, head in scope.heads.items() if head.is_undone and head.last.is_from_hub}
    ids = joined | {put.id for put in puts}
    versions = (
        (each, scope.version(each)) for each in scope.journal.entries if each.object and each.id in ids
    )
    words = {put: (put.id, parse(version).text) for put, version in versions if version}
    shared = {words[put] for put in puts if put in words}
    texts = {canonical(text) for _, text in shared}
    twins = {id for id, text in words.values() if id in joined and canonical(text) in texts}
    return twins | {put.object for put, said in words.items() if said in shared}


def _misnamed(gate: Gate, writer: Writer, laid: Logged, exchanged: Exchanged, gone: set[str]) -> set[str]:
    """Rename the shared files whose names state a ruling's value, and return the objects with those names.

    A file keeps its name when its text changes.
    """
    values, scope, found = _values(laid), gate.scope, set()
    for put in exchanged.versions if values else ():
        version = None if put.object in gone else scope.version(put)
        if version and values.find(PurePath(version.path).stem):
            found.add(put.object)
            if (head := scope.heads.get(put.id)) and head.put == put:
                if head.live:
                    erasure.rename(gate, writer, put.id)
                else:
                    found.add(put.id)
    return found


def _turns(gate: Gate, laid: Logged, exchanged: Exchanged) -> tuple[set[str], tuple[str, ...]]:
    """Return the ids of the sent turns that a ruling reaches, and of Afterword's own copies of them.

    With them come the keys of the turns' records, which keep a later fork from bringing them back.
    """
    values, named = _values(laid), set(laid.change.ids)
    ids = [
        each.id
        for each in exchanged.events
        if each.id in named or session_key(each.session) in named or values.find(each.shown)
    ]
    if not ids:
        return set(), ()
    found, heads = erasure.plan(gate, erasure.Target(ids)), gate.scope.heads
    copies = {id for id in found.memories if id in heads and heads[id].put.channel == AUTOMATIC}
    return found.events | copies, tuple(sorted(found.records))


def _has_refused_edit(gate: Gate, id: str) -> bool:
    file = str(gate.scope.file(memories.current(gate, id).path))
    return gate.scope.is_live(id) and any(problem.source == file for problem in gate.edits.problems)


def _has_private_side(gate: Gate, id: str) -> bool:
    """Return whether a memory is tagged private, or its file holds words that its version lacks."""
    is_private = notes.is_private(parse(memories.current(gate, id)))
    return is_private or bool(memories.with_private_parts(gate, id)) or _has_refused_edit(gate, id)


def _keep_private(gate: Gate, writer: Writer, id: str) -> None:
    """Store a memory again as the person's own, tagged private, so that it outlives its shared versions."""
    head, version = gate.scope.heads[id], memories.current(gate, id)
    note, put = parse(version), head.put
    tags = note.tags if notes.is_private(note) else (*note.tags, notes.PRIVATE)
    markdown = frontmatter.with_fields(memories.as_written(gate, id), {"tags": tags})
    written = markdown if memories.with_private_parts(gate, id) else None
    path = version.path if head.live else memories.free_path(gate, note)
    file = None if _has_refused_edit(gate, id) else path
    own = {
        "author": put.author,
        "channel": "file" if put.is_from_hub else put.channel,
        "check": "kept private",
    }
    writer.commit([Change(id, Version(path, redact(markdown)), put.trust, file, written, own)])
    if not head.live:
        writer.commit([replace(memories.removal(gate, id, head.last.trust), fields=own)])
