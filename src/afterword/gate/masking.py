"""Finding the secrets that are stored in a scope, and journalling that they are masked.

`masked_files` then rewrites the files, and `erased_files` removes the old objects.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from afterword.core import files
from afterword.core.records import Caller, Event
from afterword.core.text import MARK, Span, merged, without
from afterword.gate import erasure
from afterword.gate.gate import Gate
from afterword.gate.redaction import secret_spans
from afterword.gate.secrets.shapes import is_odd
from afterword.vault import masks, notes, objects, sessions
from afterword.vault.objects import Version
from afterword.vault.scope import Scope

_WORD = re.compile(r"[^\W_]+")
_CUT_SHORT = re.compile(r"""(?<![^\s"'=:])[^\s"'…]{4,80}+(?=[ ]?…)""")
_DISTINCT = 8
"""The fewest characters that a secret must have for its repeats to be masked too."""
_STUB = 4
"""The fewest characters of a secret that are masked where a title or a file's name cuts it short."""


class Secrets:
    """The secrets that were found, by which their repeats are known where nothing else gives them away."""

    def __init__(self, scopes: Iterable[Scope]) -> None:
        self._found: dict[str, list[Span]] = {}
        self._by_word: dict[str, set[str]] = defaultdict(set)
        self._stubs: set[str] = set()
        for text, backstop in (each for scope in scopes for each in _texts(scope)):
            if spans := secret_spans(text, backstop=backstop):
                self._found[text] = spans
                for value in (text[start:end] for start, end in spans):
                    if len(value) >= _DISTINCT and is_odd(value):
                        self._by_word[max(_WORD.findall(value), key=len)].add(value)
                        self._stubs.update(value[:end] for end in range(_STUB, min(len(value), 80)))

    def __bool__(self) -> bool:
        return bool(self._found)

    def spans(self, text: str) -> list[Span]:
        """Return where a stored text has a secret, a repeat of one, or the start of one that is cut short."""
        found = [*self._found.get(text, ())]
        for word in self._by_word.keys() & _WORD.findall(text):
            for value in self._by_word[word]:
                found += (each.span() for each in re.finditer(re.escape(value), text))
        stubs = _CUT_SHORT.finditer(text) if "…" in text else ()
        return merged([*found, *(each.span() for each in stubs if each[0] in self._stubs)])


class Plan(NamedTuple):
    """What masking would change in one scope."""

    versions: dict[str, tuple[str, Version]]
    """For each object that holds a secret, its memory's id and the version that is to stand in for it."""
    events: dict[Event, tuple[str, ...]]
    """The patches for each event that holds a secret."""


def _versions(scope: Scope) -> Iterator[tuple[str, str, Version]]:
    """Yield the name, the memory's id and the version of each object. The id is empty if no entry has it."""
    owners = {entry.object: entry.id for entry in scope.journal.entries if entry.object}
    for file in files.entries(scope.objects):
        if version := objects.read(scope.objects, file.name):
            yield file.name, owners.get(file.name, ""), version


def _texts(scope: Scope) -> Iterator[tuple[str, bool]]:
    """Yield each stored text, and whether a random string in it counts as a secret."""
    yield from ((version.markdown, True) for _, _, version in _versions(scope))
    for event in sessions.events_in(sessions.every_file(scope)):
        for field in masks.FIELDS:
            if field != "files":  # a tool call's text has its files too
                yield masks.text_of(event, field), field not in ("branch", "ref")


def plan(scope: Scope, secrets: Secrets) -> Plan:
    found, stored = Plan({}, {}), list(_versions(scope))
    held: dict[str, set[str]] = defaultdict(set)
    for _, id, version in stored:
        held[id].update(version.markdown[start:end] for start, end in secrets.spans(version.markdown))
    for name, id, version in stored:
        markdown = without(version.markdown, secrets.spans(version.markdown))
        masked = replace(version, markdown=markdown, path=_path_without(version.path, id, held[id]))
        if masked != version:
            # Two machines that mask one version make one object, and its salt tells nothing of the old one.
            salt = hashlib.sha256(version.salt.encode()).hexdigest()[:32]
            found.versions[name] = id, replace(masked, salt=salt)
    for event in sessions.events_in(sessions.every_file(scope)):
        texts = ((field, masks.text_of(event, field)) for field in masks.FIELDS)
        if patches := [
            masks.patch_for(f, text, spans) for f, text in texts if (spans := secrets.spans(text))
        ]:
            found.events[event] = tuple(patches)
    return found


def _path_without(path: str, id: str, secrets: Iterable[str]) -> str:
    """Return a memory's path, with its file's name cut off where one of these secrets begins in it."""
    stem = PurePosixPath(path).stem
    starts = [stem.find(notes.slug(secret)[:_STUB]) for secret in secrets]
    if os.path.isabs(path) or not (found := [start for start in starts if start >= 0]):
        return path
    return str(PurePosixPath(path).with_stem(f"{stem[: min(found)]}{notes.slug(MARK)}-{id}"))


def mask(gate: Gate, caller: Caller, secrets: Secrets) -> Plan:
    """Mask the secrets in the gate's scope, and return what was changed.

    Once the entries are written, whoever next opens the vault can finish the work.
    """
    with gate.open_synced(caller) as writer:
        caller.require_person("mask what is stored")
        found, entries = plan(gate.scope, secrets), []
        for old, (id, version) in found.versions.items():
            if id:
                name, data = objects.pack(version)
                files.write_atomic(gate.scope.objects / name, data)
                entries.append(writer.entry(masks.OP, id=id, object=name, ids=(old,)))
        entries += (writer.entry(masks.OP, id=event.id, ids=each) for event, each in found.events.items())
        if count := len(found.versions) + len(found.events):
            last = writer.entry("erase", ids=tuple(sorted(found.versions)), count=count, check=masks.OP)
            erasure.enact(gate, writer, [*entries, last])
        return found
