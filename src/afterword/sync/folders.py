"""The folder that the machines share. Each replica writes in a subfolder of its own."""

from pathlib import Path
from typing import Protocol

from afterword.core import files

PREFIX = "afterword-"
"""How the name of a replica's subfolder starts. Nothing else in the folder is read or changed."""


class Folder(Protocol):
    """A file's name is its subfolder, a slash, and its own name."""

    def names_in(self, below: str) -> dict[str, int] | None:
        """Return the size of each entry of a subfolder, "" or "..", or None if there is no such folder."""

    def read(self, name: str) -> bytes: ...

    def write(self, name: str, data: bytes) -> None:
        """Write a file, so that it appears whole or not at all."""

    def remove(self, name: str) -> None: ...


class LocalFolder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def names_in(self, below: str) -> dict[str, int] | None:
        folder = self._path.parent if below == ".." else self._path / below
        if not folder.is_dir():
            return None
        stamps = {entry.name: files.stamp(entry) for entry in files.entries(folder)}
        return {name: files.size_in(stamp) for name, stamp in stamps.items() if stamp}

    def read(self, name: str) -> bytes:
        return (self._path / name).read_bytes()

    def write(self, name: str, data: bytes) -> None:
        files.write_atomic(self._path / name, data)

    def remove(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)
