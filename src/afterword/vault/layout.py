"""Where things lie in a vault, and its format version."""

from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from afterword.core import files
from afterword.core.errors import AfterwordError
from afterword.core.ids import random_id
from afterword.core.settings import Settings
from afterword.vault.scope import GLOBAL, Scope

FORMAT = 1
_GITIGNORE = b"""\
# Raw sessions and old versions stay out of git, where they could not be erased.
/projects/*/sessions/
/projects/*/.forgotten/
/global/.forgotten/
/.afterword/erasing/
/.afterword/objects/
/.afterword/locks/
/.afterword/pending/
"""


class _Replica(Struct):
    id: str
    place: str


class Vault:
    """The vault's folder, with its locks, its scopes and the id of this replica."""

    def __init__(self, settings: Settings) -> None:
        self.root = Path(settings.vault)
        self.internals = self.root / ".afterword"
        self.unfinished = self.internals / "erasing"
        """The folder that marks the erasures and project merges that are not finished yet."""
        self._state = settings.state
        self._scopes: dict[str, Scope] = {}
        self.check_format()

    def check_format(self) -> bool:
        """Return whether the vault exists. Raise an error if its format is newer than this code knows."""
        path = self.internals / "format"
        try:
            found = path.read_bytes().strip()
        except FileNotFoundError:
            return False
        if not found.isdigit():
            raise AfterwordError(f"{path} should hold the vault's format, such as {FORMAT}. Correct it.")
        if int(found) > FORMAT:
            raise AfterwordError(
                f"{self.root} has format {int(found)}, and this Afterword knows {FORMAT}. Upgrade Afterword."
            )
        return True

    def create(self) -> None:
        if not self.check_format():
            if not (self.root / ".gitignore").exists():
                files.write_atomic(self.root / ".gitignore", _GITIGNORE)
            files.write_atomic(self.internals / "format", b"%d\n" % FORMAT)

    def erasure_marker(self, scope: str) -> Path:
        """Return the path of the marker that says that a scope may still have files to erase.

        The marker is written before an erasure is journalled, and removed when the files are gone.
        """
        return self.unfinished / f"{scope}.files"

    def merged_folder(self, scope: str) -> Path:
        """Return where a merged project's folder is kept until the rest of that project is removed."""
        return self.unfinished / f"{scope}.merged"

    def lock(self, name: str, wait: float) -> AbstractContextManager[None]:
        return files.locked(self.internals / "locks" / name, wait)

    @cached_property
    def replica(self) -> str:
        """This replica's id. A copied or restored home gets a new id, so two homes never extend one chain."""
        path = files.make_folder(self._state) / "replica.json"
        place = f"{files.printable(self._state.resolve())}:{self._state.stat().st_ino}"
        with files.locked(self._state / "locks" / "replica", 10):
            known = files.read_record(path, _Replica)
            if known is None or known.place != place:
                files.write_record(path, known := _Replica(random_id("h"), place))
        return known.id

    def scope(self, id: str, folder: Path) -> Scope:
        if id not in self._scopes:
            self._scopes[id] = Scope(self.internals, id, folder)
        self._scopes[id].folder = folder
        return self._scopes[id]

    @property
    def global_scope(self) -> Scope:
        return self.scope(GLOBAL, self.root / GLOBAL)
