"""Hand edits: finding how the Markdown files differ from the journal."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field

from afterword.gate.checks import Admitted, admit_markdown, duplicate_key
from afterword.gate.manifest import Manifest, Seen
from afterword.model import limits
from afterword.model.errors import BadInput, Problem
from afterword.model.ids import MEMORY_ID, random_id
from afterword.vault import files, notes, reading, sessions
from afterword.vault.objects import Version
from afterword.vault.scope import Scope
from afterword.vault.writer import Change

MANY_DELETIONS = 10
_NAMED = re.compile(rf"^id: *({MEMORY_ID.pattern})", re.M)


@dataclass(slots=True)
class Edits:
    changes: list[Change] = field(default_factory=list)
    linked: list[Change] = field(default_factory=list)
    """Changes in linked folders, which are not known to be the person's."""
    missing: list[str] = field(default_factory=list)
    """Memories whose files vanished in such numbers that it may be an accident."""
    problems: list[Problem] = field(default_factory=list)


def _scan(scope: Scope) -> dict[str, str]:
    start = len(str(scope.folder)) + 1
    own = reading.walk(scope.folder, notes.SUFFIXES, skip=sessions.FOLDER)
    stamps = {path[start:].replace(os.sep, "/"): files.stamp(path) for path in own}
    for folder in scope.linked:
        stamps.update((path, files.stamp(path)) for path in reading.walk(folder, notes.SUFFIXES))
    return {path: stamp for path, stamp in stamps.items() if stamp}


def find_edits(scope: Scope, manifest: Manifest) -> Edits:
    edits, stamps = Edits(), _scan(scope)
    unmatched: dict[str, Seen | None] = {}
    for id, head in scope.heads.items():
        if head.live:
            seen = manifest.get(head.put)
            if seen and seen.stamp and stamps.get(seen.path) == seen.stamp:
                del stamps[seen.path]
            else:
                unmatched[id] = seen
    at_path = {seen.path: (id, seen) for id, seen in unmatched.items() if seen}
    edited: dict[str, Admitted] = {}
    refused = []
    for path, stamp in stamps.items():
        id, seen = at_path.get(path, ("", None))
        markdown = ""
        try:
            if files.printable(path) != path:
                raise BadInput("its name is not UTF-8. Rename it.")
            markdown = reading.read_text(scope.file(path), limits.MEMORY_BYTES)
            version = scope.version(scope.heads[id].put) if seen else None
            if not version or version.markdown != markdown:
                admitted = admit_markdown(markdown, path, strict=not os.path.isabs(path))
                if not version or version.markdown != admitted.markdown:
                    edited[path] = admitted
                    continue
        except (BadInput, OSError) as error:
            edits.problems.append(Problem.of(files.printable(scope.file(path)), error))
            if not id and (named := _NAMED.search(markdown)):  # it was also renamed
                refused.append(named[1])
        else:
            assert seen
            manifest.matched(seen, stamp)
        unmatched.pop(id, None)  # after a refused edit, the last good version stands
    for path, id in _identify(scope, edited, unmatched).items():
        unmatched.pop(id, None)
        version = Version(path, edited[path].markdown)
        if os.path.isabs(path):
            edits.linked.append(Change(id, version, "asserted"))
        else:
            edits.changes.append(Change(id, version, edited[path].note.trust or "verified"))
    _add_deletions(scope, {id: seen for id, seen in unmatched.items() if id not in refused}, edits)
    return edits


def _identify(scope: Scope, edited: dict[str, Admitted], unmatched: dict[str, Seen | None]) -> dict[str, str]:
    """Which memory each changed file is: the one that it names, that lay there, or that had its text."""
    at_path = {seen.path: id for id, seen in unmatched.items() if seen}
    with_key = defaultdict(list)
    for id, seen in unmatched.items():
        if seen:
            with_key[seen.key].append(id)

    def named(path: str) -> list[str]:
        id = "" if os.path.isabs(path) else edited[path].note.id
        taken = id in scope.heads and scope.heads[id].live and id not in unmatched
        return [] if taken or not id else [id]

    ids: dict[str, str] = {}
    used: set[str] = set()
    for candidates in (
        lambda path: [id for id in named(path) if at_path.get(path) == id],
        named,
        lambda path: [at_path[path]] if path in at_path else [],
        lambda path: with_key[duplicate_key(edited[path].note)],
        lambda path: [random_id("m")],
    ):
        for path in edited:
            if path not in ids and (free := next((id for id in candidates(path) if id not in used), None)):
                ids[path] = free
                used.add(free)
    return ids


def _add_deletions(scope: Scope, gone: dict[str, Seen | None], edits: Edits) -> None:
    unreachable = tuple(os.path.join(folder, "") for folder in scope.linked if not os.path.isdir(folder))
    edits.problems += [
        Problem(folder, None, "this linked folder is missing, so its last known text is used.")
        for folder in unreachable
    ]
    own = []
    for id, seen in gone.items():
        if seen and not os.path.isabs(seen.path):
            own.append(id)
        elif not (seen and seen.path.startswith(unreachable)):
            edits.linked.append(Change(id, None))
    if len(own) >= MANY_DELETIONS:
        edits.missing = own
    else:
        edits.changes += [Change(id, None) for id in own]
