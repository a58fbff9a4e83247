"""Files and folders that are made when they are asked for, and one command's way through them."""

import posixpath
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property, partial
from getopt import GetoptError, gnu_getopt
from glob import escape
from typing import NamedTuple

from afterword.model.errors import AfterwordError
from afterword.mount.shell import Unsupported, Word


class File(NamedTuple):
    read: Callable[[], str]
    id: str = ""
    """Of the memory that it shows."""
    stored: Callable[[], bytes] | None = None
    """Bytes that are quicker to get, and that hold each word of it."""
    body: Callable[[], str] | None = None
    """A memory's text as it is kept, with nothing escaped."""


@dataclass
class Folder:
    make: Callable[[], dict[str, "File | Folder"]] = dict
    anything: Callable[[str], str] | None = None
    """If any path below it is a file: that file's text."""
    is_walked: bool = True
    """Whether a recursive command that starts above it goes in."""

    @cached_property
    def entries(self) -> dict[str, "File | Folder"]:
        return dict(sorted(self.make().items()))


Node = File | Folder


def nested(files: dict[str, File]) -> dict[str, Node]:
    """Files by their paths, as folders."""
    below, found = dict[str, dict[str, File]](), dict[str, Node]()
    for path, file in files.items():
        name, _, rest = path.partition("/")
        if rest:
            below.setdefault(name, {})[rest] = file
        else:
            found[name] = file
    return found | {name: Folder(partial(nested, some)) for name, some in below.items()}


class Change(NamedTuple):
    verb: str
    """`write`, `move` or `forget`."""
    id: str = ""
    kind: str = ""
    name: str = ""
    status: str = ""
    text: str = ""
    fields: tuple[tuple[str, str], ...] = ()


class Failed(Exception):
    """A command can't go on. Its message is worded as that program's would be."""


class Outdated(Exception):
    """A command needs a path that its line has changed, which is only planned so far."""


class Result(NamedTuple):
    output: str = ""
    status: int = 0


Flags = list[tuple[str, str]]


def options(arguments: Sequence[str], short: str, long: dict[str, str]) -> tuple[Flags, list[str]]:
    """`long` gives the letter that each long flag stands for, or nothing if it keeps its name."""
    try:
        found, rest = gnu_getopt(list(arguments), short, list(long))
    except GetoptError as error:
        known = " ".join(f"-{letter}" for letter in short if letter != ":")
        raise Failed(f"{error.msg}. In the mount it takes: {known}") from None
    letters = {f"--{name.rstrip('=')}": letter for name, letter in long.items()}
    return [(letters.get(name) or name.lstrip("-"), value) for name, value in found], rest


def number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise Failed(f"invalid number: {text!r}")
    return int(text)


def lines_of(text: str) -> list[str]:
    """Only a newline ends one."""
    return text.removesuffix("\n").split("\n") if text else []


def joined(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


@dataclass
class Run:
    root: Folder
    places: Sequence[str]
    """The absolute paths at which the root is found."""
    cwd: str
    until: float
    errors: list[str] = field(default_factory=list)
    opened: list[str] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    """They are only planned here."""
    changed: list[list[str]] = field(default_factory=list)
    """The parts of each path that they touch."""
    missed: str = ""
    """What a search looked for in vain."""
    program: str = ""

    def complain(self, message: str) -> None:
        self.errors.append(f"{self.program}: {message}")

    def time_left(self) -> float:
        if (left := self.until - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def parts(self, path: str) -> list[str]:
        whole = posixpath.normpath(posixpath.join(self.cwd, path))
        for place in self.places:
            if path and f"{whole}/".startswith(f"{place}/"):
                return list(filter(None, whole[len(place) :].split("/")))
        raise Unsupported(f"{path[:80]!r} is outside the mount")

    def find(self, path: str) -> Node | None:
        parts = self.parts(path)
        if any(each[: len(parts)] == parts for each in self.changed):
            raise Outdated(path)
        return self.as_it_was(path)

    def as_it_was(self, path: str) -> Node | None:
        node: Node | None = self.root
        for depth, name in enumerate(parts := self.parts(path)):
            if not isinstance(node, Folder):
                return None
            if node.anything:
                return File(partial(node.anything, "/".join(parts[depth:])))
            node = node.entries.get(name)
        return None if isinstance(node, File) and path.endswith("/") else node

    def each(self, paths: Sequence[str], given: str | None = None) -> Iterator[tuple[str, Node]]:
        """`given` is what `-` stands for."""
        for path in paths:
            if path == "-" and given is not None:
                yield "(standard input)", File(partial(str, given))
            elif node := self.find(path):
                yield path, node
            else:
                self.complain(f"{path}: No such file or directory")

    def read(self, file: File) -> str:
        self.time_left()
        try:
            return file.read()
        except Unsupported:
            raise
        except AfterwordError as error:
            raise Failed(str(error)) from None

    def walk(
        self, path: str, node: Node, enters: Callable[[str, int], bool], depth: int = 0
    ) -> Iterator[tuple[str, Node, int]]:
        yield path, node, depth
        if isinstance(node, Folder) and (node.is_walked or not depth) and enters(path, depth):
            for name, below in node.entries.items():
                yield from self.walk(posixpath.join(path, name), below, enters, depth + 1)

    def expand(self, word: Word) -> list[str]:
        """A pattern that matches nothing in the mount stays as it is, as in bash."""
        if not word.is_glob:
            return [word.text]
        pairs = list(zip(word.text.split("/"), word.pattern.split("/"), strict=True))
        first = next(place for place, (text, pattern) in enumerate(pairs) if pattern != escape(text))
        found = ["".join(f"{text}/" for text, _ in pairs[:first])]
        try:
            for _, pattern in pairs[first:]:
                folders = [
                    (path, node) for path in found if isinstance(node := self.find(path or "."), Folder)
                ]
                found = [
                    posixpath.join(path, name)
                    for path, node in folders
                    for name in (node.entries if pattern else [""])
                    if fnmatchcase(name, pattern)
                ]
        except Unsupported:
            return [word.text]
        return found or [word.text]
