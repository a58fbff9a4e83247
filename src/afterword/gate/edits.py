"""Hand edits: finding how the Markdown files differ from the journal."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from afterword.core import files, inputs, limits
from afterword.core.errors import BadInput, Problem, Refused
from afterword.core.ids import MEMORY_ID, random_id, stable_id
from afterword.core.records import Note
from afterword.gate.checks import Admitted, admit_markdown
from afterword.gate.redaction import redact
from afterword.index.cards import Card
from afterword.index.manifest import Manifest
from afterword.vault import conflicts, frontmatter, headers, notes, objects, seals
from afterword.vault.conflicts import ConflictCopy
from afterword.vault.journal import order
from afterword.vault.objects import Version
from afterword.vault.scope import Head, Scope, parse
from afterword.vault.writer import Change

MANY_DELETIONS = 10
"""If this many files vanish at once, their memories are reported as missing and not forgotten."""
_COPY = "it is a conflict copy of {}, and is not read. See `afterword doctor`."
_WHO = ("author", "role", "channel", "for_person")
_NAMED = re.compile(rf"^id: *({MEMORY_ID.pattern})", re.M)


@dataclass(slots=True)
class Edits:
    """How a scope's files differ from its journal."""

    changes: list[Change] = field(default_factory=list)
    linked: list[Change] = field(default_factory=list)
    """Changes in linked folders, which are not known to be the person's."""
    missing: list[str] = field(default_factory=list)
    """Memories whose files vanished in such numbers that it may be an accident."""
    problems: list[Problem] = field(default_factory=list)
    mended: list[Problem] = field(default_factory=list)
    """What could not be read in the headers of the linked files that changed."""
    copies: list[ConflictCopy] = field(default_factory=list)
    """A sync tool's conflict copies. Each is among the problems too."""
    refusals: dict[str, str] = field(default_factory=dict)
    """For each refused edit that is not journalled yet, the check that refused it."""
    arrived: list[Version] = field(default_factory=list)
    """Versions that came through git as a file and a journal entry, and whose objects are still to store."""
    unsealed: list[Head] = field(default_factory=list)
    """Memories whose files match their versions, but that have no seal."""
    matched: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The files that were compared and show their memories, each with its stamp and the memory's id."""

    @property
    def need_writing(self) -> bool:
        return bool(
            self.changes or self.linked or self.missing or self.refusals or self.arrived or self.unsealed
        )


def find_edits(
    manifest: Manifest, admit: Callable[[Note], None], stamps: dict[str, str], ids: Iterable[str]
) -> Edits:
    """Compare the files that have these stamps with the live memories that have these ids.

    All other files and memories must be known to agree. `admit` raises `Refused` for an edit that is barred.
    """
    scope, edits, stamps = manifest.scope, Edits(), dict(stamps)
    unmatched: dict[str, Card | None] = {}
    cards = {id: manifest.of(id) for id in sorted(ids, key=lambda id: order(scope.heads[id].put))}
    lacking = (scope.heads[id] for id, card in cards.items() if not card)
    edits.arrived = [version for head in lacking if (version := _from_file(scope, head, stamps))]
    if edits.arrived:
        return edits  # Nothing else can be compared until those versions are stored.
    # Two replicas may each have journalled the same new file under its own id. Both must keep the same id.
    owners = {card.path: id for id, card in cards.items() if card}
    for id, card in cards.items():
        if card and card.has_stamp(stamps.get(card.path, "")) and owners[card.path] == id:
            edits.matched[card.path] = stamps.pop(card.path), id
        else:
            unmatched[id] = card
    at_path = {card.path: (id, card) for id, card in unmatched.items() if card}
    vanished = (scope.heads[id].put for path, (id, _) in at_path.items() if path not in stamps)
    moved = {version.markdown for put in vanished if (version := scope.version(put))}
    edited: dict[str, Admitted] = {}
    refused, known_refusals = [], scope.rulings.refused_files
    for path, stamp in stamps.items():
        id, card = at_path.get(path, ("", None))
        markdown = ""
        try:
            if files.printable(path) != path:
                raise BadInput("its name is not UTF-8. Rename it.")
            markdown = inputs.read_text(scope.file(path), limits.MEMORY_BYTES)
            version = scope.version(scope.heads[id].put) if card else None
            if not version or version.markdown != markdown:
                if not card and markdown not in moved and (copy := _as_copy(manifest, path, markdown)):
                    edits.copies.append(copy)
                    raise Refused("conflict", _COPY.format(files.printable(copy.original.name)))
                if conflicts.has_merge_markers(markdown) and not os.path.isabs(path):
                    raise Refused("conflict", "it has git's merge markers. Keep one side, and remove them.")
                admitted = admit_markdown(markdown, path, strict=not os.path.isabs(path))
                if (not card or os.path.isabs(path)) and headers.is_empty(admitted.markdown):
                    continue  # An editor makes the file before anything is typed.
                if not version or version.markdown != admitted.markdown:
                    admit(replace(parse(Version(path, admitted.markdown)), trust=_trust(path, admitted)))
                    edited[path] = admitted
                    edits.mended += (Problem.of(path, fault) for fault in admitted.faults)
                    continue
        except (BadInput, OSError) as error:
            edits.problems.append(Problem.of(files.printable(scope.file(path)), error))
            if isinstance(error, Refused) and (mark := stable_id("f", path, stamp)) not in known_refusals:
                edits.refusals[mark] = error.check
            if not id and (named := _NAMED.search(markdown)):  # the refused file was also renamed
                refused.append(named[1])
        else:
            assert card
            if not (card.is_linked or seals.has(scope, card.object)):
                edits.unsealed.append(scope.heads[id])
            elif manifest.matched(card, stamp):
                edits.matched[path] = stamp, id
        unmatched.pop(id, None)  # after a refused edit, the last good version stands
    for path, id in _identify(scope, edited, unmatched).items():
        unmatched.pop(id, None)
        version, credit = Version(path, edited[path].markdown), _credit(manifest, id, edited[path].note)
        change = Change(id, version, _trust(path, edited[path]), fields=credit)
        (edits.linked if os.path.isabs(path) else edits.changes).append(change)
    _add_deletions(scope, {id: card for id, card in unmatched.items() if id not in refused}, edits)
    return edits


def _from_file(scope: Scope, head: Head, stamps: dict[str, str]) -> Version | None:
    """Return a memory's version from its seal and its file, or None if the file does not show it."""
    name = head.put.object
    if name in scope.rulings.erased_ids or objects.read(scope.objects, name):
        return None
    if (seal := seals.read(scope, name)) and seal.path in stamps:
        with suppress(BadInput, OSError):
            markdown = inputs.read_text(scope.file(seal.path), limits.MEMORY_BYTES)
            return seals.completed(seal, name, markdown) or seals.completed(seal, name, redact(markdown))
    return None


def _credit(manifest: Manifest, id: str, note: Note) -> dict[str, Any]:
    """Return the journal's fields that keep a memory's author, if its file is not known to be a hand edit.

    That is so if the version came with neither its object nor its seal, and the file agrees with its entry.
    """
    scope = manifest.scope
    if not scope.is_live(id) or manifest.of(id) or seals.has(scope, (put := scope.heads[id].put).object):
        return {}
    if (note.channel, note.trust) != (put.channel, put.trust):
        return {}
    return {name: getattr(put, name) for name in _WHO} | {"check": "mended"}


def _as_copy(manifest: Manifest, path: str, markdown: str) -> ConflictCopy | None:
    """Return a new file as a conflict copy, or None if it is not one.

    If a person could have chosen its name, it must also be a version of the same memory as the original.
    """
    scope = manifest.scope
    if os.path.isabs(path):
        return None
    original = conflicts.original_of(scope.folder, path)
    if conflicts.original_of(scope.folder, path, lambda _: False) != path:
        return ConflictCopy(scope.file(path), scope.file(original))
    if original != path:
        with suppress(BadInput, OSError):
            if _is_same_memory(markdown, inputs.read_text(scope.file(original), limits.MEMORY_BYTES)):
                return ConflictCopy(scope.file(path), scope.file(original))
        return None
    names = set(conflicts.possible_originals(path))
    for head, card in manifest.all() if names else ():
        version = scope.version(head.put) if card.path in names and not head.live else None
        if version and _is_same_memory(markdown, version.markdown):
            return ConflictCopy(scope.file(path), scope.file(card.path))
    return None


def _is_same_memory(one: str, other: str) -> bool:
    """Return whether two files have the same id, and one was not merely used as a form for a new text."""
    ids = [found[1] if (found := _NAMED.search(each)) else "" for each in (one, other)]
    ours, theirs = (set(frontmatter.split(each)[1].split()) for each in (one, other))
    return bool(ids[0]) and ids[0] == ids[1] and len(ours & theirs) >= 0.4 * len(ours | theirs)


def _trust(path: str, admitted: Admitted) -> str:
    return "asserted" if os.path.isabs(path) else admitted.note.trust or "verified"


def _identify(scope: Scope, edited: dict[str, Admitted], unmatched: dict[str, Card | None]) -> dict[str, str]:
    """Return the memory id for each changed file.

    It is the id in the file, or else that of the memory that had its path or its text, or else a new id.
    """
    at_path = {card.path: id for id, card in unmatched.items() if card}
    with_key = defaultdict(list)
    for id, card in unmatched.items():
        if card:
            with_key[card.key].append(id)

    def named(path: str) -> list[str]:
        id = "" if os.path.isabs(path) else edited[path].note.id
        taken = scope.is_live(id) and id not in unmatched
        return [] if taken or not id else [id]

    ids: dict[str, str] = {}
    used: set[str] = set()
    for candidates in (
        lambda path: [id for id in named(path) if at_path.get(path) == id],
        named,
        lambda path: [at_path[path]] if path in at_path else [],
        lambda path: with_key[notes.duplicate_key(edited[path].note)],
        lambda path: [random_id("m")],
    ):
        for path in edited:
            if path not in ids and (free := next((id for id in candidates(path) if id not in used), None)):
                ids[path] = free
                used.add(free)
    return ids


def _add_deletions(scope: Scope, gone: dict[str, Card | None], edits: Edits) -> None:
    unreachable = tuple(os.path.join(folder, "") for folder in scope.linked if not os.path.isdir(folder))
    edits.problems += [
        Problem(folder, None, "this linked folder is missing, so its last known text is used.")
        for folder in unreachable
    ]
    own = []
    for id, card in gone.items():
        if card and not card.is_linked:
            own.append(id)
        elif not card and scope.was_never_here(scope.heads[id].put):
            continue  # Only a home that had the file can tell that it was deleted.
        elif not (card and card.path.startswith(unreachable)):
            edits.linked.append(Change(id, None))
    if len(own) >= MANY_DELETIONS:
        edits.missing = own
    else:
        edits.changes += [Change(id, None) for id in own]
