"""What is reported of code."""

from msgspec import Struct


class Symbol(Struct, frozen=True, kw_only=True):
    id: str
    """`PATH::NAME`. A file's own id is its path."""
    name: str
    """With the classes that it is in."""
    kind: str
    path: str
    line: int = 1
    end: int = 1
    digest: str = ""
    signature: str = ""
    doc: str = ""
    relation: str = ""
    """To what was asked about."""
    depth: int = 0


class GraphAnswer(Struct, frozen=True):
    text: str
    symbols: list[Symbol] = []
    layers: list[list[str]] = []
    warnings: list[str] = []


class Built(Struct, frozen=True, kw_only=True):
    files: int
    parsed: int
    """Those whose content had not been seen before."""
    symbols: int
    commit: str | None
    problems: list[str]


class Page(Struct, frozen=True):
    path: str
    """Of a file or, ending in a slash, a folder."""
    text: str
    has_prose: bool = False
    stale: list[str] = []
    """What has changed since the prose was written."""


class Ran(Struct, frozen=True):
    """A command in the mount."""

    output: str
    errors: list[str]
    related: str
    """Offered when a search matched nothing."""
    changes: list[str]
