"""Removing old versions. `compact` journals which may go, and `collect` then deletes their objects."""

import math
import time
from datetime import datetime
from pathlib import Path

from afterword.core import files
from afterword.core.records import Caller
from afterword.core.reports import Collection, Compaction
from afterword.gate.gate import Gate
from afterword.vault import refs, sessions
from afterword.vault.journal import Journal
from afterword.vault.scope import Scope


def _reachable(scope: Scope, horizon: dict[str, int]) -> set[str]:
    """Return the names of the objects that must be kept.

    They are the versions that main, a branch or a tag shows or can restore, and all history after the
    horizon.
    """
    live = [ref for ref in refs.load(scope.refs) if not ref.deleted]
    lines = {"", *(line for ref in live for line in ref.point.lines)}
    views = [scope, *(scope.at(ref.point) for ref in live)]
    kept = {head.put.object for view in views for head in view.heads.values()}
    at_horizon: dict[tuple[str, str], str] = {}
    for entry in scope.journal.entries:
        if entry.op == "put" and entry.branch in lines:
            if entry.clock > horizon.get(scope.journal.chain_of[entry.hash], 0):
                kept.add(entry.object)
            else:
                at_horizon[entry.branch, entry.id] = entry.object
    return kept | set(at_horizon.values())


def _clocks_before(journal: Journal, before: datetime | None) -> dict[str, int]:
    """Return the clock up to which each chain can be compacted.

    A chain stops at its first entry after `before`, so that an entry dated by a slow wall clock can't take
    newer history with it.
    """
    clocks, passed = {}, set()
    for entry in journal.entries:
        chain = journal.chain_of[entry.hash]
        if before and entry.at > before:
            passed.add(chain)
        elif chain not in passed:
            clocks[chain] = entry.clock
    return clocks


def compact(gate: Gate, caller: Caller, before: datetime | None, *, dry_run: bool) -> Compaction:
    with gate.open_synced(caller) as writer:
        scope, old = gate.scope, gate.scope.rulings.horizon
        reached = _clocks_before(scope.journal, before)
        new = {chain: max(old.get(chain, 0), reached.get(chain, 0)) for chain in scope.journal.tips()}
        present = {file.name for file in files.entries(scope.objects)}
        kept = _reachable(scope, new) & present
        squashed = (_reachable(scope, old) & present) - kept
        if not dry_run:
            caller.require_person("compact the history")
            if squashed:
                writer.log([writer.entry("compact", count=n, ids=(chain,)) for chain, n in reached.items()])
        return Compaction(len(kept), len(squashed), dry_run)


def collect(gate: Gate, caller: Caller, grace: float, report: Collection) -> None:
    """Delete unreachable objects, and the events of undone operations.

    Whatever became unreachable within `grace` seconds is spared, so that there is time to undo.
    """
    with gate.open_synced(caller) as writer:
        if not report.dry_run:
            caller.refuse_agent("sweep old versions")
        scope = gate.scope
        young = time.time() - grace if grace else math.inf  # a file can be dated in the future
        kept = _reachable(scope, scope.rulings.horizon)
        entries = scope.journal.entries
        just_dropped = {entry.id for entry in entries if entry.op == "drop" and entry.at.timestamp() > young}
        known = refs.load(scope.refs)
        views = [scope.at(ref.point) for ref in known if ref.id in just_dropped]
        undoable = {head.put.object for view in views for head in view.heads.values()}
        withdrawn = [path for path in sessions.withdrawn(scope) if path.stem in scope.rulings.undone]
        doomed = []
        for path in (*map(Path, files.entries(scope.objects)), *withdrawn):
            if path.name in kept:
                report.reachable += 1
            elif path.name in undoable or path.stat().st_mtime > young:
                report.spared += 1
            else:
                doomed.append(path)
                report.swept += 1
                report.bytes += path.stat().st_size
        if report.dry_run:
            return
        if left := [ref for ref in known if ref.deleted and ref.id not in just_dropped]:
            files.write_record(scope.refs, [ref for ref in known if ref not in left])
        if doomed:
            writer.log([writer.entry("gc", count=len(doomed))])
        for path in doomed:
            path.unlink()
