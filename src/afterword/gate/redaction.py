"""Secrets and `<private>` blocks are removed before text is stored, logged or embedded."""

import re

from afterword.core.text import MARK as MARK
from afterword.core.text import Span, merged, storable, without
from afterword.gate.secrets import forms, names, places, strays

PRIVATE_TAG = re.compile(r"<(/?)private(?:\s[^<>]{0,200})?>", re.I)
_SPOKEN_OF = re.compile(r" (?:tag|block|element|marker)s?\b")
_PREFIX = 40
"""The most characters that a vendor's prefix has."""


def redact(text: str, *, backstop: bool = True) -> str:
    """Return the text with its secrets and `<private>` blocks replaced by MARK.

    `backstop` also removes random strings of no known form.
    """
    text = storable(text)
    text = without(text, private_spans(text))
    return without(text, secret_spans(text, backstop=backstop))


def private_spans(text: str) -> list[Span]:
    """Return where the `<private>` blocks are, with their tags.

    A block that is never closed runs to the end of the text, unless its tag is only being spoken of.
    """
    spans, unclosed = [], []
    for tag in PRIVATE_TAG.finditer(text):
        if not tag[1]:
            unclosed.append(tag)
        elif unclosed:
            spans.append((unclosed.pop().start(), tag.end()))
    return merged([*spans, *((tag.start(), len(text)) for tag in unclosed if not _is_mention(tag))])


def _is_mention(tag: re.Match[str]) -> bool:
    """Return whether a tag is in quotes, is called a tag, or is code, as in `List<Private>`."""
    before, after = tag.string[max(tag.start() - 1, 0) : tag.start()], tag.string[tag.end() : tag.end() + 1]
    is_code = (tag[0] == "<Private>" and before.isalnum()) or tag[0].endswith("/>")
    return is_code or before + after in ("``", '""', "''") or bool(_SPOKEN_OF.match(tag.string, tag.end()))


def secret_spans(text: str, *, backstop: bool = True) -> list[Span]:
    """Return where the secrets are, in order."""
    if len(text) < 8:
        return []
    lower = _lower(text)
    tokens = list(forms.tokens(text))
    others = [*forms.private_keys(text), *names.named(text, lower), *places.placed(text, lower)]
    # Where a token is all that was found, its prefix stays.
    hinted = {end: start for start, end in tokens}
    others = [(start, end) for start, end in others if not 0 <= hinted.get(end, -1) - start <= _PREFIX]
    found = merged([*tokens, *(span for span in others if not text.startswith(MARK, span[1]))])
    if not backstop:
        return found
    rest = without(text, found, lambda length: "(" * length)
    return merged(
        [*found, *forms.random_strings(rest), *strays.strays(rest, _lower(rest) if found else lower)]
    )


def _lower(text: str) -> str:
    """Return the text in small letters, with every character in its place."""
    return text.replace("İ", "I").lower()
