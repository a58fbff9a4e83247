"""Every version of every memory, named by a salted digest so that an erased one can't be guessed."""

import hashlib
import os
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword.core.values import Value


class Version(Struct, frozen=True):
    """One version of a memory, as its object stores it."""

    path: str
    """Relative to the scope's folder; absolute for a file in a linked folder."""
    markdown: str
    earlier: tuple[Value, ...] = ()
    """Digests of the memory's earlier texts. Kept here, they outlive a compaction but not an erasure."""
    salt: str = msgspec.field(default_factory=lambda: os.urandom(16).hex())

    @property
    def is_linked(self) -> bool:
        return os.path.isabs(self.path)


def pack(version: Version) -> tuple[str, bytes]:
    """Return the name and the bytes of a version's object."""
    data = msgspec.json.encode(version)
    return hashlib.sha256(data).hexdigest(), data


def is_intact(name: str, data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() == name


def read(folder: Path, name: str) -> Version | None:
    """Return the version in an object, or None if the object is damaged or missing.

    It is missing after an erasure, or if the vault was copied without its objects.
    """
    if not name.isalnum():
        return None
    try:
        with open(f"{folder}/{name}", "rb", buffering=0) as file:  # pathlib would take longer than the read
            data = file.readall()
    except FileNotFoundError:
        return None
    return msgspec.json.decode(data, type=Version) if is_intact(name, data) else None
