"""Secrets are removed before text is stored, logged or embedded.

Every pattern is anchored on a literal and has bounded or possessive repeats,
so the time taken is linear in the text.
"""

import math
import re
from collections import Counter

from afterword.core.text import blocks, storable

# The mark means nothing in YAML, JSON or Markdown, so a redacted file still parses.
MARK = "(redacted)"

_PRIVATE = re.compile(r"<(private)(?:\s[^<>]{0,200})?>", re.I)
_KEY_BEGIN = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_END = re.compile(r"-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINES = re.compile(
    r"(?:(?:\s|\\[nr]){0,20}+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info):[^\n\\]*+))*+"
)

_RUN = re.compile(r"[A-Za-z0-9+/=_.~-]{16,}")
_TOKEN = re.compile(
    r"""(?<![A-Za-z0-9])(?:
      (gh[pousr]_|github_pat_|gl(?:pat|ptt|rt|dt|sa)[-_]|xox[abeoprs]-|xapp-|AIza|ya29\.|GOCSPX-
       |[sr]k_(?:live|test)_|whsec_|sk-ant-|sk-proj-|sk-or-|pypi-Ag|do[opr]_v1_|shp(?:at|ss|ca)_
       |dckr_pat_|hv[sb]\.|lin_api_|sntry[su]_|tskey-|ATATT|AGE-SECRET-KEY-|PMAK-|sq0(?:atp|csp)-)[\w.-]{15,}+(?<!\.)
     |(sk-|hf_|npm_|gsk_|xai-|pplx-|r8_|sbp_|ntn_|dapi|nvapi-|SG\.)(?=[\w.-]{0,40}?[A-Za-z0-9]{20})[\w.-]++(?<!\.)
     |(AKIA|ASIA)[A-Z0-9]{16,}+
     |(eyJ)[\w-]{8,2000}+\.[\w-]{8,}+(?:\.[\w-]*+)?
     |(hooks\.slack\.com/(?:services|workflows)/|discord(?:app)?\.com/api/webhooks/)[\w/-]++
    )""",
    re.X,
)
_OPAQUE = re.compile(r"[A-Za-z0-9+/_-]{32,}+={0,2}")
_HASHES = re.compile(
    r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![a-z0-9])(?:0x)?[0-9a-f]{7,}+(?![a-z0-9])"
)
_DIGEST_LABEL = re.compile(r"(?i)(?:sha-?\d{1,3}|md5|h1)[-:=]")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}")
_DIGIT_EDGE = re.compile(r"\d[A-Za-z]|[A-Za-z]\d")

_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,200}+:)(?!\d{1,5}[/?])([^\s\"'<>]{1,200})(?=@[\w\[])")
_URL_TOKEN = re.compile(r"(?<=://)(?=[A-Za-z]{0,40}\d)[A-Za-z0-9]{20,200}+(?=[:@][^\s/]{0,200}?(?<=@))")
_HEADER = re.compile(
    r"""(authorization["']?\]?[ \t]{0,5}[:=,][ \t]{0,5}["']?(?:bearer|basic|token|digest|bot|apikey)[ \t]{1,5}
        |\bbearer[ \t]{1,5}(?=[\w.~+/-]{0,40}\d)(?=[\w.~+/-]{12}))([^\s"'`]++)
     |(cookie["']?:[ \t]{0,5}["']?(?=[\w.-]{1,100}=))([^\n"'`]++)
     |(curl[^\n]{0,200}?[ \t](?:-u|--user)[ \t]{0,5}["']?[^\s:"']{1,100}:)([^\s"']++)
     |((?:mysql|mariadb)[^\n]{0,200}?[ \t](?-i:-p)["']?|sshpass[ \t]{1,5}-p[ \t]{0,5}["']?)([^\s"'`]++)
     |((?:(?:with|encrypted|login)[ ]password|identified[ ]by)[ ]{1,5}')([^'\n]++)
     |(<\w{0,30}?(?:password|secret|api_?key)>)([^<\n]{1,2000}+)(?=</)""",
    re.I | re.X,
)
_HEADER_WORDS = ("authorization", "bearer", "cookie", "curl", "mysql", "mariadb", "sshpass", "password",
                 "identified", "secret>", "key>")  # fmt: skip
_NAMES = ("pass", "pwd", "secret", "token", "key", "credential", "auth", "signature", "sig=")
_ASSIGNMENT = re.compile(
    r"""(?P<name>pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?|auth(?:orization)?|sig(?:nature)?)
        (?:[_-]?(?:key|value|base|prod|dev|\d)){0,2}
        (?P<suffix>(?-i:(?:_[A-Z0-9]{1,20}){1,3}))?
        (?P<between>\\?["'`]?\]?\*{0,2}(?::[ ]&?str(?:ing)?)?[ \t]{0,20}
          (?::=|=>|=(?!=)|:(?!:)(?:\*\*(?=[ ]))?)[ \t]{0,20}|[ ](?:is[ ])?)
        (?:\\?"(?P<double>[^"\n]{1,2000}?)\\?"|'(?P<single>[^'\n]{1,2000})'|`(?P<tick>[^`\n]{1,2000})`
          |["']?(?P<bare>[^\s"'`]{1,2000}))""",
    re.I | re.X,
)
_ASSIGNED_NAME = re.compile("|".join(name.rstrip("=") for name in _NAMES))
_DIGIT = re.compile(r"\d")
_SAMPLE = 120
"""How many characters of a value are examined to tell whether it is random."""
_PLACEHOLDER = re.compile(r"\$[{(]|\$[A-Z_a-z]+$|\$[A-Z_]+\b|[{<\[(]|%[s(]|[*xX.…_-]+$|.{0,30}\(redacted\)")
_CODE = re.compile(r"[&*]?[A-Za-z_][\w.?:]*[(\[<]|[A-Za-z_]+(?:\??\.[A-Za-z_]\w*)+$|[~.]{0,2}/[\w./-]+$")
_NOT_SECRET = re.compile(
    r"(?i)(?:none|null|nil|true|false|undefined|str|string|bytes|int|bool|required|optional|await|new"
    r"|(?:[a-z_]*_)?(?:password|passwd|secret|token|key|pwd)s?)$"
)
_VARIABLE = re.compile(r"(?i)[a-z_]*(?:password|passwd|secret|token|key|pwd)s?$")
_ABOUT_A_SECRET = re.compile(
    r"_(?:FILE|PATH|DIR|URL|URI|NAME|ID|ENV|VAR|HEADER|FIELD|TYPE|ALGORITHM|VERSION)$"
)
_PUBLIC_KEY = re.compile(r"(?:CACHE|PRIMARY|FOREIGN|PUBLIC|SORT|PARTITION|IDEMPOTENCY|GPG)_$")
_BRACKET = re.compile(r"[(\[{<]")
_CLOSING_BRACKET = re.compile(r"[)\]}>]|[(\[{<,]$", re.M)


def redact(text: str, *, backstop: bool = True) -> str:
    """Return the text with its secrets and `<private>` blocks replaced by MARK.

    `backstop` also removes long random strings of no known form.
    """
    text = storable(text)
    if "<" in text:
        text = _without(text, [(start, end) for start, end, _ in blocks(text, _PRIVATE)])
    if "PRIVATE KEY" in text:
        text = _without(text, _private_keys(text))
    text = _RUN.sub(_redact_tokens, text)
    lower = text.lower()
    if "://" in text and "@" in text:
        text = _URL_TOKEN.sub(MARK, _URL_PASSWORD.sub(_redact_url_password, text))
    if any(word in lower for word in _HEADER_WORDS):
        text = _HEADER.sub(_redact_last_group, text)
    if any(name in lower for name in _NAMES):
        text = _without(text, _assigned_secrets(text))
    return _OPAQUE.sub(_redact_opaque, text) if backstop else text


def _without(text: str, spans: list[tuple[int, int]]) -> str:
    parts, position = [], 0
    for start, end in spans:
        parts += [text[position:start], MARK]
        position = end
    return "".join(parts) + text[position:]


def _private_keys(text: str) -> list[tuple[int, int]]:
    spans, position, any_end = [], 0, True
    while begin := _KEY_BEGIN.search(text, position):
        end = _KEY_END.search(text, begin.end()) if any_end else None
        any_end = end is not None
        position = found.end() if (found := end or _KEY_LINES.match(text, begin.end())) else begin.end()
        if position > begin.end():
            spans.append((begin.start(), position))
    return spans


def _redact_tokens(run: re.Match[str]) -> str:
    """Redact the tokens of known services. Each keeps its prefix, as a hint of which key it was."""
    body = run[0].rstrip(".")
    return _TOKEN.sub(lambda token: token[token.lastindex or 0] + MARK, body) + run[0][len(body) :]


def _redact_url_password(found: re.Match[str]) -> str:
    # A password may hold @ or /, but an @ after the host's first / belongs to the path.
    first, at, rest = found[2].partition("@")
    password = first if "/" in rest or "," in rest else first + at + rest
    return found[0] if _PLACEHOLDER.match(password) else found[1] + MARK + found[2][len(password) :]


def _redact_last_group(found: re.Match[str]) -> str:
    last = found.lastindex or 0
    return found[0] if _PLACEHOLDER.match(found[last]) else found[last - 1] + MARK


def _assigned_secrets(text: str) -> list[tuple[int, int]]:
    spans, position = [], 0
    lower = text.lower() if text.isascii() else text.encode("ascii", "replace").decode().lower()
    while name := _ASSIGNED_NAME.search(lower, position):
        position = name.end()
        if found := _ASSIGNMENT.match(text, name.start()):
            group = found.lastgroup or "bare"
            value = found[group]
            if group == "bare":
                value = re.split(r"&(?=[\w-]+=)|;(?=[\w ]+=)", value, maxsplit=1)[0].rstrip(",;.)]}\\")
            if _is_secret(found, value, quoted=group != "bare"):
                position = found.start(group) + len(value)
                spans.append((found.start(group), position))
    return spans


def _is_stand_in(found: re.Match[str], value: str, *, literal: bool, quoted: bool) -> bool:
    """Return whether a value is a placeholder, a type or code. With an unclosed bracket it is not."""
    start = found.start(found.lastgroup or "bare")
    line = value if quoted else found.string[start : start + 2000].partition("\n")[0]
    if _BRACKET.search(value) and not _CLOSING_BRACKET.search(line):
        return False
    if _PLACEHOLDER.match(value) or _NOT_SECRET.match(value):
        return True
    return bool((not quoted and _CODE.match(value)) or (not literal and _VARIABLE.match(value)))


def _is_secret(found: re.Match[str], value: str, *, quoted: bool) -> bool:
    """Return whether an assigned value is a secret, by its name and shape. Code that fetches one is not."""
    name, between = found["name"].lower(), found["between"]
    in_environment = found["name"].isupper() and between == "="
    if len(value) < 4 or _is_stand_in(found, value, literal=quoted or in_environment, quoted=quoted):
        return False
    before = found.string[max(0, found.start() - 20) : found.start()]
    mixed = bool(_DIGIT.search(value)) and any(map(str.isalpha, value))
    sample = value if " " in value else value[:_SAMPLE]
    is_password = name in ("password", "passwd", "passphrase", "secret") or (
        name in ("pass", "pwd")
        and (before.endswith(("_", ";")) or (found["name"].istitle() and before[-1:].islower() and quoted))
    )
    if found["suffix"] and (not mixed or _ABOUT_A_SECRET.search(found["suffix"])):
        return False
    if between in (" ", " is "):
        is_flag = between == " " and re.search(r"--[\w-]*$", before) is not None
        is_given = is_flag or between == " is "
        return is_given and (mixed or quoted) and (is_password or _is_random(sample, 16))
    if is_password:
        ends_line = found.string[found.end() : found.end() + 1] in ("", "\n")
        return quoted or not value.isalpha() or between == "=" or (":" in between and ends_line)
    if name == "key" and not re.search(
        r"(?i)(api|access|private|auth|signing|master|encryption|app)[_ -]?$", before
    ):
        is_setting = found["name"].isupper() and before.endswith("_") and not _PUBLIC_KEY.search(before)
        return _is_random(sample, 20) and (is_setting or not _HASHES.fullmatch(value))
    if name in ("key", "token") and " " not in value and len(value) >= 8:
        return mixed or (len(value) >= 16 and (quoted or between == "="))
    return _is_random(sample, 16)


def _is_random(value: str, length: int) -> bool:
    """Return whether a value has at least `length` characters, is varied, and is not made of words."""
    if len(value) < length or " " in value:
        return False
    wordy = sum(len(w) for w in _WORD.findall(value) if sum(map(w.lower().count, "aeiouy")) * 4 >= len(w))
    edges = len(_DIGIT_EDGE.findall(value))
    both_cases = value.lower() != value != value.upper()
    entropy = -sum(n / len(value) * math.log2(n / len(value)) for n in Counter(value).values())
    if both_cases:
        return entropy > 3.4 and wordy < len(value) * (0.5 if edges else 0.3)
    return entropy > 3.0 and edges * 8 >= len(value)


def _redact_opaque(found: re.Match[str]) -> str:
    """Redact a long string if it is random and not a hash. This catches secrets of no known form."""
    run, before = found[0], found.string[max(0, found.start() - 8) : found.start()]
    if _DIGEST_LABEL.search(before + run[:7]):
        return run
    rest = _HASHES.sub("", run)
    longest = max(map(len, re.split(r"[/_-]", rest)))
    return MARK if longest >= 14 and _is_random(rest, 28) else run
