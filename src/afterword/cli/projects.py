"""`afterword project`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cyclopts import App

from afterword.cli.corrections import run_erasure
from afterword.cli.options import DEFAULTS, Options
from afterword.core.results import ProjectInfo

project = App(name="project", help="List, rename and merge projects.")


def _project_lines(info: ProjectInfo) -> Iterator[str]:
    yield f"{'*' if info.current else ' '} {info.name}  {', '.join(info.remotes or info.folders)}".rstrip()
    yield from (f"    follows {folder}" for folder in info.linked)


@project.default
@project.command(name="list")
def list_projects(*, options: Options = DEFAULTS) -> None:
    """List projects. A star marks this folder's project."""
    with options.memory() as memory:
        found = memory.projects()
    lines = [line for info in found for line in _project_lines(info)]
    options.show({"projects": found}, lines or ["No projects."])


@project.command
def rename(old: str, new: str, /, *, options: Options = DEFAULTS) -> None:
    """Rename a project. The old name keeps working."""
    with options.memory() as memory:
        info = memory.rename_project(old, new)
    options.show(info, [f"Renamed {old} to {info.name}."])


@project.command
def merge(source: str, target: str, /, *, options: Options = DEFAULTS) -> None:
    """Move everything in one project into another."""
    with options.memory() as memory:
        options.confirm(f"Move every memory and session of {source} into {target}, for good?")
        info = memory.merge_projects(source, target)
    options.show(info, [f"Merged {source} into {info.name}."])


@project.command
def use(name: str, /, *, options: Options = DEFAULTS) -> None:
    """Tie this folder to an existing project, such as one that an import made."""
    with options.memory() as memory:
        options.confirm(f"Tie this folder to {name}, and merge into it what is stored for this folder?")
        info = memory.use_project(name)
    options.show(info, [f"This folder now uses {info.name}."])


@project.command
def allow(*, options: Options = DEFAULTS) -> None:
    """Let this repository use the project named in its .afterword.toml, though another repository owns it."""
    with options.memory() as memory:
        options.confirm("Let sessions in this repository read and write the project that it names?")
        info = memory.allow_project()
    options.show(info, [f"This repository now uses {info.name}."])


@project.command
def unlink(folder: Path, /, *, options: Options = DEFAULTS) -> None:
    """Stop following a folder that `import markdown --link` added."""
    with options.memory() as memory:
        options.show(memory.unlink_folder(folder), [f"No longer following {folder}."])


@project.command
def erase(name: str, /, *, dry_run: bool = False, options: Options = DEFAULTS) -> None:
    """Destroy every memory and session of a project."""
    with options.memory() as memory:
        run_erasure(options, partial(memory.erase_project, name), dry_run)
