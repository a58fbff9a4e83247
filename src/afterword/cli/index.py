"""`afterword index`."""

from collections.abc import Iterator
from typing import Literal

from afterword.cli.options import DEFAULTS, Options, progress_bars
from afterword.core.results import Coverage
from afterword.core.times import local_minute
from afterword.core.wording import counted


def coverage_lines(coverage: Coverage) -> Iterator[str]:
    yield f"Stored   {counted(coverage.memories, 'memory', 'memories')}, {counted(coverage.events, 'event')}"
    embedded = f", for {coverage.embedded:,} of {counted(coverage.passages, 'passage')} ({coverage.embedder})"
    yield f"Vectors  {coverage.vectors}{embedded if coverage.vectors == 'on' else ''}"
    if coverage.calibrated:
        yield f"Recall   when to speak was last calibrated {local_minute(coverage.calibrated)}"


def index(
    *, rebuild: bool = False, missing: Literal["forget", "restore"] | None = None, options: Options = DEFAULTS
) -> None:
    """Index everything now, vectors too. It downloads the chosen models if need be.

    Parameters
    ----------
    rebuild
        Discard the index, and build it again from the files.
    missing
        What to do about memories whose files vanished all at once.
    """
    with options.memory() as memory, progress_bars() as progress:
        coverage = memory.index(rebuild=rebuild, missing=missing, progress=progress)
    options.show(coverage, coverage_lines(coverage))
