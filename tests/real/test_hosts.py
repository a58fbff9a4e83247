"""The real `claude` and `codex`, with no network, against a scripted model."""

import json
from pathlib import Path

import pytest
from taught import CURE, WISH, teach_failing_command, teach_pitfall

from rig.hosts import converse, session_in, tool_call
from support import cli, make_repository, memory_in, stored_events, texts

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("wired")]
FACT = "Our staging database listens on port 6543, behind pgbouncer."
QUESTION = "Which port does the staging database listen on?"


@pytest.mark.parametrize(("first", "second"), [("claude", "codex"), ("codex", "claude")])
def test_what_is_said_in_one_host_reaches_the_other_in_that_repository_only(first, second):
    converse(first, FACT)
    elsewhere = make_repository(Path.home() / "other" / "shop", "git@example.com:rival/shop.git")
    assert "pgbouncer" not in converse(second, QUESTION, cwd=elsewhere)
    assert FACT in converse(second, QUESTION)
    assert "pgbouncer" not in converse(second, "Make the logo on the login page larger.")


@pytest.mark.parametrize(("host", "author"), [("claude", "claude-code"), ("codex", "codex")])
def test_a_host_calls_the_tools_with_no_permission_bypass(host, author):
    cli("remember", FACT)
    turns = [
        tool_call(host, "search", query="staging database port"),
        tool_call(host, "remember", text="Releases are cut from the trunk on Tuesdays"),
        {"text": "Done."},
    ]
    assert "pgbouncer" in converse(host, "Carry on.", turns)
    with memory_in(".") as memory:
        (saved,) = memory.search("releases on Tuesdays", kind="note", k=1).hits
    assert saved.text == "Releases are cut from the trunk on Tuesdays"
    assert saved.trust == "asserted"
    assert saved.author == author


@pytest.mark.parametrize("indexed", [True, False])
def test_search_in_the_codex_sandbox_answers_or_says_what_to_use(indexed, home):
    cli("remember", FACT)
    if indexed:
        cli("index")
    command = f"touch {home}/probe; afterword search 'staging database port'"
    turns = [{"tool": "exec_command", "input": {"cmd": command, "login": False}}, {"text": "Done."}]
    sent = converse(
        "codex", "ok", turns, args=["-s", "read-only", *([] if indexed else ["--disable", "hooks"])]
    )
    assert "Read-only file system" in sent
    assert ("pgbouncer" if indexed else "Use the `search` tool") in sent


def test_tool_calls_of_real_hosts_are_kept_in_short_form():
    converse(
        "claude", "Look around.", [{"tool": "Bash", "input": {"command": "ls alpha.txt"}}, {"text": "None."}]
    )
    converse(
        "codex", "Look again.", [{"tool": "exec_command", "input": {"cmd": "ls beta.txt"}}, {"text": "None."}]
    )
    with memory_in(".") as memory:
        found = sorted(texts(memory.search("alpha.txt beta.txt", kind="tool")))
    assert [text.partition("\n")[0] for text in found] == ["Bash: ls alpha.txt", "Bash: ls beta.txt"]
    assert all("No such file" in text for text in found)


def test_work_stopped_in_claude_code_is_resumed_in_codex_with_its_dead_end():
    failed = "I tried a thread pool for the pages, but the renderer holds the GIL."
    saving = tool_call("claude", "checkpoint", failed=[failed], next="stream the table rows")
    converse("claude", "Make the PDF export faster.", [saving, {"text": "Saved."}])
    sent = converse("codex", "ok")
    assert failed in sent
    assert "stream the table rows" in sent


@pytest.mark.parametrize(("first", "second"), [("claude", "codex"), ("codex", "claude")])
def test_a_fix_that_was_corrected_in_one_host_reaches_the_other_as_corrected(first, second):
    def editing(line, answer):
        patch = f"*** Begin Patch\n*** Add File: {line}.conf\n+{line}\n*** End Patch\n"
        write = {"file_path": str(Path(f"{line}.conf").absolute()), "content": line}
        call = (
            {"tool": "Write", "input": write}
            if first == "claude"
            else {"tool": "apply_patch", "input": patch}
        )
        return [call, {"text": answer}]

    flags = {"claude": ["--allowedTools", "Write"], "codex": ["-s", "workspace-write"]}[first]
    wrong = "Queued jobs vanished because of the eviction policy, so I set it to noeviction."
    right = "Queued jobs vanished because Redis had no persistence, so it now writes an append-only file."
    began = session_in(
        first, "Queued jobs vanish when the cache box restarts", editing("a", wrong), args=flags
    )
    correction = "No, that didn't help, they still vanish"
    session_in(first, correction, editing("b", right), args=flags, resume=began["session_id"])
    sent = converse(second, "Why did queued jobs vanish when the cache box restarted?")
    assert right in sent
    assert "noeviction" not in sent


def test_a_memory_about_a_file_reaches_the_model_when_it_is_edited():
    Path("tax.py").write_text("RATE = 1\n")
    cli("remember", "Auditors read this module, so keep the zebra comments", "--path", "tax.py")
    patch = "*** Begin Patch\n*** Update File: tax.py\n@@\n-RATE = 1\n+RATE = 2\n*** End Patch\n"
    turns = [{"tool": "apply_patch", "input": patch}, {"text": "Done."}]
    assert "zebra" in converse("codex", "ok", turns, args=["-s", "workspace-write"])


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_delivered_memory_that_the_model_opens_or_cites_shows_up_so(host):
    facts = (
        FACT,
        "The staging database takes its nightly backup over port 7000",
        "Staging database port scans are blocked",
    )
    opened, cited, ignored = (cli("remember", fact, "--pin", "--json").json["id"] for fact in facts)
    converse(host, "ok", [tool_call(host, "get", id=opened), {"text": f"Backups use port 7000 ({cited})."}])
    rows = cli("observations", "--json").json["observations"]
    assert {each["memory_id"]: each["evidence"] for each in rows} == {
        opened: "opened",
        cited: "cited",
        ignored: "unknown",
    }
    (session,) = [
        each
        for each in map(json.loads, cli("experiment", "export").out.splitlines())
        if each["kind"] == "session"
    ]
    assert session["tool_calls"] == 1
    assert session["tokens"] == 220
    assert cli("experiment", "trace", "--json").json["sessions"][0]["ended"]


@pytest.mark.parametrize(("first", "second"), [("claude", "codex"), ("codex", "claude")])
def test_a_fix_found_in_one_host_is_handed_over_when_the_error_comes_in_the_other(first, second):
    def shell(host, command):
        return (
            {"tool": "Bash", "input": {"command": command}}
            if host == "claude"
            else {"tool": "exec_command", "input": {"cmd": command, "login": False}}
        )

    flags = {"claude": ["--allowedTools", "Bash"], "codex": ["-s", "workspace-write"]}
    Path("build.sh").write_text("cat quokka.conf\n")
    turns = [shell(first, command) for command in ("sh build.sh", "cp build.sh quokka.conf", "sh build.sh")]
    for _ in range(2):
        converse(first, "ok", [*turns, {"text": "Built."}], args=flags[first])
        Path("quokka.conf").unlink()
    cli("playbook")
    assert CURE not in converse(
        second, "ok", [shell(second, "cat other.conf"), {"text": "No."}], args=flags[second]
    )
    assert CURE in converse(second, "ok", [shell(second, "sh build.sh"), {"text": "No."}], args=flags[second])


def test_a_correction_typed_in_claude_code_is_in_codexs_next_start_pack():
    converse("claude", WISH)
    playbook = converse("codex", "ok").partition("How work is done here")[2]
    assert WISH in playbook.partition("Earlier work here")[0]


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_command_that_always_fails_gets_a_note_and_still_runs(host):
    teach_failing_command()
    cli("playbook")
    command = "rtk bun run test"
    calls = {"claude": ("Bash", {"command": command}), "codex": ("exec_command", {"cmd": command})}
    turns = [dict(zip(("tool", "input"), calls[host], strict=True)), {"text": "No."}]
    sent = converse(host, "ok", turns, args=["--allowedTools", "Bash"] if host == "claude" else [])
    assert sent.count("`rtk bun` fails here") == 2  # at the start, and before the command
    assert "rtk: command not found" in sent


def test_a_failure_that_two_pipes_hide_gets_one_note_in_claude_code():
    teach_pitfall()
    cli("playbook")
    Path("build.sh").write_text("cat quokka.conf\necho FAILED\n")
    turns = [{"tool": "Bash", "input": {"command": "sh build.sh 2>&1 | grep . | head"}}, {"text": "No."}]
    assert converse("claude", "ok", turns, args=["--allowedTools", "Bash"]).count(CURE) == 1


def test_claude_codes_own_rewinds_and_forks_are_followed():
    def turns(text):
        return sorted(each.get("demoted", "") for each in stored_events() if each["text"] == text)

    converse("claude", FACT)
    kept = stored_events()[-1]
    converse("claude", "Cache it in Redis.", resume=kept["session"])
    converse(
        "claude", "Use the disk.", resume=kept["session"], args=["--resume-session-at", kept["source_id"]]
    )
    converse("claude", "Style the blog.", resume=kept["session"], args=["--fork-session"])
    cli("status")
    assert turns("Cache it in Redis.") == ["rewound"]
    assert turns(FACT) == turns("Use the disk.") == ["", "copy"]
