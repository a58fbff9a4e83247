"""`Memory`, the class through which Python programs use Afterword."""

from afterword.api.admin import AdminMethods
from afterword.api.code import CodeMethods
from afterword.api.continuity import ContinuityMethods
from afterword.api.handle import PathName
from afterword.api.history import HistoryMethods
from afterword.api.learn import LearnMethods
from afterword.api.measurements import MeasurementMethods
from afterword.api.memories import MemoryMethods
from afterword.api.playbook import PlaybookMethods
from afterword.api.queries import QueryMethods
from afterword.api.rulings import RulingMethods
from afterword.api.sync import SyncMethods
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
    PlaybookMethods,
    LearnMethods,
    CodeMethods,
    SyncMethods,
    TeamMethods,
    QueryMethods,
):
    """One project's memory, together with the global memories. Threads may share an instance.

    With no `project`, it opens the current folder's project. Every failure raises `AfterwordError`.
    """

    def __init__(self, project: str | None = None, *, home: PathName | None = None) -> None:
        try:
            self._adopt(open_call("python", project, home))
        except OSError as error:
            raise AfterwordError(describe(error)) from error
