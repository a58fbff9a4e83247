"""`Memory`, the public face of Afterword in Python."""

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
from afterword.home.call import open_call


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
