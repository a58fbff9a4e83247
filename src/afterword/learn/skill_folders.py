"""Keeping the hosts' folders in step with the skills."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from afterword.auto import log
from afterword.core.deadline import LOCK_WAIT
from afterword.core.errors import AfterwordError
from afterword.gate.gate import Gate
from afterword.home.call import Call
from afterword.home.home import Home
from afterword.hosts.table import every_host
from afterword.learn import skill_copies, skills
from afterword.learn.skill_copies import Installs


def _folders(call: Call, gate: Gate, problems: list[str]) -> list[Path]:
    """A project's skills go into its checkout, where no other project's sessions look."""
    home, env = call.home, call.home.env
    hosts = [host for host in every_host() if host.folder(env).is_dir() and not host.project]
    hosts = hosts or list(islice(every_host(), 2))
    if not gate.outer or home.settings.skills_in == "home":
        return [host.folder(env) / "skills" for host in hosts]
    if not (root := call.root(call.find_project())):
        return []
    folders = list(dict.fromkeys(root / host.skills for host in hosts if host.skills))
    outside = [folder for folder in folders if not folder.resolve().is_relative_to(root)]
    problems += [f"{folder} leads out of the project, so no skill is put there." for folder in outside]
    return [folder for folder in folders if folder not in outside]


def _update(home: Home, installs: Installs, gate: Gate, folders: Sequence[Path], problems: list[str]) -> int:
    known = skills.families(gate)
    gone = skill_copies.remove(installs, lambda copy: copy.scope == gate.scope.id and copy.name not in known)
    return gone + sum(
        skill_copies.update(home.settings.state, installs, family, folders, problems)
        for family in known.values()
    )


def refresh(home: Home, gate: Gate) -> None:
    """Only where they are installed already."""
    if (home.settings.state / skill_copies.FILE).exists():
        with skill_copies.changing(home.settings.state, LOCK_WAIT) as installs:
            _update(home, installs, gate, [], [])


def install(call: Call) -> tuple[int, list[str]]:
    """How many files changed, and what is in the way of others."""
    home = call.home
    gates = home.gate(call.find_project()).visible
    gates[0].refresh()
    has_any = any(card.kind == "skill" for gate in gates for _, card in gate.manifest.all())
    if not has_any and not (home.settings.state / skill_copies.FILE).exists():
        return 0, []
    changed = 0
    problems: list[str] = []
    with skill_copies.changing(home.settings.state, call.deadline.wait) as installs:
        for gate in gates:
            changed += _update(home, installs, gate, _folders(call, gate, problems), problems)
    return changed, problems


def install_unasked(call: Call) -> None:
    with suppress(AfterwordError):
        count, _ = install(call)
        if count:
            project = call.find_project()
            log.record(call.home.vault, "install-skills", f"n={count}", project.name if project else "")
