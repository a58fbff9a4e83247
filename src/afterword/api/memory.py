"""`Memory`, the public face of Afterword in Python."""

import os

from afterword.api.admin import AdminMethods
from afterword.api.code import CodeMethods
from afterword.api.continuity import ContinuityMethods
from afterword.api.handle import PathName
from afterword.api.history import HistoryMethods
from afterword.api.learn import LearnMethods
from afterword.api.measurements import MeasurementMethods
from afterword.api.memories import MemoryMethods
from afterword.api.queries import QueryMethods
from afterword.api.rulings import RulingMethods
from afterword.api.team import TeamMethods
from afterword.core.errors import AfterwordError, describe
from afterword.core.records import Caller
from afterword.core.settings import load_settings
from afterword.home.call import Call
from afterword.home.home import Home
from afterword.vault.projects import check_name


def open_call(
    channel: str, project: str | None, home: PathName | None = None, *, terminal: bool = False
) -> Call:
    env = dict(os.environ)
    settings = load_settings(env, os.fspath(home) if home else None)
    named = settings.project if project is None else check_name(project)
    return Call(Home(settings, env), Caller.of(channel, env, terminal=terminal), os.getcwd(), named)


class Memory(
    MemoryMethods,
    ContinuityMethods,
    RulingMethods,
    HistoryMethods,
    AdminMethods,
    MeasurementMethods,
    LearnMethods,
    CodeMethods,
    TeamMethods,
    QueryMethods,
):
    """One project's memory, with the global memories. Threads may share it.

    With no `project`, it is that of the current folder. Any failure is an `AfterwordError`.
    """

    def __init__(self, project: str | None = None, *, home: PathName | None = None) -> None:
        try:
            self._adopt(open_call("python", project, home))
        except OSError as error:
            raise AfterwordError(describe(error)) from error
