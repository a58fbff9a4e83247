"""Parsing the small part of the shell's language that the mount takes."""

import itertools
import re
from dataclasses import dataclass, field
from glob import escape
from typing import NamedTuple

from afterword.core.errors import AfterwordError

_MOST_CHARS = 200_000
_MOST_WORDS = 5000
_OPERATOR = re.compile(r"2>&1|2> ?/dev/null|&&|\|\||<<-?(?!<)|>>|[|;\n>]")
_PLAIN = re.compile(r"""[^\s|&;<>()'"\\$`]+""")
_HOME = re.compile(r"\$(?:HOME\b|\{HOME\})")
_EXPANDS = re.compile(r"`|\$[\w({\[@*#?$!-]")
_BRACES = re.compile(r"\{[^{}]*\}")
_JOINS = ("&&", "||", ";", "\n")


class Unsupported(AfterwordError):
    """The mount can't run the whole command line, so the line is left to the host."""


@dataclass(slots=True)
class Word:
    text: str = ""
    pattern: str = ""
    """The text as a glob, with its quoted parts escaped."""
    is_glob: bool = False
    is_quoted: bool = False

    def add(self, text: str, *, quoted: bool) -> None:
        self.text += text
        self.pattern += escape(text) if quoted else text
        self.is_glob |= not quoted and escape(text) != text
        self.is_quoted |= quoted


@dataclass(slots=True)
class Command:
    words: list[Word] = field(default_factory=list)
    here_document: str | None = None
    """The text of the command's here-document, if it has one."""
    target: Word | None = None
    """The path that the output is redirected to."""
    appends: bool = False
    is_quiet: bool = False
    """Whether errors are sent to /dev/null."""


class Pipeline(NamedTuple):
    operator: str
    """The operator that comes before the pipeline, such as `&&`."""
    commands: list[Command]


Script = list[Pipeline]


class _Scanner:
    def __init__(self, text: str, home: str) -> None:
        self.text, self.home = text, home
        self.at = 0

    def take(self, pattern: re.Pattern[str]) -> str:
        """Consume and return the text that a pattern matches here, or return an empty string."""
        if not (found := pattern.match(self.text, self.at)):
            return ""
        self.at = found.end()
        return found[0]

    def has_more(self) -> bool:
        """Skip any blanks and comment, and return whether text is left."""
        self.take(re.compile(r"(?:[ \t\r]|\\\n)*(?:#[^\n]*)?"))
        return self.at < len(self.text)

    def word(self) -> Word:
        self.has_more()
        word, start = Word(), self.at
        if self.take(re.compile(r"~(?=/|\s|$)")):
            word.add(self.home, quoted=True)
        while self.at < len(self.text) and self.text[self.at] not in " \t\r\n|&;<>()":
            if plain := self.take(_PLAIN):
                if any("," in each or ".." in each for each in _BRACES.findall(plain)):
                    raise Unsupported("braces are not expanded")
                word.add(plain, quoted=False)
            elif quoted := self.take(re.compile(r"'[^']*'")):
                word.add(quoted[1:-1], quoted=True)
            elif self.take(re.compile('"')):
                word.add(self.expanded('"'), quoted=True)
            elif escaped := self.take(re.compile(r"\\.", re.S)):
                word.add(escaped[1].strip("\n"), quoted=True)
            elif self.text[self.at] == "$" and self.text[self.at + 1 : self.at + 2] not in ("'", '"'):
                word.add(self.dollar(), quoted=True)
            else:
                raise Unsupported("it has a substitution, or a quote that is not closed")
        if self.at == start:
            raise Unsupported(f"{self.text[start : start + 2]!r} is not understood here")
        return word

    def dollar(self) -> str:
        """Consume a `$` or `$HOME`, and return what it stands for. Any other substitution is refused."""
        if self.take(_HOME):
            return self.home
        if _EXPANDS.match(self.text, self.at):
            raise Unsupported("it has a substitution")
        self.at += 1
        return "$"

    def expanded(self, end: str) -> str:
        """Read and expand the text up to the closing quote `end`, or all the rest if `end` is empty."""
        pieces = []
        while self.at < len(self.text) and self.text[self.at] != end:
            if escaped := self.take(re.compile(rf"\\[$`\\\n{end}]")):
                pieces.append(escaped[1].strip("\n"))
            else:
                pieces.append(self.take(re.compile(rf"[^$`\\{end}]+|\\")) or self.dollar())
        if end and not self.take(re.compile(end)):
            raise Unsupported("a quote is not closed")
        return "".join(pieces)

    def here_document(self, mark: Word, *, tabs: bool) -> str:
        indent = r"\t*" if tabs else ""
        end = re.compile(rf"^{indent}{re.escape(mark.text)}$\n?", re.M).search(self.text, self.at)
        if not end:
            raise Unsupported("a here-document is not closed")
        body = re.sub(rf"(?m)^{indent}", "", self.text[self.at : end.start()])
        self.at = end.end()
        return body if mark.is_quoted else _Scanner(body, self.home).expanded("")


def parse(text: str, home: str) -> Script:
    """Parse a command line. `~` and `$HOME` stand for `home`, and nothing else is expanded."""
    if len(text) > _MOST_CHARS:
        raise Unsupported(f"it is over {_MOST_CHARS:,} characters")
    scanner = _Scanner(text, home)
    script = [Pipeline(";", [Command()])]
    documents: list[tuple[Command, Word, bool]] = []
    for count in itertools.count():
        if not scanner.has_more():
            break
        if count == _MOST_WORDS:
            raise Unsupported(f"it is over {_MOST_WORDS:,} words")
        command = script[-1].commands[-1]
        operator = scanner.take(_OPERATOR)
        if not operator:
            command.words.append(scanner.word())
            if command.words[-1].text.isdigit() and text[scanner.at : scanner.at + 1] == ">":
                raise Unsupported("only standard output can be redirected")
        elif operator.startswith("2"):
            command.is_quiet = "null" in operator
        elif operator.startswith(">"):
            if command.target:
                raise Unsupported("its output is redirected twice")
            command.target, command.appends = scanner.word(), operator == ">>"
        elif operator.startswith("<"):
            documents.append((command, scanner.word(), operator == "<<-"))
        else:
            while operator == "\n" and documents:
                reader, mark, tabs = documents.pop(0)
                reader.here_document = scanner.here_document(mark, tabs=tabs)
            if command.words and operator in _JOINS:
                script.append(Pipeline(operator, [Command()]))
            elif command.words:
                script[-1].commands.append(Command())
            elif operator != "\n":
                raise Unsupported(f"a command is missing before {operator}")
    if script[-1].operator in (";", "\n") and script[-1].commands == [Command()]:
        script.pop()
    if documents or not script or not script[-1].commands[-1].words:
        raise Unsupported("it is not finished")
    return script
