"""Sending what the destination lacks."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Raw
from msgspec.structs import replace

from afterword.core import files
from afterword.core.records import Event
from afterword.core.sync import Carried
from afterword.gate.event_arrivals import ABSORB
from afterword.gate.events import is_barred
from afterword.gate.gate import Gate
from afterword.home.home import Home
from afterword.sync import aliases
from afterword.sync.parcels import FORMAT, Parcel, stays_inside
from afterword.sync.progress import ScopeProgress
from afterword.vault import journal, kinds, refs, sessions
from afterword.vault.objects import read as read_object
from afterword.vault.projects import Project
from afterword.vault.scope import Scope

_PARCEL_BYTES = 4_000_000
"""About how many bytes of events go in one parcel."""
_NO_NEWS = (ABSORB, "refuse")
"""Entries that can wait for others. Answering each arrival with a parcel would never end."""
_NO_CHANGE = (*_NO_NEWS, "events", "revise")


def count_changes(entries: list[journal.Entry]) -> int:
    return sum(entry.op not in _NO_CHANGE and entry.channel != journal.LINK for entry in entries)


def parcels(home: Home, project: Project | None, known: ScopeProgress, sent: Carried) -> Iterator[Parcel]:
    """Yield the parcels that bring the destination up to date with one scope, and note them in `known`.

    The first has all of the journal's news with its objects, because half of those would be no state that
    the scope was ever in.
    """
    gate = home.gate(project)
    scope, blank = gate.scope, _blank(home, project)
    names = aliases.digests(blank.project) if blank.project else set()
    stamp = f"{scope.journal.position} {files.stamp(scope.refs)}"
    if not scope.journal.chains or (stamp == known.stamp and names <= known.aliases):
        return
    parcel = _with_history(blank, scope, known)
    is_news = bool(parcel.journal) or not names <= known.aliases
    sent.changes += count_changes(parcel.entries)
    size = 0
    for length, event in _unsent_events(gate, known):
        if size > _PARCEL_BYTES:
            yield parcel
            parcel, size = replace(blank, events=[]), 0
        parcel.events.append(event)
        size += length
        sent.events += 1
    if is_news or parcel.events:
        yield parcel
    known.stamp, known.aliases = stamp, known.aliases | names


def _blank(home: Home, project: Project | None) -> Parcel:
    if not project:
        return Parcel(format=FORMAT)
    apart = tuple(each.id for each in home.projects.lookalikes(project))
    return Parcel(format=FORMAT, project=aliases.portable(home, project), name=project.name, apart=apart)


def _with_history(blank: Parcel, scope: Scope, known: ScopeProgress) -> Parcel:
    chains = (
        scope.journal.folder / name for name, c in scope.journal.chains.items() if c.last not in known.tips
    )
    lines = {entry: line for path in chains for entry, line in _unsent_lines(path, known.tips)}
    lines |= _lines_of(scope, {hash for hash, name in known.bare.items() if _can_send(scope, name)})
    if all(entry.op in _NO_NEWS and not entry.records for entry in lines):
        return replace(blank, events=[])
    objects = {}
    for entry in lines:
        if _can_send(scope, entry.object):
            objects[entry.object] = Raw((scope.objects / entry.object).read_bytes())
    known.add_entries([*lines], objects)
    return replace(
        blank,
        journal=[Raw(line.strip()) for line in lines.values()],
        objects=objects,
        refs=refs.load(scope.refs),
        kinds=kinds.in_force(scope.internals) if any(entry.op == "declare" for entry in lines) else None,
        events=[],
    )


def _can_send(scope: Scope, name: str) -> bool:
    version = read_object(scope.objects, name) if name else None
    return bool(version and stays_inside(version.path))


def _lines_of(scope: Scope, hashes: set[str]) -> dict[journal.Entry, bytes]:
    chains = (scope.journal.folder / name for name in (scope.journal.chains if hashes else ()))
    return {e: line for path in chains for e, line in _unsent_lines(path, set()) if e.hash in hashes}


def _unsent_lines(chain: Path, tips: set[str]) -> list[tuple[journal.Entry, bytes]]:
    """Return a chain's entries after the last that the destination has. Damaged ones are for `doctor`."""
    found = []
    for _, line in reversed([*files.whole_lines(chain)]):
        if (entry := journal.decode(line)) and entry.hash in tips:
            break
        if entry and journal.is_sealed(entry, line):
            found.append((entry, line))
    return found[::-1]


def _unsent_events(gate: Gate, known: ScopeProgress) -> Iterator[tuple[int, Event]]:
    """Yield the size and event of each line that was added to a session, or all of one that was rewritten."""
    for name, stamp in sessions.stamps(gate.scope).items():
        mark, path = known.mark_of(name), gate.scope.file(name)
        if stamp == mark.stamp:
            continue
        is_same_file = files.inode_in(stamp) == files.inode_in(mark.stamp)
        has_grown = is_same_file and files.checksum_before(path, mark.offset) == mark.checksum
        offset = mark.offset if has_grown and files.size_in(stamp) > mark.offset else 0
        for end, event in sessions.read(path, offset):
            if event and not is_barred(gate, event):
                yield end - offset, event
            offset = end
        known.mark(name, path, stamp, offset)
