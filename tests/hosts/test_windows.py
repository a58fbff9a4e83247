"""What setup writes for an installation on Windows. No Windows shell runs it here."""

import json
import os
import tomllib

import pytest

from afterword.hosts import settings_files
from afterword.hosts.table import NAMES, host_named
from afterword.hosts.wiring import Install

from support import snapshot_of


def wire(name, user, state):
    scripts, home = rf"C:\Users\{user}\bin", rf"C:\Users\{user}\notes"
    env = {"AFTERWORD_HOME": home}
    install = Install(rf"{scripts}\afterword-hook.EXE", rf"{scripts}\afterword.EXE", home, False, env, True)
    host = host_named(name)
    settings_files.wire(state, host.wire(os.environ, install), host.wire(os.environ, None))
    return host, install


@pytest.mark.parametrize("user", ["zoë", "Sam O'Neil (work)"])
@pytest.mark.parametrize("name", NAMES)
def test_each_host_finds_our_commands_again_and_lets_them_go(name, user, tmp_path):
    host, install = wire(name, user, tmp_path / "state")
    wanted = [install.program, "--version"] if name == "cowork" else install.hook_argv(name)
    found = {tuple(word.replace("/", "\\") for word in argv) for argv in host.commands(os.environ)}
    assert found == {tuple(wanted)}
    assert all(each.after == each.before for each in host.wire(os.environ, install))
    settings_files.unwire(tmp_path / "state", host.wire(os.environ, None))
    assert snapshot_of(tmp_path / "user") == {}


@pytest.mark.parametrize(
    ("user", "command", "shell"),
    [
        ("zoë", "C:/Users/zoë/bin/afterword-hook.EXE claude-code --home C:/Users/zoë/notes", None),
        (
            "Sam O'N",
            "& 'C:/Users/Sam O''N/bin/afterword-hook.EXE' claude-code --home 'C:/Users/Sam O''N/notes'",
            "powershell",
        ),
    ],
)
def test_a_command_is_bare_for_any_shell_or_quoted_for_powershell(user, command, shell, tmp_path):
    host, _ = wire("claude-code", user, tmp_path)
    settings = json.loads((host.folder(os.environ) / "settings.json").read_text("utf-8"))
    (handler,) = settings["hooks"]["Stop"][0]["hooks"]
    assert handler["command"] == command
    assert handler.get("shell") == shell


def test_backslashes_survive_in_toml(tmp_path):
    host, install = wire("codex", "new", tmp_path)
    config = tomllib.loads((host.folder(os.environ) / "config.toml").read_text("utf-8"))
    assert config["mcp_servers"]["afterword"]["command"] == install.program
