"""What a newer Afterword wrote is refused, and left as it is."""

import inspect
import io
import sqlite3
import sys
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest

from afterword import AfterwordError, Memory
from afterword.cli.app import build, run
from afterword.mcp.tools import TOOLS

from support import FACT, QUESTION, cli, hook, injected, snapshot_of, texts

WITHOUT_A_VAULT = ("completion", "demo", "hub")


def command_lines(app, words=()):
    """Yield a command line for each command, with a value for every required argument."""
    if app.default_command and words:
        line = list(words)
        for name, each in inspect.signature(app.default_command).parameters.items():
            if each.default is each.empty and each.kind is not each.VAR_KEYWORD:
                value = get_args(each.annotation)[0] if get_origin(each.annotation) is Literal else "1"
                line += [f"--{name.replace('_', '-')}", value] if each.kind is each.KEYWORD_ONLY else [value]
        yield line
    for name in app:
        if not name.startswith("-") and name not in WITHOUT_A_VAULT:
            yield from command_lines(app[name], (*words, name))


@pytest.fixture
def newer(home, session):
    with Memory() as memory:
        memory.remember(FACT)
        memory.search(QUESTION)
    session.say("a turn to be saved")
    (home / "vault/.afterword/format").write_text("2\n")
    before = snapshot_of(home / "vault")
    yield
    assert snapshot_of(home / "vault") == before


@pytest.mark.heavy
def test_every_command_refuses_a_newer_vault(newer, home):
    lines, before = list(command_lines(build())), snapshot_of(home)
    lines[lines.index(["edit", "1"])] += ["--text", "new"]
    lines[lines.index(["experiment", "interleave"])] += ["--stop"]
    assert len(lines) > 80
    done = {" ".join(line): cli(*line, "--yes") for line in lines if line != ["mcp"]}
    assert {
        line: each for line, each in done.items() if (each.status, "format 2" in each.err) != (1, True)
    } == {}
    assert snapshot_of(home) == before


def test_every_mcp_tool_refuses_a_newer_vault(newer, monkeypatch, capfd):
    for tool in TOOLS:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"{}")))
        assert run(["mcp", "--call", tool]) == 1
        assert "Upgrade Afterword" in capfd.readouterr().out


@pytest.mark.heavy
def test_the_hook_says_so_once_and_hands_over_nothing(newer, session):
    events = ("SessionStart", "UserPromptSubmit", "Stop")
    replies = [hook("claude-code", session.payload(event, prompt=QUESTION)) for event in events]
    assert ["Upgrade Afterword" in reply.get("systemMessage", "") for reply in replies] == [
        True,
        False,
        False,
    ]
    assert not any(map(injected, replies))


def test_a_newer_ledger_is_neither_used_nor_set_aside_nor_deleted(home):
    with Memory() as memory:
        id = memory.remember(FACT).id
        memory.search(QUESTION)
    with closing(sqlite3.connect(ledger := home / "state/ledger.db")) as database:
        database.execute("PRAGMA user_version = 99")
    before = ledger.read_bytes()
    for command in (["usage"], ["doctor", "--fix"], ["erase", id, "--yes"]):
        done = cli(*command)
        assert done.status == 1
        assert "newer Afterword). Upgrade" in done.out + done.err
    with Memory() as memory:
        assert texts(memory.search(QUESTION)) == [FACT]
    assert ledger.read_bytes() == before


@pytest.mark.parametrize("part", ["afterword-backup", "vault/.afterword/format"])
def test_a_newer_backup_is_refused(memory, home, part):
    memory.remember(FACT)
    memory.backup("old.zip")
    with zipfile.ZipFile("old.zip") as old, zipfile.ZipFile("new.zip", "w") as new:
        for name in old.namelist():
            new.writestr(name, "2\n" if name == part else old.read(name))
    with Memory(home=Path("empty")) as empty, pytest.raises(AfterwordError, match="Upgrade Afterword"):
        empty.restore("new.zip", yes=True)
    assert not any(snapshot_of("empty").values())
