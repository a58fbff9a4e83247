"""What Afterword needs to know of a host."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from afterword.core.inputs import Line
from afterword.hosts.editors.rewrite import Rewrite
from afterword.hosts.payloads import as_it_is
from afterword.hosts.records import Record
from afterword.hosts.replies import Answer, for_claude
from afterword.hosts.transcript import Reader
from afterword.hosts.wiring import Install

Env = Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Database:
    """For a host that keeps all its sessions in one SQLite file. One of them is named `FILE#SESSION`."""

    sessions: str
    """A query for their ids."""
    records: Callable[[Path, str, int], Iterator[Line]]
    """Of a session, from an offset."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Host:
    name: str
    title: str
    program: str
    folder: Callable[[Env], Path]
    """Where it keeps its settings."""
    history: Callable[[Env], Iterable[Path]]
    """Its transcripts."""
    reader: type[Reader]
    wire: Callable[[Env, Install | None], list[Rewrite]]
    """Its settings with Afterword in them or, given no install, without."""
    commands: Callable[[Env], Iterable[list[str]]]
    """Those of ours that it is set up to run."""
    translate: Callable[[Record, Env], Record] = as_it_is
    """Its hook payload, as a common event."""
    reply: Callable[[Record, Answer], Record] = for_claude
    """To its own payload."""
    database: Database | None = None
    recorded_in: Callable[[Path], str] = lambda transcript: ""
    """The folder of a session whose records don't name it."""
    project: str = ""
    """Where its sessions go, if they belong to no folder of this machine."""
    by_text: bool = False
    """Whether a turn may come both by hook and by transcript, with no id to tell that it is the same."""
    skills: str = ""
    """Where it looks for skills within a project."""
    output_bytes: int = 9_000
    """How much of a command's output reaches its model whole."""
    advice: str = ""
    """What the person still has to do after its hooks have changed."""
