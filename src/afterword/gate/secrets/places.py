"""Secrets that have no name, and are known by their place in an address, a command, a query or a file."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from afterword.core.text import Span
from afterword.gate.secrets.shapes import VALUE, is_given, is_odd, is_random, pattern, to_its_end, trimmed


class _Place(NamedTuple):
    cues: str
    """Words in small letters, with `|` between them. The pattern is tried only on a text that has one."""
    pattern: str
    """Its group `value` is the secret."""
    fits: Callable[[str], bool] = is_given


def _is_argument(value: str) -> bool:
    return is_given(value) and not value.startswith(("-", "|", "&", ">", "<", "\\"))


def _is_one_word(value: str) -> bool:
    return is_given(value) and " " not in value


def _is_odd_word(value: str) -> bool:
    return is_odd(value) and "/" not in value


def _is_encoded(value: str) -> bool:
    return len(value) % 4 == 0 and (value.endswith("=") or is_odd(value)) and not value.islower()


def _is_key(value: str) -> bool:
    return is_odd(value) and is_random(value, 16)


_ARGUMENTS = r"(?:[^\n|;&`]|(?<=\\)\n){0,300}?[ \t]"
_WORD = r"[^\s-]\S{0,100}+[ ]"
_USER = r"""["']?[^\s:%,"']{1,100}+"""
_REST = r"""(?P<value>[^\s"'`]{1,2000}+)"""
_LITERAL = rf"""[bN]?(?=["']){VALUE}"""


def _command(
    programs: str, option: str, fits: Callable[[str], bool] = _is_argument, value: str = VALUE
) -> _Place:
    """Return the place of the value that follows `option` in a command of one of these programs."""
    names = programs.replace(" ", "[ ]")
    return _Place(
        programs.lower(), rf"(?<![\w-])(?:{names})[\w.-]{{0,20}}+(?=[ ]){_ARGUMENTS}{option}{value}", fits
    )


_PLACES = (
    # Addresses. A password may hold @ or /, but an @ after the host's first / belongs to the path.
    _Place("://", r"""://[^\s:/@]{0,200}+:(?!\d{1,5}[/?])
        (?P<value>[^\s"'<>@]{1,200}+(?:@[^\s"'<>@/,]{1,100}+(?=@)){0,3})@[\w\[$<{]"""),
    _Place("://", r"://(?P<value>[A-Za-z0-9]{20,200}+)(?::[^\s/@]{0,200}+)?@", is_odd),
    _Place("@tcp(|@unix(", r"""(?<![\w.-])[\w.-]{1,60}+:(?P<value>[^\s"']{1,200}?)@(?:tcp|unix)\("""),
    _Place("jdbc:oracle|connect |sqlplus|expdp|impdp|rman ",
        r"""(?:thin:|CONNECT[ ]|(?:sqlplus|expdp|impdp|rman)[ ](?:-\w{1,9}[ ]|target[ ])?)
        \w{1,60}+/(?P<value>[^\s"'@]{1,200}+)"""),
    _Place("code=", r"[?&]code=(?P<value>[\w%/=.-]{16,2000}+)", is_odd),
    _Place("/bot", r"/bot(?P<value>\d{6,12}:[\w-]{30,60}+)"),
    _Place("hook|reset|invit|infura|alchemy", r"""(?:hooks?|reset|invite|infura|alchemy)[\w./-]{0,40}?/
        (?P<value>[\w-]{20,200}+)""", _is_key),
    # Headers.
    _Place("authorization", rf"""(?i:authorization["']?\]?[ \t]{{0,5}}[:=,]?[ \t]{{0,5}}["']?
        (?:bearer|basic|token|digest|bot|api-?key|ssws)[ \t]{{1,5}})(?![a-z]{{1,9}}[ ][a-z]){_REST}"""),
    _Place("bearer", r"\b(?i:bearer)[ \t]{1,5}(?P<value>[\w.~+/=-]{8,}+)", is_odd),
    _Place("cookie", r"""(?i:cookie)["']?:[ \t]{0,5}["']?(?=[\w.-]{1,100}=[^\s$<{(])(?P<value>[^\n"'`]++)"""),
    # Commands.
    _command("mysql|mariadb|7z|rar|unrar", r"-p(?!(?:rint|rune|ath|erm)\b)"),
    _command("mysqladmin", r"password[ ]"),
    _command("sshpass|mongo|keychain|useradd", r"-p[ ]?"),
    _Place(" login", rf"\w[ ]login(?=[ ]){_ARGUMENTS}-p[ ]{VALUE}", _is_argument),
    _command("cqlsh|neo4j|cypher-shell|evil-winrm|crackmapexec", r"-p[ ](?!\d{1,5}\b)"),
    _command("snmp", r"-[cAX][ ](?!public)"),
    _command("redis-cli|valkey-cli", r"-a[ ]"),
    _command("sqlcmd|bcp|osql|isql|mosquitto_|ipmitool|zip|unzip|ssh-keygen", r"-P[ ]?"),
    _command("ldap|generic-password|internet-password", r"-w[ ]"),
    _command("ssh-keygen", r"-N[ ](?!''|\"\")"),
    _command("openssl", r"(?:-k[ ]|-hmac[ ]|[\"']?pass:)"),
    _command("curl|wget", rf"(?:-[uU]|--user|--proxy-user)[ =]?{_USER}:", value=_REST),
    _command("curl", r"-u[ ]", _is_key, r"""["']?(?P<value>[^\s:"']{1,200}+):(?![^\s"'])"""),
    _command("http|xh", rf"(?:-a|--auth)[ =]{_USER}:", value=_REST),
    _command("lftp|smbclient|rpcclient", rf"-[uU][ ]?{_USER}[,%]", value=_REST),
    _command("htpasswd", rf"-(?=\w{{0,4}}b)(?:\w{{0,4}}n\w{{0,4}}[ ]|\w{{1,5}}[ ]{_WORD}){_WORD}"),
    _command("rabbitmqctl", rf"(?:add_user|change_password)[ ]{_WORD}"),
    _command("net use", rf"(?:/(?i:user):\S{{1,100}}+[ ]|(?<=user[ ]){_WORD})(?!/)", is_odd),
    _command("freerdp|xfreerdp|cmdkey|schtasks", r"/(?:p|pass|rp)[: ]"),
    _command("mc alias|mc config", rf"http\S{{1,200}}+[ ]{_WORD}"),
    _command("secret set|secrets create|put-parameter|create-secret", r"(?:--body|-b|--value)[ =]", is_odd),
    _Place("--from-literal", rf"--from-literal[= ][\"']?[\w.-]{{1,100}}+={VALUE}", is_odd),
    _Place("convertto-securestring", rf"(?i:ConvertTo-SecureString[ ](?:-\w{{1,20}}[ ]){{0,3}}){_LITERAL}"),
    _Place("chpasswd", rf"echo[ ]{_USER}:{_REST}[\"']?[ ]?\|[ ]?(?:sudo[ ])?chpasswd"),
    _Place("stdin|sudo -s|kinit|secret|with-token", rf"""(?:echo|printf)[ ](?:-n[ ]|'%s'[ ])?{VALUE}[ ]?\|
        [^\n|]{{0,200}}?(?:-stdin|sudo[ ]-S|kinit|secrets?[ ](?:create|put|set)|--with-token)"""),
    _Place(" -u", rf"[ ]-[uU][ ]?{_WORD}-[pP][ ](?!\d{{1,5}}\b){VALUE}", is_odd),
    _Place(" -p | /p ", rf"(?<!mkdir)[ ][-/][pP][ ](?=[^\s/]{{0,30}}[A-Z][a-z]){VALUE}", _is_odd_word),
    _Place(" --user", rf"[ ]--user[ =]{_USER}:{_REST}", is_odd),
    # Queries.
    _Place("identified", rf"(?i:identified[ ](?:with[ ]\w{{1,40}}[ ])?by[ ](?:password[ ])?){_LITERAL}"),
    _Place("identified",
        rf"(?:IDENTIFIED[ ]BY|(?i:user[ ]\w{{1,40}}[ ]identified[ ]by))[ ](?!PASSWORD|RANDOM){VALUE}"),
    _Place("set password", rf"(?i:set[ ]password[ ]for[ ]\S{{1,100}}+[ ]=[ ](?:password\()?){_LITERAL}"),
    _Place("setuser", rf"(?i:setuser){_ARGUMENTS}>{_REST}"),
    # Calls that take a user and a password, or a key.
    _Place("auth|login|credential|wifi.begin",
        rf"""(?i:auth[ ]?=[ ]?|(?:auth|login|authenticate|credentials?|wifi\.begin))
        \((?:"[^"\n]{{0,100}}+"|'[^'\n]{{0,100}}+'),[ ]?{_LITERAL}\)""", _is_one_word),
    _Place("connect|pdo(",
        rf"""(?:getConnection|_connect|PDO)\([^()\n]{{1,200}}?,[ ]?["']\w{{1,60}}+["'],[ ]?{_LITERAL}"""),
    _Place("securitykey(|keyspec(", rf"(?:SecurityKey|KeySpec)\((?:[\w.]{{1,40}}+\()?{_LITERAL}"),
    _Place("jwt.",
        rf"jwt\.(?:sign|verify|encode|decode)\((?:\w{{1,60}}+|\{{[^{{}}\n]{{0,200}}+\}}),[ ]?{_LITERAL}"),
    _Place("hmac|crypt|password_hash|hash::",
        rf"""(?:hmac\.new\(|createHmac\(["']\w{{1,10}}["'],[ ]?|\bcrypt\(|bcrypt\.\w{{1,20}}\(
        |password_hash\(|Hash::make\(){_LITERAL}"""),
    # Files: .pgpass, .netrc, password hashes, and the maps of mail servers.
    _Place(":5432:|:5433:|:6432:|:*:",
        r"""(?m:^)[ \t]{0,20}(?:echo[ ]["'])?[\w.*-]{1,200}+:(?:\d{4,5}|\*):[\w*-]{1,63}+
        :[\w*.@-]{1,63}+:(?P<value>[^\s"']{1,200}+)"""),
    _Place("machine ", rf"machine[ ]\S{{1,200}}+\s{{1,20}}login[ ]\S{{1,200}}+\s{{1,20}}password[ ]{_REST}"),
    _Place("$1$|$2|$5$|$6$|$y$|$apr1|$argon|$scrypt|$pbkdf",
        r"(?P<value>\$(?:[156y]|2[abxy]|apr1|argon2i?d?|scrypt|pbkdf2[\w-]{0,9})\$[\w./+$=,-]{20,300}+)",
        bool),
    _Place("@",
        r"(?<![\w:/.+-])[\w.+-]{1,64}+@[\w-]{1,63}+\.[a-z.]{2,30}+(?::|[ ]/[ ])(?![\w.-]{0,100}/)"
        + VALUE, is_odd),
    _Place("kind: secret",
        r"""(?m:^)[ ]{2,8}[\w.-]{1,100}+:[ ]["']?(?P<value>[A-Za-z0-9+/]{7,}+={0,2})["']?(?!\S)""",
        _is_encoded),
    _Place("community", rf"(?:snmp-server[ ]|r[ow])community[ ]{VALUE}"),
    _Place(" password| passphrase| secret",
        rf"(?<!\S){VALUE}[ ](?:as|for)[ ](?:\w{{1,20}}[ ]){{1,3}}(?:password|passphrase|secret)\b", is_odd),
    _Place(" / ", rf"(?i:login|creds|credentials)(?::|[ ]is|[ ]are)[ ][\w.@-]{{1,60}}+[ ]/[ ]{VALUE}"),
    _Place("login|log in|cred|sign in|account", rf"""(?i:login|log[ ]in|creds|credentials|sign[ ]in|account)
        [^\n.]{{0,40}}?[ ]`?[a-z][\w.@-]{{1,60}}+`?(?:[ ]/[ ]|:|/){VALUE}""", _is_odd_word),
)  # fmt: skip
_CUES = [(cue, place) for place in _PLACES for cue in place.cues.split("|")]


def placed(text: str, lower: str) -> Iterator[Span]:
    """Yield the secrets that their place gives away. `lower` is the text in small letters."""
    for place in {place for cue, place in _CUES if cue in lower}:
        position = 0
        while found := pattern(place.pattern).search(text, position):
            position = found.end()
            start, end = trimmed(found)[0] if VALUE in place.pattern else found.span("value")
            if place.fits(text[start:end]):
                start, end = to_its_end(text, start, end)
                position = max(position, end)
                yield start, end
