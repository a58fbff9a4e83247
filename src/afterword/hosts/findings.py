"""What a linter or a compiler reported in a command's output, and the class of each error.

An error's class is its rule or code. If it has none, the class is its message with the names taken out.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

SOURCE = r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|c|cc|cpp|h|php|swift|vue|sql|ya?ml|json|toml|css|sh)"
_PATH = rf"(?<![\w./@\\-])(?P<file>[\w./@\\-]+{SOURCE})\b"
_LOCATED = re.compile(rf"{_PATH}(?::\d+|\(\d+,\d+\))(?P<column>:\d+)?:? (?P<message>.+)")
_ONLY_A_PLACE = re.compile(rf"(?:--> |In )?{_PATH}(?:[: ](?:line )?[\d:]+)?")
_RULES = [
    re.compile(pattern)
    for pattern in (
        r"\berror ((?:TS|CS)\d{4})\b",  # tsc and C#
        r"^error\[(E\d{4})\]",  # rustc
        r"^= note: `(?:#\[deny\(|-D )(clippy::[\w-]+)",
        r"\.go:\d+(?::\d+)?: .* \((?!typecheck)([a-z][a-z0-9]{2,})\)$",  # golangci-lint
        r"(?:^|\.pyi?:\d+:\d+: )([A-Z]{1,4}\d{3,4}):? \S",  # Ruff, Flake8 and Pylint
        r"\berror: .* \[(?:-Werror[=,])?([a-zA-Z-][\w.-]+)\]$",  # mypy, GCC and Clang
        r"^\d+:\d+ +error +.*  ([@\w/-]+)$",  # ESLint
        r"\S (lint/\w+/\w+|assist/\w+/\w+|format|organizeImports) (?: *FIXABLE +)?━",  # Biome
        r"\^-*\^? (SC\d{4})\b",  # ShellCheck
        r"\.rb:\d+:\d+: [CWEF]: (?:\[\w+\] )?(\w+/\w+):",  # RuboCop
    )
]
_NAMES = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|\S*(?:[/\\_\d]|\w\.\w|[a-z][A-Z])\S*""")
_CLASS_CHARS = 80
_NEAR = 30
"""How many lines above a rule its file may be named."""
_LINES = 3000


class Finding(NamedTuple):
    error_class: str
    file: str
    numbers: tuple[int, ...]
    """The index of the finding's line, and that of the line which names its file, if that is another."""


def without_names(message: str) -> str:
    """Return the class of an error that has no rule or code. It has a space, which no rule has."""
    return " ".join(_NAMES.sub("…", message).split())[:_CLASS_CHARS] + " "


def is_rule(error_class: str) -> bool:
    return " " not in error_class


def _place(lines: Sequence[str], number: int) -> tuple[str, tuple[int, ...]]:
    """Return the file of the rule on this line. Some tools name it on the next line, and some above."""
    if own := re.search(_PATH, lines[number]):
        return own["file"], (number,)
    below = [number + 1] if "".join(lines[number + 1 : number + 2]).startswith("--> ") else []
    for near in (*below, *range(number - 1, max(number - _NEAR, -1), -1)):
        if found := _ONLY_A_PLACE.fullmatch(lines[near]):
            return found["file"], (number, near)
    return "", (number,)


def findings_in(lines: Sequence[str]) -> Iterator[Finding]:
    """Yield each error that has a rule, or that a compiler placed at a line and column of a file."""
    for number, line in enumerate(lines[:_LINES]):
        if rule := next(filter(None, (pattern.search(line) for pattern in _RULES)), None):
            yield Finding(rule[1], *_place(lines, number))
        elif (found := _LOCATED.match(line)) and found["column"] and "warning" not in found["message"]:
            yield Finding(without_names(found["message"]), found["file"], (number,))
