"""The real `claude` and `codex` in the mount, and with Afterword as a plug-in."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from rig.hosts import approve_codex_hooks, converse, host_environment
from support import BIN, FACT, QUESTION, ROOT, cli, stored_events

pytestmark = pytest.mark.real
MOUNT = "~/.afterword/memory"
OFFLINE = "unshare", "-n" if os.geteuid() == 0 else "-rn"
DONE = {"text": "Done."}


def shell(host, command):
    if host == "claude":
        return {"tool": "Bash", "input": {"command": command}}
    return {"tool": "exec_command", "input": {"cmd": command, "login": False}}


@pytest.mark.parametrize(("host", "flags"), [("claude", []), ("codex", ["-s", "read-only"])])
def test_a_host_greps_the_mount_and_makes_a_goal_with_no_permission_bypass(host, flags, wired, memory):
    cli("auto", "set", "recall", "off")
    cli("remember", FACT)
    turns = [
        shell(host, f"grep -rhn '^The billing' {MOUNT}/memories | tail -1"),
        shell(host, f"echo Move to the new cluster > {MOUNT}/goals/open/cluster.md"),
    ]
    assert f":{FACT}" in converse(host, "ok", [*turns, DONE], args=flags)
    assert [each.text for each in memory.goals()] == ["Move to the new cluster"]


def test_claude_codes_own_tools_reach_it(wired, home, memory):
    cli("auto", "set", "recall", "off")
    cli("remember", FACT)
    calls = {
        "Read": {"file_path": f"{home}/memory/index.md"},
        "Grep": {"path": f"{home}/memory", "pattern": "^The billing", "output_mode": "content"},
        "Write": {"file_path": f"{home}/memory/goals/open/cluster.md", "content": "Move to the new cluster"},
    }
    turns = [{"tool": tool, "input": given} for tool, given in calls.items()]
    sent = converse("claude", "ok", [*turns, DONE], args=["--tools", ",".join(calls)])
    assert "## memories: 1" in sent
    assert f":{FACT}" in sent
    assert [each.text for each in memory.goals()] == ["Move to the new cluster"]


def test_plan_mode_and_a_deny_rule_change_nothing(wired, memory):
    turns = [shell("claude", f"echo Move to the new cluster > {MOUNT}/goals/open/cluster.md"), DONE]
    assert "nothing is changed in plan mode" in converse(
        "claude",
        "ok",
        turns,
        args=[
            "--permission-mode",
            "plan",
            "--allowedTools",
            "Bash(echo *)",
            "--settings",
            '{"useAutoModeDuringPlan": false}',
        ],
    )
    converse("claude", "ok", turns, args=["--disallowedTools", "Bash(cat *)"])
    assert memory.goals() == []


def test_a_hundred_tool_calls_are_captured_with_one_hook_each(wired, tmp_path):
    counting, settings = tmp_path / "afterword-hook", Path.home() / ".claude/settings.json"
    counting.write_text(f'#!/bin/sh\necho >> {tmp_path}/launches\nexec {BIN}/afterword-hook "$@"\n')
    counting.chmod(0o755)
    settings.write_text(settings.read_text().replace(f"{BIN}/afterword-hook", str(counting)))
    converse("claude", "Count.", [*(shell("claude", f"true {number}") for number in range(100)), DONE])
    assert len((tmp_path / "launches").read_text()) == 104  # with the start, prompt, stop and end
    assert sum(each.get("tool") == "Bash" for each in stored_events()) == 100


@pytest.mark.parametrize(("host", "verb"), [("claude", "install"), ("codex", "add")])
def test_the_repository_is_a_marketplace(host, verb, vectors, daemon, repository, tmp_path):
    for name in (".claude-plugin", ".agents", "plugins"):
        shutil.copytree(ROOT / name, tmp_path / "clone" / name)
    (Path.home() / ".codex").mkdir()
    for words in (["marketplace", "add", tmp_path / "clone"], [verb, "afterword@afterword"]):
        subprocess.run([*OFFLINE, host, "plugin", *words], env=host_environment(), check=True)
    if host == "codex":
        approve_codex_hooks()
    cli("remember", FACT)
    # The rig names our server in Codex's settings, where a plug-in's is not.
    flags = ["-c", 'mcp_servers.afterword={command="true",enabled=false,required=false}'] * (host == "codex")
    assert FACT in converse(host, QUESTION, args=flags)
