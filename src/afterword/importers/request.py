"""What every importer is given."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from afterword.core import inputs
from afterword.core.ids import random_id
from afterword.core.records import Caller
from afterword.core.results import Imported, Progress
from afterword.gate import documents
from afterword.gate.events import Recorder
from afterword.gate.gate import Gate
from afterword.home.pauses import Pause
from afterword.vault.checkout import Checkout


@dataclass(frozen=True, slots=True)
class ImportRequest:
    paths: Sequence[Path]
    gate: Callable[[Checkout | None], Gate]
    """Of the project for what happened in that checkout; given None, of the current project."""
    caller: Caller
    pauses: Sequence[Pause]
    progress: Progress
    dry_run: bool
    named: Callable[[str | None], Gate | None]
    """Of the project that another tool calls so; given None, of the global memories. None to leave it out."""
    mapped: Collection[str]
    env: Mapping[str, str]
    cwd: str
    is_stored: Callable[[str], bool]
    """Whether any project has a file of this name."""
    report: Imported = field(default_factory=Imported)
    sessions: list[tuple[float, Checkout, str, str]] = field(default_factory=list)
    """When each session that has grown was last written, its checkout, its host and its id."""
    batch: str = field(default_factory=lambda: random_id("b"))

    def files(self, suffixes: tuple[str, ...]) -> list[Path]:
        """The files that were named, and those of the right sort in the folders that were."""
        found = (inputs.walk(path, suffixes) if path.is_dir() else [path] for path in self.paths)
        return list(dict.fromkeys(Path(os.path.realpath(file)) for some in found for file in some))

    def recorder(self, checkout: Checkout | None = None) -> Recorder:
        return self.recorder_of(self.gate(checkout))

    def recorder_of(self, gate: Gate) -> Recorder:
        return Recorder(gate, self.caller, batch=self.batch, dry_run=self.dry_run)

    def copy_in(self, gate: Gate, some: Sequence[documents.Document]) -> None:
        if self.dry_run:
            documents.plan(gate, self.caller, some, self.report)
        elif some:
            documents.copy_in(gate, self.caller, some, self.report, self.batch)
