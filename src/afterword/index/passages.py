"""The cutting of text into passages, which are small enough to embed and to quote whole."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from afterword.core.records import INFERRED, Note
from afterword.vault.checkpoints import AUTOMATIC
from afterword.vault.headings import headings_of

SIZE = 700
"""The most characters that a passage has."""
_UNINDEXED_FIELDS = (
    "quote",
    "distilled_from",
    "checked_by",
    "branch",
    "commit",
    "uncommitted",
    "agent",
    "loaded_by",
    "automatic",
)
_BREAKS = ("\n\n", "\n", ". ", "。", "? ", "; ", ", ", " ")


def digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


@dataclass(frozen=True, slots=True)
class Passage:
    text: str
    heading: str = ""
    """The title and the headings above the passage, joined by " > "."""

    @property
    def embedded(self) -> str:
        """The text that the embedder is given."""
        return f"{self.heading}\n{self.text}" if self.heading else self.text


def cut(text: str) -> Iterator[str]:
    """Yield pieces of about equal size, each cut at the strongest break near its end."""
    text, start = text.strip(), 0
    size = SIZE if len(text.encode()) < 1.5 * len(text) else SIZE // 3  # other scripts take more tokens
    while (left := len(text) - start) > size:
        end = start + min(size, left * 2 // 3)
        for mark in _BREAKS:
            if (found := text.rfind(mark, start + size // 3, end)) >= 0:
                end = found + len(mark)
                break
        if piece := text[start:end].strip("\n").rstrip():
            yield piece
        start = end
    if piece := text[start:].strip("\n"):
        yield piece


def _sections(markdown: str) -> Iterator[tuple[list[str], str]]:
    """Yield each section of a Markdown text as the headings above it and its own text."""
    if not any(mark in markdown for mark in ("# ", "\n==", "\n--")):
        yield [], markdown
        return
    lines, start = markdown.split("\n"), 0
    above: dict[int, str] = {}
    for heading in headings_of(markdown):
        text = "\n".join(lines[start : heading.start])
        if text.strip() or (above and heading.level <= max(above)):  # a heading with nothing under it
            yield list(above.values()), text
        above = {level: title for level, title in above.items() if level < heading.level}
        above[heading.level] = heading.title
        start = heading.end
    yield list(above.values()), "\n".join(lines[start:])


def of_note(note: Note) -> list[Passage]:
    """Return the passages of a memory's text and fields. There is always at least one."""
    # A title that only repeats the opening words would count them twice.
    repeats = " ".join(note.text[:400].lstrip("# ").split()).startswith(note.title.rstrip("…"))
    title = [] if repeats and not note.text.startswith("#") else [note.title]
    passages = []
    for headings, text in _sections(note.text):
        heading = " > ".join(name[:100] for name in dict.fromkeys(title + headings))
        passages += [Passage(piece, heading) for piece in cut(text.strip() or "".join(headings[-1:]))]
    shown = () if note.channel in (AUTOMATIC, INFERRED) else note.properties
    properties = "\n".join(f"{name}: {value}" for name, value in shown if name not in _UNINDEXED_FIELDS)
    # With the title above them, the fields would be the hit for a word of the title, in place of the text.
    passages += [Passage(piece, "" if passages else note.title) for piece in cut(properties)]
    return passages or [Passage(note.title)]
