"""Finding all that an erasure reaches in one scope, and journalling it.

`erased_files` then removes the bytes.
"""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath

from afterword.core import files
from afterword.core.errors import BadInput, Refused
from afterword.core.records import COPY, INFERRED, Event, Note
from afterword.core.values import Values, clue_to, has_clue, normal, value_of
from afterword.gate import erased_files, memories, tombstones
from afterword.gate.gate import Gate
from afterword.vault import objects, sessions
from afterword.vault.checkpoints import AUTOMATIC
from afterword.vault.journal import Entry
from afterword.vault.notes import is_query_result
from afterword.vault.objects import Version
from afterword.vault.rulings import session_key
from afterword.vault.scope import Scope, parse
from afterword.vault.writer import Change, Writer

_INSIDE_A_WORD = 5
"""A text of at least this many letters is erased even where it is only a part of a word."""
DISTINCT_TURN = 40
"""The fewest letters that an erased turn must have for other occurrences of its text to be erased too.

A shorter turn, such as "run the tests", is said again without being derived from the first.
"""


class Target:
    """What to erase: ids, a session, texts or everything. `erased` adds whatever states those values."""

    def __init__(
        self,
        ids: Collection[str] = (),
        session: str = "",
        texts: Sequence[str] = (),
        *,
        everything: bool = False,
        erased: Values[Entry] | None = None,
        is_entry: bool = False,
    ) -> None:
        """`is_entry` says that the id is that of an entry of the playbook, which may have no memory."""
        self.is_entry = is_entry
        self.ids, self.session, self.texts = set(ids), session, texts
        self.everything, self._erased = everything, erased
        self._values = Values[bool]()
        for text in texts:
            self._values.add(value_of(text), True)
        self._clues = [*map(clue_to, texts)]
        self._literal = [text.casefold() for text in texts if len(normal(text)) >= _INSIDE_A_WORD]

    def is_in(self, text: str) -> bool:
        """Return whether a text contains something that is to be erased."""
        if self.everything or (self._erased and self._erased.find(text)):
            return True
        if self._clues and has_clue(text, self._clues) and self._values.find(text):
            return True
        return any(each in text.casefold() for each in self._literal)


@dataclass(slots=True)
class Plan:
    """Everything that an erasure would remove or change in one scope."""

    memories: set[str] = field(default_factory=set)
    objects: set[str] = field(default_factory=set)
    events: set[str] = field(default_factory=set)
    sessions: set[str] = field(default_factory=set)
    in_sessions: set[str] = field(default_factory=set)
    """The events that are erased as part of a whole session."""
    touched: set[str] = field(default_factory=set)
    """The sessions that lose any event."""
    held: set[str] = field(default_factory=set)
    """Memories that lose only some of their sources, and will wait for review."""
    renamed: set[str] = field(default_factory=set)
    """Memories that stay, but whose file names contain the erased text."""
    linked: set[str] = field(default_factory=set)
    """Matching files in linked folders, which Afterword never changes."""
    hosts: set[str] = field(default_factory=set)
    origins: set[int] = field(default_factory=set)
    """Hashes that identify copies of the erased events in forked sessions."""

    def __bool__(self) -> bool:
        return bool(self.memories or self.objects or self.events or self.sessions)


def versions(scope: Scope) -> dict[str, tuple[str, str, Note]]:
    """Return the memory id, path and note of each readable object. The id is empty if no entry names it."""
    owners = {entry.object: entry.id for entry in scope.journal.entries if entry.object}
    found = {}
    for file in files.entries(scope.objects):
        if version := objects.read(scope.objects, file.name):
            with suppress(BadInput):
                found[file.name] = owners.get(file.name, ""), version.path, parse(version)
    return found


def plan(gate: Gate, target: Target) -> Plan:
    scope, found = gate.scope, Plan()
    for event in sessions.events_in(sessions.every_file(scope)):
        _plan_event(event, target, found)
    _add_copies(scope, found)
    if target.session:
        found.sessions.add(target.session)
    known = versions(scope)
    for name, (id, path, note) in known.items():
        head = scope.heads.get(id)
        is_current = bool(id) and (not head or head.put.object == name)
        text = note.said + (memories.with_private_parts(gate, id) or "" if head and is_current else "")
        if id in target.ids or target.is_in(text):
            found.objects.add(name)
            if is_current:
                found.memories.add(id)
        elif target.is_in(PurePath(path).stem):  # a file keeps its name when its text changes
            found.objects.add(name)
            can_move = head and head.live and not os.path.isabs(path)
            if is_current:
                (found.renamed if can_move else found.memories).add(id)
    found.memories |= {id for id in scope.heads if target.everything or id in target.ids}
    if target.is_entry and gate.outer:
        found.memories |= target.ids
    _add_derived(gate, known, target.ids, found)
    found.objects |= {name for name, (id, _, _) in known.items() if id in found.memories}
    damaged = (file.name for file in files.entries(scope.objects) if file.name not in known)
    found.objects.update(damaged if found else ())  # an unreadable object may hold the text
    paths = (path for name, (_, path, _) in known.items() if name in found.objects)
    found.linked = set(filter(os.path.isabs, paths))
    return found


def _all_of(event: Event) -> str:
    labels = event.speaker, event.session, event.branch, event.folder, event.source_id or "", event.ref
    return "\n".join((event.shown, event.change, event.change_for, *labels))


def _plan_event(event: Event, target: Target, found: Plan) -> None:
    if event.session and (target.everything or event.session == target.session):
        found.sessions.add(event.session)
        found.in_sessions.add(event.id)
    elif not (event.id in target.ids or target.is_in(_all_of(event))):
        return
    _take(event, found)


def _take(event: Event, found: Plan) -> None:
    found.events.add(event.id)
    found.touched.add(f"session:{event.session}")
    found.hosts.add(event.host)
    if not (event.demoted == COPY and event.id in found.in_sessions):
        found.origins.update(_origins(event))


def _origins(event: Event) -> list[int]:
    return [hash((event.host, origin, event.text)) for origin in (event.source_id, event.at) if origin]


def _add_copies(scope: Scope, found: Plan) -> None:
    """Add the events' copies in forks to the plan. Erasing a fork spares the session that it came from."""
    for event in sessions.events_in(sessions.every_file(scope) if found.origins else ()):
        if event.demoted == COPY and not found.origins.isdisjoint(_origins(event)):
            _take(event, found)


def _add_derived(gate: Gate, known: dict[str, tuple[str, str, Note]], ids: set[str], found: Plan) -> None:
    """Add the memories that have no source left to the plan, and then the memories derived from those."""
    latest = {entry.id: entry.object for entry in gate.scope.journal.entries if entry.object in known}
    latest |= {id: head.put.object for id, head in gate.scope.heads.items() if head.put.object in known}
    notes = {id: known[name][2] for id, name in latest.items()}
    sources = {id: set(note.sources) for id, note in notes.items()}
    gone = ids | found.memories | found.events | {f"session:{session}" for session in found.sessions}

    def goes(id: str) -> bool:
        """Return whether a memory is erased with its sources.

        A model may have reworded any part of its sources, so what it wrote goes if any source is touched.
        """
        note = notes[id]
        is_dismissal = id in gate.scope.heads and gate.scope.heads[id].is_dismissal
        quotes = note.channel == AUTOMATIC or is_dismissal or is_query_result(dict(note.properties))
        if note.channel == INFERRED or (quotes and note.kind == "summary"):
            replaces_erased = not found.memories.isdisjoint(note.supersedes)
            return replaces_erased or bool(sources[id] & gone or sources[id] & found.touched)
        return bool(sources[id] & gone) and (sources[id] <= gone or quotes)

    while orphans := set(filter(goes, sources.keys() - gone)):
        found.memories |= orphans
        gone |= orphans
    live = (id for id, head in gate.scope.heads.items() if head.live and id not in gone)
    found.held = {id for id in live if sources.get(id, set()) & gone}


def rename(gate: Gate, writer: Writer, id: str) -> None:
    head, version = gate.scope.heads[id], memories.current(gate, id)
    path = memories.free_path(gate, gate.scope.note(head.put, version))
    files.make_folder(gate.scope.file(path).parent)
    gate.scope.file(version.path).rename(gate.scope.file(path))
    writer.commit([Change(id, Version(path, version.markdown), head.put.trust)], author=head.put.author)


def carry_out(gate: Gate, writer: Writer, target: Target, found: Plan, *, bar_texts: bool = True) -> None:
    """Erase what the plan lists.

    With `bar_texts`, also lay tombstones on the target's texts. Once the entries are written, whoever next
    opens the vault can finish the work.
    """
    for id in found.renamed - found.memories:
        rename(gate, writer, id)
    for id in sorted(found.held):
        with suppress(Refused):  # its file has an edit that was refused, which only the person can mend
            memories.rewrite(gate, writer, id, memories.as_written(gate, id), "candidate", "source erased")
    owned = {entry.object for entry in gate.scope.journal.entries if entry.id in found.memories}
    ids = (*found.memories, *(found.objects - owned), *(found.events - found.in_sessions))
    ids += tuple(map(session_key, found.sessions))
    main = writer.entry(
        "erase",
        ids=tuple(sorted(ids)),
        count=len(found.memories) + len(found.events),
        check="project" if target.everything else "",
    )
    texts = target.texts if bar_texts else ()
    enact(gate, writer, [main, *tombstones.entries_for(writer, "erase", min(target.ids, default=""), texts)])


def erase(gate: Gate, writer: Writer, target: Target) -> None:
    """Plan an erasure and carry it out. Nothing is journalled if the target reaches nothing."""
    if found := plan(gate, target):
        carry_out(gate, writer, target, found)


def mark_begun(gate: Gate) -> None:
    """Write the markers that say that an erasure in this scope is unfinished."""
    for part in ("derived", "files"):
        files.write_atomic(gate.vault.erasure_marker(gate.scope.id, part), b"")


def enact(gate: Gate, writer: Writer, entries: Sequence[Entry]) -> None:
    """Journal an erasure, and remove from the vault what it reaches."""
    mark_begun(gate)
    writer.log(entries)
    erased_files.purge(writer)
    gate.vault.erasure_marker(gate.scope.id, "files").unlink()
