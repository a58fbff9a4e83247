"""Globs, and grep's regular expressions in the syntax of the `regex` package, which takes a time limit."""

import re
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from math import prod
from typing import Literal, NamedTuple

import regex

from afterword.mount.tree import Failed

Syntax = Literal["basic", "extended", "fixed", "perl"]
_LARGEST = 20_000
"""A repeat is compiled by writing it out, so `a{999}{999}{999}` would take all the memory."""
_ESCAPES = {
    "<": r"\m",
    ">": r"\M",
    "`": "^",
    "'": "$",
    **{letter: f"\\{letter}" for letter in "bBwWsS123456789"},
}
_CLASSES = (
    "alpha",
    "digit",
    "alnum",
    "upper",
    "lower",
    "space",
    "blank",
    "punct",
    "print",
    "graph",
    "cntrl",
    "xdigit",
)
_BRACKET = re.compile(r"\[(\^?+)(\]?+(?:\[:\w*:\]|[^\]])*+)\]")
_MEMBER = re.compile(r"\[:(\w*):\]|(.)(?:-(.))?", re.S)
_BRACES = re.compile(r"\{([^{}]*)\}")
_MOST_GLOBS = 64
_TOKEN = re.compile(r"\\.|.", re.S)
_UNLIKE_EXTENDED = re.compile(r"\(\?|\[|\\[^bBdDsSwW\W]")


class _Piece(NamedTuple):
    source: str
    size: int = 1
    letter: str = " "
    """The letter or digit that it must match, if it is just that."""


class Pattern(NamedTuple):
    compiled: "regex.Pattern[str]"
    words: list[str]
    """One of these is in every line that matches; empty if no such words are known."""


def _bracket(negation: str, inside: str) -> str:
    members = []
    for name, first, last in _MEMBER.findall(inside):
        if not first and name not in _CLASSES:
            raise Failed("Invalid character class name")
        members.append(f"[:{name}:]" if name else "-".join(f"\\U{ord(each):08x}" for each in first + last))
    return f"[{negation}{''.join(members)}]"


class _Translation:
    def __init__(self, text: str, *, basic: bool) -> None:
        self.text, self.basic, self.at = text, basic, 0
        self._interval = re.compile(r"(\d*)(,?)(\d*)" + (r"\\\}" if basic else r"\}"))

    def _operator(self, token: str) -> str:
        """What is an operator in one syntax is so with a backslash in the other."""
        if token[-1] in "(){|+?" and (len(token) == 2) == self.basic:
            return token[-1]
        return token if token in ("*", "^", "$", ".", "[") else ""

    def branches(self, depth: int = 0) -> list[list[_Piece]]:
        found: list[list[_Piece]] = [[]]
        while token := _TOKEN.match(self.text, self.at):
            self.at, operator, pieces = token.end(), self._operator(token[0]), found[-1]
            if operator == ")" and depth:
                return found
            if operator == "|":
                found.append([])
            elif operator and operator in "*+?{":
                self._repeat(operator, pieces)
            else:
                pieces.append(self._atom(token[0], operator, pieces, depth))
        if depth:
            raise Failed("Unmatched ( or \\(")
        return found

    def _atom(self, token: str, operator: str, before: list[_Piece], depth: int) -> _Piece:
        if operator == "(":
            inner = _either(self.branches(depth + 1))
            return _Piece(f"({inner.source})", inner.size)
        if operator == "[":
            if not (found := _BRACKET.match(self.text, self.at - 1)) or not found[2]:
                raise Failed("Unmatched [")
            self.at = found.end()
            return _Piece(_bracket(found[1], found[2]))
        if token == "\\" or (operator == ")" and self.basic):
            raise Failed("Trailing backslash" if token == "\\" else "Unmatched ) or \\)")
        is_last = self.text[self.at : self.at + 2] in ("", "\\)", "\\|")
        if (
            operator == "."
            or (operator == "^" and not (self.basic and before))
            or (operator == "$" and (is_last or not self.basic))
        ):
            return _Piece(operator)
        if len(token) == 2 and token[1] in _ESCAPES:
            return _Piece(_ESCAPES[token[1]])
        return _Piece(
            regex.escape(token[-1]),
            1,
            token if token.isascii() and (token.isalnum() or token == "_") else " ",
        )

    def _repeat(self, operator: str, pieces: list[_Piece]) -> None:
        interval, times = self._interval.match(self.text, self.at) if operator == "{" else None, 1
        is_first = not pieces or (self.basic and pieces == [_Piece("^")])
        if (is_first and self.basic) or (
            operator == "{" and not self.basic and not (interval and "".join(interval.groups()))
        ):
            pieces.append(_Piece(regex.escape(operator)))
            return
        if operator == "{":
            if not interval or not "".join(interval.groups()) or len(interval[0]) > 20:
                raise Failed("Invalid content of \\{\\}")
            least, comma, most = interval.groups()
            self.at, operator, times = (
                interval.end(),
                f"{{{least or 0}{comma}{most}}}",
                int(most or least or 1),
            )
        if not is_first:
            last = pieces.pop()
            pieces.append(
                _Piece(
                    f"(?:{last.source}){operator}", (last.size + 1) * max(times, 1) * (1 + (operator == "+"))
                )
            )


def _either(branches: Sequence[Sequence[_Piece]]) -> _Piece:
    source = "|".join("".join(piece.source for piece in pieces) for pieces in branches)
    return _Piece(source, sum(piece.size for pieces in branches for piece in pieces))


def _translated(text: str, syntax: Syntax) -> tuple[_Piece, list[str]]:
    """With the longest word that each branch must have."""
    if syntax == "fixed":
        return _Piece(regex.escape(text)), [max(re.findall(r"\w+", text, re.A), key=len, default="")]
    if syntax == "perl":
        size, words = (
            prod(int(each[-9:]) + 1 for each in re.findall(r"(\d+),?\}", text)) * 2 ** text.count(")+"),
            [""],
        )
        with suppress(Failed):
            piece, found = _translated(text, "extended")
            size, words = piece.size, words if _UNLIKE_EXTENDED.search(text) else found
        return _Piece(text, size), words
    branches = _Translation(text, basic=syntax == "basic").branches()
    runs = ("".join(piece.letter for piece in pieces).split() for pieces in branches)
    return _either(branches), [max(some, key=len, default="") for some in runs]


def compile(texts: Sequence[str], syntax: Syntax, *, ignore_case: bool, whole: str) -> Pattern:
    """`whole` is "word", "line" or nothing."""
    try:
        parts = [_translated(line, syntax) for text in texts for line in text.split("\n")]
        either = _either([[piece] for piece, _ in parts])
        if either.size > _LARGEST:
            raise Failed("Regular expression too big")
        # A branch reset, so that each pattern numbers its own groups.
        each = "(?|{})".format("|".join(f"(?:{piece.source})" for piece, _ in parts))
        source = {"word": r"(?<!\w)(?:{})(?!\w)", "line": "^(?:{})$", "": "{}"}[whole].format(
            each if len(parts) > 1 else either.source
        )
        compiled = regex.compile(source, regex.I * ignore_case | regex.POSIX * (syntax != "perl"))
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        raise Failed(f"Invalid regular expression ({error})") from None
    words = [word.lower() if ignore_case else word for _, some in parts for word in some]
    return Pattern(compiled, words if min(map(len, words)) > 2 else [])


def is_globbed(path: str, glob: str) -> bool:
    """`*` stays within a folder, `**` crosses any number, and `{a,b}` is either."""
    globs = [glob]
    while len(globs) < _MOST_GLOBS and any(map(_BRACES.search, globs)):
        split = (_BRACES.split(each, maxsplit=1) for each in globs)
        globs = [
            head + each + "".join(rest[1:]) for head, *rest in split for each in (rest or [""])[0].split(",")
        ]
    return any(_fits(path.split("/"), each.removeprefix("./").split("/")) for each in globs)


def _fits(names: Sequence[str], globs: Sequence[str]) -> bool:
    reached = {0}
    for glob in globs:
        if glob == "**" and reached:
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and fnmatchcase(names[at], glob)}
    return len(names) in reached
