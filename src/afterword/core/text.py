"""Facts about text that every layer agrees on."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator

FENCE = "afterword-memory"
MARK = "(redacted)"
"""What replaces a secret. It means nothing in YAML, JSON or Markdown, so a redacted file still parses."""
Span = tuple[int, int]
"""Where a part of a text starts and ends."""

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROLS = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]"
)
_WORD = re.compile(r"\w+")
_ACKNOWLEDGEMENTS = frozenset(
    """ok okay k kk yes yep yeah yup y no nope n sure thanks thank you thx ty please pls go ahead on continue
    proceed do it that done good great nice cool perfect fine right looks sounds lgtm got hi hello hey
    understood noted acknowledged will again try retry next stop wait let me see look check i ll take
    a""".split()  # noqa: SIM905
)


def storable(text: str) -> str:
    """Return the text with NULs and lone surrogates replaced, as UTF-8 and C libraries can't hold them."""
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)


def without_controls(text: str, instead: str = "") -> str:
    """Return the text without the characters that command a terminal, reorder a line or hide words.

    Tabs and line ends stay.
    """
    return _CONTROLS.sub(instead, text)


def one_line(text: str, limit: int) -> str:
    text = " ".join(text[: limit * 4].split())
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def canonical(text: str) -> str:
    """Return a form that is equal for texts that differ only in spacing or Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def uncapitalised(text: str) -> str:
    """Return a text without the capital that only opens a sentence. In a name, the case may be the point."""
    first, space, rest = text.partition(" ")
    is_plain = first.rstrip(",:").isalpha() and first.istitle()
    return first.lower() + space + rest if is_plain else text


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def is_acknowledgement(text: str) -> bool:
    """Return True for "ok", "yes, go ahead" and other turns that say nothing by themselves."""
    return len(text) < 60 and _ACKNOWLEDGEMENTS.issuperset(words(text))


def count_tokens(text: str) -> int:
    """Estimate a text's tokens on the high side: 3.5 ASCII characters to a token, or 2 other bytes."""
    plain = len(text.encode("ascii", "ignore"))
    return int(plain / 3.5 + (len(text.encode()) - plain) / 2) + 1


def blocks(text: str, opening: re.Pattern[str]) -> Iterator[tuple[int, int, bool]]:
    """Yield the start and end of each outermost `<tag>…</tag>`, and whether it is closed.

    `opening` captures the tag's name. A block that is never closed runs to the end of the text.
    """
    position = 0
    while start := opening.search(text, position):
        depth, position = 1, len(text)
        for tag in re.compile(rf"<(/?){start[1]}(?:\s[^<>]{{0,200}})?>", re.I).finditer(text, start.end()):
            depth += -1 if tag[1] else 1
            if not depth:
                position = tag.end()
                break
        yield start.start(), position, not depth


def merged(spans: Iterable[Span]) -> list[Span]:
    """Return the spans in order, with those that overlap joined."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def without(text: str, spans: Iterable[Span], mark: Callable[[int], str] = lambda _: MARK) -> str:
    """Return the text with a mark in the place of each span. The spans must be in order, and apart.

    `mark` is given the span's length.
    """
    parts, position = [], 0
    for start, end in spans:
        parts += [text[position:start], mark(end - start)]
        position = end
    return "".join(parts) + text[position:]


def difference(before: str, after: str) -> str:
    """Return a unified diff, without its headers."""
    from difflib import unified_diff

    lines = list(unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=2))[2:]
    return "\n".join(line for line in lines if not line.startswith("@@"))
