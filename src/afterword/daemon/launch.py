"""Starting the daemon's two processes."""

import gc
import os
import sys
import time
from contextlib import suppress
from importlib import import_module

from afterword import wire
from afterword.core.errors import AfterwordError, NotReady
from afterword.core.settings import Settings
from afterword.daemon import clerk
from afterword.daemon.front import Front
from afterword.handlers import prompts
from afterword.home.call import UNASKED, Call
from afterword.home.home import Home

if sys.platform == "win32":
    raise ImportError("Windows has no daemon. The hook answers by itself there.")

_NEEDED_SOON = ("afterword.handlers.sessions", "afterword.memories.lookup", "filelock", "yaml")
_STOP_SECONDS = 5


def serve(settings: Settings, env: dict[str, str], folder: str) -> None:
    """Run the daemon until it ends. Hooks are quicker by themselves until it is ready for `folder`."""
    os.umask(0o077)
    for module in _NEEDED_SOON:
        import_module(module)
    gc.freeze()  # so that both processes go on sharing the modules' memory
    front = os.getpid()
    if not (second := os.fork()):
        os.closerange(3, 256)  # The daemon's lock is the front's alone.
        home = Home.watching(settings, env)
        with suppress(AfterwordError, NotReady, OSError):
            prompts.get_ready(Call(home, UNASKED, folder, settings.project, may_embed=False))
        clerk.Clerk(home, front).run()
        return
    try:
        clerk.leave_sessions_to_it(home := Home.watching(settings, env))
        with suppress(AfterwordError):
            if embedder := home.embedder():
                embedder.embed("warm")
        (server := Front(home, second)).warm(folder)
        _await_clerk(settings.home)
        server.run()
    finally:
        with suppress(TimeoutError):
            wire.ask(settings.home, wire.STOP, {}, b"", _STOP_SECONDS, wire.CLERK)


def _await_clerk(home: str) -> None:
    until = time.monotonic() + _STOP_SECONDS
    with suppress(TimeoutError):
        while (
            not wire.ask(home, wire.STATUS, {}, b"", _STOP_SECONDS, wire.CLERK) and time.monotonic() < until
        ):
            time.sleep(0.02)
