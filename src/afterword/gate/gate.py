"""The gate of one scope: it takes the lock, journals hand edits first, and records refusals."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from afterword.core import files
from afterword.core.deadline import LOCK_WAIT
from afterword.core.errors import Refused, UsageError
from afterword.core.records import Caller, Note
from afterword.core.times import now
from afterword.gate import admission, erased_files, tombstones
from afterword.gate.edits import Edits, find_edits
from afterword.index import manifest
from afterword.index.manifest import Manifest
from afterword.index.standing import Standing
from afterword.index.verdicts import Pairs
from afterword.vault import kinds, seals, sessions
from afterword.vault.file_watch import Mark, Watcher
from afterword.vault.layout import Vault
from afterword.vault.refs import HEAD, Point
from afterword.vault.scope import Scope, parse
from afterword.vault.writer import Writer, writing

_BY_HAND = Caller("person", "file", "person")


class Gate:
    """The way to write to one scope, or to one of its branches."""

    def __init__(
        self,
        vault: Vault,
        scope: Scope,
        cache: Path,
        outer: "Gate | None" = None,
        watcher: Watcher | None = None,
        judged: Callable[[], Pairs] = frozenset,
    ) -> None:
        """`outer` is the gate of the global memories, if this gate is a project's.

        `judged` returns the conflicts that the conflict model has found.
        """
        self.vault, self.scope, self.outer, self._cache = vault, scope, outer, cache
        self.manifest = Manifest(scope, cache / scope.id / manifest.FILE)
        self.main = self
        self.edits = Edits()
        """What the last scan of the files found."""
        self._next_scan = 0.0
        self._watcher, self._judged = watcher, judged
        self._agreed: tuple[str, Mark] | None = None
        """The journal's revision, and a mark of the files, when the two were last seen to agree."""
        self._standing: tuple[list[object], Standing] | None = None

    def at(self, point: Point, outer: "Gate | None") -> "Gate":
        """Return the gate of this scope on a branch, or at an earlier point."""
        if point == HEAD:
            return self
        view = Gate(self.vault, self.scope.at(point), self._cache, outer, judged=self._judged)
        view.main = self
        return view

    @property
    def visible(self) -> list["Gate"]:
        """The gates whose memories a reader here may see: this gate, and the global one."""
        return [self, self.outer] if self.outer else [self]

    def standing(self, as_of: datetime | None = None) -> Standing:
        """Return which of the visible memories hold now, or held at `as_of`."""
        standing = self._standing_at(as_of)
        standing.judged = self._judged()  # verdicts arrive without a change to the journal
        return standing

    def _standing_at(self, as_of: datetime | None) -> Standing:
        manifests, moment = [gate.manifest for gate in self.visible], as_of or self.scope.point.at
        if moment:
            return Standing(manifests, moment, in_the_past=bool(as_of))
        revisions, moment = [gate._state for gate in self.visible], now()
        if self._standing and self._standing[0] == revisions:
            known = self._standing[1]
            if known.moment <= moment and not (known.changes and known.changes <= moment):
                return known
        standing = Standing(manifests, moment)
        standing.vanished = {id for gate in self.visible for id in gate.edits.missing}
        self._standing = revisions, standing
        return standing

    @property
    def _state(self) -> object:
        """A value that changes whenever the standing of this scope's memories may have."""
        return self.scope.revision, tuple(self.edits.missing), bool(self.edits.arrived)

    def admit(self, note: Note) -> None:
        """Refuse a note that a tombstone bars, or that breaks the declared kinds and checks."""
        if note.trust != "rejected":
            admission.check_tombstones(note, [gate.scope for gate in self.visible])
        manifests = [gate.manifest for gate in self.visible]
        for refusal in admission.violations(note, kinds.in_force(self.vault.internals), manifests):
            raise refusal

    def has_erased(self, text: str) -> bool:
        """Return whether a text states a value that was erased here or among the global memories."""
        return any(gate.scope.rulings.erased_values.find(text) for gate in self.visible)

    def refresh(self) -> None:
        for gate in self.visible:
            gate.scope.refresh()

    def sync(self, wait: float = LOCK_WAIT) -> None:
        """Bring the journal up to date with the files. It takes the lock only if they differ."""
        if self.main is not self:
            self.main.sync(wait)
            self.refresh()
            return
        self.refresh()
        cut_short = self.scope.pending.exists() or self.vault.erasure_marker(self.scope.id).exists()
        if cut_short or self._differs():
            with self.open(_BY_HAND, wait=wait) as writer:
                self.take_edits(writer)

    def catches_up_with(self, ids: Collection[str], wait: float) -> bool:
        """Look at the files of these memories, and return whether that has brought a change to light.

        A watcher does not hear of every edit, such as one that is made through a hard link.
        """
        cards = filter(None, map(self.manifest.of, filter(self.scope.is_live, ids)))
        if not self._agreed or all(card.has_stamp(files.stamp(self.scope.file(card.path))) for card in cards):
            return False
        before, self._agreed = self._state, None
        self.sync(wait)
        return self._state != before

    def _differs(self) -> bool:
        """Return whether the files have edits to journal. A watcher can spare the scan."""
        if not self._watcher:
            return self._scan().need_writing
        scope, folders = self.scope, [str(self.scope.folder), *self.scope.linked]
        revision, mark = self._agreed or ("", None)
        if mark and revision == scope.revision and self._watcher.holds(mark, folders):
            return False
        mark = self._watcher.mark(folders, skip=str(scope.folder / sessions.FOLDER))
        edits = self._scan()
        self._agreed = (scope.revision, mark) if mark and edits == Edits() else None
        return edits.need_writing

    def _scan(self) -> Edits:
        started = time.monotonic()
        self.edits = find_edits(self.scope, self.manifest, self.admit)
        with suppress(OSError):
            self.manifest.save()
        cost = time.monotonic() - started
        self._next_scan = time.monotonic() + (min(10 * cost, 2) if cost > 0.005 else 0)
        return self.edits

    def take_edits(self, writer: Writer, *, lazily: bool = False) -> None:
        """Journal the hand edits. With `lazily`, a run of writes to a large scope shares one scan."""
        if self.main is not self or (lazily and time.monotonic() < self._next_scan):
            return
        edits, by_hand = self._scan(), writer.as_caller(_BY_HAND)
        if edits.arrived:
            writer.take_in(edits.arrived)
            self.manifest.forget_keys()
            edits = self._scan()
        seals.add(self.scope, edits.unsealed)
        for change in edits.changes:
            if change.version and change.trust == "rejected":
                tombstones.reject(by_hand, change.id, parse(change.version).text)
        by_hand.commit(edits.changes)
        by_hand.commit(edits.linked, author="linked folder", role="script", channel="link")
        by_hand.log([by_hand.entry("refuse", id=id, check=check) for id, check in edits.refusals.items()])

    @contextmanager
    def open(self, caller: Caller, *, wait: float = LOCK_WAIT, batch: str = "") -> Iterator[Writer]:
        """Lock the scope and yield a writer. A refusal raised in the block is journalled."""
        if self.scope.point.at:
            raise UsageError(
                "a tag or a time can only be read. `afterword branch NAME --from` it, and write there."
            )
        with writing(self.vault, self.main.scope, caller, wait, batch) as writer:
            self.refresh()
            if (marker := self.vault.erasure_marker(self.scope.id)).exists():
                erased_files.purge(writer)
                marker.unlink()
            try:
                yield writer.on(self.scope)
            except Refused as refusal:
                writer.log([writer.entry("refuse", check=refusal.check)])
                raise

    @contextmanager
    def open_synced(self, caller: Caller, *, wait: float = LOCK_WAIT, batch: str = "") -> Iterator[Writer]:
        """Like `open`, but first journal the hand edits, so that the writer doesn't overwrite them."""
        with self.open(caller, wait=wait, batch=batch) as writer:
            self.take_edits(writer)
            yield writer

    def path_of(self, id: str) -> str | None:
        return card.path if (card := self.manifest.of(id)) else None
