"""An open Afterword home, with everything that is worth keeping loaded between calls."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from afterword.auto import switches
from afterword.core import files
from afterword.core.results import Switches
from afterword.core.settings import OF_EMBEDDER, Settings
from afterword.core.times import iso, now
from afterword.gate.gate import Gate
from afterword.gate.redaction import redact
from afterword.home.stores import STORES
from afterword.index import verdicts
from afterword.index.standing import Standing
from afterword.ledger.database import Ledger
from afterword.recall.board import Board
from afterword.vault.file_watch import Watcher, watcher
from afterword.vault.layout import Vault
from afterword.vault.projects import Project, Projects

if TYPE_CHECKING:
    from afterword.home.project_index import ProjectIndex
    from afterword.index.embedder import Embedder

_LOG_BYTES = 200_000
_OPEN_INDEXES = 8


class Home:
    """A home's vault, ledger, gates and indexes.

    Opening one creates nothing on disk. The index's libraries load only when something is read.
    """

    def __init__(self, settings: Settings, env: Mapping[str, str], watcher: Watcher | None = None) -> None:
        self.settings, self.env, self._watcher = settings, env, watcher
        self.vault = Vault(settings)
        self.projects = Projects(self.vault)
        self.ledger = Ledger(settings.state)
        self._gates: dict[str, Gate] = {}
        self._indexes: dict[str, ProjectIndex] = {}
        self._board: tuple[Standing, Board] | None = None
        self._embedder: Embedder | None = None
        self.is_clerk_busy: Callable[[], bool] | None = None
        """The daemon's front sets this, and then leaves new turns to a process that is indexing them."""

    @classmethod
    def watching(cls, settings: Settings, env: Mapping[str, str]) -> "Home":
        """Open a home for a long-lived process, which watches the files and so need not scan them."""
        return cls(settings, env, watcher())

    def close(self) -> None:
        self.ledger.close()
        while self._indexes:
            self._indexes.popitem()[1].shard.close()

    def suits(self, settings: Settings, env: Mapping[str, str]) -> bool:
        """Return whether other settings name the same files and models as this home has open."""
        names = *OF_EMBEDDER, "vault", "conflict_model"
        places = "HOME", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"
        is_alike = all(getattr(self.settings, name) == getattr(settings, name) for name in names)
        return is_alike and all(self.env.get(name) == env.get(name) for name in places)

    def with_settings(self, settings: Settings, env: Mapping[str, str]) -> "Home":
        """Return this home with other settings. What is open stays open, unless they name other files."""
        if self.suits(settings, env):
            self.settings, self.env = settings, env
            return self
        self.close()
        other = Home(settings, env, self._watcher)
        other.is_clerk_busy = self.is_clerk_busy
        return other

    def path(self, store: str) -> Path:
        """Return where one of the `STORES` lies."""
        return STORES[store].path(self.settings)

    def lock(self, name: str, wait: float) -> AbstractContextManager[None]:
        """Hold one of the home's named locks, or raise `Busy` after `wait` seconds."""
        return files.locked(self.path("locks") / name, wait)

    def gate(self, project: Project | None) -> Gate:
        """Return the project's write gate, or the global one if `project` is None."""
        scope = self.projects.scope(project) if project else self.vault.global_scope
        if scope.id not in self._gates:
            outer = self.gate(None) if project else None
            cache = self.settings.cache
            judged = verdicts.Reader(cache / scope.id / verdicts.FILE, self.settings.conflict_model, self.env)
            self._gates[scope.id] = Gate(self.vault, scope, cache, outer, self._watcher, judged.pairs)
        return self._gates[scope.id]

    def index(self, project: Project | None, view: Gate | None = None) -> "ProjectIndex":
        """Return the project's index.

        Given `view`, a gate at a branch or an earlier time, return that view's.
        """
        from afterword.home.project_index import ProjectIndex

        gate = view or self.gate(project)
        key = gate.scope.id + ("" if gate.main is gate else "@")
        index = self._indexes.pop(key, None)
        if index and index.gates[0] is not gate:
            index.shard.close()
            index = None
        index = self._indexes[key] = index or ProjectIndex(
            self.settings.cache, gate.visible, self.is_clerk_busy
        )
        if len(self._indexes) > _OPEN_INDEXES:
            self._indexes.pop(next(iter(self._indexes))).shard.close()
        return index

    def board(self, gate: Gate) -> Board:
        standing = gate.standing()
        if not self._board or self._board[0] is not standing:
            self._board = standing, Board(standing)
        return self._board[1]

    def switches(self) -> Switches:
        """Read `auto.md`. A `Call` keeps the result, so prefer `call.switches` where there is one."""
        return switches.load(self.vault)

    def embedder(self) -> "Embedder | None":
        """Return the embedder, or None if it is off or has not been downloaded."""
        from afterword.index.embedder import find

        self._embedder = self._embedder or find(self.settings, self.env)
        return self._embedder

    def log(self, message: str) -> None:
        """Add a redacted line to the home's log of faults. It never fails."""
        path = self.settings.state / "afterword.log"
        with suppress(OSError):
            files.make_folder(path.parent)
            if path.exists() and path.stat().st_size > _LOG_BYTES:
                path.replace(path.with_suffix(".old.log"))
            with open(path, "a", encoding="utf-8") as log:
                log.write(f"{iso(now())} {redact(message)[:4000]}\n")
