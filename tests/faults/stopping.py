"""Stopping an operation, in a process of its own, at any step that changes the disk."""

import builtins
import errno
import io
import itertools
import os
import pickle
import shutil
import sqlite3
import traceback
from pathlib import Path

import pytest

from afterword import AfterwordError

KILLED = 9
THOROUGH = bool(os.environ.get("FUZZ"))
"""Unless FUZZ is set, the slower tests try only some of their cases."""
_CALLS = ("replace", "rename", "unlink", "rmdir", "mkdir")
_TAKING_SPACE = ("mkdir", "create", "write", "sql")


def in_child(work):
    """Run `work` in a fork and return its result, or None if it was killed. Close all databases first."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            with open(writing, "wb") as pipe:
                try:
                    pickle.dump((work(), ""), pipe)
                except BaseException:
                    pickle.dump((None, traceback.format_exc()), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        answer = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == KILLED:
        return None
    assert status == 0
    result, failure = pickle.loads(answer)
    if failure:
        pytest.fail(failure, pytrace=False)
    return result


class Fault:
    """Kills the process or fills the disk at the numbered step. A write at that step gets halfway."""

    def __init__(self, how, step):
        self.how, self.left = how, step

    def strikes(self, call):
        if self.how == "full" and call not in _TAKING_SPACE:
            return False
        self.left -= 1
        return self.left < 0

    def step(self, call):
        if self.strikes(call):
            self.stop(call)

    def stop(self, call):
        if self.how == "killed":
            os._exit(KILLED)
        if call == "sql":
            error = sqlite3.OperationalError("database or disk is full")
            error.sqlite_errorcode = sqlite3.SQLITE_FULL
            raise error
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def install(self):
        for name in _CALLS:
            setattr(os, name, self._counting(name, getattr(os, name)))
        builtins.open = io.open = self._opening(open)
        sqlite3.connect = self._connecting(sqlite3.connect)

    def _counting(self, name, call):
        def counted(path, *arguments, **options):
            changes = options.get("dir_fd") or os.path.lexists(path) != (name == "mkdir")
            if changes:
                self.step(name)
            return call(path, *arguments, **options)

        return counted

    def _opening(self, real):
        fault = self

        class Torn:
            def __init__(self, file):
                self._file = file

            def __getattr__(self, name):
                return getattr(self._file, name)

            def __enter__(self):
                return self

            def __exit__(self, *_):
                self._file.close()

            def write(self, data):
                if data and fault.strikes("write"):
                    self._file.write(data[: len(data) // 2])
                    self._file.flush()
                    fault.stop("write")
                count = self._file.write(data)
                self._file.flush()
                return count

            def writelines(self, lines):
                self.write(b"".join(lines))

        def opened(path, mode="r", *arguments, **options):
            file = real(path, mode, *arguments, **options)
            return Torn(file) if set(mode) & set("wxa+") else file

        return opened

    def _connecting(self, real):
        fault = self

        class Full(sqlite3.Connection):
            def execute(self, query, *values):
                if query.lstrip().startswith(("INSERT", "UPDATE", "DELETE", "VACUUM")):
                    fault.step("sql")
                return super().execute(query, *values)

        def trace(query):
            if query.lstrip().startswith(self.statements):
                self.step("sql")

        def connect(*arguments, **options):
            if self.how == "full":
                return real(*arguments, **options, factory=Full)
            database = real(*arguments, **options)
            database.set_trace_callback(trace)
            return database

        return connect

    statements = ("COMMIT", "PRAGMA wal_checkpoint", "VACUUM")
    """The SQL statements that count as steps. Others change nothing until their transaction ends."""


def at_each_step(home, operation, how, statements=Fault.statements):
    """Run the operation once per step, with a fault at that step, and yield whether it reported success.

    At each yield, the home is as that run left it.
    """
    shutil.copytree(home, saved := Path(home).with_name("saved"))
    for step in itertools.count(0, 1 if THOROUGH or how == "killed" else 3):
        fault = Fault(how, step)
        fault.statements = statements

        def run(fault=fault):
            fault.install()
            try:
                operation()
            except AfterwordError as error:
                assert fault.left < 0, error
                assert "space" in str(error) or "full" in str(error), error
                return False, True
            return True, fault.left < 0

        acknowledged, struck = in_child(run) or (False, True)
        print("step", step)  # shown if the test fails
        yield acknowledged
        if not struck:
            assert step > 1
            return
        shutil.rmtree(home)
        shutil.copytree(saved, home)
