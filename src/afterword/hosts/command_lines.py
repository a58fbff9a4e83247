"""Splitting a shell command into its words, without running any of it.

The parser is lenient, as it only looks for the text that a command was given. Whatever it can't work out
stays as it was typed.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from afterword.core.text import Span

_BLANKS = re.compile(r"(?:[ \t\r]|\\\n)*+(?:#[^\n]*+)?")
_OPERATOR = re.compile(r"&&|\|\||[;|&()\n]")
_REDIRECTION = re.compile(r"\d?(?:<<<|<<-?|[<>]&|&>>?|>>|[<>])")
_PLAIN = re.compile(r"""[^ \t\r\n;|&()<>'"\\$]++""")
_IN_QUOTES = re.compile(r'[^"\\$]++')
_SINGLE = re.compile(r"'([^']*+)'?")
_ESCAPED = re.compile(r"\$'((?:[^'\\]|\\.)*+)'?", re.S)
_VARIABLE = re.compile(r"\$(\w++)|\$\{(\w++)\}")
_ASSIGNMENT = re.compile(r"(\w++)=(.*)", re.S)
_LINE = re.compile(r"[^\n]*+\n?")
_LOOKING = re.compile(
    r"ls|cat|head|tail|less|nl|wc|e?grep|rg|ag|find|fd|which|type|whereis|pwd|echo|printf|file|stat|tree"
    r"|du|df|ps|lsof|netstat|ss|printenv|diff|cmp|test|\[|sed|awk|cut|sort|uniq|jq|whoami|id|uname|date"
    r"|true|sleep|cd"
)
_LOOKING_VERB = re.compile(r"status|logs?|diff|show|list|ls|ps|inspect|info|freeze|blame|--version|--help")
_MAX_NESTING = 10
_EXPANDED_CHARS = 1_000_000
"""The most text that the variables in one line may expand to."""
_WRITING = re.compile(r"[1&]?>>?")


@dataclass(slots=True)
class SimpleCommand:
    """One program and its arguments, within a line that may hold several."""

    words: list[str] = field(default_factory=list)
    given: str | None = None
    """The command's standard input, if that is known."""
    target: str = ""
    """The file that the command's output replaces."""
    then: str = ""
    """The operator that follows the command."""
    writes: bool = False
    """Whether its output replaces a file, or is added to one."""
    spans: list[Span] = field(default_factory=list)
    """Where each of its words is."""
    inputs: list[Span] = field(default_factory=list)
    """Where its here-documents and here-strings are."""

    @property
    def printed(self) -> str | None:
        """The command's output if it only passes text on, as `echo` does, and otherwise None."""
        name, *rest = self.words or [""]
        if name == "cat" and not rest:
            return self.given
        if name == "echo":
            return _unescaped(" ".join(rest[1:])) if rest[:1] == ["-e"] else " ".join(rest)
        if name == "printf" and len(rest) == 1:
            return _unescaped(rest[0])
        if name == "printf" and rest and rest[0] in ("%s", r"%s\n", r"%s\n\n"):
            return "".join(word + _unescaped(rest[0][2:]) for word in rest[1:])
        return None


def _unescaped(text: str) -> str:
    return re.sub(r"""\\([nt'"\\])""", lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), text)


class _Scanner:
    def __init__(self, text: str) -> None:
        self._text, self._at, self._depth = text, 0, 0
        self._variables: dict[str, str] = {}
        self._room = _EXPANDED_CHARS
        self.nested: list[list[SimpleCommand]] = []
        """The commands of each substitution."""

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _peek(self) -> str:
        return self._text[self._at : self._at + 1]

    def commands(self) -> list[SimpleCommand]:
        """Read the commands up to the end of the text, or of the substitution that is being read."""
        found, brackets = [SimpleCommand()], 0
        documents: list[tuple[SimpleCommand, str, bool]] = []
        while self._take(_BLANKS) and self._peek():
            command = found[-1]
            if redirection := self._take(_REDIRECTION):
                self._take(_BLANKS)
                start, word = self._at, self._word()
                if redirection[0] in ("<<", "<<-"):
                    documents.append((command, word, self._text[start : self._at] == word))
                elif redirection[0] == "<<<":
                    command.given = word
                    command.inputs.append((start, self._at))
                elif redirection[0] == ">":
                    command.target = word
                if _WRITING.fullmatch(redirection[0]) and not word.startswith("/dev/"):
                    follows_group = not command.words and len(found) > 1 and found[-2].then == ")"
                    found[-2 if follows_group else -1].writes = True
            elif operator := self._take(_OPERATOR):
                brackets += {"(": 1, ")": -1}.get(operator[0], 0)
                if brackets < 0 and self._depth:
                    break
                if operator[0] == "\n":
                    for reader, mark, expands in documents:
                        reader.given = self._document(reader, mark, expands=expands)
                    documents.clear()
                if command.words:
                    command.then = operator[0]
                    found.append(SimpleCommand())
            else:
                start = self._at
                command.words.append(word := self._word())
                command.spans.append((start, self._at))
                if len(command.words) == 1 and (assigned := _ASSIGNMENT.match(word)):
                    self._variables[assigned[1]] = assigned[2]
        found = [command for command in found if command.words]
        for before, after in pairwise(found):
            if before.then == "|" and after.given is None:
                after.given = before.printed
        return found

    def _document(self, reader: SimpleCommand, mark: str, *, expands: bool) -> str:
        """Read a here-document, up to the line that holds only `mark`."""
        lines, start = [], self._at
        while (line := self._take(_LINE)) and line[0] and line[0].strip() != mark:
            lines.append(line[0])
        reader.inputs.append((start, start + sum(map(len, lines))))
        return re.sub(r"\\([$`\\])", r"\1", "".join(lines)) if expands else "".join(lines)

    def _word(self) -> str:
        pieces, is_quoted = [], False
        while next := self._peek():
            if next == '"':
                self._at, is_quoted = self._at + 1, not is_quoted
            elif plain := self._take(_IN_QUOTES if is_quoted else _PLAIN):
                pieces.append(plain[0])
            elif next == "\\":
                escaped = self._text[self._at + 1 : self._at + 2]
                self._at += 2
                pieces.append("\\" * (is_quoted and escaped not in '$`"\\\n') + escaped.strip("\n"))
            elif not is_quoted and (single := self._take(_SINGLE)):
                pieces.append(single[1])
            elif not is_quoted and (single := self._take(_ESCAPED)):
                pieces.append(_unescaped(single[1]))
            elif next == "$":
                pieces.append(self._expansion())
            else:
                break
        return "".join(pieces)

    def _expansion(self) -> str:
        start = self._at
        if variable := self._take(_VARIABLE):
            value = self._variables.get(variable[1] or variable[2], variable[0])
            self._room -= len(value)
            return value if self._room > 0 else variable[0]
        if not self._text.startswith("$(", start) or self._depth == _MAX_NESTING:
            self._at += 1
            return "$"
        self._at, self._depth = start + 2, self._depth + 1
        self.nested.append(inner := self.commands())
        self._depth -= 1
        printed = inner[0].printed if len(inner) == 1 else None
        return self._text[start : self._at] if printed is None else printed.rstrip("\n")


def commands_in(line: str) -> list[SimpleCommand]:
    return _Scanner(line).commands()


def every_command_in(line: str) -> list[list[SimpleCommand]]:
    """Return the line's own commands, and then those of each substitution in it."""
    scanner = _Scanner(line)
    return [scanner.commands(), *scanner.nested]


def only_looks(words: Sequence[str]) -> bool:
    """Return whether a program with these arguments only shows something, as `ls` and `git log` do."""
    return bool(_LOOKING.fullmatch(words[0]) or any(map(_LOOKING_VERB.fullmatch, words[1:3])))


def programs_in(line: str, looking: Sequence[str] = ()) -> list[SimpleCommand]:
    """Return the first command of each pipeline, unless it only looks or is one of those in `looking`."""
    every = commands_in(line)
    firsts = (each for before, each in pairwise([SimpleCommand(), *every]) if before.then != "|")
    return [each for each in firsts if not only_looks(each.words) and each.words[0] not in looking]
