"""Seals, by which a vault that git has copied without its objects recognises the versions in its files.

A seal is a current version without its text. With the text of the memory's file it makes the object again,
and the object's name proves that the file is the one that the journal means. Git leaves out the objects,
because they hold old and forgotten texts, but it carries the seals.
"""

from collections.abc import Iterable, Mapping

import msgspec
from msgspec.structs import replace

from afterword.core import files
from afterword.vault import objects
from afterword.vault.journal import Position
from afterword.vault.objects import Version
from afterword.vault.scope import Head, Scope


def has(scope: Scope, name: str) -> bool:
    return name.isalnum() and (scope.seals / name).exists()


def read(scope: Scope, name: str) -> Version | None:
    """Return the seal of the object with this name, or None if there is none."""
    return files.read_record(scope.seals / name, Version) if name.isalnum() else None


def completed(seal: Version, name: str, markdown: str) -> Version | None:
    """Return the version that the seal and the text make, or None if that is not the object `name`."""
    version = replace(seal, markdown=markdown)
    return version if objects.pack(version)[0] == name else None


def add(scope: Scope, heads: Iterable[Head]) -> None:
    """Seal the versions of these memories. A linked file is not in the vault, and so needs no seal."""
    for put in (head.put for head in heads if head.live):
        if not has(scope, put.object) and (version := scope.version(put)) and not version.is_linked:
            data = msgspec.json.encode(replace(version, markdown=""))
            files.write_atomic(scope.seals / put.object, data + b"\n", durable=False)


def remove(scope: Scope, name: str) -> None:
    if name.isalnum():
        (scope.seals / name).unlink(missing_ok=True)


def follow(scope: Scope, before: Mapping[str, Head], position: Position) -> None:
    """Bring the seals into step with a write. `before` has the heads at `position`, where it began."""
    news = scope.news_since(position)
    ids = scope.heads if news is None else {entry.id for entry in news if entry.id in scope.heads}
    changed = {id: scope.heads[id] for id in ids if before.get(id) != scope.heads[id]}
    add(scope, changed.values())
    for id, head in changed.items():
        if id in before and (not head.live or head.put.object != before[id].put.object):
            remove(scope, before[id].put.object)
