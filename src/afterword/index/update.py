"""The update that brings a shard up to date with the vault, one slice at a time, under the shard's lock."""

import sqlite3
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
import tantivy

from afterword.core import files, sqlite
from afterword.core.errors import BadInput
from afterword.core.records import Event
from afterword.core.text import is_acknowledgement
from afterword.episodes import boundaries, prose
from afterword.index import episodes, passages, phrases
from afterword.index.arrays import write_at
from afterword.index.catalog import CatalogItem, State, read_state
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
from afterword.index.text import SAVED
from afterword.language.analyser import analyse, term_code
from afterword.vault import checkpoints, notes, seals, sessions
from afterword.vault.journal import Entry
from afterword.vault.refs import HEAD
from afterword.vault.scope import Scope

_CHECKED_BYTES = 4096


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
    checksum: int = 0
    last_rows: dict[str, int] = field(default_factory=dict)


class Update:
    """One transaction on a shard.

    The catalog commits last, so a crash leaves only rows that nothing counts.
    """

    def __init__(self, folder: Path, database: sqlite3.Connection, text: tantivy.Index, limit: int) -> None:
        self.folder, self.database, self.text, self.limit = folder, database, text, limit
        self.state = msgspec.json.decode(read_state(database), type=State)
        self.left = 0
        """The work that did not fit in this slice: the bytes of sessions plus the number of memories."""
        self._rows: list[tuple[int, ...]] = []
        self._codes = bytearray()
        self._terms: list[str] = []
        self._passages: list[tuple[int, str, str]] = []
        self._items: list[tuple[int, str, bytes, int]] = []
        self._dropped: set[int] = set()
        self._awaits_object = False

    def run(self, scopes: Sequence[Scope], *, rescan: bool) -> None:
        memories, events = positions(scopes)
        if memories != self.state.notes:
            self._update_notes(scopes)
            is_whole = not (self.left or self._awaits_object)
            self.state.notes = memories if is_whole else ""
            self.state.positions = {
                scope.id: scope.position for scope in scopes if is_whole and scope.point == HEAD
            }
        if rescan or events != self.state.sessions:
            self._update_sessions(scopes[0])
            self.state.sessions = "" if self.left else events
        self._commit()

    def _update_notes(self, scopes: Sequence[Scope]) -> None:
        then = self.state.positions
        changes = [scope.changed_since(then[scope.id]) if scope.id in then else None for scope in scopes]
        ids = None if None in changes else {id for some in changes for id in some or ()}
        heads = (
            (scope, scope.heads.get(id)) for scope in scopes for id in scope.heads if ids is None or id in ids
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
        query = "SELECT name, number FROM sources WHERE name"
        if ids is None:
            return self.database.execute(f"{query} NOT LIKE 'sessions/%'").fetchall()
        items = self.database.execute(f"SELECT data FROM items WHERE id {sqlite.AMONG}", [sqlite.listed(ids)])
        names = {msgspec.json.decode(data, type=CatalogItem).source for (data,) in items}
        return self.database.execute(f"{query} {sqlite.AMONG}", [sqlite.listed(names)]).fetchall()

    def _add_note(self, name: str, scope: Scope, entry: Entry) -> None:
        if not (version := scope.version(entry)):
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

    def _update_sessions(self, scope: Scope) -> None:
        stamps = sessions.stamps(scope)
        query = "SELECT name, number, stamp FROM sources WHERE name LIKE 'sessions/%'"
        for name, number, stamp in self.database.execute(query).fetchall():
            if name not in stamps:
                self._drop(name, number)
                phrases.forget(self.database, name)
            elif stamps[name] == stamp:
                del stamps[name]
        for name, stamp in stamps.items():
            if len(self._rows) >= self.limit:
                self.left += files.size_in(stamp)
            elif stamp:
                self._add_session(name, scope.file(name), stamp)

    def _add_session(self, name: str, path: Path, stamp: str) -> None:
        query = "SELECT number, stamp, offset, checksum, last_rows FROM sources WHERE name = ?"
        found = self.database.execute(query, [name]).fetchone()
        source = _Source(*found[:4]) if found else self._new_source()
        source.last_rows = msgspec.json.decode(found[4]) if found else {}
        same_size = bool(source.stamp) and files.size_in(source.stamp) == files.size_in(stamp)
        is_edited = same_size or _checksum(path, source.offset) != source.checksum  # and not just appended to
        if found and is_edited:
            self._drop(name, source.number)
            phrases.forget(self.database, name)
            source = self._new_source()
        source.stamp = stamp
        for end, event in sessions.read(path, source.offset):
            if len(self._rows) >= self.limit:
                source.stamp = ""
                self.left += max(1, files.size_in(stamp) - source.offset)
                break
            if event:
                self._add_event(name, event, source)
            source.offset = end
        source.checksum = _checksum(path, source.offset)
        self._save(name, source)
        episodes.derive(self.database, name, source.number, path, source.offset)

    def _own_words(self, name: str, prompt: str) -> str:
        """Record a prompt's phrases, and return the prompt without its templates.

        Sessions that were indexed with a template before it was recognised are dropped here, and the next
        slice indexes them again.
        """
        query = "SELECT number FROM sources WHERE name = ?"
        for other in phrases.learn(self.database, prompt, name):
            if found := self.database.execute(query, [other]).fetchone():
                self._drop(other, found[0])
                self.left += 1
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
            data = msgspec.json.encode(item)
            self._items.append((first, item.id, data, zlib.crc32(data)))
        labels = term_code(item.branch or ""), term_code(speaker), term_code(item.kind)
        at = int(item.at.timestamp()) if item.at else 0
        for row, piece in enumerate(pieces, first):
            terms, codes = analyse(f"{piece.heading} {piece.text} {keywords}")
            if flags & (NOTE | FILLER) == NOTE:
                terms, codes = f"{terms} {SAVED}", codes + np.uint32(term_code(SAVED)).tobytes()
            start = self.state.terms + len(self._codes) // 4
            previous = -1 if thread is None else source.last_rows.get(thread, -1)
            if thread is not None:
                source.last_rows[thread] = row
            marks = flags | QUESTION * piece.text.endswith(("?", "？"))
            marks |= FILLER * (item.kind == "checkpoint" and piece.heading.endswith(checkpoints.PLANS))
            place = first, source.number, previous, item.offset
            self._rows.append((start, digest(piece.embedded), at, *place, *labels, len(codes) // 4, marks))
            self._codes += codes
            self._terms.append(terms)
            self._passages.append((row, piece.heading, piece.text))

    def _new_source(self) -> _Source:
        self.state.sources += 1
        return _Source(self.state.sources - 1)

    def _save(self, name: str, source: _Source) -> None:
        values = name, source.number, source.stamp, source.offset, source.checksum
        query = "INSERT OR REPLACE INTO sources VALUES (?, ?, ?, ?, ?, ?)"
        self.database.execute(query, [*values, msgspec.json.encode(source.last_rows)])

    def _drop(self, name: str, number: int) -> None:
        self.database.execute("DELETE FROM sources WHERE name = ?", [name])
        self.database.execute("INSERT INTO dropped VALUES (?)", [number])
        for table in ("episodes", "touched"):
            self.database.execute(f"DELETE FROM {table} WHERE source = ?", [number])
        self._dropped.add(number)

    def _commit(self) -> None:
        state = self.state
        if self._rows or self._dropped:
            rows = np.array(self._rows, ROW)
            write_at(self.folder / "rows", [(state.rows * ROW.itemsize, rows.tobytes())])
            write_at(self.folder / "codes", [(state.terms * 4, bytes(self._codes))])
            self._commit_text(rows["source"].tolist())
            self.database.executemany("INSERT INTO items VALUES (?, ?, ?, ?)", self._items)
            self.database.executemany("INSERT INTO passages VALUES (?, ?, ?)", self._passages)
            of_rows, of_codes = state.checksums
            state.checksums = zlib.crc32(rows.tobytes(), of_rows), zlib.crc32(self._codes, of_codes)
            state.rows += len(rows)
            state.terms += len(self._codes) // 4
        self.database.execute("UPDATE state SET data = ?", [msgspec.json.encode(state, order="sorted")])

    def _commit_text(self, sources: list[int]) -> None:
        writer = self.text.writer(30_000_000, 1)
        try:
            uncounted = tantivy.Query.range_query(
                self.text.schema, "row", tantivy.FieldType.Integer, self.state.rows
            )
            writer.delete_documents_by_query(uncounted)
            for number in self._dropped:
                writer.delete_documents_by_term("source", number)
            for row, (terms, source) in enumerate(zip(self._terms, sources, strict=True), self.state.rows):
                if source in self._dropped:
                    continue
                document = tantivy.Document()
                document.add_text("terms", terms)
                document.add_integer("row", row)
                document.add_integer("source", source)
                writer.add_document(document)
            writer.commit()
        finally:
            writer.wait_merging_threads()


def _checksum(path: Path, offset: int) -> int:
    """Return the checksum of the last bytes before `offset`. While it matches, the file has only grown."""
    with open(path, "rb") as file:
        file.seek(start := max(0, offset - _CHECKED_BYTES))
        return zlib.crc32(file.read(offset - start))
