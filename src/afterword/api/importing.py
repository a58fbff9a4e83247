"""Imports, and linked folders."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from afterword.api import background
from afterword.api.home import Home
from afterword.api.workspace import Workspace
from afterword.gate.gate import Gate
from afterword.hosts import pauses
from afterword.hosts.table import HOSTS
from afterword.importers.job import Job
from afterword.importers.table import IMPORTERS
from afterword.model.errors import NotFound, UsageError
from afterword.model.ids import stable_id
from afterword.model.results import Imported, Progress
from afterword.vault import files, notes, reading
from afterword.vault.checkout import Checkout, inspect
from afterword.vault.projects import Identity, Project


def run(
    workspace: Workspace, sort: str, paths: Sequence[Path], progress: Progress, *, dry_run: bool
) -> Imported:
    home, report = workspace.home, Imported()
    if not paths and sort != "transcripts":
        raise UsageError(f"there is nothing to import. Name a file or folder of {sort}.")

    def gate(checkout: Checkout | None) -> Gate:
        checkout = checkout or inspect(workspace.cwd)
        if workspace.named:
            project = workspace.find_project() if dry_run else workspace.project()
        else:
            project = home.projects.resolve("", checkout, create=not dry_run)
        if not project:  # a dry run makes none, so it compares with one that is empty
            name = workspace.named or checkout.root.name
            project = Project(home.settings.cache / "absent" / name, Identity(stable_id("p", name)))
        if project.name not in report.projects:
            report.projects.append(project.name)
        home.gate(project).refresh()
        return workspace.gate(project) if sort == "markdown" else home.gate(project)

    paths = paths or [
        path for host in HOSTS.values() if (path := host.folder(home.env) / host.history).is_dir()
    ]
    caller, paused = replace(workspace.caller, channel="import"), pauses.load(home.settings.state)
    IMPORTERS[sort](job := Job(paths, gate, caller, paused, progress, dry_run, report))
    report.operation = job.batch if report.imported and not dry_run else None
    return report


def link_folders(workspace: Workspace, paths: Sequence[Path], *, dry_run: bool) -> Imported:
    home, folders = workspace.home, [path.resolve() for path in paths]
    vault = home.vault.root.resolve()
    if not folders:
        raise UsageError("there is nothing to link. Name a folder.")
    for folder in folders:
        if not folder.is_dir():
            raise NotFound(f"{folder} is not a folder, and only folders can be linked. Check the path.")
        if files.printable(folder) != str(folder):
            raise UsageError(f"the name of {files.printable(folder)} is not UTF-8. Rename it.")
        if folder.is_relative_to(vault) or vault.is_relative_to(folder):
            raise UsageError(f"{folder} overlaps the vault, so projects would mix. Link another folder.")
    total = len({file for folder in folders for file in reading.walk(folder, notes.SUFFIXES)})
    if dry_run:
        return Imported(total)
    project = workspace.project()
    gate = home.gate(project)
    gate.sync()
    before = len(gate.scope.journal.entries)
    project = home.projects.extend(project, Identity("", linked=tuple(map(str, folders))))
    home.gate(project).sync()
    new = sum(entry.op == "put" for entry in gate.scope.journal.entries[before:])
    problems = [p for p in gate.edits.problems if any(map(Path(p.source).is_relative_to, folders))]
    return Imported(new, total - new, problems, [project.name])


def make_searchable(home: Home, report: Imported, progress: Progress) -> None:
    """Index the text now, and leave the vectors to the background."""
    from afterword.api import indexing

    for project in map(home.projects.require, report.projects if report.imported else ()):
        indexing.index_text(home, project, progress)
        if home.settings.daemon and home.embedder():
            background.request(home, project)
    background.start(home)
