"""A hook answers within a second. Each test supplies the clock, so none depends on the machine's speed."""

import json
import os
import socket
import subprocess
import sys

import pytest

from afterword import wire
from afterword.capture.transcripts import Capture
from afterword.core import deadline
from afterword.core.settings import load_settings
from afterword.daemon.server import Server
from afterword.home import project_index
from afterword.home.home import Home
from afterword.index.shard import Shard

from support import FACT, QUESTION, Session, import_events, stored_events

WITH_A_CLOCK = """
import os, time, types
from afterword import hook, wire

def waited(seconds):
    os.write(2, b"%f\\n" % seconds)

def ask_a_stuck_daemon(*arguments):
    waited(arguments[-1])
    os._exit(0)

def run(sleep):
    hook.main(types.SimpleNamespace(monotonic=time.monotonic, sleep=sleep))
"""
NEVER_SLEEPS = "run(waited)"
DAEMON_IS_STUCK = "wire.ask = ask_a_stuck_daemon; run(lambda _: time.sleep(600))"


def start_hook(ending):
    env = {name: value for name, value in os.environ.items() if name != "AFTERWORD_HOOK_SECONDS"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", WITH_A_CLOCK + ending, "codex"], env=env, **pipes)


def test_the_hook_leaves_within_a_second_even_if_stdin_never_closes():
    with start_hook(NEVER_SLEEPS) as process:
        assert process.wait(60) == 0
        assert float(process.stderr.read()) < 1
        assert "ran out of time" in json.loads(process.stdout.read())["systemMessage"]


def test_a_prompt_leaves_a_stuck_daemon_with_half_a_second_to_answer_by_itself(session):
    with start_hook(DAEMON_IS_STUCK) as process:
        _, waited = process.communicate(json.dumps(session.payload("UserPromptSubmit")).encode(), 60)
    assert float(waited) <= 0.5


class Clock:
    """It stands still, but for the steps that are made slow."""

    def __init__(self, monkeypatch):
        self.now, self._monkeypatch = 0, monkeypatch
        monkeypatch.setattr(deadline, "clock", lambda: self.now)

    def slow_down(self, owner, name):
        real = getattr(owner, name)

        def slowly(*arguments, **options):
            self.now += 0.1
            return real(*arguments, **options)

        self._monkeypatch.setattr(owner, name, slowly)


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


def ask_the_daemon(payload):
    """Have a daemon in this process answer one request."""
    env = wire.forwarded(os.environ) | {"AFTERWORD_HOOK_SECONDS": ""}
    header = "\0".join([wire.BUILD, "claude-code", *(f"{name}={value}" for name, value in env.items())])
    server = Server(Home(load_settings(env), env), wire.FRONT)
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(f"{header}\0\0{json.dumps(payload)}".encode())
        ours.shutdown(socket.SHUT_WR)
        server.answer(theirs)
        server.home.close()
        return wire.read_all(ours).decode()


@pytest.mark.parametrize("event", ["UserPromptSubmit", "SessionStart"])
def test_the_daemon_answers_in_time_while_the_index_is_far_behind(memory, session, clock, monkeypatch, event):
    memory.remember(FACT)
    import_events(memory, [{"text": f"widget number {number}", "session": "s"} for number in range(60)])
    monkeypatch.setattr(project_index, "_SHORT_SLICE", 2)
    clock.slow_down(Shard, "catch_up")
    assert ask_the_daemon(session.payload(event, prompt=QUESTION)).startswith("+")
    assert 0 < clock.now < 0.45  # from then on, the hook has stopped waiting


@pytest.mark.heavy
def test_the_daemon_leaves_in_the_spool_what_it_has_no_time_to_capture(memory, clock):
    sessions = [Session(f"s{number}") for number in range(20)]
    for each in sessions:
        each.ask("yes")
    for each in sessions:
        each.say(f"request of {each.id}")
    clock.slow_down(Capture, "run")
    ask_the_daemon(Session("next").payload("SessionStart"))
    assert 0 < clock.now < 0.7
    assert len(stored_events()) < 40
    memory.status()
    assert len(stored_events()) == 40
