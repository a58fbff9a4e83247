"""Notes from the playbook, before a command and after one whose failure a pipe hid."""

from pathlib import Path

import pytest
from taught import CURE, MISSING, teach_failing_command, teach_pitfall

from support import cli, hook_here, injected

COMMAND = {"command": "rtk bun run test"}


def before(host, event, tool):
    teach_failing_command()
    cli("playbook")
    place = {"session_id": "new", "cwd": str(Path.cwd()), "workspace_roots": [str(Path.cwd())]}
    return hook_here(host, {"hook_event_name": event, "tool_name": tool, "tool_input": COMMAND, **place})


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_a_note_before_a_command_neither_blocks_nor_approves_it(host):
    reply = before(host, "PreToolUse", "Bash")
    assert "`rtk bun` fails here" in injected(reply)
    assert reply["hookSpecificOutput"].keys() == {"hookEventName", "additionalContext"}
    assert cli("usage", "--json").json["hooks"]["command"]["delivered"] == 1


@pytest.mark.parametrize(
    "call", [("gemini", "BeforeTool", "run_shell_command"), ("cursor", "preToolUse", "Shell")], ids=str
)
def test_a_host_that_cannot_carry_such_a_note_is_not_counted_as_told(call):
    assert before(*call) == {}
    assert cli("usage", "--json").json["hooks"] == {}


def test_a_pipeline_that_fires_two_hooks_side_by_side_gets_one_note(session, home):
    def after(id):
        for seen in home.glob("state/conversations-1/c*"):  # as neither hook has saved what it said yet
            seen.unlink()
        call = {"tool_name": "Bash", "tool_input": {"command": "sh build.sh 2>&1 | grep : | head"}}
        output = {"stdout": f"{MISSING}\nFAILED", "stderr": ""}
        return injected(session.fire("PostToolUse", tool_use_id=id, tool_response=output, **call))

    teach_pitfall()
    cli("playbook")
    assert [CURE in after(id) for id in ("one", "one", "two")] == [True, False, True]
