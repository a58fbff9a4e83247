"""With no daemon, the hook answers by itself from the text index, and starts one for next time."""

import os
import sys
from collections.abc import Callable

from afterword import wire
from afterword.core import files
from afterword.core.deadline import Deadline
from afterword.core.settings import load_settings
from afterword.handlers import dispatch
from afterword.home import background
from afterword.home.home import Home
from afterword.hook.response import serve

_MARGIN = 0.3


def answer_here(
    host: str, env: dict[str, str], payload: bytes, deadline: float, send: Callable[[bytes], None]
) -> None:
    """Answer a payload in this process. `deadline` is a time on the monotonic clock."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy otherwise starts a thread for each core as it loads

    def open_home() -> Home:
        home = Home(load_settings(env), env)
        if home.settings.daemon and b'"SessionEnd"' not in payload and dispatch.PROBE.encode() not in payload:
            _start_daemon(home, dispatch.folder_of(env, host, payload))
        return home

    until = Deadline(deadline - _MARGIN, pace=wire.pace(env))
    call = serve(open_home, host, env, payload, until, send, in_daemon=False)
    if call and (sys.platform == "win32" or b'"SessionEnd"' in payload):
        background.start_indexer(call)


def _start_daemon(home: Home, folder: str) -> None:
    """Start the daemon. It inherits the lock, so of many hooks at once only one starts it."""
    if sys.platform == "win32":
        return
    import fcntl

    try:
        with open(files.make_folder(home.path("locks")) / "daemon", "ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            background.detach(home, ["serve", folder], [lock.fileno()])
    except OSError:
        pass  # one is starting, or the home is read-only; the hook works either way
