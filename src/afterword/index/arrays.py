"""Flat files of fixed-size records, mapped into memory."""

import mmap
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from afterword.core.files import flush_to_disk

Array = NDArray[Any]


class Damaged(Exception):
    """A cache file differs from what was written. The cure is to rebuild it."""


def mapped(path: Path, dtype: DTypeLike, count: int) -> Array:
    """Return the first `count` records of a file as a read-only array. Raise `Damaged` if it has fewer."""
    size = count * np.dtype(dtype).itemsize
    if not size:
        return np.zeros(0, dtype)
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size < size:
            raise Damaged(f"{path.name} is cut short")
        return np.frombuffer(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ), dtype)


def write_at(path: Path, pieces: list[tuple[int, bytes]], size: int = 0) -> None:
    """Write each piece durably at its offset, in a file of at least `size` bytes.

    The file never shrinks, because readers have it mapped.
    """
    with open(os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600), "r+b") as file:
        if os.fstat(file.fileno()).st_size < size:
            file.truncate(size)
        for offset, data in pieces:
            file.seek(offset)
            file.write(data)
        file.flush()
        flush_to_disk(file.fileno())


def top(values: Array, count: int) -> Array:
    """Return the positions of the `count` highest values, highest first. A tie goes to the earlier one."""
    return np.argsort(-values, kind="stable")[:count]
