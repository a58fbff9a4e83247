"""The way back from a file as setup left it to the bytes that it had before.

Taking our entries out can't tell a `"hooks": {}` of the person's from one of ours, nor what the encoding was.
Settings hold keys, so no copy is kept: only where the old text lies within the new.
"""

from msgspec import Struct

from afterword.hosts.editing.rewrite import Rewrite
from afterword.model.encodings import wide_encoding
from afterword.model.ids import stable_id

_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")


class Original(Struct, frozen=True):
    wired: str
    """A digest of the text that setup wrote."""
    spans: list[tuple[int, int]]
    encoding: str
    mark: str
    newline: str

    def within(self, text: str) -> bytes | None:
        """None if the file has changed since."""
        if stable_id("f", text) != self.wired:
            return None
        old = "".join(text[start:end] for start, end in self.spans)
        return (self.mark + old.replace("\n", self.newline)).encode(self.encoding, "replace")


def original_of(rewrite: Rewrite) -> Original | None:
    """None unless setup only adds to the file."""
    data, spans = rewrite.path.read_bytes(), _spans(rewrite.before, rewrite.after)
    candidates = (
        Original(stable_id("f", rewrite.after), spans, encoding, mark, newline)
        for encoding in (_WIDE if wide_encoding(data) else ("utf-8", "cp1252"))
        for mark in ("", "\ufeff")
        for newline in ("\n", "\r\n", "\r")
    )
    return next((each for each in candidates if each.within(rewrite.after) == data), None)


def _spans(old: str, new: str) -> list[tuple[int, int]]:
    """The parts of the new text that spell the old, as far as they do."""
    spans, start, end = [], 0, 0
    for character in old:
        if (found := new.find(character, end)) < 0:
            break
        if found > end:
            spans.append((start, end))
            start = found
        end = found + 1
    return [*spans, (start, end)]
