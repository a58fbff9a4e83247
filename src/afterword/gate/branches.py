"""Making and removing branches and tags, and merging a branch."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

import msgspec

from afterword.core import files
from afterword.core.errors import AfterwordError, NotFound, Refused, UsageError
from afterword.core.ids import random_id
from afterword.core.records import INFERRED, Caller
from afterword.core.times import now, parse_time
from afterword.gate import contests, memories
from afterword.gate.gate import Gate
from afterword.gate.redaction import redact
from afterword.vault import frontmatter, notes, refs
from afterword.vault.journal import Entry
from afterword.vault.objects import Version
from afterword.vault.refs import Point, Ref
from afterword.vault.scope import Head, Scope, parse
from afterword.vault.writer import Change, Writer

Kind = Literal["branch", "tag"]
_NAME = re.compile(r"\w[\w./-]{0,99}")


def _check_name(name: str) -> None:
    with suppress(UsageError):
        parse_time(name)
        name = ""  # a time is refused, as `--at` could then mean either
    if not _NAME.fullmatch(name) or name.casefold() == refs.MAIN or redact(name) != name:
        raise UsageError(
            "that can't name a branch or tag. Use letters, digits and dashes; not main, nor a date."
        )


def create(gate: Gate, caller: Caller, kind: Kind, name: str, start: Point) -> Ref:
    _check_name(name)
    with gate.open_synced(caller) as writer:
        known, id = refs.load(gate.scope.refs), random_id("n")
        if taken := refs.named(known, name):
            raise Refused("duplicate", f"there is a {taken.kind} {name!r} already. Choose another name.")
        point = start.fixed(gate.scope.journal.tips(), now())
        ref = Ref(id, name, kind, point if kind == "tag" else Point(point.lines | {id: None}), now())
        writer.log([writer.entry(kind, id=id)])
        files.write_record(gate.scope.refs, [*known, ref])
        return ref


def set_deleted(writer: Writer, id: str, *, deleted: bool) -> None:
    known = refs.load(writer.scope.refs)
    if not (ref := next((ref for ref in known if ref.id == id), None)):
        raise NotFound("that branch or tag has been swept, and can't come back.")
    if not deleted and refs.named(known, ref.name):
        raise Refused("duplicate", f"another branch or tag is called {ref.name!r} now. Delete that first.")
    writer.log([writer.entry("drop" if deleted else ref.kind, id=id)])
    changed = msgspec.structs.replace(ref, deleted=deleted)
    files.write_record(writer.scope.refs, [changed if each is ref else each for each in known])


def delete(gate: Gate, caller: Caller, kind: Kind, name: str) -> None:
    with gate.open(caller) as writer:
        if not (ref := refs.named(refs.load(gate.scope.refs), name)) or ref.kind != kind:
            raise NotFound(f"there is no {kind} {name[:40]!r} to delete. `afterword {kind}` lists them.")
        made = next((entry for entry in gate.scope.journal.entries if entry.id == ref.id), None)
        if not (made and made.role == "agent"):
            caller.refuse_agent(f"delete a {kind} that no agent made")
        set_deleted(writer, ref.id, deleted=True)


@dataclass(slots=True)
class Merging:
    """The ids of the memories that a merge changes, and of those that both sides have changed."""

    changed: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)


def _descends(entry: Entry, ancestor: str, by_hash: dict[str, Entry]) -> bool:
    waiting, seen = [entry.hash], set()
    while waiting:
        if (hash := waiting.pop()) == ancestor:
            return True
        if hash not in seen and hash in by_hash:
            seen.add(hash)
            waiting += by_hash[hash].parents
    return False


def _only_theirs_changed(ours: Head | None, theirs: Head, by_hash: dict[str, Entry]) -> bool:
    if not ours:
        return True
    last = ours.last
    copied = last.parents[-1:] if last.check == "merge" else ()
    return any(_descends(theirs.last, hash, by_hash) for hash in (last.hash, *copied))


def plan_merge(gate: Gate, source: Scope) -> Merging:
    found = Merging()
    by_hash = {entry.hash: entry for entry in source.journal.entries}
    for id, theirs in source.heads.items():
        ours = gate.scope.heads.get(id)
        if ours and _descends(ours.last, theirs.last.hash, by_hash):
            continue
        old, new = gate.scope.live_version(id), source.live_version(id)
        if (old and old.markdown) == (new and new.markdown) or (theirs.live and not new):
            continue
        twin = gate.manifest.with_key(notes.duplicate_key(parse(new))) if new and not ours else None
        both_added = twin and gate.scope.live_version(twin) and twin not in source.heads
        if not both_added:
            (found.changed if _only_theirs_changed(ours, theirs, by_hash) else found.conflicts).append(id)
    return found


def merge(gate: Gate, caller: Caller, source: Scope, take: Collection[str], keep: Collection[str]) -> Merging:
    """Merge a branch, or change nothing if a conflict is left.

    `take` lists the conflicts in which the branch's version wins, and `keep` those in which ours stays.
    """
    with gate.open_synced(caller) as writer:
        source.refresh()
        found = plan_merge(gate, source)
        if stray := {*take, *keep} - {*found.conflicts} or {*take} & {*keep}:
            raise AfterwordError(
                f"{min(stray)[:40]!r} should be a conflict, and be chosen once. Check the ids."
            )
        found.changed += take
        found.conflicts = [id for id in found.conflicts if id not in take and id not in keep]
        if not found.conflicts:
            changes: list[Change] = []
            for id in (*found.changed, *keep):
                taken = [change.file for change in changes if change.file]
                changes.append(_merged(gate, caller, source, id, taken, theirs=id not in keep))
            writer.commit(changes)
        return found


def _merged(gate: Gate, caller: Caller, source: Scope, id: str, taken: list[str], *, theirs: bool) -> Change:
    """Return the change that merges one memory, with the branch's version if `theirs`, or else ours."""
    side, ours = source if theirs else gate.scope, gate.scope.heads.get(id)
    head, version = side.heads[id], side.live_version(id)
    if theirs and contests.is_guarded(gate, caller, id):
        caller.require_person(f"merge a change to {id}, which is verified")
    if theirs and head.last.channel == INFERRED:
        caller.require_person("merge what a model has proposed")
    if not version:
        change = memories.removal(gate, id, head.last.trust) if ours and ours.live else Change(id, None)
    else:
        trust, note = head.put.trust, replace(parse(version), id=id)
        if theirs and trust == "asserted" and contests.judge(gate, caller, note).trust == "candidate":
            trust = "candidate"
            version = Version(version.path, frontmatter.with_fields(version.markdown, {"trust": trust}))
        change = memories.transplant(gate, id, version, trust, taken)
    parents = (*([ours.last.hash] if ours else []), source.heads[id].last.hash)
    fields = {"parents": parents, "check": "merge" if theirs else "keep", "author": head.last.author}
    return replace(change, fields=fields)
