"""Secrets in no known syntax: words that look like a password or a key, in text that speaks of one."""

from collections.abc import Iterator
from functools import cache, partial

from afterword.core.text import Span
from afterword.gate.secrets import forms, shapes
from afterword.gate.secrets.shapes import pattern

_PASSWORDS = r"""passw|passphrase|pwd|secret|credential|creds|log[ ]?in|sign[ ]?in|\bpw\b|wi-?fi
    |auth\w{0,9}\(|bind\w{0,2}\(|connect\w{0,3}\(|ftp\(|parser\(|btoa\(|[_.]pass\b|\bpsk\b|ssid|keystore|crypt"""
_KEYS = rf"""{_PASSWORDS}|(?:api|access|private|signing|license).?key|token\b|client\("""
_ACCESS = rf"""{_KEYS}|auth(?!or(?!iz))|admin|connect|base64|sql|sequelize
    |\b(?:users?|username|root|unlock|key|pass|ssh|vpn|ftp|smtp|db|database|redis|postgres|account)\b"""
_WORD = r"(?<![\w!@\#$%^&*+?~./-])(?=[A-Za-z_+?~./-]{0,64}+[\d!@\#$%^&*])[\w!@\#$%^&*+?~./-]{8,}+={0,2}"
_CHOSEN = r"""(?:[A-Za-z][a-z]{2,}+[_.-]?){1,4}[!@\#$%&*]?\d{2,6}(?:[_.-]?[A-Z][a-z]{2,})?[!@\#$%&*?]{0,2}
    |(?![a-z]+@[a-z]+$)(?=.*[a-z][0134@$][a-z]{2})[A-Za-z0-9!@\#$]{8,24}"""
"""A password as people make one up: words and then a number, or digits in the place of letters."""
_RELEASE = r"""(?i:python|ubuntu|windows|postgres|node|java|debian|centos|mysql
    |[a-z]+2[a-z]|issue|user|test|port|error|line|sql|http)"""
_ID = r"""(?i:(?<![a-z])(?:ids?|\w{0,9}name|user|sha\d*|md5|hash|commit|digest|ref|version|etag
    |nonce|fingerprint|branch|checksum|session|host|-u)|(?-i:Id))["']?[ ]?[:= ][ ]?["'`]?$"""
_OUR_FIELDS = ("sources: [", "fingerprints: [", "paths: [")
"""The lines of a memory's frontmatter whose random strings are Afterword's own."""
_LINES_ABOVE = 3


def strays(text: str, lower: str) -> Iterator[Span]:
    """Yield the words that look secret enough for what is said around them.

    `lower` is the text in small letters.
    """
    line_end = -1
    for word in pattern(_WORD).finditer(text):
        start, value = word.start(), word[0].rstrip(".?")
        if value.startswith("**"):
            start, value = start + 2, value[2:].removesuffix("**")
        if (subject := _subject_needed(value, is_quoted=text[start - 1 : start] in ("'", '"'))) is None:
            continue
        if start > line_end:
            line_end = end if (end := text.find("\n", start)) >= 0 else len(text)
            speaks_of = cache(partial(_has, lower[_above(text, start) : line_end]))
            is_ours = text.startswith(_OUR_FIELDS, text.rfind("\n", 0, start) + 1)
        is_id = is_ours or (subject and pattern(_ID).search(text, max(0, start - 20), start))
        if speaks_of(subject) and not is_id and not forms.is_public(text, start, start + len(value)):
            yield start, start + len(value)


def _subject_needed(value: str, *, is_quoted: bool) -> str | None:
    """Return a pattern for what the text must speak of if this word is a secret, or None if it is not."""
    if pattern(r"[0-9a-f]{32}|[0-9A-F]{32}|[0-9a-f]{48}").fullmatch(value):
        return _KEYS
    if shapes.is_id(value):
        return None
    if shapes.is_scrambled(value):
        is_plain = shapes.is_password_like(value) or (is_quoted and value.isalnum() and len(value) >= 24)
        return "" if is_plain else _ACCESS
    if len(value) <= 32 and pattern(_CHOSEN).fullmatch(value) and shapes.is_odd(value):
        if pattern(_RELEASE).match(value) or pattern(r"[a-z]+(?:[_.-][a-z]+)*[_.-]\d+").fullmatch(value):
            return None
        return _PASSWORDS if value.islower() and value.isalnum() else _ACCESS
    return None


def _has(text: str, subject: str) -> bool:
    return bool(pattern(subject).search(text))


def _above(text: str, position: int) -> int:
    """Return where the line starts that is a few lines above the position."""
    for _ in range(_LINES_ABOVE + 1):
        position = max(text.rfind("\n", 0, position), 0)
    return position
