"""Listing, renaming and merging projects."""

from contextlib import suppress
from pathlib import Path

from afterword.admin import residue
from afterword.core.errors import NotFound, UsageError
from afterword.core.results import ProjectInfo
from afterword.gate import project_merge
from afterword.home.call import Call
from afterword.vault.checkout import CONFIG
from afterword.vault.projects import Identity, Project, Unadmitted


def _info(project: Project, current: Project | None) -> ProjectInfo:
    identity, here = project.identity, bool(current and current.id == project.id)
    aliases = identity.remotes, identity.folders, identity.linked
    return ProjectInfo(project.name, project.id, str(project.folder), here, *aliases)


def listing(call: Call) -> list[ProjectInfo]:
    current = None
    with suppress(Unadmitted):
        current = call.find_project()
    return [_info(project, current) for project in call.home.projects.all()]


def rename(call: Call, old: str, new: str) -> ProjectInfo:
    projects = call.home.projects
    call.caller.refuse_agent("rename a project")
    return _info(projects.rename(projects.require(old), new), call.find_project())


def merge(call: Call, source_name: str, target_name: str) -> ProjectInfo:
    home = call.home
    source, target = home.projects.require(source_name), home.projects.require(target_name)
    if source.id == target.id:
        raise UsageError(f"{source_name!r} and {target_name!r} are one project already. Name two.")
    project_merge.merge(home.projects, source, target, home.gate(source), home.gate(target), call.caller)
    home.index(source).shard.delete()
    residue.clear(home)
    return _info(home.projects.require(target_name), call.find_project())


def use(call: Call, name: str) -> ProjectInfo:
    """Make a project the checkout's own, and merge into it what the checkout has so far."""
    call.caller.require_person("tie a folder to a project")
    projects, checkout = call.home.projects, call.checkout
    target, current = projects.require(name), projects.resolve("", checkout, create=True)
    assert current
    return _info(target, target) if current.id == target.id else merge(call, current.name, target.name)


def allow(call: Call) -> ProjectInfo:
    """Let the checkout use the project that its `.afterword.toml` names."""
    call.caller.require_person("let a repository use another's project")
    projects, checkout = call.home.projects, call.checkout
    if not checkout.named:
        raise NotFound(f"no {CONFIG} here names a project. Run this in the repository that has one.")
    project = projects.extend(projects.require(checkout.named), Identity("", admitted=(checkout.origin,)))
    return _info(project, project)


def unlink(call: Call, folder: Path) -> ProjectInfo:
    project = call.find_project()
    if not project or str(folder.resolve()) not in project.identity.linked:
        raise NotFound(f"{folder} is not linked to this project. `afterword project list` shows what is.")
    project = call.home.projects.unlink(project, str(folder.resolve()))
    call.home.gate(project).sync()
    return _info(project, project)
