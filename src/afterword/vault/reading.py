"""Reading files that other people and programs wrote."""

import codecs
import io
import json
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from afterword.model import limits
from afterword.model.encodings import decode, wide_encoding
from afterword.model.errors import BadInput, Refused
from afterword.vault.files import entries

_SKIPPED_FOLDERS = frozenset({"node_modules", "__pycache__"})


def open_regular(path: Path | str) -> BinaryIO:
    if not stat.S_ISREG(os.stat(path).st_mode):  # opening a pipe would wait for ever
        raise BadInput("this is not a regular file. Name a file on disk.")
    return open(path, "rb")


def read_text(path: Path | str, limit: int) -> str:
    with open_regular(path) as file:
        if (size := os.fstat(file.fileno()).st_size) > limit:
            raise Refused("size", f"it has {size:,} bytes and the limit is {limit:,}. Split it.")
        return decode(file.read())


def walk(folder: Path | str, suffixes: tuple[str, ...], skip: str = "") -> Iterator[str]:
    """Files below a folder. Hidden files and symlinks, which could lead anywhere, are left out."""
    for entry in entries(folder):
        if entry.name.startswith(".") or entry.is_symlink():
            continue
        if entry.is_dir():
            if entry.name != skip and entry.name not in _SKIPPED_FOLDERS:
                yield from walk(entry.path, suffixes)
        elif entry.name.lower().endswith(suffixes):
            yield entry.path


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    start: int
    end: int
    value: dict[str, Any] | BadInput
    whole: bool = True


def json_lines(path: Path | str, offset: int = 0, number: int = 0) -> Iterator[Line]:
    """The objects of a JSON Lines file, in bounded memory. `number` lines lie before `offset`."""
    with open_regular(path) as file:
        encoding = wide_encoding(head := file.read(4096))
        if not encoding and b"\r" in head.rstrip(b"\r") and b"\n" not in head:
            encoding = "utf-8"
        file.seek(0 if encoding else offset)
        for data, size in _recoded_lines(file, encoding) if encoding else _lines(file):
            number, start, offset = number + 1, offset, offset + size
            if data is None:
                reason = f"the line is over the limit of {limits.LINE_BYTES:,} bytes. Shorten it."
                yield Line(number, start, offset, BadInput(reason, number))
            elif not data.isspace() and data.strip() != codecs.BOM_UTF8:
                yield Line(number, start, offset, _parse(data, number), data.endswith(b"\n"))


def _lines(file: BinaryIO) -> Iterator[tuple[bytes | None, int]]:
    while data := file.readline(limits.LINE_BYTES + 1):
        size = len(data)
        if size <= limits.LINE_BYTES:
            yield data, size
            continue
        while data and not data.endswith(b"\n"):
            size += len(data := file.readline(1 << 20))
        yield None, size


def _recoded_lines(file: BinaryIO, encoding: str) -> Iterator[tuple[bytes | None, int]]:
    """Such a file can't be resumed at a byte offset, so its lines have no size."""
    with io.TextIOWrapper(file, encoding, errors="replace") as text:
        while line := text.readline(limits.LINE_BYTES):
            yield line.encode(), 0


def _parse(data: bytes, number: int) -> dict[str, Any] | BadInput:
    try:
        try:
            value = msgspec.json.decode(data)
        except ValueError:
            # Slower, but takes other encodings and the lone surrogates that JavaScript writes.
            value = json.loads(decode(data), strict=False)
    except (ValueError, RecursionError, BadInput) as error:
        cause = f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else "damaged"
        return BadInput(f"this is not JSON ({cause}). Write one JSON object on each line.", number)
    if not isinstance(value, dict):
        return BadInput("this is not a JSON object. Write one JSON object on each line.", number)
    return value
