"""What Afterword needs to know of a host."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from afterword.hosts.transcript import Reader
from afterword.hosts.wiring import Install, Rewrite


@dataclass(frozen=True, slots=True)
class Host:
    name: str
    title: str
    program: str
    folder: Callable[[Mapping[str, str]], Path]
    """Where it keeps its settings."""
    history: str
    """Where it keeps its transcripts, within that folder."""
    hooks_file: str
    reader: type[Reader]
    wire: Callable[[Mapping[str, str], Install | None], list[Rewrite]]
    """Its settings with Afterword in them or, given no install, without."""
    skills: str
    """Where it looks for skills, within a project or the user's home."""
    advice: str = ""
    """What the person still has to do after its hooks have changed."""
