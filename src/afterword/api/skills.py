"""Listing and ruling on skills, and keeping the hosts' folders in step with them."""

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from afterword.api.home import Home
from afterword.api.workspace import Workspace
from afterword.auto import log
from afterword.gate import memories, rulings
from afterword.gate.gate import WAIT, Gate
from afterword.hosts.table import every_host
from afterword.learn import installing, skills
from afterword.learn.installing import Installs
from afterword.learn.skills import APPLIED, ON_TRIAL, REVERTED, Family, Version
from afterword.model import limits
from afterword.model.errors import AfterwordError, BadInput, NotFound, Problem
from afterword.model.learning import Skill, SkillVersion
from afterword.model.reports import Difference
from afterword.model.text import difference
from afterword.vault import files, frontmatter, reading


def _folders(workspace: Workspace, gate: Gate, problems: list[str]) -> list[Path]:
    """A project's skills go into its checkout, where no other project's sessions look."""
    home, env = workspace.home, workspace.home.env
    hosts = [host for host in every_host() if host.folder(env).is_dir() and not host.project]
    hosts = hosts or list(islice(every_host(), 2))
    if not gate.outer or home.settings.skills_in == "home":
        return [host.folder(env) / "skills" for host in hosts]
    if not (root := workspace.root(workspace.find_project())):
        return []
    folders = list(dict.fromkeys(root / host.skills for host in hosts if host.skills))
    outside = [folder for folder in folders if not folder.resolve().is_relative_to(root)]
    problems += [f"{folder} leads out of the project, so no skill is put there." for folder in outside]
    return [folder for folder in folders if folder not in outside]


def _update(home: Home, installs: Installs, gate: Gate, folders: Sequence[Path], problems: list[str]) -> int:
    known = skills.families(gate)
    gone = installing.remove(installs, lambda copy: copy.scope == gate.scope.id and copy.name not in known)
    return gone + sum(
        installing.update(home.settings.state, installs, family, folders, problems)
        for family in known.values()
    )


def refresh(home: Home, gate: Gate) -> None:
    """Only where they are installed already."""
    if (home.settings.state / installing.FILE).exists():
        with installing.changing(home.settings.state, WAIT) as installs:
            _update(home, installs, gate, [], [])


def install(workspace: Workspace, wait: float = WAIT) -> tuple[int, list[str]]:
    """How many files changed, and what is in the way of others."""
    home, problems = workspace.home, list[str]()
    gates = home.gate(workspace.find_project()).visible
    gates[0].refresh()
    has_any = any(card.kind == "skill" for gate in gates for _, card in gate.manifest.all())
    if not has_any and not (home.settings.state / installing.FILE).exists():
        return 0, []
    with installing.changing(home.settings.state, wait) as installs:
        return sum(
            _update(home, installs, gate, _folders(workspace, gate, problems), problems) for gate in gates
        ), problems


def install_unasked(workspace: Workspace, wait: float) -> None:
    with suppress(AfterwordError):
        if count := install(workspace, wait)[0]:
            project = workspace.find_project()
            log.record(workspace.home.vault, "install-skills", f"n={count}", project.name if project else "")


def _described(family: Family, installs: Installs) -> Skill:
    current = family.current
    status = current.status if current else "proposed" if family.live else "retired"
    return Skill(
        name=family.name,
        status="uninstalled" if current and not installs.is_wanted(family) else status,
        current=current.number if current else None,
        everywhere=not family.gate.outer,
        versions=[
            SkillVersion(
                version=each.number,
                id=each.note.id,
                status=each.status,
                description=each.description,
                body=each.note.text,
                author=each.note.author,
                at=each.note.recorded or each.head.put.at,
                sources=each.note.sources,
                reason=each.field("reason"),
                successes=each.successes,
            )
            for each in family.versions
        ],
        installed=[path for path, copy in installs.of(family).items() if installing.is_intact(path, copy)],
    )


def listing(workspace: Workspace) -> list[Skill]:
    installs = installing.load(workspace.home.settings.state)
    return [
        _described(family, installs)
        for gate in workspace.gates()
        for family in skills.families(gate).values()
    ]


def _family(workspace: Workspace, name: str) -> Family:
    """By its name, or the id of any of its versions."""
    for family in (family for gate in workspace.gates() for family in skills.families(gate).values()):
        if name in (family.name, *(each.note.id for each in family.versions)):
            return family
    raise NotFound(f"there is no skill {name[:70]!r} here. `afterword skill list` shows them.")


def _version(family: Family, number: int) -> Version:
    if not 1 <= number <= len(family.versions):
        raise NotFound(f"{family.name} has no version {number}. Give 1 to {len(family.versions)}.")
    return family.versions[number - 1]


def show(workspace: Workspace, name: str) -> Skill:
    return _described(_family(workspace, name), installing.load(workspace.home.settings.state))


def _settled(workspace: Workspace, name: str) -> Skill:
    problems = install(workspace)[1]
    return replace(show(workspace, name), warnings=list(dict.fromkeys(problems)))


def diff(workspace: Workspace, name: str, old: int | None, new: int | None) -> Difference:
    family = _family(workspace, name)
    after = _version(family, len(family.versions) if new is None else new)
    base = (each for each in family.versions if each.note.id in after.note.supersedes[:1])
    earlier = family.versions[: after.number - 1]
    before = next(base, earlier[-1] if earlier else None) if old is None else _version(family, old)
    text = difference(family.file(before) if before else "", family.file(after))
    return Difference(after.note.id, "changed" if before else "added", family.name, text)


def add(workspace: Workspace, path: Path, *, everywhere: bool) -> Skill:
    path, caller = path / "SKILL.md" if path.is_dir() else path, workspace.caller
    try:
        fields, body = frontmatter.split(reading.read_text(path, limits.MEMORY_BYTES))
    except BadInput as error:
        raise BadInput(str(Problem.of(path, error))) from None
    values = {name: " ".join(field.values) for name, field in fields.items()}
    is_folder = path.name.upper() == "SKILL.MD"
    name = values.pop("name", "") or skills.name_for(path.absolute().parent.name if is_folder else path.stem)
    description, gate = (
        values.pop("description", ""),
        workspace.gate(None if everywhere else workspace.project()),
    )
    gate.sync()
    known = skills.families(gate).get(name)
    last = known.live[-1] if known and known.live else None
    if last and (last.note.text, last.description) == (body.strip(), " ".join(description.split())):
        id = last.note.id
        if caller.is_person and last.status != "approved":
            rulings.approve(gate, caller, id, None, keep_both=False)
    else:
        id = skills.add(
            gate, caller, name, description, body, {}, "verified" if caller.is_person else "candidate"
        )
    found = _settled(workspace, id)
    beside = [entry.name for entry in files.entries(path.parent) if is_folder and entry.name != path.name]
    if left := [*values, *beside]:
        found.warnings.append(
            f"only the name, description and body are kept, and not: {', '.join(left[:10])}."
        )
    return found


def approve(workspace: Workspace, name: str, number: int | None) -> Skill:
    family = _family(workspace, name)
    named = [each for each in family.live if each.note.id == name] or family.live
    if number is None and not named:
        raise AfterwordError(f"{family.name} is retired. `afterword skill add` brings it back.")
    version = named[-1] if number is None else _version(family, number)
    rulings.approve(family.gate, workspace.caller, version.note.id, None, keep_both=False)
    made_from = set(version.note.supersedes[:1])
    for each in family.live[::-1]:
        is_trial = each.status in (ON_TRIAL, APPLIED)
        if each.number > version.number and (is_trial or each.status == "approved"):
            skills.mark(family.gate, workspace.caller, each, {"trial": REVERTED})
        elif each.note.id in made_from:
            made_from.update(each.note.supersedes[:1])
            if is_trial:  # it is a part of this one, and where a rollback leads
                rulings.approve(family.gate, workspace.caller, each.note.id, None, keep_both=False)
        elif each.number < version.number and is_trial:
            memories.forget(family.gate, workspace.caller, each.note.id)
    return _settled(workspace, version.note.id)


def roll_back(workspace: Workspace, name: str) -> Skill:
    family = _family(workspace, name)
    workspace.caller.require_person("roll a skill back")
    current = family.current
    if not current or not any(each.status == "approved" for each in family.versions[: current.number - 1]):
        raise AfterwordError(
            f"{family.name} has no earlier version in use. `afterword skill retire` withdraws it."
        )
    skills.mark(family.gate, workspace.caller, current, {"trial": REVERTED})
    return _settled(workspace, current.note.id)


def retire(workspace: Workspace, name: str) -> Skill:
    family = _family(workspace, name)
    workspace.caller.require_person("retire a skill")
    for each in family.live:
        memories.forget(family.gate, workspace.caller, each.note.id)
    return _settled(workspace, family.versions[0].note.id)


def set_installed(workspace: Workspace, name: str, *, installed: bool) -> Skill:
    family = _family(workspace, name)
    if workspace.caller.role == "agent":
        workspace.caller.require_person("choose which skills are installed")
    if installed and not family.current:
        raise AfterwordError(f"{family.name} is not approved. Run `afterword skill approve {family.name}`.")
    with installing.changing(workspace.home.settings.state, WAIT) as installs:
        key = family.gate.scope.id, family.name
        installs.uninstalled = installs.uninstalled - {key} if installed else installs.uninstalled | {key}
        for path in [path for path in installs.of(family) if not os.path.lexists(path)]:
            del installs.copies[path]
    return _settled(workspace, family.versions[0].note.id)
