"""The file that holds the items and their passages.

Each is at a place that its row names, so an erasure can overwrite it. The items of a source have much in
common, such as their session and branch, and that part is stored once.
"""

import zlib
from datetime import datetime

import msgspec
from msgspec import Struct

from afterword.index.arrays import Damaged, Reader
from afterword.index.catalog import CatalogItem
from afterword.index.passages import Passage

FILE = "texts"


class _Common(Struct, frozen=True, array_like=True):
    source: str
    trust: str
    session: str | None
    host: str | None
    branch: str | None
    batch: str


class _Own(Struct, frozen=True, array_like=True):
    id: str
    kind: str
    offset: int
    title: str
    author: str
    at: datetime | None
    source_id: str | None
    common: tuple[int, int]
    """The offset and size of the rest."""


_COMMON, _OWN = msgspec.json.Decoder(_Common), msgspec.json.Decoder(_Own)
_PASSAGE = msgspec.msgpack.Decoder(tuple[str, str])


class Additions:
    """The bytes that are to be added to the file at the offset `start`."""

    def __init__(self, start: int) -> None:
        self.start, self.data = start, bytearray()
        self._common: dict[_Common, tuple[int, bytes]] = {}

    @property
    def end(self) -> int:
        return self.start + len(self.data)

    def add_item(self, item: CatalogItem) -> int:
        """Add an item, and return its size. Its first passage must follow it."""
        common = _Common(item.source, item.trust, item.session, item.host, item.branch, item.batch)
        if common not in self._common:
            self._common[common] = self.end, msgspec.json.encode(common)
            self.data += self._common[common][1]
        offset, rest = self._common[common]
        place = offset, len(rest)
        own = _Own(item.id, item.kind, item.offset, item.title, item.author, item.at, item.source_id, place)
        data = msgspec.json.encode(own)
        self.data += zlib.crc32(data + rest).to_bytes(4) + data
        return 4 + len(data)

    def add_passage(self, passage: Passage) -> tuple[int, int]:
        """Add a passage, and return its offset and size."""
        offset = self.end
        self.data += msgspec.msgpack.encode((passage.text, passage.heading))
        return offset, self.end - offset


def read_passage(file: Reader, offset: int, size: int) -> Passage:
    return Passage(*_PASSAGE.decode(file.read(offset, size)))


def read_item(file: Reader, offset: int, size: int) -> CatalogItem:
    data = file.read(offset, size)
    own = _OWN.decode(data[4:])
    rest = file.read(*own.common)
    if zlib.crc32(data[4:] + rest).to_bytes(4) != data[:4]:
        raise Damaged("an item is not what was written")
    common = _COMMON.decode(rest)
    return CatalogItem(own.id, own.kind, common.source, own.offset, own.title, common.trust, own.author,
                       own.at, common.session, own.source_id, common.host, common.branch,
                       common.batch)  # fmt: skip
