"""Parsing JSON, TOML and YAML. A text that does not parse raises a `BadInput` that says where and why."""

import json
import re
from collections import Counter
from typing import Any

from afterword.core import limits
from afterword.core.errors import BadInput

JSON_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*+|/\*.*?\*/)
      | (?P<string>"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')
      | (?P<mark>[{}\[\],:])
      | (?P<word>[^\s{}\[\],:/"']++)
      | (?P<broken>\S.*)""",
    re.X | re.S,
)
"""Matches one token of JSON5. Only white space lies between two matches."""
_NAME = re.compile(r"(?!\d)[\w$]+")
_HEX = re.compile(r"-?0[xX][0-9a-fA-F]{1,100}")
_LOOSE_DECIMAL = re.compile(r"-?(?:\d++\.|\.\d++)(?:[eE][+-]?\d+)?")
_IN_A_STRING = re.compile(r'\\x[0-9a-fA-F]{2}|\\.|"', re.S)
_JSON5_ESCAPES = {'"': '\\"', "\\'": "'", "\\\n": "", "\\v": "\\u000b", "\\0": "\\u0000"}
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.){0,500}+"|'[^'\n]{0,500}+')[ \t]*+\."""
_DEEP_KEY = re.compile(rf"(?:^|[{{,])[ \t\[]*+(?:{_KEY_PART}){{{limits.DEPTH}}}", re.M)
_SLIPS = (
    (re.compile("[“”‘’]"), "Replace the curly quotes with straight ones."),
    (re.compile("\xa0"), "Replace the no-break space with a plain one."),
    (re.compile(r'"[A-Za-z]:\\(?!\\)'), "Write the path with / or with \\\\."),
    (re.compile(r"^[\w-]+ *= *(?!true|false)[A-Za-z]"), "Put the value in quotes."),
)


def too_deep(line: int | None = None) -> BadInput:
    return BadInput(f"it nests deeper than {limits.DEPTH}. Flatten it.", line)


def _invalid(language: str, cause: str, text: str, line: int | None) -> BadInput:
    written = "".join(text.split("\n")[line - 1 : line]) if line else ""
    advice = next((advice for slip, advice in _SLIPS if slip.search(written)), "Correct it.")
    return BadInput(f"it is not valid {language} ({cause}). {advice}", line)


def parse_json(text: str) -> Any:
    """Return the value of a JSON or JSON5 text. One that is blank, or only comments, is an empty object."""
    try:
        try:
            return json.loads(text, object_pairs_hook=_distinct_keys, strict=False)
        except json.JSONDecodeError:
            if len(text) > limits.JSON5_CHARS:
                raise
            plain = _as_plain_json(text)
            return json.loads(plain, object_pairs_hook=_distinct_keys, strict=False) if plain.strip() else {}
    except json.JSONDecodeError as error:
        raise _invalid("JSON", error.msg.removesuffix(" at"), text, error.lineno) from None
    except ValueError:
        raise _invalid("JSON", "a number is too long", text, None) from None
    except RecursionError:
        raise too_deep() from None


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise BadInput(f"it has {key[:40]!r} twice. Remove one.")
    return found


def _as_plain_json(text: str) -> str:
    """Return JSON5 as plain JSON. Each token stays on its line, so that an error's line is right.

    The json5 package is 30 times slower, and reads the path "C:\\Users" as "C:Users".
    """
    tokens: list[str] = []
    gaps, end = [""], 0
    for token in JSON_TOKEN.finditer(text):
        gaps[-1] += " " + "\n" * text.count("\n", end, token.start())
        word, end = token[0], token.start()
        if token.lastgroup == "comment":
            continue
        if word == ":" and tokens and _NAME.fullmatch(tokens[-1]):
            tokens[-1] = f'"{tokens[-1]}"'
        elif word in ("}", "]") and tokens[-1:] == [","] and tokens[-2:-1] not in (["{"], ["["]):
            tokens[-1] = ""
        elif token.lastgroup == "string":
            word = f'"{_IN_A_STRING.sub(_plain_escape, word[1:-1])}"'
        elif token.lastgroup == "word":
            word = _plain_number(word.removeprefix("+"))
        tokens.append(word)
        gaps.append("")
    return "".join(map(str.__add__, gaps, tokens))


def _plain_escape(found: re.Match[str]) -> str:
    """Any other unknown escape stays an error, as it is most often a Windows path."""
    return f"\\u00{found[0][2:]}" if len(found[0]) == 4 else _JSON5_ESCAPES.get(found[0], found[0])


def _plain_number(word: str) -> str:
    if _HEX.fullmatch(word):
        return str(int(word, 16))
    return json.dumps(float(word)) if _LOOSE_DECIMAL.fullmatch(word) else word


def parse_toml(text: str) -> dict[str, Any]:
    import tomllib

    if deep := _DEEP_KEY.search(text):  # tomllib's cost grows with the square of a key's dotted parts.
        raise too_deep(text.count("\n", 0, deep.start()) + 1)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        line = int(found[1]) if (found := re.match(r"line (\d+)", place)) else text.count("\n") + 1
        raise _invalid("TOML", cause, text, line) from None
    except RecursionError:
        raise too_deep() from None


def parse_yaml(text: str) -> Any:
    """Return the value of a YAML text. Every scalar is a string, so `1.10` and `no` stay as written."""
    import yaml

    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.DEPTH:
                raise too_deep()
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", "a bad character")
        raise _invalid("YAML", cause, text, mark.line + 1 if mark else None) from None
