"""Large caches that a process can open without decoding them."""

import zlib
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Raw, msgpack

from afterword.core import files

T = TypeVar("T")


class Packed(MutableMapping[str, T]):
    """A dictionary whose values stay encoded until they are read."""

    def __init__(self, decoder: "msgpack.Decoder[T]", values: dict[str, Raw] | None = None) -> None:
        self._decoder = decoder
        self._values: dict[str, T | Raw] = dict(values or {})

    def __getitem__(self, key: str) -> T:
        value = self._values[key]
        if isinstance(value, Raw):
            value = self._values[key] = self._decoder.decode(value)
        return value

    def __setitem__(self, key: str, value: T) -> None:
        self._values[key] = value

    def __delitem__(self, key: str) -> None:
        del self._values[key]

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def copy(self) -> "Packed[T]":
        other = Packed(self._decoder)
        other._values = self._values.copy()
        return other

    def encoded(self) -> dict[str, Raw]:
        """Return the values in the form that the constructor takes."""
        values = self._values.items()
        return {key: each if isinstance(each, Raw) else Raw(msgpack.encode(each)) for key, each in values}


def read(path: Path, record: type[T]) -> T | None:
    """Return the record that `write` stored, or None if the file is missing or damaged."""
    with suppress(OSError, msgspec.MsgspecError):
        data = memoryview(path.read_bytes())
        if data[:4] == zlib.crc32(data[4:]).to_bytes(4):
            return msgpack.decode(data[4:], type=record)
    return None


def write(path: Path, record: object, is_current: Callable[[], bool]) -> None:
    """Store a record with a checksum, and delete it again unless it is still current.

    An erasure deletes caches after it is journalled. So if one comes meanwhile, either it deletes this file
    or `is_current` can see it.
    """
    data = msgpack.encode(record)
    files.write_atomic(path, zlib.crc32(data).to_bytes(4) + data, durable=False)
    if not is_current():
        path.unlink(missing_ok=True)
