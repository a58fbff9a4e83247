"""A home, as one caller sees it from one folder."""

from dataclasses import dataclass

from afterword.api.home import Home
from afterword.gate.gate import Gate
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

    def find_project(self) -> Project | None:
        return self.home.projects.resolve(self.named, None if self.named else inspect(self.cwd), create=False)

    def project(self) -> Project:
        """Made if need be, so only for writing."""
        found = self.home.projects.resolve(self.named, None if self.named else inspect(self.cwd), create=True)
        assert found
        return found

    def gates(self) -> list[Gate]:
        return self.home.gates(self.find_project())
