"""Files as editors save them, to text."""

import os
import stat
from pathlib import Path
from typing import BinaryIO

from afterword.core.errors import BadInput, Refused

_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


def open_regular(path: Path | str) -> BinaryIO:
    if not stat.S_ISREG(os.stat(path).st_mode):  # opening a pipe would wait for ever
        raise BadInput("this is not a regular file. Name a file on disk.")
    return open(path, "rb")


def read_text(path: Path | str, limit: int) -> str:
    with open_regular(path) as file:
        if (size := os.fstat(file.fileno()).st_size) > limit:
            raise Refused("size", f"it has {size:,} bytes and the limit is {limit:,}. Split it.")
        return decode(file.read())


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, if the first bytes show it."""
    for name in _WIDE:
        if head.startswith("\ufeff".encode(name)):
            return name
    zeros = [byte == 0 for byte in head[:4]]
    if zeros == [False, True, False, True]:
        return "utf-16-le"
    return "utf-16-be" if zeros == [True, False, True, False] else None


def decode(data: bytes) -> str:
    """The text, with no byte order mark and with \\n for every line end."""
    try:
        text = data.decode(wide_encoding(data) or "utf-8")
    except UnicodeDecodeError as error:
        text = _decode_legacy(data, error)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadInput("this is binary data, not text. Save it as UTF-8.", line)
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _decode_legacy(data: bytes, error: UnicodeDecodeError) -> str:
    if wide := wide_encoding(data):
        return data.decode(wide, "replace")  # cut short, or with half of a surrogate pair
    high = len(data.translate(None, bytes(range(128))))
    lenient = data.decode("utf-8", "replace")
    if lenient.count("\ufffd") * 2 < high:
        return lenient  # UTF-8 with a stray byte
    if high < len(data) * 0.2:
        return data.decode("cp1252", "replace")  # too few accents for a detector to judge
    from charset_normalizer import from_bytes

    if (guess := from_bytes(data).best()) is None:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput("the encoding is not recognised. Save it as UTF-8.", line)
    return str(guess)
