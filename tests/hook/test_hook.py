import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock

from support import (
    BIN,
    FACT,
    QUESTION,
    ROOT,
    Session,
    cli,
    daemon_pid,
    eventually,
    hook,
    injected,
    make_repository,
    stored_events,
)


def warnings_of(replies):
    return [reply["systemMessage"] for reply in replies if "Afterword: " in reply.get("systemMessage", "")]


def replace_with_a_file(folder):
    """Permissions don't stop root, and this stops anyone."""
    shutil.rmtree(folder)
    folder.touch()


@pytest.mark.parametrize("fault", ["index", "vault", "payload"])
@pytest.mark.heavy
def test_a_lasting_fault_blocks_nothing_and_warns_once(daemon, memory, home, fault):
    """The first prompts are answered by the hook itself, and the rest by the daemon."""
    memory.remember(FACT)
    session = Session("s").say("a turn to be saved")
    memory.index()
    if fault != "payload":
        replace_with_a_file(home / {"index": "cache", "vault": "vault/.afterword/locks"}[fault])
    replies = []
    for number in range(100):
        session.say(f"turn {number}")
        for event in ("UserPromptSubmit", "Stop") if fault == "vault" else ("UserPromptSubmit",):
            replies.append(
                hook("claude-code", b"{" if fault == "payload" else session.payload(event, prompt=QUESTION))
            )
        eventually(daemon_pid)
    (warning,) = warnings_of(replies)
    assert len(warning) < 400
    assert not any("Afterword:" in injected(reply) for reply in replies)


@pytest.mark.heavy
def test_a_held_index_delays_nothing_and_loses_nothing(memory, home, session):
    """The hooks return while the locks are still held."""
    memory.remember(FACT)
    memory.index()
    (catalog,) = home.glob("cache/p*/*/*/catalog.db")
    with (
        closing(sqlite3.connect(catalog)) as database,
        FileLock(home / "vault/.afterword/locks" / catalog.parts[-4]),
    ):
        database.execute("BEGIN IMMEDIATE")
        assert session.say("Walruses are out of scope").fire() == {}
        assert FACT in Session("other").ask(QUESTION)
        assert stored_events() == []
    assert "Walruses" in Session("other").ask("Are walruses in scope?")


@pytest.mark.parametrize(
    "payload", [b"", b"null", b"[]", b"\xff\xfe", b"[" * 100_000, b'{"hook_event_name": 3}'], ids=len
)
def test_rubbish_gets_a_warning_and_no_context(payload):
    assert hook("codex", payload).keys() == {"systemMessage"}


@pytest.mark.parametrize("arguments", [[], ["--help"], ["no-such-host"], ["codex", "--home"]])
def test_wrong_usage_still_exits_with_zero(arguments):
    done = subprocess.run([BIN / "afterword-hook", *arguments], input=b"{}", capture_output=True)
    assert done.returncode == 0
    assert done.stdout + done.stderr


def test_bad_settings_are_a_warning(home, session):
    home.mkdir()
    (home / "config.toml").write_text("pack_items = 'many'")
    assert "pack_items" in session.fire("UserPromptSubmit", prompt=QUESTION)["systemMessage"]


@pytest.mark.heavy
@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_every_recorded_payload_is_understood(daemon, host):
    cli("remember", "add() in app.py was fixed by changing its minus to a plus")
    replies = {}
    for sample in sorted((ROOT / "tests/samples" / host).iterdir(), reverse=True):
        payload = (
            sample.read_text().replace("/home/dev/proj", os.getcwd()).replace("/home/dev", str(Path.home()))
        )
        replies[sample.stem] = hook(host, payload.encode())
    assert warnings_of(replies.values()) == []
    assert [name for name, reply in replies.items() if injected(reply)] == ["UserPromptSubmit"]


def test_the_hook_imports_next_to_nothing():
    def imported(*arguments):
        timed = [sys.executable, "-X", "importtime", *arguments]
        lines = subprocess.run(timed, capture_output=True, text=True).stderr.splitlines()
        return {line.rpartition("|")[2].strip() for line in lines if line.startswith("import time:")}

    added = imported(BIN / "afterword-hook") - imported("-c", "pass")
    assert added == {"afterword", "afterword.hook", "afterword.wire", "_socket"}


def test_each_of_two_warnings_is_shown(home, tmp_path):
    cli("remember", FACT, "--project", "blog")
    (home / "vault/auto.md").write_text("recall: maybe\n")
    session = Session("s", make_repository(tmp_path / "blog", "git@example.com:other/blog.git"))
    shown = " ".join(session.fire("SessionStart").get("systemMessage", "") for _ in range(2))
    assert "recall should be on or off" in shown
    assert "project use blog" in shown
