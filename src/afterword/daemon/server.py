"""The daemon's loop. It has one thread: requests take milliseconds, and long work goes to a job."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module

import afterword
from afterword import wire
from afterword.core.deadline import Deadline
from afterword.core.errors import AfterwordError
from afterword.core.settings import load_settings
from afterword.home import background
from afterword.home.call import Call
from afterword.home.home import Home
from afterword.hook.response import serve

_TICK = 0.5
_WORK_SECONDS = 0.3
_NEEDED_SOON = ("afterword.handlers.sessions", "afterword.memories.lookup", "filelock", "yaml")


def _identity(path: str) -> tuple[int, int] | None:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_ino, stat.st_mtime_ns


class Server:
    def __init__(self, home: Home) -> None:
        self.home = home
        self._path = wire.socket_path(home.settings.home)
        self._watched = {afterword.__file__: _identity(afterword.__file__)}
        self._worker: subprocess.Popen[bytes] | None = None
        self._next_work = 0.0
        self._stopping = False

    def run(self) -> None:
        if sys.platform == "win32":
            raise AfterwordError("Windows has no daemon. The hook answers by itself there.")
        os.umask(0o077)
        self._warm()  # until then, hooks are quicker by themselves
        with socket.socket(socket.AF_UNIX) as listener:
            with suppress(FileNotFoundError):
                os.unlink(self._path)
            wire.attach(listener, self.home.settings.home, "bind")
            self._watched[self._path] = _identity(self._path)
            listener.listen(128)
            listener.settimeout(_TICK)
            try:
                self._loop(listener)
            finally:
                if _identity(self._path) == self._watched[self._path]:
                    os.unlink(self._path)
                self.home.close()

    def _warm(self) -> None:
        """Load what the first prompt will need."""
        for module in _NEEDED_SOON:
            import_module(module)
        with suppress(AfterwordError):
            if embedder := self.home.embedder():
                embedder.embed("warm")

    def _loop(self, listener: socket.socket) -> None:
        last_call = time.monotonic()
        while not self._stopping and self._is_current():
            with suppress(OSError, ValueError), listener.accept()[0] as connection:
                connection.settimeout(_TICK)
                if self._answer(connection):
                    last_call = time.monotonic()
            self._stopping |= time.monotonic() - last_call > self.home.settings.idle_minutes * 60
            self._tend_worker()

    def _is_current(self) -> bool:
        """Return False once Afterword has been upgraded, or the home deleted."""
        return all(_identity(path) == identity for path, identity in self._watched.items())

    def _answer(self, connection: socket.socket) -> bool:
        """Answer one connection, and return whether it was a hook's."""
        build, subject, env, payload = wire.parse(wire.read_all(connection))

        def send(answer: bytes) -> None:
            connection.sendall(wire.ANSWERED + answer)
            connection.shutdown(socket.SHUT_WR)

        if subject in (wire.STATUS, wire.STOP):
            self._stopping = subject == wire.STOP
            connection.sendall(wire.ANSWERED + b"%d" % os.getpid())
            if self._stopping:
                os.dup(connection.fileno())  # open until the process ends, which the caller thus waits for
            return False
        if build != wire.BUILD or not self._is_current():
            self._stopping = True
            return False
        deadline = Deadline.after(_WORK_SECONDS)
        serve(lambda: self._open(env), subject, env, payload, deadline, send, in_daemon=True)
        return True

    def _open(self, env: dict[str, str]) -> Home:
        """Return the home with the settings as they are now, so that a change needs no restart."""
        self.home = self.home.with_settings(load_settings(env), env)
        self._stopping = not self.home.settings.daemon
        return self.home

    def _tend_worker(self) -> None:
        """Start the `index` job if it was asked for and is not running. After a failure, wait a minute."""
        if time.monotonic() > self._next_work and (not self._worker or self._worker.poll() is not None):
            failed = bool(self._worker and self._worker.returncode)
            self._worker, self._next_work = None, time.monotonic() + (60 if failed else _TICK)
            with suppress(AfterwordError, OSError):
                self._worker = (
                    None if failed else background.start_indexer(Call.unasked(self.home, os.getcwd()))
                )
