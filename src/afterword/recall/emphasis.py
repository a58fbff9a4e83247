"""What a long query is about. It is mostly pasted output, whose rarest words are hashes and other noise."""

import re

from afterword.episodes import speech
from afterword.language.analyser import terms

LONG = 300
"""A query with more characters than this is weighed line by line."""
HEADLINE, PROSE, OUTPUT = 1.0, 0.5, 0.2
"""The emphasis of a term in the title or a closing request, in other prose, and in pasted output."""
_PLAIN_WORD = re.compile(r"[(\"'`*]*[^\W\d_]+(?:['’-]\w+)?[)\"'`*.,:;?!]*")
_FAULT = re.compile(r"(?i)\b\w*(?:error|exception|panic)\b:")
_TITLE = re.compile(r"\A\s*+.++\r?\n\r?\n")
_PLAIN_SHARE = 0.7
_HEADLINE_CHARS = 300


def _is_prose(line: str) -> bool:
    words = line.split()
    plain = sum(bool(_PLAIN_WORD.fullmatch(word)) for word in words)
    return len(words) >= 3 and plain >= _PLAIN_SHARE * len(words) and not line.startswith(("\t", "    "))


def lines_of(text: str) -> list[tuple[float, str]]:
    """Return a long text's lines with their emphasis, the most emphatic first and otherwise in order.

    If the text is output from end to end, all its lines count alike.
    """
    lines = [line for line in dict.fromkeys(text.splitlines()) if line.strip()]
    ends = [line for line in lines[:1] if _is_prose(line) or _TITLE.match(text)]
    ends += [line for line in lines[1:][-1:] if _is_prose(line) and speech.asks(line)]
    if not ends:
        return [(HEADLINE, line) for line in lines]
    found = [(PROSE if _is_prose(line) or _FAULT.search(line[:200]) else OUTPUT, line) for line in lines]
    return sorted([(HEADLINE, line[:_HEADLINE_CHARS]) for line in ends] + found, key=lambda each: -each[0])


def of_terms(lines: list[tuple[float, str]]) -> dict[str, float]:
    """Return each term's emphasis, which is that of its best line."""
    found: dict[str, float] = {}
    for emphasis, line in lines:
        for term in terms(line):
            found.setdefault(term, emphasis)
    return found
