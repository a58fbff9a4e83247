"""The gate of one scope: it takes the lock, counts hand edits first, and records refusals."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from afterword.gate.edits import Edits, find_edits
from afterword.gate.manifest import Manifest
from afterword.model.errors import Refused
from afterword.model.records import Caller
from afterword.vault.layout import Vault
from afterword.vault.scope import Scope
from afterword.vault.writer import Writer, writing

WAIT = 30.0
_BY_HAND = Caller("person", "file", "person")


class Gate:
    def __init__(self, vault: Vault, scope: Scope, cache: Path) -> None:
        self.vault, self.scope = vault, scope
        self.manifest = Manifest(scope, cache / scope.id / "manifest-1.jsonl")
        self.edits = Edits()
        """What the last look at the files found."""
        self._next_scan = 0.0

    def sync(self, wait: float = WAIT) -> None:
        """Bring the journal up to date with the files. It takes the lock only if they differ."""
        self.scope.refresh()
        edits = self._scan()
        if edits.changes or edits.linked or edits.missing or self.scope.pending.exists():
            with writing(self.vault, self.scope, _BY_HAND, wait) as writer:
                self._take_edits(writer)

    def _scan(self) -> Edits:
        started = time.monotonic()
        self.edits = find_edits(self.scope, self.manifest)
        self.manifest.save()
        cost = time.monotonic() - started
        self._next_scan = time.monotonic() + (min(10 * cost, 2) if cost > 0.005 else 0)
        return self.edits

    def _take_edits(self, writer: Writer) -> None:
        edits, by_hand = self._scan(), writer.as_caller(_BY_HAND)
        by_hand.commit(edits.changes)
        by_hand.commit(edits.linked, author="linked folder", role="script", channel="link")

    def take_edits(self, writer: Writer, *, lazily: bool = False) -> None:
        """`lazily` lets a run of new memories in a large scope share one look at its files."""
        if not lazily or time.monotonic() >= self._next_scan:
            self._take_edits(writer)

    @contextmanager
    def open(self, caller: Caller, *, wait: float = WAIT, batch: str = "") -> Iterator[Writer]:
        with writing(self.vault, self.scope, caller, wait, batch) as writer:
            try:
                yield writer
            except Refused as refusal:
                writer.log([writer.entry("refuse", check=refusal.check)])
                raise

    def path_of(self, id: str) -> str | None:
        seen = self.manifest.get(self.scope.heads[id].put)
        return seen.path if seen else None

    def by_key(self) -> dict[str, str]:
        """Each memory by its duplicate key, a live one before a forgotten one."""
        found = {}
        for live in (False, True):
            for id, head in self.scope.heads.items():
                seen = self.manifest.get(head.put) if head.live is live else None
                if seen and not os.path.isabs(seen.path):
                    found[seen.key] = id
        return found
