"""What the person marks as private is masked wherever that session repeats it."""

import json
from pathlib import Path

import pytest

from support import Session, cli, files_holding, hook_here, ledger_rows, mcp_call, stored_events

MARKED = "Rename the tenant to <private>Quenby Holdings</private>"


def said():
    return [each["text"] for each in stored_events()]


@pytest.mark.parametrize("reader", ["hook", "import"])
def test_a_repeat_is_masked_and_the_rest_of_the_turn_is_kept(session, memory, reader):
    session.add("user", MARKED).run("sed -i 's/Example Ltd/Quenby Holdings/' seed.sql")
    session.add("assistant", "The tenant is now Quenby Holdings.")
    session.fire("SessionEnd") if reader == "hook" else memory.import_transcripts()
    memory.search("tenant")
    assert said() == [
        "Rename the tenant to (redacted)",
        "sed -i 's/Example Ltd/(redacted)/' seed.sql",
        "The tenant is now (redacted).",
    ]
    assert files_holding("Quenby") == []


def test_a_repeat_is_masked_in_later_turns_and_another_session_may_say_it(session, memory):
    session.say(MARKED).say("Now the logo").fire()
    session.say("Is it done?", "Yes, it is Quenby Holdings").fire()
    assert memory.import_transcripts().imported == 0
    assert said()[-1] == "Yes, it is (redacted)"
    assert files_holding("Quenby") == []
    Session("other").say("Write to Quenby Holdings").fire()
    assert "Write to Quenby Holdings" in said()


@pytest.mark.parametrize(
    ("private", "repeat", "stored"),
    [
        (
            "Quenby Holdings",
            "See QUENBY\nholdings and quenby_holdings.sql",
            "See (redacted) and (redacted).sql",
        ),
        ("Ann", "Ann read the annual plan", "(redacted) read the annual plan"),
        ("4821", "Use 4821, not 48210", "Use (redacted), not 48210"),
        ("#violet-otter!", "Type -x#violet-otter! there", "Type -x(redacted) there"),
        ("青木商事", "租户现在是青木商事了", "租户现在是(redacted)了"),
        ("Quenby Holdings\n12 Harbour Street", "It is at 12 Harbour Street", "It is at (redacted)"),
        ("the door code is zx81ab", "I typed zx81ab at the door", "I typed (redacted) at the door"),
    ],
)
def test_a_repeat_is_found_however_it_is_spelt(session, private, repeat, stored):
    session.say(f"Note <private>{private}</private>", repeat).fire()
    assert said()[1] == stored


def test_a_repeat_is_masked_in_every_field_and_at_a_cut(session):
    session.say(MARKED).run("x" * 392 + " Quenby Holdings", "error: no tenant Quenby Holdings")
    session.use("Write", file_path="quenby-holdings.sql").run("git commit -m 'Add Quenby Holdings'")
    session.add("user", "Push it", gitBranch="quenby-holdings").say("And tag it").fire()
    assert "Add (redacted)" in said()
    assert files_holding("Quenby") == []


def test_a_subagent_that_ends_before_its_session_is_captured_is_masked_too(session):
    session.ask(MARKED)
    agent = Session("first/subagents/agent-a1").add("assistant", "I found Quenby Holdings", agentId="a1")
    session.fire("SubagentStop", agent_id="a1", agent_transcript_path=str(agent.path))
    assert said() == ["I found (redacted)"]


def test_what_was_marked_during_a_pause_is_masked_after_it(session):
    cli("pause", "everywhere")
    session.say(MARKED).fire()
    cli("pause", "everywhere", "--off")
    session.say("Is it done?", "Yes, it is Quenby Holdings").fire()
    assert said() == ["Is it done?", "Yes, it is (redacted)"]


def test_a_fork_that_begins_after_the_tags_is_masked_too(session):
    session.say(MARKED).add("user", "The tenant became Quenby Holdings", isCompactSummary=True).fire()
    fork = session.fork("fork")
    fork.path.write_text(fork.path.read_text().splitlines(keepends=True)[-1])
    fork.say("Is it done?", "Yes, it is Quenby Holdings").fire()
    assert "Yes, it is (redacted)" in said()
    assert files_holding("Quenby") == []


def test_a_host_with_no_transcript_is_masked_too():
    place = {"conversation_id": "c1", "workspace_roots": [str(Path.cwd())]}
    hook_here("cursor", {"hook_event_name": "beforeSubmitPrompt", "prompt": MARKED, **place})
    hook_here("cursor", {"hook_event_name": "afterAgentResponse", "text": "It is Quenby Holdings", **place})
    assert said()[1] == "It is (redacted)"


def test_what_the_agent_saves_or_asks_is_masked(session, memory, monkeypatch):
    session.say(MARKED).fire()
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", session.id)
    mcp_call("search", query="where is Quenby Holdings registered?")
    mcp_call("remember", text="The tenant is Quenby Holdings")
    mcp_call("checkpoint", task="Invoice Quenby Holdings")
    assert "The tenant is (redacted)" in [each.text for each in memory.list()]
    assert "(redacted) registered" in json.dumps(ledger_rows("SELECT * FROM recalls"), default=str)
    assert files_holding("Quenby") == []


def test_an_import_masks_a_repeat_that_is_already_stored_and_keeps_its_id(session, memory):
    session.say("Who is the tenant?", "It is Quenby Holdings").fire()
    ids = [each["id"] for each in stored_events()]
    session.say(MARKED).fire()
    memory.import_transcripts()
    assert said()[:3] == ["Who is the tenant?", "It is (redacted)", "Rename the tenant to (redacted)"]
    assert [each["id"] for each in stored_events()][:2] == ids
