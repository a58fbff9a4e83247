"""Secrets that their form gives away: private keys, vendors' tokens and random strings."""

import re
from collections.abc import Iterator

from afterword.core.text import Span
from afterword.gate.secrets.shapes import HASHES, is_random, pattern

_KEY_BEGIN = r"-----BEGIN[ ][A-Z0-9 ]{0,30}PRIVATE[ ]KEY(?:[ ]BLOCK)?-----"
_KEY_END = _KEY_BEGIN.replace("BEGIN", "END")
_KEY_LINES = r"(?:(?:\s|\\[nr]){0,20}+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info):[^\n\\]*+))*+"
_RUN = r"[A-Za-z0-9+/=_.~-]{16,}"
_TOKEN = r"""(?<![A-Za-z0-9])(?:
      (gh[pousr]_|github_pat_|gl(?:pat|ptt|rt|dt|sa)[-_]|xox[abeoprs]-|xapp-|AIza|ya29\.|GOCSPX-
       |[sr]k_(?:live|test)_|whsec_|sk-ant-|sk-proj-|sk-or-|pypi-Ag|do[opr]_v1_|shp(?:at|ss|ca)_
       |dckr_pat_|hv[sb]\.|lin_api_|sntry[su]_|tskey-|ATATT|AGE-SECRET-KEY-|PMAK-|sq0(?:atp|csp)-)[\w.-]{15,}+
     |(sk-|hf_|npm_|gsk_|xai-|pplx-|r8_|sbp_|ntn_|dapi|nvapi-|SG\.)(?=[\w.-]{0,40}?[A-Za-z0-9]{20})[\w.-]++
     |(AKIA|ASIA)[A-Z0-9]{16,}+
     |(eyJ)[\w-]{8,2000}+\.[\w-]{8,}+(?:\.[\w-]*+)?
     |(hooks\.slack\.com/(?:services|workflows)/|discord(?:app)?\.com/api/webhooks/)[\w/-]++
    )"""
_OPAQUE = r"[A-Za-z0-9+/_-]{32,}+={0,2}"
_PUBLIC = r"""(?i:(?:sha-?\d{1,3}|md5|h1)[-:=][\w+/-]{0,7}|;base64,.{7}|(?:ssh-\w+|nistp\d+)[ ]AAAA...
    |(?:public_?[ ]?key|(?<![a-z])(?:request|trace|message|session)[_-]?id)\W{1,5}.{7}
    |(?<![a-z])(?:req|msg|toolu|call|resp|pk)_.{2,4})$"""
"""How a random string that is no secret starts, up to its seventh character, with what comes before it."""
_PATH = r"(?:://|(?<![\w+/])(?:~|\.{0,2}/(?:[a-z]{3,}|Users|Volumes))/)[^\s?\#=\"']*+$"
_GRANTING = r"(?i:hook|token|secret|key|auth|reset|invit|verif|magic|login|trigger|private|/v\d/)"
"""Words in an address that say that knowing it grants something."""
_BEFORE = 200


def private_keys(text: str) -> Iterator[Span]:
    if "PRIVATE KEY" not in text:
        return
    position, any_end = 0, True
    while begin := pattern(_KEY_BEGIN).search(text, position):
        end = pattern(_KEY_END).search(text, begin.end()) if any_end else None
        any_end = end is not None
        found = end or pattern(_KEY_LINES).match(text, begin.end())
        if (position := found.end() if found else begin.end()) > begin.end():
            yield begin.start(), position


def tokens(text: str) -> Iterator[Span]:
    """Yield the tokens of known services, without their prefixes, which stay as a hint of the service."""
    for run in pattern(_RUN).finditer(text):
        for token in pattern(_TOKEN).finditer(text, run.start(), run.start() + len(run[0].rstrip("."))):
            yield token.end(token.lastindex or 0), token.end()


def long_runs(text: str) -> Iterator[re.Match[str]]:
    """Yield each long string that is random, and is no hash or UUID."""
    for run in pattern(_OPAQUE).finditer(text):
        rest = pattern(HASHES).sub("", run[0])
        if max(map(len, re.split(r"[/_-]", rest))) >= 14 and is_random(rest, 28):
            yield run


def is_public(text: str, start: int, end: int) -> bool:
    """Return whether a random string is a digest, a public key, an id, or part of a path or an address."""
    if pattern(_PUBLIC).search(text, max(0, start - 30), start + 7):
        return True
    head = text[max(0, start - _BEFORE) : min(end, start + 40)].rsplit(maxsplit=1)[-1]
    return bool(pattern(_PATH).search(head)) and not pattern(_GRANTING).search(head)


def random_strings(text: str) -> Iterator[Span]:
    """Yield the long random strings, which may be secrets of no known form."""
    return (run.span() for run in long_runs(text) if not is_public(text, *run.span()))
