"""Flat files of fixed-size records, mapped into memory."""

import mmap
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]


class Damaged(Exception):
    """A cache file is not what we wrote. The cure is to rebuild it."""


def mapped(path: Path, dtype: DTypeLike, count: int) -> Array:
    size = count * np.dtype(dtype).itemsize
    if not size:
        return np.zeros(0, dtype)
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size < size:
            raise Damaged(f"{path.name} is cut short")
        return np.frombuffer(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ), dtype)


def write_at(path: Path, pieces: list[tuple[int, bytes]], size: int = 0) -> None:
    """Write each piece at its offset, durably. The file only grows, as readers have it mapped."""
    with open(os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600), "r+b") as file:
        if os.fstat(file.fileno()).st_size < size:
            file.truncate(size)
        for offset, data in pieces:
            file.seek(offset)
            file.write(data)
        file.flush()
        os.fsync(file.fileno())


def top(values: Array, count: int) -> Array:
    """The positions of the highest values, highest first; of equal values, the earlier."""
    return np.argsort(-values, kind="stable")[:count]
