"""Storing, changing and forgetting memories."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from afterword.gate.checks import Admitted, admit_markdown, check_size, duplicate_key
from afterword.gate.gate import Gate
from afterword.gate.redaction import MARK, redact
from afterword.model import limits
from afterword.model.errors import BadInput, NotFound, Refused
from afterword.model.ids import random_id
from afterword.model.records import Caller, Note
from afterword.model.results import Receipt
from afterword.model.text import one_line
from afterword.model.times import iso, now
from afterword.vault import frontmatter, notes, reading
from afterword.vault.frontmatter import Value
from afterword.vault.objects import Version
from afterword.vault.writer import Change, Writer

_LISTS = ("supersedes", "links", "paths", "tags")


@dataclass(frozen=True, slots=True)
class Draft:
    text: str
    kind: str
    title: str
    fields: Mapping[str, Value]


def remember(gate: Gate, caller: Caller, draft: Draft, in_scope: Callable[[str], bool]) -> Receipt:
    with gate.open(caller) as writer:
        admitted = _compose(draft, caller)
        for id in (*admitted.note.supersedes, *admitted.note.links):
            if not in_scope(id):
                raise Refused("scope", f"this project has no {id[:40]!r}. `afterword list` shows its ids.")
        key = duplicate_key(admitted.note)
        gate.take_edits(writer, lazily=key not in gate.by_key())
        if twin := gate.by_key().get(key):
            return _repeat(gate, writer, twin, admitted.note)
        return _store(gate, writer, admitted.note.id, admitted, caller.trust, free_path(gate, admitted.note))


def _compose(draft: Draft, caller: Caller) -> Admitted:
    check_size("the memory", draft.text, limits.MEMORY_BYTES)
    check_size("the title", draft.title, limits.FIELD_CHARS)
    text = _body(draft.text)
    fields: dict[str, Value] = {
        "id": random_id("m"),
        "kind": draft.kind,
        "title": one_line(redact(draft.title), 80) or _opening(text),
        "trust": caller.trust,
        "author": caller.name,
        "channel": caller.channel,
        "recorded": iso(now().replace(microsecond=0)),
        "sources": [f"session:{caller.session}"] if caller.session else [],
    }
    for name, value in draft.fields.items():
        fields[name] = [redact(item) for item in value] if isinstance(value, list | tuple) else value
    return admit_markdown(frontmatter.render(fields, text + "\n"), "note", strict=True)


def _body(text: str) -> str:
    """Redacted by itself, so that no secret is cut in two or hidden by quoting."""
    text = redact(text.replace("\r\n", "\n").replace("\r", "\n")).strip()
    if not text.replace(MARK, "").strip():
        raise Refused("schema", "there is no text to keep, once secrets are removed. Say what to remember.")
    return text


def _opening(text: str) -> str:
    return one_line(text.lstrip("# ").partition("\n")[0], 80)


def with_text(markdown: str, text: str) -> str:
    """A title that was only the old text's opening words follows the new text."""
    old, text = notes.parse(markdown, "note"), _body(text)
    if old.title == _opening(old.text):
        markdown = frontmatter.with_fields(markdown, {"title": _opening(text)})
    return frontmatter.with_body(markdown, text + "\n")


def free_path(gate: Gate, note: Note, taken: Collection[str] = ()) -> str:
    """Titles name files, but are no keys: a second memory with the same title gets its own file."""
    path = f"{note.kind}/{notes.slug(note.title)}.md"
    awaited = path in map(gate.path_of, gate.edits.missing)
    if path in taken or awaited or os.path.lexists(gate.scope.file(path)):
        return f"{path.removesuffix('.md')}-{note.id or random_id('m')}.md"
    return path


def _store(gate: Gate, writer: Writer, id: str, admitted: Admitted, trust: str, path: str) -> Receipt:
    writer.commit([Change(id, Version(path, admitted.markdown), trust, path)])
    return Receipt(id, "stored", str(gate.scope.file(path)))


def _repeat(gate: Gate, writer: Writer, id: str, new: Note) -> Receipt:
    """The same text again is the same memory. What the repeat adds, such as a pin, is kept."""
    head = gate.scope.heads[id]
    version = current(gate, id)
    old = gate.scope.note(head.put, version)
    added: dict[str, Value] = {
        name: list(dict.fromkeys((*getattr(old, name), *values)))
        for name in _LISTS
        if (values := [value for value in getattr(new, name) if value not in (id, *getattr(old, name))])
    }
    if new.pinned and not old.pinned:
        added["pinned"] = True
    for name in ("valid_from", "valid_until"):
        if (moment := getattr(new, name)) and moment != getattr(old, name):
            added[name] = iso(moment)
    if new.trust == "verified" != old.trust:
        added["trust"] = "verified"
    if head.live and not added:
        return Receipt(id, "duplicate", str(gate.scope.file(version.path)))
    receipt = _rewrite(gate, writer, id, frontmatter.with_fields(as_written(gate, id), added))
    return Receipt(id, "duplicate", receipt.path) if head.live else receipt


def current(gate: Gate, id: str) -> Version:
    head = gate.scope.heads.get(id)
    if not head or not (version := gate.scope.version(head.put)):
        raise NotFound(f"there is no memory {id[:40]!r} here. `afterword list` shows the ids.")
    return version


def with_private_parts(gate: Gate, id: str) -> str | None:
    """The text of a memory's file, if it has parts that were redacted from the stored version."""
    scope, version = gate.scope, current(gate, id)
    file = scope.file(version.path) if scope.heads[id].live else scope.set_aside(id)
    try:
        written = reading.read_text(file, limits.MEMORY_BYTES)
    except (FileNotFoundError, BadInput):
        return None
    return written if written != version.markdown == redact(written) else None


def as_written(gate: Gate, id: str) -> str:
    return with_private_parts(gate, id) or current(gate, id).markdown


def _own_file(gate: Gate, id: str) -> Version:
    """The current version, if its file is one that we may change."""
    version = current(gate, id)
    file = gate.scope.file(version.path)
    if os.path.isabs(version.path):
        raise Refused("scope", f"{id} is in a linked folder, which is never changed. Edit or delete {file}.")
    if gate.scope.heads[id].live and any(problem.source == str(file) for problem in gate.edits.problems):
        raise Refused("schema", f"{file} has an edit that was refused. `afterword doctor` says why.")
    return version


def _rewrite(gate: Gate, writer: Writer, id: str, markdown: str) -> Receipt:
    head, version = gate.scope.heads[id], _own_file(gate, id)
    old, new = gate.scope.note(head.put, version), admit_markdown(markdown, version.path, strict=True)
    if new.note.id not in ("", notes.parse(version.markdown, version.path).id, id):
        raise Refused("schema", "a memory's id can't be changed. Put it back.")
    reworded = (new.note.text, new.note.title) != (old.text, old.title)
    retrusted = writer.caller.role == "person" and new.note.trust not in ("", old.trust)
    trust = new.note.trust if retrusted else writer.caller.trust if reworded else old.trust
    if (new.note.trust or "verified") != trust:
        markdown = frontmatter.with_fields(markdown, {"trust": trust})
        new = admit_markdown(markdown, version.path, strict=True)
    path = version.path
    if not head.live and os.path.lexists(gate.scope.file(path)):
        path = free_path(gate, old)
    credit = {} if reworded or retrusted else {"author": head.put.author}
    written = markdown if with_private_parts(gate, id) else None
    writer.commit([Change(id, Version(path, new.markdown), trust, path, written)], **credit)
    return Receipt(id, "stored", str(gate.scope.file(path)))


def revise(gate: Gate, caller: Caller, id: str, change: Callable[[str], str]) -> Receipt:
    """Change a memory's Markdown. A forgotten memory comes back."""
    with gate.open(caller) as writer:
        gate.take_edits(writer)
        version = _own_file(gate, id)
        markdown = change(before := as_written(gate, id))
        if markdown == before and gate.scope.heads[id].live:
            return Receipt(id, "duplicate", str(gate.scope.file(version.path)))
        return _rewrite(gate, writer, id, markdown)


def forget(gate: Gate, caller: Caller, id: str) -> Receipt:
    with gate.open(caller) as writer:
        gate.take_edits(writer)
        version = _own_file(gate, id)
        if gate.scope.heads[id].live:
            writer.commit([Change(id, None, file=version.path, written=with_private_parts(gate, id))])
        return Receipt(id, "forgotten")


def settle_missing(gate: Gate, caller: Caller, *, restore: bool) -> int:
    """Restore or forget the memories whose files vanished all at once."""
    with gate.open(caller) as writer:
        gate.take_edits(writer)
        changes = []
        for id in gate.edits.missing:
            version = current(gate, id) if restore else None
            changes.append(
                Change(id, version, gate.scope.heads[id].put.trust, version.path if version else None)
            )
        writer.commit(changes)
        gate.edits.missing = []
        return len(changes)
