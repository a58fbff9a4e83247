"""`Memory`, the public face of Afterword in Python."""

import os

from afterword.api.front.coding import Coding
from afterword.api.front.continuing import Continuing
from afterword.api.front.handle import Place
from afterword.api.front.keeping import Keeping
from afterword.api.front.layering import Layering
from afterword.api.front.learning import Learning
from afterword.api.front.measuring import Measuring
from afterword.api.front.querying import Querying
from afterword.api.front.remembering import Remembering
from afterword.api.front.ruling import Ruling
from afterword.api.front.teaming import Teaming
from afterword.core.errors import AfterwordError, describe
from afterword.core.records import Caller
from afterword.core.settings import load_settings
from afterword.home.call import Workspace
from afterword.home.home import Home
from afterword.vault.projects import check_name


def open_workspace(
    channel: str, project: str | None, home: Place | None = None, *, terminal: bool = False
) -> Workspace:
    env = dict(os.environ)
    settings = load_settings(env, os.fspath(home) if home else None)
    named = settings.project if project is None else check_name(project)
    return Workspace(Home(settings, env), Caller.of(channel, env, terminal=terminal), os.getcwd(), named)


class Memory(
    Remembering, Continuing, Ruling, Layering, Keeping, Measuring, Learning, Coding, Teaming, Querying
):
    """One project's memory, with the global memories. Threads may share it.

    With no `project`, it is that of the current folder. Any failure is an `AfterwordError`.
    """

    def __init__(self, project: str | None = None, *, home: Place | None = None) -> None:
        try:
            self._adopt(open_workspace("python", project, home))
        except OSError as error:
            raise AfterwordError(describe(error)) from error
