"""Files and folders that are made when they are asked for."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple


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
    found: dict[str, Node] = {}
    below: dict[str, dict[str, File]] = defaultdict(dict)
    for path, file in files.items():
        name, _, rest = path.partition("/")
        if rest:
            below[name][rest] = file
        else:
            found[name] = file
    return found | {name: Folder(partial(nested, some)) for name, some in below.items()}


def lines_of(text: str) -> list[str]:
    """Only a newline ends one."""
    return text.removesuffix("\n").split("\n") if text else []


def joined(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
