"""The update that brings a shard up to date with the vault, one slice at a time, under the shard's lock."""

import sqlite3
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from afterword.core import files, sqlite
from afterword.core.errors import BadInput
from afterword.core.records import Event
from afterword.core.text import is_acknowledgement
from afterword.episodes import boundaries, prose
from afterword.index import episodes, growth, passages, phrases, postings, texts
from afterword.index.arrays import Array, mapped, write_at
from afterword.index.catalog import CatalogItem, State, read_state, write_state
from afterword.index.passages import Passage, digest
from afterword.index.snapshot import (
    ALONE,
    FILLER,
    HIDDEN,
    LINKED,
    NOTE,
    QUESTION,
    ROW,
    SHELVED,
    TELLTALE,
    TOOL,
    VERIFIED,
)
from afterword.language.analyser import analyse, term_code
from afterword.vault import checkpoints, notes, objects, seals, sessions
from afterword.vault.journal import Entry
from afterword.vault.refs import HEAD
from afterword.vault.scope import Scope

_EMBEDDED_PASSAGES = 2
"""How many of an event's first passages get a vector."""


def positions(scopes: Sequence[Scope]) -> tuple[str, str]:
    """Return two cheap stamps. The first changes when there are memories to index, the second for events."""
    project = scopes[0]
    memories = " ".join(scope.revision for scope in scopes)
    return memories, project.journal.position + sessions.folder_stamps(project)


@dataclass(slots=True)
class _Source:
    """A session's file, or one version of a memory."""

    number: int
    stamp: str = ""
    offset: int = 0
    ending: int = 0
    """The checksum of the last bytes before the offset. While it matches, the file has only grown."""
    checksum: int = 0
    """The checksum of all the bytes before the offset."""
    is_stale: bool = False
    """Whether the session must be indexed again, because a template has been recognised in it."""
    last_rows: dict[str, int] = field(default_factory=dict)


class Update:
    """One transaction on a shard.

    The catalog commits last, so a crash leaves only rows that nothing counts.
    """

    def __init__(self, folder: Path, database: sqlite3.Connection, limit: int) -> None:
        self.folder, self.database, self.limit = folder, database, limit
        self.state = msgspec.json.decode(read_state(database), type=State)
        self.left = 0
        """The work that did not fit in this slice: the bytes of sessions plus the number of memories."""
        self._rows: list[tuple[int, ...]] = []
        self._codes = bytearray()
        self._texts = texts.Additions(self.state.text_bytes)
        self._slots: list[int] = []
        self._items: list[tuple[str, int]] = []
        self._awaits_object = False

    def run(self, scopes: Sequence[Scope], *, rescan: bool) -> None:
        memories, events = positions(scopes)
        if memories != self.state.notes or (rescan and self.state.awaited):
            self._update_notes(scopes)
            is_whole = not (self.left or self._awaits_object)
            self.state.notes = memories if is_whole else ""
            self.state.positions = {
                scope.id: scope.position for scope in scopes if is_whole and scope.point == HEAD
            }
        if rescan or events != self.state.sessions:
            scope = scopes[0]
            folders = events.removeprefix(scope.journal.position)
            grown = None if rescan else growth.grown(scope, self.state, folders)
            stamps = {name: files.stamp(scope.file(name)) for name in grown or ()}
            is_known = grown is not None and all(stamps.values())
            self._update_sessions(scope, stamps if is_known else self._changed_sessions(scope))
            self.state.sessions = "" if self.left else events
            self.state.chains, self.state.folders = growth.chains_of(scope), folders
        self._commit()

    def drop_altered(self, scopes: Sequence[Scope]) -> None:
        """Drop each source whose bytes in the vault are not those that were indexed, whatever its stamp."""
        by_id = {scope.id: scope for scope in scopes}
        query = "SELECT name, number, offset, checksum FROM sources"
        for name, number, offset, checksum in self.database.execute(query).fetchall():
            if name.startswith(f"{sessions.FOLDER}/"):
                if sessions.checksum_up_to(scopes[0].file(name), offset) != checksum:
                    self._drop_session(name, number)
                continue
            id, _, version = name.rpartition(":")
            scope = by_id.get(id)
            if not scope or version in scope.rulings.erased_ids or not objects.read(scope.objects, version):
                self._drop(name, number)
                self.state.notes, self.state.positions = "", {}

    def _update_notes(self, scopes: Sequence[Scope]) -> None:
        then = self.state.positions
        changes = [scope.changed_since(then[scope.id]) if scope.id in then else None for scope in scopes]
        ids = None if None in changes else {id for some in changes for id in some or ()}
        ids = None if ids is None else ids | self.state.awaited
        self.state.awaited = set()
        heads = (
            (scope, scope.heads.get(id))
            for scope in scopes
            for id in (scope.heads if ids is None else sorted(ids))
        )
        wanted = {
            f"{scope.id}:{head.put.object}": (scope, head.put) for scope, head in heads if head and head.live
        }
        for name, number in self._indexed_notes(ids):
            if not wanted.pop(name, None):
                self._drop(name, number)
        for name, (scope, entry) in wanted.items():
            if len(self._rows) >= self.limit // 4:  # a memory costs about four turns
                self.left += 1
            else:
                self._add_note(name, scope, entry)

    def _indexed_notes(self, ids: Collection[str] | None) -> list[tuple[str, int]]:
        """Return the name and number of each indexed version of these memories, or with None of all."""
        query = "SELECT name, number FROM sources WHERE"
        if ids is None:
            return self.database.execute(f"{query} name NOT LIKE 'sessions/%'").fetchall()
        items = self.database.execute(f"SELECT row FROM items WHERE id {sqlite.AMONG}", [sqlite.listed(ids)])
        numbers = mapped(self.folder / "rows", ROW, self.state.rows)["source"][[row for (row,) in items]]
        return self.database.execute(
            f"{query} number {sqlite.AMONG}", [sqlite.listed(numbers.tolist())]
        ).fetchall()

    def _add_note(self, name: str, scope: Scope, entry: Entry) -> None:
        if not (version := scope.version(entry)):
            self.state.awaited.add(entry.id)
            self._awaits_object |= seals.has(scope, entry.object)  # The gate will store it from its file.
            return
        try:
            note = scope.note(entry, version)
        except BadInput:
            return
        source = self._new_source()
        session = next((s.removeprefix("session:") for s in note.sources if s.startswith("session:")), None)
        fields = dict(note.properties)
        branch = fields.get("branch") if note.kind == "checkpoint" else None
        at = note.valid_from or note.recorded
        item = CatalogItem(
            note.id, note.kind, name, 0, note.title, note.trust, note.author, at, session, branch=branch
        )
        is_filler = (
            note.channel == checkpoints.AUTOMATIC
            or note.kind in ("skill", "query", "notebook")
            or notes.is_done(note.kind, fields)
            or notes.is_query_result(fields)
        )
        is_hidden = note.trust in ("candidate", "rejected")
        flags = NOTE | VERIFIED * (note.trust == "verified") | LINKED * bool(note.links)
        flags |= HIDDEN * is_hidden | FILLER * is_filler
        keywords = " ".join((*note.tags, *note.paths))[: passages.SIZE]
        self._add(item, passages.of_note(note), source, "", flags, "", keywords)
        self._save(name, source)

    def _changed_sessions(self, scope: Scope) -> dict[str, str]:
        """Look at every session's file. Drop those that are gone, and return the stamps that are new."""
        stamps = sessions.stamps(scope)
        query = "SELECT name, number, stamp FROM sources WHERE name LIKE 'sessions/%'"
        for name, number, stamp in self.database.execute(query).fetchall():
            if name not in stamps:
                self._drop_session(name, number)
            elif stamps[name] == stamp:
                del stamps[name]
        return stamps

    def _update_sessions(self, scope: Scope, stamps: dict[str, str]) -> None:
        for name, stamp in stamps.items():
            if len(self._rows) >= self.limit:
                self.left += files.size_in(stamp)
            elif stamp:
                self._add_session(name, scope.file(name), stamp)

    def _resumed(self, name: str, path: Path, stamp: str) -> _Source:
        """Return a session's source as far as it is indexed, or a new one if it must be indexed again."""
        query = (
            "SELECT number, stamp, offset, ending, checksum, is_stale, last_rows FROM sources WHERE name = ?"
        )
        if not (found := self.database.execute(query, [name]).fetchone()):
            return self._new_source()
        source = _Source(*found[:-1])
        source.last_rows = msgspec.json.decode(found[-1])
        if source.stamp == stamp:
            return source
        has_grown = not source.stamp or files.size_in(stamp) > files.size_in(source.stamp)
        if has_grown and not source.is_stale:
            is_edited = files.checksum_before(path, source.offset) != source.ending
        else:
            is_edited = sessions.checksum_up_to(path, source.offset) != source.checksum
        if is_edited:
            self._drop_session(name, source.number)
        elif source.is_stale:  # Its phrases stay, or they would reveal the template again.
            self._drop(name, source.number)
        else:
            return source
        return self._new_source()

    def _add_session(self, name: str, path: Path, stamp: str) -> None:
        source = self._resumed(name, path, stamp)
        source.stamp = stamp
        for end, line in files.whole_lines(path, source.offset):
            if len(self._rows) >= self.limit:
                source.stamp = ""
                self.left += max(1, files.size_in(stamp) - source.offset)
                break
            if event := sessions.decode(line):
                self._add_event(name, event, source)
            source.offset, source.checksum = end, zlib.crc32(line, source.checksum)
        source.ending = files.checksum_before(path, source.offset)
        self._save(name, source)
        episodes.derive(self.database, name, source.number, path, source.offset)

    def _own_words(self, name: str, prompt: str) -> str:
        """Record a prompt's phrases, and return the prompt without its templates.

        Sessions that were indexed with a template before it was recognised are marked here, and the next
        slice indexes them again.
        """
        query = "UPDATE sources SET stamp = '', is_stale = 1 WHERE name = ?"
        for other in phrases.learn(self.database, prompt, name):
            self.left += self.database.execute(query, [other]).rowcount
        return phrases.own_words(self.database, prompt, name)

    def _add_event(self, name: str, event: Event, source: _Source) -> None:
        item = CatalogItem(event.id, event.kind, name, source.offset, "", "asserted", event.speaker, event.at,
                           event.session or None, event.source_id, event.host, event.branch or None,
                           event.batch)  # fmt: skip
        is_prompt = boundaries.is_prompt(event) and event.is_evidence and bool(event.session)
        text = self._own_words(name, event.text) if is_prompt else event.shown
        flags = TOOL * bool(event.tool) | HIDDEN * (not event.is_evidence) | ALONE * (not event.session)
        flags |= TELLTALE * (event.is_edit or bool(event.error)) | SHELVED * bool(event.demoted or not text)
        is_filler = is_acknowledgement(text) or (event.speaker == "assistant" and prose.only_narrates(text))
        flags |= FILLER * is_filler
        thread = None if flags & (TOOL | ALONE | HIDDEN | SHELVED) else event.agent
        if event.speaker and len(self.state.speakers) < 1000:
            self.state.speakers.add(event.speaker)
        edited = int(event.at.timestamp()) if event.is_edit and event.at else 0
        touched = ((source.number, source.offset, file, edited) for file in event.files)
        self.database.executemany("INSERT OR IGNORE INTO touched VALUES (?, ?, ?, ?)", touched)
        about = event.about[: passages.SIZE // 3]
        pieces = [Passage(piece, about) for piece in passages.cut(text or event.shown)]
        self._add(item, pieces, source, thread, flags, event.speaker)

    def _add(
        self,
        item: CatalogItem,
        pieces: list[Passage],
        source: _Source,
        thread: str | None,
        flags: int,
        speaker: str,
        keywords: str = "",
    ) -> None:
        """Add an item's passages as rows.

        Passages in the same `thread` of a source are each other's neighbours. With None, they have none.
        """
        first = self.state.rows + len(self._rows)
        if pieces:
            self._items.append((item.id, first))
        labels = term_code(item.branch or ""), term_code(speaker), term_code(item.kind)
        at = int(item.at.timestamp()) if item.at else 0
        for row, piece in enumerate(pieces, first):
            codes = analyse(f"{piece.heading} {piece.text} {keywords}")[1]
            if flags & (NOTE | FILLER) == NOTE:
                codes += np.uint32(term_code(postings.SAVED)).tobytes()
            start = self.state.terms + len(self._codes) // 4
            previous = -1 if thread is None else source.last_rows.get(thread, -1)
            if thread is not None:
                source.last_rows[thread] = row
            marks = flags | QUESTION * piece.text.endswith(("?", "？"))
            marks |= FILLER * (item.kind == "checkpoint" and piece.heading.endswith(checkpoints.PLANS))
            item_size = self._texts.add_item(item) if row == first else 0
            slot = -1
            if _gains_from_vector(flags, item.kind, row - first):
                slot = self.state.slots + len(self._slots)
                self._slots.append(row)
            stored = start, digest(piece.embedded), at, *self._texts.add_passage(piece), item_size, slot
            place = first, source.number, previous, item.offset
            self._rows.append((*stored, *place, *labels, len(codes) // 4, marks))
            self._codes += codes

    def _new_source(self) -> _Source:
        self.state.sources += 1
        return _Source(self.state.sources - 1)

    def _save(self, name: str, source: _Source) -> None:
        values = name, source.number, source.stamp, source.offset, source.ending, source.checksum
        query = "INSERT OR REPLACE INTO sources VALUES (?, ?, ?, ?, ?, ?, 0, ?)"
        self.database.execute(query, [*values, msgspec.json.encode(source.last_rows)])

    def _drop(self, name: str, number: int) -> None:
        """Take a source out of the index. Its rows stay in the files, as dead rows."""
        self.database.execute("DELETE FROM sources WHERE name = ?", [name])
        query = "SELECT first, end, terms FROM runs WHERE source = ?"
        for first, end, terms in self.database.execute(query, [number]).fetchall():
            self.database.execute("INSERT INTO dropped VALUES (?, ?, ?)", [self.state.dropped, first, end])
            self.state.dropped += 1
            self.state.dead_terms += terms
        for table in ("runs", "episodes", "touched"):
            self.database.execute(f"DELETE FROM {table} WHERE source = ?", [number])

    def _drop_session(self, name: str, number: int) -> None:
        self._drop(name, number)
        phrases.forget(self.database, name)

    def _commit(self) -> None:
        state, folder = self.state, self.folder
        if self._rows:
            rows, codes = np.array(self._rows, ROW), bytes(self._codes)
            write_at(folder / "rows", [(state.rows * ROW.itemsize, rows.tobytes())])
            write_at(folder / "codes", [(state.terms * 4, codes)])
            write_at(folder / texts.FILE, [(state.text_bytes, bytes(self._texts.data))])
            if self._slots:
                write_at(folder / "slots", [(state.slots * 4, np.array(self._slots, np.int32).tobytes())])
            self.database.executemany("INSERT INTO items VALUES (?, ?)", self._items)
            self.database.executemany("INSERT INTO runs VALUES (?, ?, ?, ?, ?)", self._runs(rows, codes))
            state.rows += len(rows)
            state.terms += len(codes) // 4
            state.slots += len(self._slots)
            state.text_bytes = self._texts.end
            every = mapped(folder / "rows", ROW, state.rows), mapped(folder / "codes", np.uint32, state.terms)
            state.segments = postings.extended(folder, state.segments, *every)
        write_state(self.database, state)

    def _runs(self, rows: Array, codes: bytes) -> Iterator[tuple[int, ...]]:
        """Yield the catalog's record of each source's new rows."""
        first, start = self.state.rows, 0
        for run in np.split(rows, np.flatnonzero(np.diff(rows["source"])) + 1):
            terms = int(run["length"].sum())
            checksum = zlib.crc32(run.tobytes() + codes[start : start + 4 * terms])
            yield int(run["source"][0]), first, first + len(run), terms, checksum
            first, start = first + len(run), start + 4 * terms


def _gains_from_vector(flags: int, kind: str, place: int) -> bool:
    """Return whether a passage is worth embedding. `place` is how many passages of its item come before it.

    Any other passage is found by its words. A plain tool call has no more to it, narration says nothing, and
    a compaction repeats its session.
    """
    if flags & NOTE:
        return True
    is_plain_call = flags & (TOOL | TELLTALE) == TOOL
    says_little = is_plain_call or flags & (HIDDEN | SHELVED | FILLER) or kind == "compaction"
    return not says_little and (bool(flags & ALONE) or place < _EMBEDDED_PASSAGES)
