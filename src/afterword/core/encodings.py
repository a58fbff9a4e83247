"""Decoding files to text, whichever encoding and line ends they were saved with."""

import os
import re
import stat
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from afterword.core.errors import BadInput, Refused

_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
# Given every encoding, chardet reads "naïve" as Latvian "naļve". These are far enough from each other.
_LEGACY = (
    *(f"cp{page}" for page in (874, 932, 949, *range(1251, 1257))),
    "big5",
    "euc-jp",
    "gb18030",
    "koi8-r",
)
_LATIN = {
    "cp1252": "ca da de es et fi fr it nl no pt sv",
    "cp1250": "cs hr hu pl ro sk sl",
    "cp1257": "lt lv",
    "cp1254": "tr",
}
"""The languages that each encoding of the Latin alphabet is used for."""
_LINE = re.compile(r"([^\r\n]*+)(\r\n?|\n)")


def open_regular(path: Path | str) -> BinaryIO:
    if not stat.S_ISREG(os.stat(path).st_mode):  # Opening a pipe would wait for ever.
        raise BadInput("this is not a regular file. Name a file on disk.")
    return open(path, "rb")


def read_text(path: Path | str, limit: int) -> str:
    with open_regular(path) as file:
        if (size := os.fstat(file.fileno()).st_size) > limit:
            raise Refused("size", f"it has {size:,} bytes and the limit is {limit:,}. Split it.")
        return decode(file.read())


def wide_encoding(head: bytes) -> str | None:
    """Return the form of UTF-16 or UTF-32 that the first bytes show, or None.

    chardet does not name the byte order, which is needed to read a file from an offset.
    """
    for name in _WIDE:
        if head.startswith("\ufeff".encode(name)):
            return name
    zeros = [byte == 0 for byte in head[:4]]
    if zeros == [False, True, False, True]:
        return "utf-16-le"
    return "utf-16-be" if zeros == [True, False, True, False] else None


def encoding_of(data: bytes) -> str:
    """Return the name of the codec for these bytes. Unicode never reaches chardet, which is slow to load."""
    if wide := wide_encoding(data):
        return wide
    if _is_utf8(data):
        return "utf-8"
    if latin := _by_common_words(data):
        return latin
    if not re.search(rb"[\x80-\xff]{2}", data):  # chardet takes the lone accent of "José" for a Greek letter
        return "cp1252"
    import chardet

    # chardet judges by the first 16 KB, which in a long English file may hold no other letter.
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())
    if not (name := chardet.detect(sample, prefer_superset=True, include_encodings=_LEGACY)["encoding"]):
        raise BadInput("this is binary data, or its encoding is not recognised. Save it as UTF-8.")
    return name


def _by_common_words(data: bytes) -> str | None:
    """Return the Central European, Baltic or Turkish encoding that alone makes common words of the bytes.

    Those encodings differ from Windows-1252 in too few letters for chardet.
    """
    runs = set(re.findall(rb"[a-zA-Z\x80-\xff]{2,20}", data))
    accented = b" ".join(run for run in runs if not run.isascii() and re.search(rb"[a-zA-Z]", run))
    counts = {}
    for name, languages in _LATIN.items():
        words = set(re.findall(r"\w\w+", accented.decode(name, "replace").lower()))
        known = (words & _common_words(language) for language in languages.split())
        counts[name] = max(sum(not word.isascii() for word in some) for some in known)
    best = max(counts, key=counts.__getitem__)  # A tie goes to the first.
    return best if best != "cp1252" and counts[best] >= len(accented.split()) / 50 else None


def _common_words(language: str) -> set[str]:
    import stopwordsiso

    words: set[str] = stopwordsiso.stopwords(language)
    if language == "lt":  # Most of that list was itself misread as Windows-1252.
        return words | {word.encode("cp1252", "replace").decode("cp1257", "replace") for word in words}
    return words


def _is_utf8(data: bytes) -> bool:
    """Return whether the bytes are UTF-8, but for a stray one. chardet would garble all the rest for that."""
    text = data.decode("utf-8", "ignore")
    stray_bytes = len(data) - len(text.encode())
    sound_letters = len(text) - len(text.encode("ascii", "ignore"))
    return 2 * stray_bytes <= sound_letters + 1


def decode(data: bytes) -> str:
    """Return the text, with no byte order mark and with \\n for every line end."""
    text = data.decode(encoding_of(data), "replace")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadInput("this is binary data, not text. Save it as UTF-8.", line)
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encode_like(text: str, old: bytes, *, plain_utf8: bool = False) -> bytes:
    """Return an edited text in the encoding of its `old` bytes, with their byte order mark and line ends.

    It is UTF-8 with no mark if `plain_utf8` is set, or if the old encoding would not read back as this text.
    """
    with suppress(BadInput):
        before = old.decode(encoding := encoding_of(old), "replace")
        edited = _with_line_ends(text, before.lstrip("\ufeff"))
        data = ("\ufeff" * before.startswith("\ufeff") + edited).encode(encoding, "replace")
        return data if not plain_utf8 and decode(data) == text else edited.encode()
    return text.encode()


def _with_line_ends(text: str, old: str) -> str:
    """Return the text with each line ended as it is in `old`. A new line ends like the first."""
    lines, ends = _LINE.findall(old[: max(old.rfind("\n"), old.rfind("\r")) + 1]), defaultdict(list)
    for line, end in reversed(lines):
        ends[line].append(end)
    usual = lines[0][1] if lines else "\n"
    *whole, last = text.split("\n")
    return "".join(line + (ends[line].pop() if ends[line] else usual) for line in whole) + last
