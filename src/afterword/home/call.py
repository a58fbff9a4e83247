"""A home, as one caller sees it from one folder.

Every read and write below the API takes its scope from here.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from afterword.core.errors import Busy, NotFound, Refused
from afterword.core.records import Caller
from afterword.gate.gate import WAIT, Gate
from afterword.home.home import Home
from afterword.vault import refs
from afterword.vault.checkout import inspect
from afterword.vault.projects import Project

if TYPE_CHECKING:
    from afterword.home.project_index import ProjectIndex


@dataclass(frozen=True)
class Call:
    home: Home
    caller: Caller
    cwd: str
    named: str = ""
    """The project that was asked for by name."""
    at: str = ""
    """A branch, tag, entry or time; empty for main."""

    def agreed(self, yes: bool) -> "Call":
        """With an explicit yes, a script acts for the person."""
        if not yes or self.caller.role != "script" or not self.home.settings.scripts_may_confirm:
            return self
        return replace(self, caller=replace(self.caller, for_person=True))

    def _resolve(self, *, create: bool) -> Project | None:
        projects, caller = self.home.projects, self.caller
        if not self.named:
            return projects.resolve("", inspect(self.cwd), create=create)
        # The name in a hook's or MCP server's command, and the setting, are the person's own choice.
        if (
            caller.role == "agent"
            and caller.channel in ("cli", "python", "web")
            and self.named != self.home.settings.project
        ):
            own = replace(self, named=self.home.settings.project).find_project()
            if own and own != projects.named(self.named):
                raise Refused(
                    "scope", f"an agent at work in {own.name} can't use another project. Leave out --project."
                )
        return projects.resolve(self.named, None, create=create)

    def find_project(self) -> Project | None:
        return self._resolve(create=False)

    def project(self) -> Project:
        """Made if need be, so only for writing."""
        found = self._resolve(create=True)
        assert found
        return found

    def gate(self, project: Project | None) -> Gate:
        """Global memories have no branches, so they are read as they were at the same time."""
        gate = self.home.gate(project)
        if not self.at:
            return gate
        with suppress(OSError):
            gate.sync()
        point, outer = refs.resolve(refs.load(gate.scope.refs), gate.scope.journal, self.at), gate.outer
        if outer and point.at:
            outer = outer.at(refs.at_time(outer.scope.journal, point.at), None)
        view = gate.at(point, outer)
        if view is not gate and view.scope.is_compacted:
            raise NotFound(
                f"the history at {self.at[:40]!r} has been compacted. Read at a tag, or a later time."
            )
        return view

    def gates(self, wait: float = WAIT) -> list[Gate]:
        """All that a reader here may see, in step with the files."""
        gates = self.gate(self.find_project()).visible
        for gate in gates:
            with suppress(OSError, Busy):  # as in a read-only sandbox; the journal is then what there is
                gate.sync(wait)
        return gates

    def root(self, project: Project | None) -> Path | None:
        """The top of the checkout, unless the project that was named belongs somewhere else."""
        checkout = inspect(self.cwd)
        elsewhere = (
            self.named and project and checkout.folder not in (project.identity.folders or [checkout.folder])
        )
        return None if elsewhere else checkout.root

    def index(self, project: Project | None) -> "ProjectIndex":
        return self.home.index(project, self.gate(project))
