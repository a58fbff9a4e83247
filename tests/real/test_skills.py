"""A skill's whole life, with a real host both as the agent and as the model that mines, judges and edits."""

import json
import re
from pathlib import Path

import pytest

from rig.hosts import converse, session_in
from rig.run_host import PORT
from support import Session, cli, stop_daemon, stored_events

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("wired")]
NAME = "cut-release"
PROVIDER = f"""
[model_providers.mock]
name = "mock"
base_url = "http://127.0.0.1:{PORT}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"
"""


def learn(host, command, *answers):
    """Run `afterword learn` with the host as its model. Each answer is (text in the question, reply)."""
    as_turn = (
        (lambda answer: {"tool": "StructuredOutput", "input": answer})
        if host == "claude"
        else lambda answer: {"text": json.dumps(answer)}
    )
    turns = [as_turn(answer) | {"when": cue} for cue, answer in answers]
    return session_in("afterword", "", turns, args=["learn", *command, "--json"], AFTERWORD_MODEL=host)


def use(host, reaction):
    """Returns what the model was sent once the host had loaded the skill."""
    read = {"tool": "exec_command", "input": {"cmd": f"cat .agents/skills/{NAME}/SKILL.md", "login": False}}
    load = {"tool": "Skill", "input": {"skill": NAME}} if host == "claude" else read
    flags = ["--allowedTools", "Skill"] if host == "claude" else []
    first = session_in(host, "Ship the shop.", [load, {"text": "Shipped."}], args=flags)
    # The background worker would start the host outside the rig, so the test works the queue off itself.
    stop_daemon()
    session_in(host, reaction, resume=first["session_id"], AFTERWORD_MODEL=host, AFTERWORD_DAEMON="off")
    return json.dumps(first["requests"][-1]["body"])


def judged(host, reaction, verdict, *more):
    sent = use(host, reaction)
    learn(
        host, ["run"], ("decide whether the task", {"verdict": verdict, "reason": "As the user said."}), *more
    )
    return sent, [each["status"] for each in cli("skill", "show", NAME, "--json").json["versions"]]


@pytest.mark.parametrize(("host", "is_kept"), [("claude", True), ("codex", False)])
def test_a_skill_is_mined_approved_seen_edited_and_then_kept_or_reverted(host, is_kept):
    config = Path.home() / ".codex/config.toml"
    config.write_text(f'model_provider = "mock"\nanalytics.enabled = false\n{config.read_text()}{PROVIDER}')
    for name in ("model-summary", "model-results", "mine-skills"):
        cli("auto", "set", name, "off")
    for number in range(3):
        Session(f"s{number}").say(f"Cut release {number}").run("make dist").fire()
    before = stored_events(), sorted(Path.home().glob(".c*/**/*.jsonl"))
    decision = {
        "verdict": "keep",
        "name": NAME,
        "description": "For releases",
        "body": "Run `make dist`.",
        "sessions": ["s0", "s1", "s2"],
        "reason": "",
    }
    mining = learn(host, ["skills"], ("recurs in at least three", {"decisions": [decision]}))
    asked = json.dumps(mining["requests"][0]["body"])
    offered = re.findall(r'"name": "(Bash|exec_command|mcp__\w+)"|tools: \{ (exec_command|mcp__\w+)', asked)
    assert "Cut release 2" in asked
    assert offered == []
    assert (stored_events(), sorted(Path.home().glob(".c*/**/*.jsonl"))) == before
    assert NAME not in converse(host, "ok")
    cli("skill", "approve", NAME, "--yes")
    assert NAME in converse(host, "ok")

    edit = {"op": "insert_after", "anchor": "Run `make dist`.", "text": "Then run `make sign`."}
    sent, statuses = judged(
        host, "Thanks! It is unsigned, though.", "failure", ("small edits", {"edits": [edit]})
    )
    assert "make dist`" in sent
    assert "make sign" not in sent
    assert statuses == ["approved", "on trial"]
    if is_kept:
        judged(host, "That one verified.", "success")
        sent, statuses = judged(host, "Signed and verified again.", "success")
    else:
        sent, statuses = judged(host, "Now there is no such target.", "failure")
    assert "make sign" in sent
    assert statuses == ["approved", "applied" if is_kept else "reverted"]
    assert ("make sign" in Path(f".claude/skills/{NAME}/SKILL.md").read_text()) == is_kept
