import json
import os
import signal
import subprocess
import sys
import threading
from email.utils import formatdate
from pathlib import Path
from time import time

import pytest

from afterword import AfterwordError, Memory
from afterword.learn import model_jobs

from scripted import Raw, completion
from support import (
    BIN,
    Session,
    cli,
    eventually,
    files_holding,
    later,
    our_processes,
    snapshot_of,
    stored_events,
)

GOOD = {"summary": "The invoice export was repaired."}


@pytest.fixture
def ended(session):
    session.say("Repair the invoice export", "Done. Now commit the next step.").fire()
    return session


def status():
    return cli("learn", "status", "--json").json


def summaries():
    with Memory() as memory:
        return [each.text for each in memory.list(kind="summary")]


@pytest.mark.heavy
def test_no_call_is_made_by_default_and_calls_stop_before_the_cap(model, session, monkeypatch, home):
    session.add("user", "Migrate every table")
    for number in range(500):
        session.run(f"migrate --table customers_{number} --with-a-long-flag {'x' * 60}")
    with monkeypatch.context() as default:
        default.delenv("AFTERWORD_MODEL_URL"), default.delenv("AFTERWORD_MODEL")
        session.fire("SessionEnd"), cli("learn", "summarize")
    assert model.requests == []
    assert not (home / "state/model.db").exists()
    monkeypatch.setenv("AFTERWORD_MODEL_TOKENS", "10000")
    assert "raise `model_tokens`" in cli("learn", "summarize").err
    spent = cli("status", "--json").json["model"]
    sent = sum(len(json.dumps(each["body"])) for each in model.requests) / 4
    assert 0 < sent < spent["tokens"] <= 10000
    assert spent["waiting"] == 1
    assert "of 10,000 tokens" in cli("status").out
    for day in (1, 2, 3):
        with later(days=day):
            cli("learn", "run")
    turns = [turn for message in model.asked("summary") for turn in message["new_turns"]]
    assert len(turns) == len(set(turns)) == 501


def test_the_request_has_a_strict_schema_and_the_key(model, ended, monkeypatch):
    monkeypatch.setenv("AFTERWORD_MODEL_KEY", "open-sesame")
    usage = {"usage": {"prompt_tokens": 70, "completion_tokens": 7}}
    fenced = {"choices": [{"message": {"content": f"<think>hm</think>\n```json\n{json.dumps(GOOD)}\n```"}}]}
    model.answers["summary"] = lambda _: (
        Raw(400, "use max_completion_tokens")
        if "max_tokens" in model.requests[-1]["body"]
        else Raw(200, json.dumps(fenced | usage))
    )
    assert cli("learn", "summarize").status == 0
    request = model.requests[-1]
    assert request["path"] == "/v1/chat/completions"
    assert request["Authorization"] == "Bearer open-sesame"
    assert status()["model"]["tokens"] == 77
    assert request["body"]["response_format"]["json_schema"]["schema"] == {
        "type": "object",
        "properties": {"summary": {"type": "string"}},
        "required": ["summary"],
        "additionalProperties": False,
    }


FAULTS = {
    "down": (Raw(503), "answered 503"),
    "logged out": (Raw(401, "bad key open-sesame"), "Check `model_key`"),
    "over quota": (Raw(429), "answered 429"),
    "moved": (Raw(307, "", {"Location": "/elsewhere"}), "answered 307"),
    "a web page": (Raw(200, "<html>"), "no chat completion"),
    "slow": (lambda _: threading.Event().wait(2), "took over"),
    "prose": (completion("Please run /login"), "can't be read"),
    "another shape": ({"summary": 7}, "can't be read"),
    "nothing": ({"summary": " "}, "says nothing"),
    "cut short": (completion('{"summary": "The inv'), "can't be read"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_loses_no_work_and_stores_no_junk(model, ended, monkeypatch, fault):
    monkeypatch.setenv("AFTERWORD_MODEL_KEY", "open-sesame")
    with monkeypatch.context() as hurried:
        hurried.setenv("AFTERWORD_MODEL_SECONDS", "0.2" if fault == "slow" else "60")
        model.answers["summary"], cause = FAULTS[fault]
        done = cli("learn", "summarize")
    assert done.status == 1
    assert cause in done.err
    assert done.err.count("\n") == 1
    (job,) = status()["jobs"]
    assert job["status"] == "queued"
    assert cause in job["error"]
    assert summaries()[0].startswith("## ")
    assert files_holding("open-sesame") == []
    model.answers["summary"] = GOOD
    assert cli("learn", "run").status == 0
    (job,) = status()["jobs"]
    assert job["status"] == "done"
    assert len(job["result"]["stored"]) == 1
    assert GOOD["summary"] in summaries()[0]


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured_even_when_asked_by_hand(model, ended, as_date):
    model.answers["summary"] = Raw(
        429, headers={"Retry-After": formatdate(time() + 900, usegmt=True) if as_date else "900"}
    )
    cli("learn", "summarize")
    model.answers["summary"] = GOOD
    with later(minutes=10):
        assert "left alone" in cli("learn", "run").err
        assert "paused until" in cli("status").out
        assert len(model.requests) == 1
    with later(minutes=16):
        assert cli("learn", "run").status == 0
        assert status()["model"]["paused_until"] is None


@pytest.mark.heavy
def test_fifty_jobs_finish_once_though_the_worker_is_killed(model):
    for number in range(50):
        Session(f"s{number}").say(f"Repair export number {number}").fire()
    limited = threading.Event()

    def answer(message):
        if len(model.requests) == 11:
            limited.set()
            return Raw(429, headers={"Retry-After": "30"})
        return GOOD

    model.answers["summary"] = answer
    with subprocess.Popen([BIN / "afterword", "learn", "summarize"]) as worker:
        assert limited.wait(60)
        assert eventually(lambda: status()["model"]["paused_until"])
        worker.send_signal(signal.SIGKILL)
    with later(minutes=1):
        assert cli("learn", "run").status == 0
    jobs = cli("learn", "status", "--limit", "99", "--json").json["jobs"]
    assert [job["status"] for job in jobs] == ["done"] * 50
    assert len(model.requests) == 51
    assert sum(GOOD["summary"] in text for text in summaries()) == 50


@pytest.fixture
def program(tmp_path, monkeypatch):
    """A `claude` that notes how it was started, fires our hook as a host would, and prints its script."""
    (folder := tmp_path / "bin").mkdir()
    inner = Session("inner").say("A prompt of the summariser's own")
    (folder / "claude").write_text(
        f"""#!{sys.executable}
import json, os, subprocess, sys
with open({str(folder / "calls")!r}, "a") as calls:
    print(json.dumps([sys.argv, os.getcwd(), sys.stdin.read(), "CLAUDECODE" in os.environ]), file=calls)
subprocess.run(["afterword-hook", "claude-code"], input={json.dumps(inner.payload("SessionEnd")).encode()!r})
print(open({str(folder / "answer")!r}).read())
"""
    )
    (folder / "claude").chmod(0o700)
    (folder / "answer").write_text(json.dumps({"structured_output": GOOD}))
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("AFTERWORD_MODEL", "claude:haiku")
    return folder


def test_a_host_is_started_once_with_everything_off(program, ended, monkeypatch, repository):
    before = snapshot_of(repository)
    monkeypatch.setenv("CLAUDECODE", "1")
    ended.fire("SessionEnd")
    assert cli("learn", "run").status == 0
    ((argv, folder, message, is_marked),) = map(json.loads, (program / "calls").read_text().splitlines())
    assert {"--safe-mode", "--no-session-persistence", "--strict-mcp-config", "haiku"} <= {*argv}
    assert argv[argv.index("--tools") + 1] == ""
    assert {"--resume", "--continue"} & {*argv} == set()
    assert is_marked is False
    assert "commit the next step" in message
    assert not Path(folder).exists()
    assert snapshot_of(repository) == before
    assert {event["session"] for event in stored_events()} == {"first"}


@pytest.mark.heavy
def test_a_host_that_is_logged_out_is_reported_and_tried_again(program, ended, daemon):
    (program / "answer").write_text("Not logged in. Please run /login")
    ended.fire("SessionEnd")
    eventually(lambda: "failed" in cli("auto", "log").out and not our_processes("model"))
    assert "/login" not in summaries()[0]
    assert cli("search", "invoice", "--json").json["hits"]
    assert "is logged in" in Session("next").fire("SessionStart")["systemMessage"]
    (program / "answer").write_text(json.dumps({"structured_output": GOOD}))
    assert cli("learn", "run").status == 0
    assert GOOD["summary"] in summaries()[0]
    assert "logged in" not in Session("third").fire("SessionStart").get("systemMessage", "")


def test_a_switch_that_is_off_spends_nothing(model, ended, memory):
    ended.fire("SessionEnd")
    memory.set_auto("model-summary", on=False)
    cli("learn", "run")
    assert model.requests == []
    cli("learn", "summarize")
    assert len(model.requests) == 1


USAGE = {"usage": {"prompt_tokens": 500, "completion_tokens": 800}}


@pytest.mark.parametrize(
    ("answer", "least", "most"),
    [
        (Raw(200, json.dumps({"choices": [{"message": {"content": 7}}]} | USAGE)), 1300, 1300),
        (Raw(500, json.dumps(USAGE)), 1300, 1300),
        (Raw(200, '{"choices": []}'), 800, 2000),
        (Raw(200, '{"cho', {"Content-Length": "900"}), 800, 2000),
        (Raw(503), 0, 0),
    ],
)
def test_a_call_that_fails_is_charged_unless_it_was_turned_away(model, ended, answer, least, most):
    model.answers["summary"] = answer
    assert cli("learn", "summarize").status == 1
    assert least <= status()["model"]["tokens"] <= most


def test_an_answer_may_come_in_parts(model, ended):
    parts = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": json.dumps(GOOD)}]
    model.answers["summary"] = completion(parts)
    cli("learn", "summarize")
    assert GOOD["summary"] in summaries()[0]


def test_a_host_that_fails_at_a_price_is_stopped_by_the_cap(program, ended, monkeypatch):
    monkeypatch.setenv("AFTERWORD_MODEL_TOKENS", "10000")
    (program / "answer").write_text(json.dumps({"is_error": True, "usage": {"input_tokens": 9000}}))
    cli("learn", "summarize"), cli("learn", "summarize")
    assert len((program / "calls").read_text().splitlines()) == 1
    assert status()["model"]["tokens"] == 9000


@pytest.mark.heavy
def test_jobs_that_the_server_always_fails_hold_up_no_others_and_are_given_up(model):
    def finish(name):
        Session(name).say(f"Repair the {name} export").fire("SessionEnd")

    model.answers["summary"] = lambda message: Raw(500) if "poison" in str(message) else GOOD
    finish("poison"), finish("sound")
    cli("learn", "run")
    for number in range(3):
        finish(f"sound{number}"), cli("learn", "run")
    jobs = [job for job in status()["jobs"] if job["kind"] == "summary"]
    assert [job["status"] for job in jobs] == ["done"] * 4 + ["failed"]
    assert status()["model"]["paused_until"] is None


def test_a_model_that_is_away_for_long_fails_no_job(model, ended):
    model.answers["summary"] = Raw(500)
    for _ in range(5):
        cli("learn", "summarize")
    assert [(job["status"], job["attempts"]) for job in status()["jobs"]] == [("queued", 0)]


def test_a_job_that_no_day_has_room_for_fails_and_the_rest_go_on(model, monkeypatch):
    monkeypatch.setenv("AFTERWORD_MODEL_TOKENS", "2500")
    for number in range(3):
        Session(f"s{number}").say(f"Repair export number {number}").fire("SessionEnd")
    assert "raise `model_tokens`" in cli("learn", "run").err
    assert sorted((job["kind"], job["status"]) for job in status()["jobs"]) == [
        ("mine", "failed"),
        *[("results", "done")] * 3,
        *[("summary", "done")] * 3,
        ("wishes", "done"),
    ]


def test_a_worker_ends_when_it_cannot_even_begin_a_job(model, ended, memory, monkeypatch):
    ended.fire("SessionEnd")
    tries = []

    def unreadable():
        tries.append(1)
        assert len(tries) < 10, "it goes round for ever"
        raise AfterwordError("the vault can't be read")

    with monkeypatch.context() as broken:
        broken.setattr(memory._call.home.projects, "all", unreadable)
        model_jobs.work(memory._call.home)
    assert {(job.status, job.error) for job in memory.jobs()} == {("failed", "the vault can't be read")}
    assert memory.run_jobs().stored
