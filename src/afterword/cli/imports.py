"""`afterword import`."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from afterword.cli.options import DEFAULTS, Failure, Options, progress_bars
from afterword.core.errors import UsageError
from afterword.core.results import Imported, Progress

if TYPE_CHECKING:
    from afterword.api.memory import Memory

Names = Annotated[
    tuple[str, ...], Parameter(help="THEIRS=OURS, for a project's name; THEIRS= leaves it out.")
]
_PROBLEMS_SHOWN = 20
_OTHER_TOOLS = {
    "claude-mem": "claude-mem's database",
    "logos": "a Logos vault",
    "vaultmind": "a VaultMind vault",
    "ai-memory": "ai-memory's database or export",
    "basic-memory": "basic-memory's projects",
    "claude-md": "CLAUDE.md, AGENTS.md, Cursor rules and Claude Code's own memory",
    "git": "a repository's commit messages",
}
importers = App(name="import", help="Import from other tools and files. By itself, list what there is.")


def imported_lines(report: Imported, *, dry_run: bool = False) -> Iterator[str]:
    into = f" into {', '.join(report.projects)}" if report.projects else ""
    did = "Would import" if dry_run else "Imported"
    yield f"{did} {report.imported:,}{into}; skipped {report.skipped:,}."
    if report.revised:
        yield f"{'Would correct' if dry_run else 'Corrected'} or set aside {report.revised:,}."
    if report.operation:
        yield f"`afterword undo {report.operation}` takes it out again."
    yield from (f"  {problem}" for problem in report.problems[:_PROBLEMS_SHOWN])
    if len(report.problems) > _PROBLEMS_SHOWN:
        yield f"  and {len(report.problems) - _PROBLEMS_SHOWN:,} more; --json lists them all."


def _import(options: Options, dry_run: bool, run: Callable[["Memory", Progress], Imported]) -> None:
    from afterword.api.memory import Memory
    from afterword.importers import imports

    with options.call() as call, progress_bars() as progress:
        report = run(Memory._of(call), progress)
        if not dry_run:
            imports.make_searchable(call, report, progress)
    options.show(report, imported_lines(report, dry_run=dry_run))
    if report.problems and not report.imported and report.skipped == len(report.problems):
        raise Failure  # not one record was any good


@importers.command
def events(*paths: Path, dry_run: bool = False, options: Options = DEFAULTS) -> None:
    """Import JSON Lines with text, and optionally id, session, at and speaker."""
    _import(
        options, dry_run, lambda memory, bars: memory.import_events(*paths, dry_run=dry_run, progress=bars)
    )


@importers.command
def transcripts(*paths: Path, dry_run: bool = False, options: Options = DEFAULTS) -> None:
    """Import the transcripts of any host; with no path, all on this machine.

    Each goes to the project of the folder that it was recorded in, unless --project is given.
    """
    _import(
        options,
        dry_run,
        lambda memory, bars: memory.import_transcripts(*paths, dry_run=dry_run, progress=bars),
    )


@importers.command
def markdown(*paths: Path, link: bool = False, dry_run: bool = False, options: Options = DEFAULTS) -> None:
    """Copy in Markdown files and folders.

    Parameters
    ----------
    link
        Follow the folders in place, and don't copy them.
    """
    _import(
        options,
        dry_run,
        lambda memory, bars: memory.import_markdown(*paths, link=link, dry_run=dry_run, progress=bars),
    )


@importers.default
def any_sort(
    importer: str = "", /, *paths: Path, map: Names = (), dry_run: bool = False, options: Options = DEFAULTS
) -> None:
    """List what there is on this machine to import.

    Parameters
    ----------
    importer
        An importer that another package adds, to run it.
    """
    if importer:
        _import_from(importer, paths, map, dry_run, options)
        return
    with options.memory() as memory:
        found = memory.sources()
    lines = [f"{each.importer:<13} {each.path}" for each in found]
    advice = "Import one with `afterword import IMPORTER`; --dry-run shows what it would add."
    options.show({"sources": found}, [*lines, advice] if found else ["Nothing to import was found."])


def _import_from(
    importer: str, paths: Sequence[Path], pairs: Sequence[str], dry_run: bool, options: Options
) -> None:
    if bad := next((pair for pair in pairs if "=" not in pair), None):
        raise UsageError(f"{bad[:40]!r} maps nothing. Write it as --map THEIRS=OURS.")
    names = {old: new for old, _, new in (pair.rpartition("=") for pair in pairs)}
    _import(
        options,
        dry_run,
        lambda memory, bars: memory.import_from(
            importer, *paths, projects=names, dry_run=dry_run, progress=bars
        ),
    )


def _add_importer(importer: str, about: str) -> None:
    def command(*paths: Path, map: Names = (), dry_run: bool = False, options: Options = DEFAULTS) -> None:
        _import_from(importer, paths, map, dry_run, options)

    importers.command(command, name=importer, help=f"Import {about}; with no path, from the usual place.")


for _sort, _about in _OTHER_TOOLS.items():
    _add_importer(_sort, _about)
