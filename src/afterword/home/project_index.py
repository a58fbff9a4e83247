"""A project's index, which is brought into step with the vault before each read."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from afterword.core import files
from afterword.core.deadline import NO_DEADLINE, Deadline
from afterword.core.errors import AfterwordError, Busy, describe
from afterword.core.times import now
from afterword.gate.gate import Gate
from afterword.index import growth
from afterword.index.arrays import Damaged
from afterword.index.copying import copy_vectors
from afterword.index.embedder import Embedder
from afterword.index.shard import SLICE, Shard, is_bloated, noticing_damage
from afterword.index.snapshot import Snapshot
from afterword.index.update import positions
from afterword.recall import calibration
from afterword.recall.calibration import Calibration
from afterword.recall.retrieval import Retriever
from afterword.vault import sessions

T = TypeVar("T")
BEHIND = "the index is still catching up, so the newest memories may be missing."
READ_ONLY = "Afterword's home is read-only here, as in a sandbox"
_SHORT_SLICE = 1000
"""The passages to index between two looks at a deadline."""
_TRIES = 3
_FEW_BYTES = 20_000
_USE_MCP = "Use the `search` tool of the afterword MCP server."


class ProjectIndex:
    def __init__(self, cache: Path, gates: Sequence[Gate], is_clerk_busy: Callable[[], bool] | None) -> None:
        self.gates, self._is_clerk_busy = gates, is_clerk_busy
        self.scopes = [gate.scope for gate in gates]
        self.shard = Shard(cache, self.scopes)

    def read(
        self,
        use: Callable[[Snapshot], T],
        deadline: Deadline = NO_DEADLINE,
        warnings: list[str] | None = None,
        *,
        needs_memories: bool = True,
    ) -> T | None:
        """Catch up as far as the deadline allows, and return `use(snapshot)`, or None if nothing is indexed.

        A damaged index is rebuilt from the files, and the read is repeated.
        """
        warnings = [] if warnings is None else warnings
        self.sync(deadline, warnings)
        if not self.gates[0].vault.check_format():
            return None
        try:
            return self._read(use, deadline, warnings, needs_memories=needs_memories)
        except Damaged as damage:
            if not self.shard.writable:
                raise AfterwordError(f"{READ_ONLY}, and the index does not open. {_USE_MCP}") from None
            self.shard.discard(deadline.wait)
            warnings.append(f"the index was damaged ({describe(damage)[:80]}) and is rebuilt from the files.")
        try:
            return self._read(use, deadline, warnings)
        except Damaged as damage:
            raise AfterwordError(f"the index fails ({damage}). Delete {self.shard.folder}.") from None

    def calibration(self, embedder: Embedder) -> Calibration | None:
        """Return the noise floor that was last measured with this embedder."""
        return calibration.latest(self.shard.folder.parent, embedder.stamp)

    def calibrate(self, snapshot: Snapshot, embedder: Embedder) -> Calibration | None:
        """Return the noise floor, and measure it again first if the index has changed enough."""
        known = self.calibration(embedder)
        if known and known.suits(snapshot.count):
            return known
        if new := Retriever(snapshot, self.gates[0].standing(), embedder, now()).calibrate():
            with suppress(OSError):
                calibration.keep(self.shard.folder.parent, new)
        return new or known

    def borrow_vectors(self, other: "ProjectIndex", snapshot: Snapshot) -> None:
        """Copy the vectors that another index already has for this one's passages."""
        with suppress(Busy, OSError), files.locked(self.shard.folder / "vector-lock", 2):
            if theirs := other.shard.snapshot():
                copy_vectors(theirs, snapshot, theirs.embedder_stamps())

    def sync(self, deadline: Deadline, warnings: list[str]) -> None:
        """Take in any hand edits, and add a warning for each trouble with the files."""
        for gate in self.gates:
            try:
                gate.sync_for_read(deadline)
            except (Busy, OSError) as error:
                warnings.append(f"edits to the files are not counted yet: {describe(error)}")
            warnings += map(str, gate.edits.problems[:3])
            if missing := len(gate.edits.missing):
                warnings.append(
                    f"the files of {missing} memories are gone, and search still finds them. "
                    "Run `afterword index --missing forget`, or `--missing restore`."
                )

    def _read(
        self,
        use: Callable[[Snapshot], T],
        deadline: Deadline,
        warnings: list[str],
        *,
        needs_memories: bool = True,
    ) -> T | None:
        snapshot = self.shard.snapshot()
        if not snapshot or not self._will_do(snapshot, needs_memories=needs_memories):
            if self.shard.writable:
                self._catch_up(deadline, warnings)
            elif snapshot:
                warnings.append(f"{READ_ONLY}, so the newest memories are missing. {_USE_MCP}")
            else:
                raise AfterwordError(f"{READ_ONLY}, and nothing is indexed yet. {_USE_MCP}")
            snapshot = self.shard.snapshot()
        found, snapshot = self._use(use, snapshot)
        with noticing_damage():
            if not (snapshot and self._read_edited_session(snapshot) and self.shard.writable):
                return found
            if self._is_left_to_others(snapshot):
                return found
        self._catch_up(deadline, warnings, rescan=True)
        return self._use(use, self.shard.snapshot())[0]

    def _use(
        self, use: Callable[[Snapshot], T], snapshot: Snapshot | None
    ) -> tuple[T | None, Snapshot | None]:
        """Return what `use` finds, and in which snapshot. An erasure may overwrite rows during a read."""
        for retries in reversed(range(_TRIES)):
            try:
                with noticing_damage():
                    return (use(snapshot) if snapshot else None), snapshot
            except Damaged:
                if not (retries and snapshot and self.shard.has_moved_on(snapshot)):
                    raise
            snapshot = self.shard.snapshot()
        return None, None

    def _will_do(self, snapshot: Snapshot, *, needs_memories: bool) -> bool:
        if self.shard.is_current(snapshot) or self._is_left_to_others(snapshot):
            return True
        scope = self.scopes[0]
        return not needs_memories and growth.grown(scope, snapshot.state, sessions.folder_stamps(scope)) == []

    def _is_left_to_others(self, snapshot: Snapshot | None) -> bool:
        """Return whether a prompt should go ahead without the newest turns, which another process indexes."""
        if not (self._is_clerk_busy and snapshot and snapshot.state.notes == positions(self.scopes)[0]):
            return False
        with suppress(Busy), files.locked(self.shard.folder / "lock", 0):
            return self._is_clerk_busy() or self._is_far_behind(snapshot)
        return True

    def _is_far_behind(self, snapshot: Snapshot) -> bool:
        """Return whether more than a few turns are known to be left, which is work for the `index` job."""
        scope = self.scopes[0]
        grown = growth.grown(scope, snapshot.state, sessions.folder_stamps(scope)) or ()
        new = sum(files.size_in(files.stamp(scope.file(name))) - snapshot.bytes_of(name) for name in grown)
        return new > _FEW_BYTES or not snapshot.state.sessions

    def _read_edited_session(self, snapshot: Snapshot) -> bool:
        """Return whether a read drew on a session whose file was edited in place, which no journal shows."""
        consulted = snapshot.take_consulted().items()
        return any(stamp and stamp != files.stamp(self.scopes[0].file(name)) for name, stamp in consulted)

    def _catch_up(self, deadline: Deadline, warnings: list[str], *, rescan: bool = False) -> None:
        limit = _SHORT_SLICE if deadline.is_set else SLICE
        try:
            while self.shard.catch_up(deadline.wait, limit, rescan=rescan):
                if deadline.has_passed:
                    warnings.append(BEHIND)
                    return
            if not deadline.is_set and (snapshot := self.shard.snapshot()) and is_bloated(snapshot):
                list(self.shard.rebuild(deadline.wait, keep_vectors=True))  # a hook leaves this to the worker
        except Busy:
            warnings.append(BEHIND)
        except OSError as error:
            warnings.append(f"the newest memories are not indexed: {describe(error)}")
