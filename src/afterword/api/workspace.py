"""A home, as one caller sees it from one folder."""

from dataclasses import dataclass, replace

from afterword.api.home import Home
from afterword.gate.gate import Gate
from afterword.model.errors import Refused
from afterword.model.records import Caller
from afterword.vault.checkout import inspect
from afterword.vault.projects import Project


@dataclass(frozen=True, slots=True)
class Workspace:
    home: Home
    caller: Caller
    cwd: str
    named: str = ""
    """The project that was asked for by name."""

    def agreed(self, yes: bool) -> "Workspace":
        """With an explicit yes, a script acts for the person."""
        if not yes or self.caller.role != "script" or not self.home.settings.scripts_may_confirm:
            return self
        return replace(self, caller=replace(self.caller, for_person=True))

    def require_person(self, action: str) -> None:
        if self.caller.is_person:
            return
        how = "Run it at a terminal of your own."
        if self.caller.role == "script" and self.home.settings.scripts_may_confirm:
            how = "Add --yes (in Python, yes=True) to act for them."
        raise Refused("authority", f"only a person can {action}. {how}")

    def find_project(self) -> Project | None:
        return self.home.projects.resolve(self.named, None if self.named else inspect(self.cwd), create=False)

    def project(self) -> Project:
        """Made if need be, so only for writing."""
        found = self.home.projects.resolve(self.named, None if self.named else inspect(self.cwd), create=True)
        assert found
        return found

    def gates(self) -> list[Gate]:
        return self.home.gates(self.find_project())
