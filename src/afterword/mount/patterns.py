"""Translating grep's regular expressions for the `regex` package, whose matching takes a time limit."""

import re
from collections.abc import Sequence
from contextlib import suppress
from math import prod
from typing import Literal, NamedTuple

import regex

from afterword.mount.process import Failed

Syntax = Literal["basic", "extended", "fixed", "perl"]
_LARGEST = 20_000
"""The largest size of a pattern with its repeats written out.

Compiling writes them out, so `a{999}{999}{999}` would take all the memory.
"""
_ESCAPES = {
    "<": r"\m",
    ">": r"\M",
    "`": "^",
    "'": "$",
    **{letter: f"\\{letter}" for letter in "bBwWsS123456789"},
}
_CLASS = re.compile("alpha|digit|alnum|upper|lower|space|blank|punct|print|graph|cntrl|xdigit")
_BRACKET = re.compile(r"\[(\^?+)(\]?+(?:\[:\w*:\]|[^\]])*+)\]")
_MEMBER = re.compile(r"\[:(\w*):\]|(.)(?:-(.))?", re.S)
_TOKEN = re.compile(r"\\.|.", re.S)
_LITERALS = re.compile(r"\w+", re.A)
_WHOLE = {"word": r"(?<!\w)(?:{})(?!\w)", "line": "^(?:{})$", "": "{}"}
_HIDES_REPEATS = re.compile(r"\(\?(?:#|\w*x)|\\\]")
"""A comment, free spacing or an escaped bracket.

Any of these could hide a repeat when a Perl pattern is read as an extended one.
"""
_UNLIKE_EXTENDED = re.compile(r"\(\?|\[|\\[^bBdDsSwW\W]")


class _Piece(NamedTuple):
    """A translated part of a pattern, and its size with its repeats written out."""

    source: str
    size: int = 1
    letter: str = " "
    """The letter or digit that the piece matches if it is a plain literal, and otherwise a space."""


class Pattern(NamedTuple):
    compiled: "regex.Pattern[str]"
    words: list[str]
    """Every matching line has one of these words. The list is empty if no such words are known."""


def _bracket(negation: str, inside: str) -> str:
    members = []
    for name, first, last in _MEMBER.findall(inside):
        if not first and not _CLASS.fullmatch(name):
            raise Failed("Invalid character class name")
        members.append(f"[:{name}:]" if name else "-".join(f"\\U{ord(each):08x}" for each in first + last))
    return f"[{negation}{''.join(members)}]"


class _Translation:
    """A parser that translates one basic or extended POSIX pattern."""

    def __init__(self, text: str, *, basic: bool) -> None:
        self.text, self.basic = text, basic
        self.at = 0
        self._interval = re.compile(r"(\d*)(,?)(\d*)" + (r"\\\}" if basic else r"\}"))

    def _operator(self, token: str) -> str:
        """Return the operator that a token stands for, or an empty string if it is none.

        Brackets, `{`, `|`, `+` and `?` are operators with a backslash in the basic syntax, and without one in
        the extended.
        """
        if token[-1] in "(){|+?" and (len(token) == 2) == self.basic:
            return token[-1]
        return token if token in ("*", "^", "$", ".", "[") else ""

    def branches(self, depth: int = 0) -> list[list[_Piece]]:
        """Read to the end of the pattern or group, and return the pieces of each alternative."""
        found: list[list[_Piece]] = [[]]
        while token := _TOKEN.match(self.text, self.at):
            self.at = token.end()
            operator, pieces = self._operator(token[0]), found[-1]
            if operator == ")" and depth:
                return found
            if operator == "|":
                found.append([])
            elif operator in ("*", "+", "?", "{"):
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
        if token == "\\":
            raise Failed("Trailing backslash")
        if operator == ")" and self.basic:
            raise Failed("Unmatched ) or \\)")
        if operator == "." or self._is_anchor(operator, is_first=not before):
            return _Piece(operator)
        if len(token) == 2 and token[1] in _ESCAPES:
            return _Piece(_ESCAPES[token[1]])
        return _Piece(regex.escape(token[-1]), letter=token if _LITERALS.fullmatch(token) else " ")

    def _is_anchor(self, operator: str, *, is_first: bool) -> bool:
        """Return whether `^` or `$` is an anchor here.

        In the basic syntax, it is one only at the start or the end of a branch.
        """
        if not self.basic:
            return operator in ("^", "$")
        is_last = self.text[self.at : self.at + 2] in ("", "\\)", "\\|")
        return (operator == "^" and is_first) or (operator == "$" and is_last)

    def _repeat(self, operator: str, pieces: list[_Piece]) -> None:
        interval = self._interval.match(self.text, self.at) if operator == "{" else None
        if interval and not any(interval.groups()):
            interval = None
        is_first = not pieces or (self.basic and pieces == [_Piece("^")])
        is_literal = is_first if self.basic else operator == "{" and not interval
        if is_literal:
            pieces.append(_Piece(regex.escape(operator)))
            return
        copies = 2 if operator == "+" else 1
        if operator == "{":
            if not interval or len(interval[0]) > 20:
                raise Failed("Invalid content of \\{\\}")
            self.at = interval.end()
            least, comma, most = interval.groups()
            operator = f"{{{least or 0}{comma}{most}}}"
            copies = max(int(most or least or 1), 1)
        if not is_first:
            last = pieces.pop()
            pieces.append(_Piece(f"(?:{last.source}){operator}", (last.size + 1) * copies))


def _either(branches: Sequence[Sequence[_Piece]]) -> _Piece:
    source = "|".join("".join(piece.source for piece in pieces) for pieces in branches)
    return _Piece(source, sum(piece.size for pieces in branches for piece in pieces))


def _perl(text: str) -> tuple[_Piece, list[str]]:
    """Return a Perl pattern, which needs no translation, and the words that it requires.

    If the pattern can be read as an extended one, that reading gives its size and its words.
    """
    if not _HIDES_REPEATS.search(text):
        with suppress(Failed):
            piece, words = _translated(text, "extended")
            return _Piece(text, piece.size), [""] if _UNLIKE_EXTENDED.search(text) else words
    counts = re.findall(r"(\d{1,9}),?\}", "".join(text.split()))
    return _Piece(text, prod(int(each) + 1 for each in counts) * 2 ** text.count(")+")), [""]


def _translated(text: str, syntax: Syntax) -> tuple[_Piece, list[str]]:
    """Return a translated pattern, and the longest word that each of its branches requires."""
    if syntax == "fixed":
        return _Piece(regex.escape(text)), [max(_LITERALS.findall(text), key=len, default="")]
    if syntax == "perl":
        return _perl(text)
    branches = _Translation(text, basic=syntax == "basic").branches()
    runs = ("".join(piece.letter for piece in pieces).split() for pieces in branches)
    return _either(branches), [max(some, key=len, default="") for some in runs]


def _any_of(pieces: Sequence[_Piece]) -> str:
    if sum(piece.size for piece in pieces) > _LARGEST:
        raise Failed("Regular expression too big")
    if len(pieces) == 1:
        return pieces[0].source
    # A branch reset, so that each pattern numbers its own groups.
    return "(?|" + "|".join(f"(?:{piece.source})" for piece in pieces) + ")"


def compile(texts: Sequence[str], syntax: Syntax, *, ignore_case: bool, whole: str) -> Pattern:
    """Compile a pattern that matches any of `texts`. `whole` is "word" for -w, "line" for -x, or empty."""
    if sum(map(len, texts)) > _LARGEST:
        raise Failed("Regular expression too big")
    flags = (regex.I if ignore_case else 0) | (0 if syntax == "perl" else regex.POSIX)
    try:
        parts = [_translated(line, syntax) for text in texts for line in text.split("\n")]
        compiled = regex.compile(_WHOLE[whole].format(_any_of([piece for piece, _ in parts])), flags)
    except (regex.error, RecursionError, OverflowError, KeyError, ValueError) as error:
        raise Failed(f"Invalid regular expression ({error})") from None
    words = [word.lower() if ignore_case else word for _, some in parts for word in some]
    return Pattern(compiled, words if min(map(len, words)) > 2 else [])
