"""Parsing JSON, TOML and YAML. A text that does not parse raises a `BadInput` that says where and why."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from afterword.core import limits
from afterword.core.errors import BadInput

JSON_TOKEN = re.compile(
    r"""(?P<comment>//[^\n\u2028\u2029]*+|/\*.*?\*/)
      | (?P<string>"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')
      | (?P<mark>[{}\[\],:])
      | (?P<word>[^\s\ufeff{}\[\],:/"']++)
      | (?P<broken>\S.*)""",
    re.X | re.S,
)
"""Matches one token of JSON5. Only white space lies between two matches."""
_KNOWN_ESCAPES = re.compile(r"""(?:[^\\]++|\\["'\\/bfnrtuvx0\n])*+""")
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.){0,500}+"|'[^'\n]{0,500}+')[ \t]*+\."""
_DEEP_KEY = re.compile(rf"(?:^|[{{,])[ \t\[]*+(?:{_KEY_PART}){{{limits.DEPTH}}}", re.M)
_COMMON_MISTAKES = (
    (re.compile("[“”‘’]"), "Replace the curly quotes with straight ones."),
    (re.compile("\xa0"), "Replace the no-break space with a plain one."),
    (re.compile(r'"[A-Za-z]:\\(?!\\)'), "Write the path with / or with \\\\."),
    (re.compile(r"^[\w-]+ *= *(?!true|false)[A-Za-z]"), "Put the value in quotes."),
)


def too_deep(line: int | None = None) -> BadInput:
    return BadInput(f"it nests deeper than {limits.DEPTH}. Flatten it.", line)


def _invalid(language: str, cause: str, text: str, line: int | None, advice: str = "Correct it.") -> BadInput:
    """Return the error for a text that does not parse. A common mistake on its line gets its own advice."""
    written = "".join(text.split("\n")[line - 1 : line]) if line else ""
    advice = next((fix for mistake, fix in _COMMON_MISTAKES if mistake.search(written)), advice)
    return BadInput(f"it is not valid {language} ({cause}). {advice}", line)


def parse_json(text: str, json5_limit: int = limits.JSON5_CHARS) -> Any:
    """Return the value of a JSON text. The json5 package is slow, so only a short text may be JSON5."""
    try:
        try:
            return json.loads(text, object_pairs_hook=_distinct_keys, strict=False)
        except json.JSONDecodeError as error:
            if len(text) <= json5_limit:
                return _parse_json5(text, error)
            cause = f"{error.msg.removesuffix(' at')}; JSON5 is read only up to {json5_limit:,} characters"
            raise _invalid("JSON", cause, text, error.lineno) from None
    except json.JSONDecodeError as error:
        raise _invalid("JSON", error.msg.removesuffix(" at"), text, error.lineno) from None
    except ValueError:
        raise _invalid("JSON", "a number is too long", text, None) from None
    except RecursionError:
        raise too_deep() from None


def _parse_json5(text: str, json_error: json.JSONDecodeError) -> Any:
    """Return the value of a JSON5 text. One that is blank, or has only comments, is an empty object."""
    import json5

    if not (tokens := [token for token in JSON_TOKEN.finditer(text) if token.lastgroup != "comment"]):
        return {}
    for token in tokens:
        # JSON5 drops the backslash of an unknown escape, and so would read "C:\Users" as "C:Users".
        if token.lastgroup == "string" and not _KNOWN_ESCAPES.fullmatch(token[0]):
            raise json.JSONDecodeError("Invalid \\escape", text, token.start())
        if token.lastgroup == "broken":
            raise json.JSONDecodeError("Unterminated string or comment", text, token.start())
    value, error, position = json5.parse(text, object_pairs_hook=_distinct_keys, strict=False)
    if not error:
        return json.loads(json.dumps(value))  # This joins the surrogate pairs that json5 leaves in halves.
    if position <= json_error.pos:
        raise json_error
    cause, line = error.partition(" ")[2], text.count("\n", 0, position) + 1
    raise _invalid("JSON", cause, text, line, "Look for a missing ',' or bracket.")


def _distinct_keys(members: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    pairs = list(members)
    if len(found := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise BadInput(f"it has {key[:40]!r} twice. Remove one.")
    return found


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
