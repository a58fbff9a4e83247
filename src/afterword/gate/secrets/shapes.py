"""Judging a value by itself: whether it is a placeholder, code, a likely password or a random string."""

import math
import re
from collections import Counter
from functools import cache
from itertools import pairwise

from afterword.core.text import Span

VALUE = r"""(?P<value>\\"[^"\n]{1,2000}?\\"|"(?:[^"\\\n]|\\.){1,2000}+"|'[^'\n]{1,2000}+'|`[^`\n]{1,2000}+`
            |[“‘][^”’\n]{1,2000}+[”’]|["'“]?[^\s"'`“”，。]{1,200}+)"""
"""A pattern for one value, in quotes or bare. `trimmed` takes off what does not belong to it."""
_SAMPLE = 120
"""How many characters of a value are examined."""
_QUOTES = {'\\"': '\\"', '"': '"', "'": "'", "`": "`", "“": "”", "‘": "’"}
_NEXT_FIELD = r"%26[a-z]{3}|&(?=[\w-]{1,40}=)|[;,](?=[A-Za-z_][A-Za-z_ .-]{1,40}=)|\\[nr]|</"
_PLACEHOLDER = r"""\$[{(]|\$[A-Z_]+(?:[0-9][A-Z_]*)?(?:$|[/:@.])|\$[A-Za-z_]+(?:$|\[|->|:[A-Za-z])
    |\$\d$|\{\{|\#\{|<%|%[-+\#.\d]*[sqvdw]\b|%\(|%\w+%$
    |<[\w .:/|-]+>|\{(?!noop)[A-Za-z_.\[\]]*\}|[\[(][A-Za-z _.-]*[\])]|[*xX.…_•?\#-]+$
    |[<\[({][A-Za-z_-]+$|![a-z]+$|![A-Z][a-z]+$|[@:][a-z_]+$
    |.{0,30}\(redacted|.{0,16}(?:\.\.\.|…|\*\*\*|xxxx|XXXX)$
    |(?i:(?:your|insert|replace|enter)[ _-]|your[a-z]+$|.*[_-]here$|(?:env|file|op|vault|arn):)|ENC[\[(]"""
_FILLER = r"""(?i:none|null|nil|true|false|undefined|str|string|bytes|int|bool|boolean|text|number|any
    |required|optional|await|new|empty|unset|hidden|redacted|masked|missing|yes|enabled|disabled
    |example|placeholder|todo|value|pass
    |(?:[a-z_]*[_-])?(?:password|passwd|passphrase|secret|token|key|pwd)s?)$"""
_CODE = r"""[&*!]?[A-Za-z_$][A-Za-z_]*(?:\d{1,3})?(?:(?:\??\.|::|->)[A-Za-z_][A-Za-z_]+\d{0,3})*
      (?:[(\[<{](?:$|[)\]}&*$]|[A-Za-z_.]+\d?(?:$|[,.(\[:=]|[)\]>}](?!\w))|\d{1,4}(?:$|[,:)\]])))
    |[&*!]?[A-Za-z_$][a-zA-Z_]*\d?(?:(?:\??\.|::|->)[A-Za-z_][A-Za-z_]*\d{0,3})+!?$|[&*]+[A-Za-z_]+$"""
_ADDRESS = r"""(?:[~.]{0,2}/[a-z.A-Z][a-z._-]+\d{0,3}(?:/|$)|[A-Za-z]:\\|[a-z][a-z0-9+]+://
    |[\w.+-]+@[a-z0-9-]+(?:\.[a-z]{2,})+$
    |[\w./@-]+\.(?:[a-z]{1,4}|[a-z]\d{1,2}|local|properties)(?::\d+)*$|@?[a-z_.-]+\d?(?:/[a-z0-9_.*@-]+)+/?$)"""
_TERM = r"""(?i:sha-?\d{1,3}|md5|base-?\d\d|utf-?\d+|argon2|pbkdf2|oauth-?[12]|[ehrp]s(?:256|384|512)
    |aes-?\d{3}|rsa-?\d{4}|(?:ed|x|curve)25519|x\.?509|pkcs\#?\d+|1password|[2m]fa|fido2
    |ipv[46]|u?int\d+|float\d+|k8s|i18n|a11y|e2e|auth0
    |(?:arm|amd|win)(?:32|64)|x86|rfc-?\d+|iso-?\d+|chacha20|secp\d+[kr]1|(?:http|tls|ssl)v?/?[\d.]+|boto3|sqlite3)
    |(?<![A-Za-z0-9])(?:[vV]\d+|\d+(?:[a-z]{1,2}|[KMG]i?B)|\d|s3|S3|ec2|EC2|[A-Z]{2,6}-\d+)(?![A-Za-z0-9])
    |\d{4}-\d\d-\d\d(?:T[\d:]+)?|\d+(?:[.:]\d+)+|^\d+(?:-\d+)*-[a-z]+$"""
DIGEST = "[0-9a-hjkmnp-tv-z]{12}"
"""One of Afterword's own ids, without the letter for its kind."""
HASHES = r"(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![a-z0-9])(?:0x)?[0-9a-f]{7,}+(?![a-z0-9]))"


@cache
def pattern(source: str) -> re.Pattern[str]:
    """Compile a verbose pattern, once."""
    return re.compile(source, re.X)


def trimmed(found: re.Match[str]) -> tuple[Span, bool]:
    """Return where the `value` of a match is without its quotes or punctuation, and whether it had quotes."""
    (start, end), value = found.span("value"), found["value"]
    for opening, closing in _QUOTES.items():
        if value.startswith(opening):
            if len(value) > 2 * len(opening) and value.endswith(closing):
                return (start + len(opening), end - len(closing)), True
            start, value = start + len(opening), value[len(opening) :]
    if not value.startswith("{") and (field := pattern(_NEXT_FIELD).search(value)):
        value = value[: field.start()]
    value = value.rstrip(",;.:\\")
    for opening, closing in ("()", "[]", "{}", "<>", "()"):
        if value.endswith(closing) and value.count(closing) > value.count(opening):
            value = value.rstrip(f"{closing},;.")
    if value.endswith("**") and (is_bold := value.startswith("**")) | value[-3:-2].isalnum():
        start, value = start + 2 * is_bold, value[2 * is_bold : -2]
    return (start, start + len(value)), False


def to_its_end(text: str, start: int, end: int) -> Span:
    """Return the span of a secret, with the rest of it if VALUE stopped at its limit."""
    rest = pattern(r"[^\s\"'`]*").match(text, end) if end - start >= 190 else None
    return start, rest.end() if rest else end


def is_given(value: str) -> bool:
    """Return whether a value is really there, and is no placeholder, variable or type."""
    sample = value[:_SAMPLE]
    return len(value) >= 3 and not pattern(_PLACEHOLDER).match(sample) and not pattern(_FILLER).match(sample)


def is_code(value: str) -> bool:
    """Return whether a bare value is an expression, such as a call or a field."""
    return bool(pattern(_CODE).match(value[:_SAMPLE]))


def is_address(value: str) -> bool:
    """Return whether a value is a path, a file's name, a URL or an email address."""
    return bool(pattern(_ADDRESS).match(value[-_SAMPLE:]) or pattern(_ADDRESS).match(value[:_SAMPLE]))


def is_id(value: str) -> bool:
    """Return whether a value is a hash, a UUID or one of Afterword's own ids, alone or ending a name."""
    return bool(pattern(f"{HASHES}|(?:[a-z/-]{{1,80}}-)?[a-z]?{DIGEST}").fullmatch(value))


def is_odd(value: str) -> bool:
    """Return whether a value mixes letters with digits or signs, as no word, term, path or code does."""
    sample = value[:_SAMPLE]
    if len(value) < 6 or " " in sample or not pattern(r"[^\W\d_]").search(sample):
        return False
    has_sign = pattern(r"\d|\w[!@\#$%^&*]+\w").search
    if not (has_sign(sample) and has_sign(pattern(_TERM).sub("-", sample))):
        return False
    return is_given(value) and not is_code(value) and not is_address(value)


def is_scrambled(value: str) -> bool:
    """Return whether a value is so far from words and names that it is likely a password or a key."""
    sample = value[:_SAMPLE]
    if len(value) < 8 or not is_odd(value) or is_id(value):
        return False
    if is_password_like(value):
        return True
    for part in pattern(r"[A-Za-z0-9]{6,}").findall(pattern(f"{HASHES}|{_TERM}").sub("-", sample)):
        edges = sum(one.isdigit() != other.isdigit() for one, other in pairwise(part))
        if edges >= (3 if part.lower() != part != part.upper() else 4) and edges * 8 >= len(part):
            return True
    return False


def is_password_like(value: str) -> bool:
    """Return whether a value has the capitals, small letters, digits and signs that password rules demand."""
    return bool(
        pattern(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.+[!@\#$%^&*])[A-Za-z0-9!@\#$%^&*_+?-]{8,64}").fullmatch(
            value[:_SAMPLE]
        )
        and not pattern(
            r"[A-Za-z_-]+[\#@^!*][A-Z]?\d{1,3}$|.*%[0-9A-F]{2}|.*\$[A-Z_]{3}|.*\*\*|.*@v\d|[a-z]+\d*@\w+-"
        ).match(value)
    )


def is_phrase(value: str) -> bool:
    """Return whether a value is four or more words joined by hyphens, as a passphrase is."""
    return bool(pattern(r"[A-Za-z]{3,12}(?:-[A-Za-z]{3,12}){3,9}").fullmatch(value))


def is_random(value: str, length: int) -> bool:
    """Return whether a value has at least `length` characters, is varied, and is not made of words."""
    if len(value) < length or " " in value:
        return False
    if len(set(value := value[:_SAMPLE])) <= 8:  # its entropy is then 3 bits at most
        return False
    words = pattern(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}").findall(value)
    wordy = sum(len(word) for word in words if sum(map(word.lower().count, "aeiouy")) * 4 >= len(word))
    edges = len(pattern(r"\d[A-Za-z]|[A-Za-z]\d").findall(value))
    entropy = -sum(n / len(value) * math.log2(n / len(value)) for n in Counter(value).values())
    if value.lower() != value != value.upper():
        return entropy > 3.4 and wordy < len(value) * (0.5 if edges else 0.3)
    return entropy > 3.0 and edges * 8 >= len(value)
