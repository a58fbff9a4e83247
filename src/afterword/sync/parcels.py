"""Parcels: the files in which one replica's changes to one scope travel.

A parcel is never changed. Its file's name has its size and digest, so a half-copied or damaged file is known
for what it is, and it names the parcels that came before it, so a missing one is too.
"""

import hashlib
import re
from pathlib import PureWindowsPath

import msgspec
from msgspec import Raw, Struct

from afterword.core import files
from afterword.core.errors import AfterwordError, BadInput
from afterword.core.ids import random_id
from afterword.core.records import Event
from afterword.sync import keys
from afterword.sync.folders import PREFIX, Folder
from afterword.vault import journal, objects
from afterword.vault.journal import Entry
from afterword.vault.kinds import Declaration
from afterword.vault.objects import Version
from afterword.vault.projects import Identity
from afterword.vault.refs import Ref
from afterword.vault.scope import GLOBAL

FORMAT = 1
_NAME = re.compile(r"(\d{8}-[0-9a-z]{12})\.(\d+)\.([0-9a-f]{16})")
_PLAIN, _ENCRYPTED = ".json", ".age"


class Parcel(Struct, omit_defaults=True, kw_only=True):
    format: int
    id: str = ""
    """A number that is higher than that of every parcel which its writer had seen, and a random part."""
    after: tuple[str, ...] = ()
    covers: tuple[str, ...] = ()
    """Earlier parcels that are no longer needed, because all that they held has been sent again."""
    project: Identity | None = None
    """None for the global memories."""
    name: str = ""
    apart: tuple[str, ...] = ()
    """The ids of the writer's other projects, which are not this one however alike they look."""
    journal: list[Raw] = []
    objects: dict[str, Raw] = {}
    refs: list[Ref] = []
    kinds: Declaration | None = None
    events: list[Event] = []

    @property
    def scope(self) -> str:
        """The id that the scope has on the writer's machine."""
        return self.project.id if self.project else GLOBAL

    @property
    def entries(self) -> list[Entry]:
        return [entry for line in self.journal if (entry := journal.decode(bytes(line)))]


class _Header(Struct):
    format: int


def id_in(name: str) -> str:
    """Return the id of the parcel in a file, or "" for any other file. A file syncer may rename a copy."""
    return found[1] if (found := _NAME.match(name.partition("/")[2])) else ""


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def stays_inside(path: str) -> bool:
    """Return whether a memory's path lies within its scope's folder, on every system."""
    parsed = PureWindowsPath(path)
    return bool(parsed.parts) and not parsed.anchor and ".." not in parsed.parts


def _is_sound(parcel: Parcel) -> bool:
    """Return whether a parcel's entries and objects are unaltered, and name no place outside their scope."""
    entries, versions = parcel.entries, map(msgspec.json.Decoder(Version).decode, parcel.objects.values())
    return (
        len(entries) == len(parcel.journal)
        and all(map(journal.is_sealed, entries, map(bytes, parcel.journal)))
        and all(objects.is_intact(name, bytes(data)) for name, data in parcel.objects.items())
        and all(stays_inside(version.path) for version in versions)
        and all(re.fullmatch(r"\w*", id) for entry in entries for id in (entry.id, entry.batch))
        and (not parcel.project or (parcel.project.id.isalnum() and parcel.project.id != GLOBAL))
    )


class Shelf:
    """The parcels in a folder, as one replica reads and writes them."""

    def __init__(self, folder: Folder, place: str, replica: str) -> None:
        self._folder, self.place, self._own = folder, place, PREFIX + replica
        self.key = ""
        top = folder.names_in("")
        if top is None and folder.names_in("..") is None:
            raise AfterwordError(f"{place} can't be reached, nor the folder above it. Make or mount that.")
        if top and {"vault", "state"} <= top.keys():
            raise AfterwordError(f"{place} is a home of Afterword's. Name a folder that both can sync with.")
        self.sizes = {
            f"{below}/{name}": size
            for below in top or ()
            if re.match(PREFIX + r"h[0-9a-z]{12}\b", below)
            for name, size in (folder.names_in(below) or {}).items()
        }
        self._clock = max((int(id_in(name)[:8]) for name in self.names), default=0)

    @property
    def names(self) -> list[str]:
        """The parcels' files. Each comes after those that its parcel names as earlier."""
        return sorted(filter(id_in, self.sizes), key=lambda name: (id_in(name), name))

    def is_own(self, name: str) -> bool:
        return name.partition("/")[0] == self._own

    def is_encrypted(self, name: str) -> bool:
        return _ENCRYPTED in name

    def has_its_size(self, name: str) -> bool:
        return f".{self.sizes[name]}." in name

    def read(self, name: str) -> Parcel:
        """Return the parcel in a file. `BadInput` says why the file can't be used yet."""
        if self.is_encrypted(name) != bool(self.key):
            raise BadInput("it is not encrypted" if self.key else "it is encrypted, and there is no key")
        try:
            data: bytes | None = self._folder.read(name) if self.has_its_size(name) else b""
        except FileNotFoundError:
            raise BadInput("it is missing") from None
        if not data or _digest(data) not in name:
            raise BadInput("it is half copied or damaged")
        if not (data := keys.decrypt(data, self.key) if self.key else data):
            raise BadInput("it is encrypted with another key")
        try:
            if msgspec.json.decode(data, type=_Header).format > FORMAT:
                raise BadInput("a newer Afterword wrote it, so upgrade this one")
            if _is_sound(parcel := msgspec.json.decode(data, type=Parcel)) and parcel.id == id_in(name):
                return parcel
        except (ValueError, RecursionError):
            pass
        raise BadInput("it has been altered")

    def write(self, parcel: Parcel) -> str:
        """Write a parcel, giving it an id if it has none, and return its file's name.

        A parcel that is written again gets a name that no machine has seen, and so none can have deleted.
        """
        suffix = random_id("-") if parcel.id else ""
        if not parcel.id:
            self._clock += 1
            parcel.id = f"{self._clock:08}-{random_id('')}"
        data = msgspec.json.encode(parcel)
        data = keys.encrypt(data, self.key) if self.key else data
        ending = suffix + (_ENCRYPTED if self.key else _PLAIN)
        name = f"{self._own}/{parcel.id}.{len(data)}.{_digest(data)}{ending}"
        self._folder.write(name, data)
        self.sizes[name] = len(data)
        return name

    def remove(self, name: str) -> None:
        self._folder.remove(name)
        del self.sizes[name]

    def remove_partials(self, *, everyones: bool) -> None:
        """Remove the files of writes that were cut short."""
        for name in [name for name in self.sizes if name.endswith(files.PARTIAL)]:
            if everyones or self.is_own(name):
                self.remove(name)

    def start_after(self, ids: set[str]) -> None:
        """Number new parcels above these too, whose files may be gone."""
        self._clock = max(self._clock, int(max(ids, default="0")[:8]))
