"""Restoring a settings file to the exact bytes that it had before setup.

Removing our entries is not enough: it can't tell whether an empty `"hooks": {}` was the person's, nor what
the encoding was. Settings hold API keys, so no copy is kept, only where the old text lies within the new.
"""

import re
from itertools import groupby

from msgspec import Struct

from afterword.core.encodings import encoding_of
from afterword.core.ids import stable_id
from afterword.hosts.editors.rewrite import Rewrite


class Original(Struct, frozen=True):
    wired: str
    """A digest of the text that setup wrote."""
    spans: list[tuple[int, int]]
    """The ranges of that text which make up the old text."""
    encoding: str
    mark: str
    """The old file's byte order mark, if it had one."""
    line_ends: list[tuple[str, int]]
    """Each line ending of the old file, with how many lines in a row have it."""

    def within(self, text: str) -> bytes | None:
        """Return the file's old bytes, given its present text, or None if that has changed since setup."""
        if stable_id("f", text) != self.wired:
            return None
        old = "".join(text[start:end] for start, end in self.spans)
        ends = (ending for ending, count in self.line_ends for _ in range(count))
        return (self.mark + re.sub("\n", lambda _: next(ends, ""), old)).encode(self.encoding, "replace")


def original_of(rewrite: Rewrite) -> Original | None:
    """Return what restores the file after this rewrite, or None unless the rewrite only adds to it."""
    data, spans = rewrite.path.read_bytes(), _spans(rewrite.before, rewrite.after)
    saved = data.decode(encoding := encoding_of(data), "replace")
    mark = "\ufeff" if saved.startswith("\ufeff") else ""
    line_ends = [(ending, len([*run])) for ending, run in groupby(re.findall("\r\n|\r|\n", saved))]
    original = Original(stable_id("f", rewrite.after), spans, encoding, mark, line_ends)
    return original if original.within(rewrite.after) == data else None


def _spans(old: str, new: str) -> list[tuple[int, int]]:
    """Return ranges of the new text that together spell the old text, or as much of it as they can."""
    spans, start, end = [], 0, 0
    for character in old:
        if (found := new.find(character, end)) < 0:
            break
        if found > end:
            spans.append((start, end))
            start = found
        end = found + 1
    return [*spans, (start, end)]
