"""Running a command or an MCP tool that only reads, for a process that would take long to open the home."""

import io
import marshal
import os
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from typing import Any

from afterword import wire
from afterword.admin import purges
from afterword.core.deadline import Deadline
from afterword.core.errors import AfterwordError, NotReady
from afterword.core.records import Caller
from afterword.core.settings import load_settings
from afterword.home.call import Call, named_project
from afterword.home.home import Home

_LOCK_WAIT = 0.05
OpenCall = Callable[[Caller, str | None], Call]


def _command(open_call: OpenCall, env: dict[str, str], asked: dict[str, Any]) -> object:
    """Return a command's exit status, and what it printed on stdout and on stderr."""
    from afterword.cli import app, options

    caller = Caller.of("cli", asked["marks"] | env, terminal=asked["terminal"])
    served = options.served_by(partial(open_call, caller))
    with served, redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = app.run(asked["arguments"])
    return status, out.getvalue(), err.getvalue()


def _tool(open_call: OpenCall, env: dict[str, str], asked: dict[str, Any]) -> object:
    from afterword.api.memory import Memory
    from afterword.mcp import tools

    call = open_call(Caller(**asked["caller"]), asked["project"] or None)
    return tools.answer(lambda: Memory._of(call), "search", asked["arguments"])


SUBJECTS = {wire.COMMAND: _command, wire.SEARCH_TOOL: _tool}


def is_slow(request: wire.Request) -> bool:
    """Return whether a request is one for the clerk. A search needs the front's embedder."""
    return request.subject == wire.COMMAND and marshal.loads(request.payload)["arguments"][0] != "search"


def answer(home: Home, request: wire.Request, deadline: Deadline) -> bytes | None:
    """Return the answer, or None if the asker should do the work itself.

    It should if its settings name other files than the daemon has open, or if there is much to catch up with.
    """
    env, asked = request.env, marshal.loads(request.payload)

    def open_call(caller: Caller, project: str | None) -> Call:
        named = named_project(home.settings, project)
        return Call(
            home, caller, asked["cwd"], named, deadline=deadline._replace(wait=_LOCK_WAIT), in_daemon=True
        )

    with suppress(AfterwordError, OSError, NotReady):
        settings = load_settings(env)
        is_alike = settings.daemon and home.suits(settings, env) and env.get("TZ") == os.environ.get("TZ")
        if is_alike and not purges.behind(home, purges.load(home)):
            home.with_settings(settings, env)
            return marshal.dumps(SUBJECTS[request.subject](open_call, env, asked))  # type: ignore[arg-type]
    return None
