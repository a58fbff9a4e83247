"""Our modules run with `os`, `sys` and `socket` faked as on Windows. mypy checks that platform too."""

import builtins
import importlib
import json
import os
import pkgutil
import subprocess
import sys

import pytest

import afterword
from afterword.hook.fallback import answer_here

from support import BIN, FACT, QUESTION, Session, cli, injected

LACKING = {
    "os": (
        "fchdir fork getuid geteuid kill killpg nice setsid chown mkfifo O_NOFOLLOW O_DIRECTORY O_NONBLOCK "
        "sync"
    ),
    "signal": "SIGKILL SIGHUP SIGALRM alarm",
    "socket": "AF_UNIX",
    "_socket": "AF_UNIX",
    "sys": "",
}
"""Windows does have `os.kill`, but it ends the process whatever the signal."""


class AsOnWindows:
    def __init__(self, module, reached):
        self._module, self._reached = module, reached

    def __getattr__(self, name):
        if name in LACKING[self._module.__name__].split():
            raise AttributeError(name)
        if (self._module, name) == (os, "open"):
            return self._open
        return {(os, "name"): "nt", (sys, "platform"): "win32"}.get((self._module, name)) or getattr(
            self._module, name
        )

    def _open(self, path, *arguments):
        self._reached += [f"opened the folder {path}"] if os.path.isdir(path) else []
        return os.open(path, *arguments)


@pytest.fixture
def windows(monkeypatch, tmp_path):
    for name in ("afterword", "afterword-hook"):
        (tmp_path / f"{name}.exe").symlink_to(BIN / name)
    monkeypatch.setattr(sys, "argv", [str(tmp_path / "afterword")])
    reached, started, real_import, real_start = [], [], builtins.__import__, subprocess.Popen
    names = [
        each.name
        for each in pkgutil.walk_packages(afterword.__path__, "afterword.")
        if "__main__" not in each.name
    ]
    for module in map(importlib.import_module, names):
        for name in LACKING.keys() & vars(module).keys():
            if getattr(module, name) is sys.modules[name]:
                monkeypatch.setattr(module, name, AsOnWindows(sys.modules[name], reached))

    def importing(name, scope=None, *rest, **more):
        is_ours = (scope or {}).get("__name__", "").startswith("afterword")
        reached.extend([name] if is_ours and name in ("fcntl", "pwd", "resource", "termios") else [])
        return real_import(name, scope, *rest, **more)

    def start(command, **options):
        reached.extend(each for each in ("pass_fds", "preexec_fn") if options.get(each))
        started.append(command)
        return real_start([sys.executable, "-c", ""] if "afterword.daemon" in command else command, **options)

    monkeypatch.setattr(builtins, "__import__", importing)
    monkeypatch.setattr(subprocess, "Popen", start)
    monkeypatch.delenv("AFTERWORD_DAEMON")
    yield started
    assert reached == []


@pytest.mark.heavy
def test_the_loop_reaches_nothing_that_windows_lacks(windows, repository, model):
    def fire(session, event, **fields):
        sent = []
        env = dict(os.environ, AFTERWORD_HOST_PROCESS=str(os.getpid()))
        answer_here(
            "claude-code", env, json.dumps(session.payload(event, **fields)).encode(), 1e12, sent.append
        )
        assert b"Afterword:" not in sent[0].replace(b"Afterword: since", b"")
        return injected(json.loads(sent[0] or "{}"))

    first = Session("first").say(FACT)
    for event in ("SessionStart", "Stop", "SessionEnd"):
        fire(first, event)
    assert FACT in fire(Session("second"), "UserPromptSubmit", prompt=QUESTION)
    commands = (
        "setup claude-code codex;remember quokkas;index;status;usage;learn summarize;fs ls;graph "
        "build;backup;daemon stop"
    )
    for command in (*commands.split(";"), "erase --text quokkas", "compact", "gc", "doctor"):
        done = cli(*command.split(), "--yes")
        assert done.status == 0, (command, done)
    assert [each for each in windows if "afterword.daemon" in each]
    assert not [each for each in windows if "serve" in each]


def test_a_script_whose_input_is_nul_is_no_person(windows, monkeypatch):
    with open(os.devnull) as nul:
        monkeypatch.setattr(nul, "isatty", lambda: True)
        monkeypatch.setattr(sys, "stdin", nul)
        cli("remember", FACT)
    assert [each["trust"] for each in cli("list", "--json").json["memories"]] == ["asserted"]
