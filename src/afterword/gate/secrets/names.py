"""Secrets that are given a name: in an assignment, a pair of fields, an option, a call or a sentence."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from afterword.core.text import MARK, Span
from afterword.gate.secrets import shapes
from afterword.gate.secrets.shapes import DIGEST, HASHES, VALUE, pattern, trimmed


class Kind(IntEnum):
    """What a name says of its value."""

    NOTHING = 0
    MAYBE = 1
    """The name has harmless uses too, as `key` has, so the value must look like a secret."""
    KEY = 2
    PASSWORD = 3
    """The value may be an ordinary word."""


_PASSWORD_ABROAD = ("passwort", "kennwort", "mot de passe", "contraseña", "senha", "wachtwoord", "lösenord",
                    "hasło", "пароль", "密码", "密碼", "パスワード", "비밀번호")  # fmt: skip
_ENDINGS = {
    Kind.PASSWORD: ("password", "passwd", "passphrase", "passcode", "secret", "psk", *_PASSWORD_ABROAD),
    Kind.KEY: ("token", "apikey", "secretkey", "accesskey", "authkey", "credential", "creds", "pepper"),
}
"""Words that name a secret, alone or at the end of a longer word, as in PGPASSWORD."""
_SHORT = ("pass", "pwd", "pw", "pword", "pswd")
_MAYBE = (
    "key", "auth", "authorization", "masterauth", "sig", "signature", "salt", "pat", "appid", "cred",
    "jwt", "bearer", "cookie", "sessionid", "jsessionid", "phpsessid", "license", "hmac",
)  # fmt: skip
_CUES = (
    "pass", "pw", "pswd", "secret", "token", "key", "psk", "cred", "pepper", "auth", "sig", "salt",
    "pat\\b", "appid", "jwt", "bearer", "cookie", "sess", "license", "hmac", "pin\\b", "otp\\b",
    "codes?\\b", "mnemonic", "phrase", *_PASSWORD_ABROAD,
)  # fmt: skip
_CUE = re.compile("|".join(_CUES))
_SECRET_KEYS = frozenset(
    """api access private auth signing sign master encryption encrypt app application secret client license
    licence account subscription shared preshared service jwt hmac aes admin write deploy unseal recovery
    product activation consumer""".split()  # noqa: SIM905
)
_PLAIN_KEYS = frozenset(
    """cache primary foreign public pub publishable sort partition idempotency gpg host row object routing
    page next continuation cancellation design max input output""".split()  # noqa: SIM905
)
_ABOUT = frozenset(
    """file files path dir url uri name names id ids env var header field type algorithm version length len
    min max count size limit ttl timeout expiry expires expiration at label error message hint prompt policy
    ref arn endpoint prefix pattern regex format mode method provider store usage budget input stdin required
    enabled reset command helper rounds source location strength placeholder title text""".split()  # noqa: SIM905
)
"""Words which, after the word for a secret, say that the value is only about it."""
_READING = frozenset(("get", "read", "fetch", "find", "load", "ask", "prompt", "reset", "forgot", "getpass"))
"""Words in the name of a function that is given a user, a prompt or a secret's name, and not a secret."""
_CODES = ("recovery", "backup", "access", "security", "verification", "auth", "door", "unlock", "2fa", "mfa")
_NAME_CHARS = 60

_CLOSE = r"""(?:\\?["'`])?\]?\*{0,2}"""
_TYPE = r"(?:\[\d*\]|:[ ]?(?:&(?:'static[ ])?)?\w{3,9}\??(?=[ ]?=)|[ ](?:string|As[ ]String)(?=[ ]?=))?"
_WRAPPER = r"""(?:(?:[bruN@]|(?:\[\]byte
    |(?:new[ ])?[\w.:]{0,30}(?i:secret\w{0,9}|str|string|from|some|md5|sha\d{0,3}|bytes))\(b?)(?=["']))?"""
_ASSIGNED = rf"""{_CLOSE}{_TYPE}[ \t]{{0,40}}
    (?P<sign>:=|\?=|=>|<-|[=!]==?|:-(?![ ])|=|%3D|:(?!:)|：)(?:\*\*(?=[ ]))?
    [ \t]{{0,40}}(?:[>|][+-]?\r?\n[ \t]{{1,40}}|\[(?=["'])|!!str[ ])?{_WRAPPER}{VALUE}"""
_PAIRED = rf"""(?:["']?[,;]?\s{{1,40}}|["']?,)["']?(?i:(?:parameter)?value)["']?[ ]?[:=][ ]?{VALUE}"""
_IN_ELEMENT = r"""(?:</\w{1,20}>\s{0,40}<(?:value|string)|["']?(?:[ ]\w{1,20}="[^"\n]{0,200}+"){0,3})>
    (?:<!\[CDATA\[)?(?P<value>[^<\n]{1,2000}?)(?:\]\]>)?</"""
_ARGUMENT = rf"""(?:\]?["'](?:,[ ]?(?:default=)?|\)\.(?:type|fill|send_?[kK]eys)\(|\)[ ]\{{[ ]|[ ])
    |\((?:["']\w{{1,40}}["'],[ ]?)?    |(?:["'][)\]])?[ ](?:\|\||\?\?|\?:|or)[ ]
    |"[ ]\{{[^{{}}]{{0,200}}?default[ ]{{1,20}}=[ ])(?=["']){VALUE}"""
_SPACED = rf"(?:[ \t]{{1,40}}(?:\|[ ]{{1,40}}|[057][ ])?|,[ ]<<){VALUE}"
_STATED = rf"""{_CLOSE}(?:[ ](?!\S{{0,30}}\(redacted)(?:[^\s.!?;]|\.(?=\w)){{1,40}}?){{0,8}}?
    (?:(?:[ ](?:is|was|to|be|are|ist|est|es|now|still|[-–—=]|->|→)|['’]s|[ ]?[:：是])
    (?:[ ](?:now|still|just))?:?)
    (?:\s{{1,10}}|(?<=[：是]))(?:```\w{{0,10}}\n)?(?={VALUE})"""
_IS = r"(?:[ ](?:for|of|on|to)[ ].*)?[ ]is(?:[ ](?:now|still|just))?:?[ ]"
_LAST_COLON = rf"[^\n:.]{{1,60}}+:[ ]{VALUE}"
_DIRECTIVE = r"""(?:^[ \t]*|\b(?:ENV|(?i:setenv|setx)|define|set(?:[ ]-\w+)?|\w+_param
    |(?:login|user|username)[ ]\S+)[ ]+)$"""
_WORDS = r"""["'`]?(?P<value>[a-z]{3,12}(?:[ ][a-z]{3,12}){3,23})(?=["'`]|\.?[ \t]{0,20}(?:\n|$))"""
_STATE = r"""(?i:.*(?:ed|ing|ble|ive|ent|ant|ect|ss|ly|ry|al|ous|ory|ong|id|ure|ue|ten|en|own|ic|set|text)
    |.*where|stale|simple|complex|random|default|unsafe|public|private|sensitive|enough
    |better|longer|shorter|below|above)"""
"""Words that end a sentence about a password, as in "the password is incorrect"."""
_AMONG_OUR_IDS = rf"(?:result|basis)-e{DIGEST}:|[em]{DIGEST},?[ ][em]?{DIGEST}\b|{DIGEST}[ ][em]{DIGEST}\b"
"""An id of Afterword's own, in a field's name or before another id. By chance it may end in "pw" or "key"."""
_LABEL = r"(?i:.*\b(?:password|passphrase|secret|token|key)s?\b|.*[.:!?…]$|(?:\S+[ ]){7})"


class _Name(NamedTuple):
    text: str
    start: int
    end: int

    @property
    def spelling(self) -> str:
        return self.text[self.start : self.end]

    @property
    def before(self) -> str:
        """What stands before the name on its line."""
        return self.text[max(0, self.start - _NAME_CHARS) : self.start].rpartition("\n")[2]

    @property
    def words(self) -> list[str]:
        return _words(self.spelling)

    def followed_by(self, source: str) -> re.Match[str] | None:
        return pattern(source).match(self.text, self.end)


def _words(name: str) -> list[str]:
    return [word.lower() for word in pattern(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|2fa").findall(name)]


def kind_of(name: str, previous: str = "") -> Kind:
    """Return what a name says of its value. `previous` is the word before it, as in "API key"."""
    words = [previous, *_words(name)]
    if name.lower().endswith(_PASSWORD_ABROAD):
        return Kind.PASSWORD
    for place in range(len(words) - 1, 0, -1):
        if words[place] in _ABOUT:
            break
        if kind := _kind_of_word(words[place], words[place - 1], name):
            is_last = words[place + 1 :] in ([], ["value"], ["string"])
            return kind if is_last else min(kind, Kind.KEY if name.isupper() else Kind.MAYBE)
    return Kind.NOTHING


def _kind_of_word(word: str, previous: str, name: str) -> Kind:
    singular = word if word.endswith(("pass", "creds")) else word.removesuffix("s")
    if singular.endswith(("key", "token")) and previous in _PLAIN_KEYS:
        return Kind.NOTHING
    for kind, endings in _ENDINGS.items():
        if singular.endswith(endings):
            return kind if singular == word else Kind.KEY
    if word.endswith(_SHORT) and not word.endswith(("bypass", "compass", "oldpwd")):
        return Kind.KEY if name in ("PASS", "Pass", "PWD") else Kind.PASSWORD
    if (previous, word) == ("secret", "key"):
        return Kind.PASSWORD
    if singular == "key" and (previous in _SECRET_KEYS or (name.isupper() and "_" in name)):
        return Kind.KEY
    if word in ("auth", "salt") and name.isupper():
        return Kind.KEY
    return Kind.MAYBE if singular in _MAYBE else Kind.NOTHING


def _fits(kind: Kind, value: str, *, is_literal: bool, is_whole: bool = False) -> bool:
    """Return whether a value that is assigned to a name of this kind is a secret.

    A literal can't be code. A value is whole if it can't be the first word of a sentence.
    """
    if not shapes.is_given(value) or (not is_literal and shapes.is_code(value)):
        return False
    if " " in value:
        is_noise = len(pattern(r"[!-&(-+<->|~^]").findall(value[:200])) >= 4 and pattern(r"\d").search(value)
        if kind is Kind.PASSWORD:
            return not pattern(_LABEL).match(value[:200])
        return kind is Kind.KEY and bool(is_noise)
    if kind is Kind.MAYBE:
        is_hex = len(value) >= 20 and len(value) != 40 and pattern(r"[0-9A-Fa-f]+").fullmatch(value)
        return bool(is_hex) or shapes.is_scrambled(value) or _is_random(value, 20)
    if kind is Kind.KEY or len(value) < 4:
        is_long = (is_literal or is_whole) and len(value) >= 16 and pattern(r"[a-z-]+|\d+").fullmatch(value)
        return bool(is_long) or shapes.is_odd(value) or _is_random(value, 16)
    if shapes.is_address(value) and "/" in value:
        return False
    if is_literal or shapes.is_odd(value):
        return True
    return is_whole and not pattern(r"(?i:[a-z_]*(?:password|passwd|secret|token|key|pwd|pass))$").match(
        value
    )


def _is_random(value: str, length: int) -> bool:
    return shapes.is_random(value, length) and not (
        pattern(HASHES).fullmatch(value) or shapes.is_address(value)
    )


def _assigned(name: _Name, kind: Kind) -> Iterator[Span]:
    """Yield the value of `name = value`, in the many ways in which languages write that."""
    if not (found := name.followed_by(_ASSIGNED)):
        return
    (start, end), is_quoted = trimmed(found)
    is_tight = found["sign"] == "=" and found.span("sign") == (name.end, found.start("value"))
    rest = name.text[end : end + 3].lstrip(" \r")
    is_setting = not name.before.strip(" \t-*#>") and rest[:1] in ("", "\n", "#")
    is_whole = is_setting or (is_tight and rest[:1] not in (",", ")"))
    if name.spelling.lower() == "pass" and not is_whole:  # it may be the verb, as in "the tests pass: …"
        is_field = not pattern(r"(?:\w|^---)[ ]$").search(name.before)
        kind = kind if is_field and is_quoted else Kind.KEY if is_field or is_tight else Kind.MAYBE
    is_literal = is_quoted or (is_tight and name.spelling.isupper())
    if _fits(kind, name.text[start:end], is_literal=is_literal, is_whole=is_whole):
        yield start, end


def _paired(name: _Name, kind: Kind) -> Iterator[Span]:
    """Yield a value that is in a field, an element or an argument beside its name."""
    if (found := name.followed_by(_PAIRED) or name.followed_by(_IN_ELEMENT)) and "label" not in name.before:
        (start, end), _ = trimmed(found) if found.re is pattern(_PAIRED) else (found.span("value"), True)
        if _fits(kind, name.text[start:end], is_literal=True):
            yield start, end
    elif found := name.followed_by(_ARGUMENT):
        (start, end), _ = trimmed(found)
        value, is_call = name.text[start:end], found[0].startswith("(")
        is_first = name.spelling.startswith("-") or pattern(r"""\(["']\W?$""").search(name.before)
        sets = _READING.isdisjoint(name.words) if is_call else is_first
        is_name = pattern(r"[A-Z_]+").fullmatch(value) or (
            kind_of(value[:_NAME_CHARS]) and not shapes.is_odd(value)
        )
        if not is_name and _fits(kind if sets else min(kind, Kind.KEY), value, is_literal=bool(sets)):
            yield start, end


def _spaced(name: _Name, kind: Kind) -> Iterator[Span]:
    """Yield the value of an option or a directive, which has only a space before it."""
    if not (found := name.followed_by(_SPACED)) or found["value"].startswith(("-", "|", "=")):
        return
    (start, end), is_quoted = trimmed(found)
    value, is_option = name.text[start:end], name.spelling.startswith("-")
    ends_line = name.text[found.end() : found.end() + 2].strip(" ;\r")[:1] in ("", "\n")
    is_directive = (
        ends_line
        and name.spelling != "pass"
        and not name.spelling.istitle()
        and pattern(_DIRECTIVE).search(name.before)
    )
    if is_option or is_directive or (is_quoted and found["value"][0] != "`"):
        is_plain = is_option and not is_quoted and value.isalpha() and len(value) < 7
        if not is_plain and _fits(kind, value, is_literal=is_quoted and not is_option, is_whole=True):
            yield start, end
    elif _is_told(name, kind, value):
        yield start, end


def _is_told(name: _Name, kind: Kind, value: str) -> bool:
    """Return whether a value that a sentence puts after a name looks enough like a secret."""
    if kind is Kind.PASSWORD and name.words != ["pass"]:
        return shapes.is_odd(value) or shapes.is_phrase(value) or _is_random(value, 16)
    is_hex = len(value) >= 16 and pattern(HASHES).fullmatch(value)
    return shapes.is_scrambled(value) or (kind is Kind.KEY and bool(is_hex or _is_random(value, 20)))


def _stated(name: _Name, kind: Kind) -> Iterator[Span]:
    """Yield the value in a sentence such as "the password for staging is …"."""
    if not (found := name.followed_by(_STATED)):
        return
    (start, end), is_quoted = trimmed(found)
    value = name.text[start:end]
    says_is = name.words[-1].startswith(("passw", "passphrase", "pw"))
    is_set = found[0] == " to " and pattern(r"\b(?:set|changed|reset)[ ]").search(name.before)
    says_is = says_is and bool(is_set or pattern(_IS).fullmatch(found[0]))
    ends = pattern(r"$|[\n.,;)]|[ ](?:for[ ]now|and|but|btw|if|now)\b").match(name.text, end)
    is_word = says_is and (is_quoted or (ends and len(value) >= 6 and not pattern(_STATE).fullmatch(value)))
    if _is_told(name, kind, value) or (is_word and _fits(kind, value, is_literal=False, is_whole=True)):
        yield start, end
    elif (later := pattern(_LAST_COLON).match(name.text, found.end())) and MARK not in later[0]:
        start, end = trimmed(later)[0]
        if shapes.is_scrambled(name.text[start:end]) or (says_is and shapes.is_odd(name.text[start:end])):
            yield start, end


def _codes(name: _Name) -> Iterator[Span]:
    """Yield a PIN, a recovery code or a phrase of words, which have shapes of their own."""
    words = [*_words(name.before[-20:]), *name.words][-2:]
    lead = rf"""{_CLOSE}(?:[ ]for(?:[ ]\w{{1,20}}){{1,3}}?)?(?:[ ]?[:=]|[ ]is:?)[ ]?["'`]?"""
    if words[-1] in ("pin", "otp", "passcode") or (
        words[-1] in ("code", "codes") and words[0] in (*_CODES, "pin")
    ):
        code = r"(?P<value>\d{4,10}|(?=[A-Za-z -]{0,12}\d)\w{4,6}(?:(?:-|,[ ](?=\w*\d))\w{4,6}){1,30})"
        code += r"(?![\w-]|\.\d)"
        found = name.followed_by(lead + code)
    elif words[-1] in ("mnemonic", "passphrase") or words in (["seed", "phrase"], ["recovery", "phrase"]):
        found = name.followed_by(lead + _WORDS)
        if found and pattern(r"\b(?:the|and|for|that|with|you|not|when|are|from)\b").search(found["value"]):
            return
    elif words[-1] == "password":  # Google writes an app's password in four groups
        found = name.followed_by(lead + r"(?P<value>[a-z]{4}(?:[ ][a-z]{4}){3})(?![ ]?\w)")
    else:
        return
    if found:
        yield found.span("value")


def _names(text: str, lower: str) -> Iterator[_Name]:
    position = 0
    while cue := _CUE.search(lower, position):
        head = pattern(r"[A-Za-z0-9_.-]*").match(
            text[max(position, cue.start() - _NAME_CHARS) : cue.start()][::-1]
        )
        tail = pattern(rf"(?:[A-Za-z0-9_]|[.-](?=\w)){{0,{_NAME_CHARS}}}").match(text, cue.end())
        assert head
        assert tail
        position = tail.end()
        yield _Name(text, cue.start() - head.end(), position)


def named(text: str, lower: str) -> Iterator[Span]:
    """Yield the secrets that have a name beside them. `lower` is the text in small letters."""
    position = 0
    for name in _names(text, lower):
        if name.start < position or not name.words or pattern(_AMONG_OUR_IDS).match(text, name.start):
            continue
        previous = pattern(r"([A-Za-z]+)[ ]$").search(name.before[-20:])
        kind = kind_of(name.spelling, previous[1].lower() if previous else "")
        ways = (_assigned, _paired, _spaced, _stated) if kind else ()
        spans = (span for found in (_codes(name), *(way(name, kind) for way in ways)) for span in found)
        if span := next(spans, None):
            start, position = shapes.to_its_end(text, *span)
            if MARK not in text[start:position]:
                yield start, position
