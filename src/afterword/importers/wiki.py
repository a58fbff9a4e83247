"""Folders of notes that name each other, as VaultMind and basic-memory keep."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path

from afterword.core import inputs
from afterword.importers.foreign import ForeignMemory
from afterword.vault import notes
from afterword.vault.frontmatter import Field, Value

_LINK = re.compile(r"\[\[([^\]|#\n]{1,200})")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.S)


@dataclass(frozen=True, slots=True)
class WikiNote:
    found: ForeignMemory
    names: list[str]
    """What other pages may call it, the surest first."""
    mentions: list[str]


def files_in(folder: Path, excluded: Sequence[str]) -> Iterator[str]:
    for file in inputs.walk(folder, notes.SUFFIXES):
        place = Path(file).relative_to(folder)
        names = (*place.parts, place.as_posix(), *(parent.as_posix() for parent in place.parents[:-1]))
        if not any(fnmatch(name, pattern.strip("/")) for name in names for pattern in excluded):
            yield file


def links_in(body: str) -> list[str]:
    return _LINK.findall(_CODE.sub("", body))


def own_fields(head: dict[str, Field], used: Iterable[str]) -> dict[str, Value]:
    """The frontmatter that means nothing to us is kept, and searchable."""
    return {name: each.text for name, each in head.items() if notes.is_own_field(name) and name not in used}


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "-", name.strip().casefold().replace("::", "/").removesuffix(".md"))


def linked(pages: Sequence[WikiNote]) -> Iterator[ForeignMemory]:
    """Each with the pages that it mentions as its links. A mention of no page stays as text."""
    ranked = sorted(
        (rank, _key(name), page.found.id) for page in pages for rank, name in enumerate(page.names) if name
    )
    ids = {name: id for _, name, id in reversed(ranked)}
    for page in pages:
        targets = dict.fromkeys(ids.get(_key(name)) for name in page.mentions)
        yield replace(
            page.found,
            fields=page.found.fields | {"links": [id for id in targets if id and id != page.found.id]},
        )
