"""Commands that bring things in, index them and arrange projects."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

from afterword.cli.options import DEFAULTS, Failure, Options, progress_bars
from afterword.model.errors import UsageError
from afterword.model.results import Coverage, Imported, Progress, ProjectInfo
from afterword.model.wording import counted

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
project = App(name="project", help="List, rename and merge projects.")


def imported_lines(report: Imported, *, dry_run: bool = False) -> Iterator[str]:
    into = f" into {', '.join(report.projects)}" if report.projects else ""
    did = "Would import" if dry_run else "Imported"
    yield f"{did} {report.imported:,}{into}; skipped {report.skipped:,}."
    if report.operation:
        yield f"`afterword undo {report.operation}` takes it out again."
    yield from (f"  {problem}" for problem in report.problems[:_PROBLEMS_SHOWN])
    if len(report.problems) > _PROBLEMS_SHOWN:
        yield f"  and {len(report.problems) - _PROBLEMS_SHOWN:,} more; --json lists them all."


def _import(options: Options, dry_run: bool, run: Callable[["Memory", Progress], Imported]) -> None:
    from afterword.api import importing
    from afterword.api.memory import Memory

    with options.workspace() as workspace, progress_bars() as progress:
        report = run(Memory._of(workspace), progress)
        if not dry_run:
            importing.make_searchable(workspace.home, report, progress)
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
    sort: str = "", /, *paths: Path, map: Names = (), dry_run: bool = False, options: Options = DEFAULTS
) -> None:
    """List what there is on this machine to import.

    Parameters
    ----------
    sort
        An importer that another package adds, to run it.
    """
    if sort:
        _import_from(sort, paths, map, dry_run, options)
        return
    with options.memory() as memory:
        found = memory.sources()
    lines = [f"{each.sort:<13} {each.path}" for each in found]
    advice = "Import one with `afterword import SORT`; --dry-run shows what it would add."
    options.show({"sources": found}, [*lines, advice] if found else ["Nothing to import was found."])


def _import_from(
    sort: str, paths: Sequence[Path], pairs: Sequence[str], dry_run: bool, options: Options
) -> None:
    if bad := next((pair for pair in pairs if "=" not in pair), None):
        raise UsageError(f"{bad[:40]!r} maps nothing. Write it as --map THEIRS=OURS.")
    names = {old: new for old, _, new in (pair.rpartition("=") for pair in pairs)}
    _import(
        options,
        dry_run,
        lambda memory, bars: memory.import_from(sort, *paths, projects=names, dry_run=dry_run, progress=bars),
    )


def _add_importer(sort: str, about: str) -> None:
    def command(*paths: Path, map: Names = (), dry_run: bool = False, options: Options = DEFAULTS) -> None:
        _import_from(sort, paths, map, dry_run, options)

    importers.command(command, name=sort, help=f"Import {about}; with no path, from the usual place.")


for _sort, _about in _OTHER_TOOLS.items():
    _add_importer(_sort, _about)


def coverage_lines(coverage: Coverage) -> Iterator[str]:
    yield f"Stored   {counted(coverage.memories, 'memory', 'memories')}, {counted(coverage.events, 'event')}"
    embedded = f", for {coverage.embedded:,} of {counted(coverage.passages, 'passage')} ({coverage.embedder})"
    yield f"Vectors  {coverage.vectors}{embedded if coverage.vectors == 'on' else ''}"
    if coverage.calibrated:
        yield f"Verdict  calibrated {coverage.calibrated:%Y-%m-%d %H:%M} UTC"


def index(
    *, rebuild: bool = False, missing: Literal["forget", "restore"] | None = None, options: Options = DEFAULTS
) -> None:
    """Index everything now, vectors too. It downloads the embedding model if need be.

    Parameters
    ----------
    rebuild
        Start again from the files.
    missing
        What to do about memories whose files vanished all at once.
    """
    with options.memory() as memory, progress_bars() as progress:
        coverage = memory.index(rebuild=rebuild, missing=missing, progress=progress)
    options.show(coverage, coverage_lines(coverage))


def _project_lines(info: ProjectInfo) -> Iterator[str]:
    yield f"{'*' if info.current else ' '} {info.name}  {', '.join(info.remotes or info.folders)}".rstrip()
    yield from (f"    follows {folder}" for folder in info.linked)


@project.default
@project.command(name="list")
def list_projects(*, options: Options = DEFAULTS) -> None:
    """List projects. A star marks this folder's."""
    with options.memory() as memory:
        found = memory.projects()
    options.show(
        {"projects": found}, [line for info in found for line in _project_lines(info)] or ["No projects."]
    )


@project.command
def rename(old: str, new: str, /, *, options: Options = DEFAULTS) -> None:
    """Rename a project. The old name keeps working."""
    with options.memory() as memory:
        info = memory.rename_project(old, new)
    options.show(info, [f"Renamed {old} to {info.name}."])


@project.command
def merge(source: str, target: str, /, *, options: Options = DEFAULTS) -> None:
    """Move all of one project into another."""
    with options.memory() as memory:
        options.confirm(f"Move every memory and session of {source} into {target}, for good?")
        info = memory.merge_projects(source, target)
    options.show(info, [f"Merged {source} into {info.name}."])


@project.command
def use(name: str, /, *, options: Options = DEFAULTS) -> None:
    """Make a project this folder's, such as one that an import made."""
    with options.memory() as memory:
        options.confirm(f"Tie this folder to {name}, and merge into it what is stored for this folder?")
        info = memory.use_project(name)
    options.show(info, [f"This folder now uses {info.name}."])


@project.command
def allow(*, options: Options = DEFAULTS) -> None:
    """Let this repository use the project that its .afterword.toml names, though it is another's."""
    with options.memory() as memory:
        options.confirm("Let sessions in this repository read and write the project that it names?")
        info = memory.allow_project()
    options.show(info, [f"This repository now uses {info.name}."])


@project.command
def unlink(folder: Path, /, *, options: Options = DEFAULTS) -> None:
    """Stop following a folder that `import markdown --link` added."""
    with options.memory() as memory:
        options.show(memory.unlink_folder(folder), [f"No longer following {folder}."])
