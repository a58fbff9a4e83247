"""Files and folders that are made when they are asked for."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple


class File(NamedTuple):
    read: Callable[[], str]
    id: str = ""
    """The id of the memory that the file shows, if it shows one."""
    stored: Callable[[], bytes] | None = None
    """Returns bytes that are quicker to get than the text, and that contain every word of it."""
    body: Callable[[], str] | None = None
    """Returns a memory's text as it is stored, with nothing escaped."""
    time: float = 0
    """The Unix time at which a memory was recorded, or a session last grew."""


@dataclass
class Folder:
    make: Callable[[], dict[str, "File | Folder"]] = dict
    anything: Callable[[str], str] | None = None
    """If set, every path below the folder is a file, and this function returns that file's text."""
    is_walked: bool = True
    """Whether a recursive command that starts above the folder enters it."""

    @cached_property
    def entries(self) -> dict[str, "File | Folder"]:
        return dict(sorted(self.make().items()))


Node = File | Folder


def nested(files: dict[str, File]) -> dict[str, Node]:
    """Turn files keyed by their paths into a tree of folders, and return its top entries."""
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
    """Split a text into lines. Unlike in `str.splitlines`, only a newline ends a line."""
    return text.removesuffix("\n").split("\n") if text else []


def joined(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
