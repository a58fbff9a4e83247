"""Recognising a project on another machine, where it may have another id and another path."""

from pathlib import Path

from msgspec.structs import asdict, replace

from afterword.core.ids import stable_id
from afterword.core.records import Caller
from afterword.core.settings import user_home
from afterword.gate import project_merge
from afterword.home.home import Home
from afterword.sync.parcels import Parcel
from afterword.vault.projects import Identity, Project


def _users_folder(home: Home) -> Path:
    return user_home(home.env).resolve()


def portable(home: Home, project: Project) -> Identity:
    """Return a project's identity as other machines get it: with `~` for the home folder, and no links."""
    top, paths = _users_folder(home), map(Path, project.identity.folders)
    folders = (f"~/{p.relative_to(top).as_posix()}" if p.is_relative_to(top) else str(p) for p in paths)
    return replace(project.identity, folders=tuple(folders), linked=(), births=())


def digests(identity: Identity) -> set[str]:
    aliases = asdict(replace(identity, merged=(identity.id, *identity.merged)))
    del aliases["id"]
    return {stable_id("", kind, alias) for kind, some in aliases.items() for alias in some}


def counterpart(home: Home, caller: Caller, parcel: Parcel) -> Project | None:
    """Return this machine's project for a parcel, adding it if need be, or None for the global memories.

    If the other machine has merged two of our projects, they are merged here too.
    """
    if not (theirs := parcel.project):
        return None
    top, projects = _users_folder(home), home.projects
    folders = tuple(str(top / each[2:]) if each.startswith("~/") else each for each in theirs.folders)
    ours = [each for each in projects.all() if not {theirs.id, *theirs.merged}.isdisjoint(each.ids)]
    ours.sort(key=lambda each: each.id != theirs.id)
    for source in ours[1:]:
        old, new = home.gate(source), home.gate(ours[0])
        project_merge.merge(projects, source, ours[0], old, new, caller, is_settled=True)
    identity = replace(theirs, folders=folders, linked=())
    return projects.adopt(Project(Path(parcel.name), identity), parcel.apart)
