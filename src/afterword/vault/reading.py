"""Reading files that other people and programs wrote."""

import codecs
import io
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from afterword.model import limits
from afterword.model.encodings import decode, wide_encoding
from afterword.model.encodings import open_regular as open_regular
from afterword.model.encodings import read_text as read_text
from afterword.model.errors import BadInput, Problem
from afterword.model.settings import setting_name
from afterword.model.syntax import parse_json, parse_yaml, too_deep
from afterword.vault.files import entries

_SKIPPED_FOLDERS = frozenset({"node_modules", "__pycache__"})


def read_json(path: Path) -> Any:
    return _parsed(path, parse_json, limits.SETTINGS_BYTES)


def read_yaml(path: Path) -> Any:
    return _parsed(path, parse_yaml, limits.MEMORY_BYTES)


def _parsed(path: Path, parse: Callable[[str], Any], limit: int) -> Any:
    try:
        return parse(read_text(path, limit))
    except BadInput as error:
        raise BadInput(str(Problem.of(path, error))) from None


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

    def fields(self) -> dict[str, Any]:
        """Of a line that a person wrote, by names in lower case."""
        if isinstance(self.value, BadInput):
            raise self.value
        return {setting_name(key): value for key, value in self.value.items()}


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
                yield Line(number, start, offset, _parse(data, number))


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
            is_whole = line.endswith("\n") or len(line) < limits.LINE_BYTES
            yield line.encode() if is_whole else None, 0
            while not is_whole and (rest := text.readline(1 << 20)):
                is_whole = rest.endswith("\n")


def _parse(data: bytes, number: int) -> dict[str, Any] | BadInput:
    try:
        try:
            value = msgspec.json.decode(data)
        except ValueError:
            # Slower, but takes other encodings and the lone surrogates that JavaScript writes.
            value = json.loads(decode(data), strict=False)
    except RecursionError:
        return too_deep(number)
    except (ValueError, BadInput) as error:
        cause = f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else "damaged"
        return BadInput(f"this is not JSON ({cause}). Write one JSON object on each line.", number)
    if not isinstance(value, dict):
        return BadInput("this is not a JSON object. Write one JSON object on each line.", number)
    return value
