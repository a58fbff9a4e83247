"""An Afterword home, opened: everything that is worth keeping between calls."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from afterword.auto import switches
from afterword.capture.spool import Spool
from afterword.core import files
from afterword.core.results import Switches
from afterword.core.settings import Settings
from afterword.core.times import iso, now
from afterword.gate.gate import Gate
from afterword.gate.redaction import redact
from afterword.index.standing import Standing
from afterword.ledger.database import Ledger
from afterword.recall.board import Board
from afterword.vault.checkout import Checkout, inspect
from afterword.vault.file_watch import Watcher, watcher
from afterword.vault.layout import Vault
from afterword.vault.projects import Project, Projects

if TYPE_CHECKING:
    from afterword.home.project_index import ProjectIndex
    from afterword.index.embedder import Embedder

LOG = "afterword.log"
_LOG_BYTES = 200_000
_OPEN_STORES = 8


class Home:
    """Nothing is created by opening it. The index's libraries load only when something is read."""

    def __init__(self, settings: Settings, env: Mapping[str, str], watcher: Watcher | None = None) -> None:
        self.settings, self.env, self._watcher = settings, env, watcher
        self.vault = Vault(settings)
        self.projects = Projects(self.vault)
        self.ledger = Ledger(settings.state)
        self.following = Spool(settings.state)
        self.checkout: Callable[[str], Checkout] = inspect
        """Tells which branch a folder is on, and where its git is. A replay answers for the past."""
        self._gates: dict[str, Gate] = {}
        self._stores: dict[str, ProjectIndex] = {}
        self._board: tuple[Standing, Board] | None = None
        self._embedder: Embedder | None = None

    @classmethod
    def watching(cls, settings: Settings, env: Mapping[str, str]) -> "Home":
        """For a process that reads it again and again."""
        return cls(settings, env, watcher())

    def close(self) -> None:
        self.ledger.close()
        while self._stores:
            self._stores.popitem()[1].shard.close()

    def with_settings(self, settings: Settings, env: Mapping[str, str]) -> "Home":
        """This home with other settings. It keeps what it has open, unless they name other files."""
        old, places = self.settings, ("HOME", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME")
        same_model = old.embedder == settings.embedder and all(self.env.get(n) == env.get(n) for n in places)
        if not same_model or old.vault != settings.vault:
            self.close()
            return Home(settings, env, self._watcher)
        self.settings, self.env = settings, env
        return self

    def gate(self, project: Project | None) -> Gate:
        """Of the project; given None, of the global memories."""
        scope = self.projects.scope(project) if project else self.vault.global_scope
        if scope.id not in self._gates:
            outer = self.gate(None) if project else None
            self._gates[scope.id] = Gate(self.vault, scope, self.settings.cache, outer, self._watcher)
        return self._gates[scope.id]

    def index(self, project: Project | None, view: Gate | None = None) -> "ProjectIndex":
        """`view` is the project's gate at another point than its head."""
        from afterword.home.project_index import ProjectIndex

        gate = view or self.gate(project)
        key = gate.scope.id + ("" if gate.main is gate else "@")
        store = self._stores.pop(key, None)
        if store and store.gates[0] is not gate:
            store.shard.close()
            store = None
        store = self._stores[key] = store or ProjectIndex(self.settings.cache, gate.visible)
        if len(self._stores) > _OPEN_STORES:
            self._stores.pop(next(iter(self._stores))).shard.close()
        return store

    def board(self, gate: Gate) -> Board:
        standing = gate.standing()
        if not self._board or self._board[0] is not standing:
            self._board = standing, Board(standing)
        return self._board[1]

    def switches(self) -> Switches:
        return switches.load(self.vault)

    def embedder(self) -> "Embedder | None":
        from afterword.index.embedder import find

        self._embedder = self._embedder or find(self.settings.embedder, self.env)
        return self._embedder

    def log(self, message: str) -> None:
        path = self.settings.state / LOG
        with suppress(OSError):
            files.make_folder(path.parent)
            if path.exists() and path.stat().st_size > _LOG_BYTES:
                path.replace(path.with_suffix(".old.log"))
            with open(path, "a", encoding="utf-8") as log:
                log.write(f"{iso(now())} {redact(message)[:4000]}\n")
