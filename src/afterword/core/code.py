"""The results of the code graph, the code wiki and the mount."""

from msgspec import Struct


class Symbol(Struct, frozen=True, kw_only=True):
    id: str
    """`PATH::NAME`. A file's own id is its path."""
    name: str
    """The name, qualified by the classes that the symbol is in."""
    kind: str
    path: str
    line: int = 1
    end: int = 1
    digest: str = ""
    signature: str = ""
    doc: str = ""
    relation: str = ""
    """How the symbol relates to the one that was asked about."""
    depth: int = 0


class GraphAnswer(Struct, frozen=True):
    text: str
    symbols: list[Symbol] = []
    layers: list[list[str]] = []
    warnings: list[str] = []


class Built(Struct, frozen=True, kw_only=True):
    """The result of building the code graph."""

    files: int
    parsed: int
    """How many files were parsed, because their content had not been seen before."""
    symbols: int
    commit: str | None
    problems: list[str]


class Page(Struct, frozen=True):
    """A page of the code wiki."""

    path: str
    """The path of a file, or of a folder if it ends in a slash."""
    text: str
    has_prose: bool = False
    stale: list[str] = []
    """What has changed since the prose was written."""


class Ran(Struct, frozen=True):
    """The result of a command run in the mount."""

    output: str
    errors: list[str]
    related: str
    """Related text, which is offered when a search matched nothing."""
    changes: list[str]
