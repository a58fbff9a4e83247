"""The gate of one scope: it takes the lock, journals hand edits first, and records refusals."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from afterword.core import files, inputs, limits
from afterword.core.deadline import LOCK_WAIT, NO_DEADLINE, Deadline
from afterword.core.errors import BadInput, Refused, Unprepared, UsageError
from afterword.core.records import Caller, Note
from afterword.core.times import now
from afterword.gate import admission, erased_files, tombstones
from afterword.gate.edits import Edits
from afterword.gate.survey import Survey, files_within
from afterword.index.cards import Card
from afterword.index.manifest import Manifest
from afterword.index.standing import Standing
from afterword.index.verdicts import Pairs
from afterword.vault import kinds, seals
from afterword.vault.file_watch import Watcher
from afterword.vault.journal import Position
from afterword.vault.layout import Vault
from afterword.vault.refs import HEAD, Point
from afterword.vault.scope import Scope, parse
from afterword.vault.writer import Writer, writing

_BY_HAND = Caller("person", "file", "person")


class _Known(NamedTuple):
    """A standing, and what each visible scope was like when it was last found to be current."""

    standing: Standing
    positions: list[Position]
    rest: list[object]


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
        self.manifest = Manifest(scope, cache / scope.id)
        self.main = self
        self.edits = Edits()
        """What the last scan of the files found."""
        self._next_scan = 0.0
        self._survey, self._judged = Survey(self.manifest, watcher, self.admit), judged
        self._is_watched = watcher is not None
        self.awaits_survey = False
        """Whether the last read left it to the background to look for hand edits, or to pack the manifest."""
        self._arrivals = 0
        """How often versions have come later than their journal entries."""
        self._standing: _Known | None = None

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

    @property
    def is_large(self) -> bool:
        """Whether the scope has so many memories that a hook must leave some work to the background."""
        return self._survey.is_large

    def standing(self, as_of: datetime | None = None) -> Standing:
        """Return which of the visible memories hold now, or held at `as_of`."""
        standing = self._standing_at(as_of)
        standing.judged = self._judged()  # verdicts arrive without a change to the journal
        return standing

    def _standing_at(self, as_of: datetime | None) -> Standing:
        manifests, moment = [gate.manifest for gate in self.visible], as_of or self.scope.point.at
        if moment:
            return Standing(manifests, moment, in_the_past=bool(as_of))
        scopes, known, moment = [gate.scope for gate in self.visible], self._standing, now()
        rest = [gate._beside_heads for gate in self.visible]
        if known and known.rest == rest and self._still_holds(known, moment):
            standing = known.standing
        else:
            standing = Standing(manifests, moment)
            standing.vanished = {id for gate in self.visible for id in gate.edits.missing}
        self._standing = _Known(standing, [scope.position for scope in scopes], rest)
        return standing

    def _still_holds(self, known: _Known, moment: datetime) -> bool:
        standing = known.standing
        if moment < standing.moment or (standing.changes and standing.changes <= moment):
            return False
        for gate, position in zip(self.visible, known.positions, strict=True):
            ids = set() if gate.scope.position == position else gate.scope.changed_since(position)
            if ids is None or (ids and not standing.outlives(ids)):
                return False
        return True

    @property
    def _beside_heads(self) -> object:
        """A value that changes with all that bears on this scope's standing, except its memories' heads."""
        rulings = self.scope.rulings
        return rulings, len(rulings.tombstones), tuple(self.edits.missing), self._arrivals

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
        self._sync(self.main._survey.edits, wait)

    def sync_for_read(self, deadline: Deadline, *, is_exact: bool = False) -> None:
        """Like `sync`, but in a large scope with no watcher, a hand edit may count only a little later.

        `is_exact` allows that only if there is a deadline. If there is none, the caches that spare new
        processes their work are also brought up to date.
        """
        main = self.main
        main.refresh()
        if main.manifest.lacks > files_within(deadline):
            main.awaits_survey = True
            raise Unprepared("recall rests while this project's memories are read anew, for a minute or so.")
        is_thorough = is_exact and not deadline.is_set
        self._sync(
            main._survey.edits if is_thorough else partial(main._survey.for_read, deadline), deadline.wait
        )
        is_due = main.manifest.is_due or not main._survey.is_saved
        main.awaits_survey = deadline.is_set and (
            (is_due and main._survey.has_long_journal) or main._survey.is_overdue
        )
        if is_due and not deadline.is_set:
            with suppress(OSError):
                main.manifest.pack()
                main._survey.save()

    def _sync(self, look: Callable[[], Edits | None], wait: float) -> None:
        main = self.main
        main.refresh()
        cut_short = self.scope.pending.exists() or self.vault.erasure_marker(self.scope.id).exists()
        edits = None if cut_short else main._scan(look)
        if cut_short or (edits and edits.need_writing):
            with main.open(_BY_HAND, wait=wait) as writer:
                main.take_edits(writer)
        if main is not self:
            self.refresh()

    def catches_up_with(self, ids: Collection[str], wait: float) -> bool:
        """Look at the files of these memories, and return whether that has brought a change to light.

        A watcher does not hear of every edit, such as one that is made through a hard link. And with no
        watcher, a hook has not looked at the files of a large scope.
        """
        if not (self._is_watched or self._survey.is_large):
            return False
        cards = filter(None, map(self.manifest.of, filter(self.scope.is_live, ids)))
        if all(map(self._is_shown, cards)):
            return False
        before = self.scope.revision, self._beside_heads
        self._survey.distrust_watcher()
        self.sync(wait)
        return (self.scope.revision, self._beside_heads) != before

    def _is_shown(self, card: Card) -> bool:
        """Return whether a memory's file has its current version."""
        file = self.scope.file(card.path)
        if card.has_stamp(files.stamp(file)):
            return True
        with suppress(BadInput, OSError):
            version = self.scope.live_version(card.id)
            return bool(version and version.markdown == inputs.read_text(file, limits.MEMORY_BYTES))
        return False

    def _scan(self, look: Callable[[], Edits | None]) -> Edits | None:
        started = time.monotonic()
        if edits := look():
            self.edits = edits
            self._arrivals += self.manifest.shelve_late_arrivals()
        with suppress(OSError):
            self.manifest.save()
        cost = time.monotonic() - started
        self._next_scan = time.monotonic() + (min(10 * cost, 2) if edits and cost > 0.005 else 0)
        return edits

    def take_edits(self, writer: Writer, *, lazily: bool = False) -> None:
        """Journal the hand edits. With `lazily`, a run of writes to a large scope shares one scan."""
        if self.main is not self or (lazily and time.monotonic() < self._next_scan):
            return
        self._scan(partial(self._survey.for_read, NO_DEADLINE) if lazily else self._survey.edits)
        by_hand = writer.as_caller(_BY_HAND)
        if self.edits.arrived:
            writer.take_in(self.edits.arrived)
            self._scan(self._survey.edits)
        edits = self.edits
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
