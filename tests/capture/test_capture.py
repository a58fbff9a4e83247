import json
from pathlib import Path

import pytest

from afterword.core import inputs
from afterword.core.deadline import NO_DEADLINE
from afterword.handlers import dispatch
from afterword.home.call import open_call
from afterword.vault import sessions

from support import FACT, QUESTION, Session, cli, git, hook, stored_events, texts, write_lines


def said():
    return [(event["speaker"], event["text"]) for event in stored_events()]


def stop_here(session):
    """Handle the session's Stop hook as the daemon would, without starting a process."""
    home, payload = open_call("hook", None).home, json.dumps(session.payload("Stop")).encode()
    return dispatch.handle(home, {}, "claude-code", payload, NO_DEADLINE, in_daemon=True)


def test_compaction_saves_the_turns_and_asks_nothing_of_the_model(session):
    for trigger in ("manual", "auto"):
        assert session.say(f"before the {trigger} one", "Seen it").fire("PreCompact", trigger=trigger) == {}
    assert [text for speaker, text in said() if speaker == "user"] == [
        "before the manual one",
        "before the auto one",
    ]


@pytest.mark.heavy
def test_each_turn_is_stored_once_and_reading_grows_linearly(session, monkeypatch):
    monkeypatch.setattr("afterword.handlers.sessions._index_for_prompts", lambda call: None)  # capture alone
    lines = []
    for module, name in ((inputs, "json_lines"), (sessions, "read")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, real=real: (lines.append(x) or x for x in real(*a)))
    for number in range(200):
        stop_here(session.say(f"request {number}", f"answer {number}"))
    assert [text for _, text in said()] == [
        f"{word} {n}" for n in range(200) for word in ("request", "answer")
    ]
    assert 400 <= len(lines) <= 2 * 400


def test_capture_and_import_agree(session, memory):
    session.say(FACT).use("Bash", command="make").fire()
    session.use("Read", file_path="Makefile").fire()
    report = memory.import_transcripts()
    assert report.imported == 0
    assert report.skipped == 4
    assert len(said()) == 4


def test_only_the_request_is_stored_as_the_users_words(session):
    session.add("user", "skill text " * 50_000, isMeta=True)
    session.add("user", "<system-reminder>Be brief.</system-reminder>")
    session.add("user", "<task-notification><status>done</status></task-notification>")
    session.add("user", "Summary of the chat so far", isCompactSummary=True)
    session.add("user", "<command-name>/clear</command-name><command-args></command-args>")
    session.add("user", "<local-command-stdout>Cleared</local-command-stdout>")
    session.add("api-request-blob", "a repeat of the prompt")
    reminder = {"type": "text", "text": "<system-reminder>A file is open.</system-reminder>"}
    session.add("user", [reminder, {"type": "text", "text": "Why is <system-reminder> in the logs?"}]).fire()
    assert said() == [
        ("assistant", "Summary of the chat so far"),
        ("user", "Why is <system-reminder> in the logs?"),
    ]


def test_our_own_words_are_never_captured(memory):
    memory.remember(FACT)
    before = memory.recall(QUESTION)
    for number in range(20):
        session = Session(f"s{number}").add("user", f"{before.text}\nok")
        session.add("attachment", attachment={"type": "hook_additional_context", "content": [before.text]})
        stop_here(session.add("assistant", f"Right: {FACT}."))
    after = memory.recall(QUESTION)
    assert said() == []
    assert len(memory.list()) == 1
    assert after.items == before.items
    assert after.verdict == before.verdict


def test_a_turn_that_only_echoes_a_pack_is_no_evidence(memory, session):
    id = memory.remember(FACT).id
    session.add("user", "Remind me about retries")
    session.add(
        "attachment",
        attachment={"type": "hook_additional_context", "content": [memory.recall(QUESTION).text]},
    )
    session.add("assistant", f"From memory: {FACT}.").add(
        "assistant", "Separately, invoices need rounding."
    ).fire()
    assert [event.get("derived", False) for event in stored_events()] == [False, True, False]
    memory.forget(id)
    assert FACT not in Session("later").ask(QUESTION)


def test_tool_calls_are_kept_in_short_form(session, repository):
    noise = "collecting\n" * 5000
    session.use(
        "Bash", f"Exit code 1\n{noise}\x1b[31mKeyError: 'tax'\x1b[0m\n{noise}1 failed", True, command="pytest"
    )
    session.use("Write", "ok", file_path=str(repository / "src/tax.py"), content="the whole file")
    session.use("mcp__afterword__remember", text="already stored").use("Bash", command="afterword search tax")
    session.add("assistant", "Fixed the lookup", gitBranch="fix/tax").fire()
    failure, write, turn = stored_events()
    assert failure["text"] == "pytest"
    assert failure["error"] == "Exit code 1\nKeyError: 'tax'\ncollecting\n1 failed"
    assert write["text"] == "src/tax.py"
    assert write["files"] == ["src/tax.py"]
    assert turn["branch"] == "fix/tax"


def test_a_subagents_transcript_joins_its_session(session):
    agent = Session("first/subagents/agent-a1")
    agent.add("user", "Find the tax code", agentId="a1").add("assistant", "It is in rates.py", agentId="a1")
    session.fire("SubagentStop", agent_id="a1", agent_transcript_path=str(agent.path))
    assert {(e["session"], e["agent"], e["speaker"]) for e in stored_events()} == {
        ("first", "a1", "assistant")
    }


def test_a_session_that_was_killed_is_caught_up_at_the_next_start(session):
    session.fire("SessionStart", source="startup")
    session.say(FACT)
    assert said() == []
    Session("next").fire("SessionStart", source="startup")
    assert ("user", FACT) in said()


def test_a_half_written_line_is_read_once_it_is_whole(session):
    whole = session.say("the first request", "the first answer").path.read_bytes()
    session.path.write_bytes(whole[:-30])
    session.fire()
    session.path.write_bytes(whole)
    session.fire()
    assert [text for _, text in said()] == ["the first request", "the first answer"]


def test_a_transcript_that_was_replaced_is_read_from_its_start(session):
    session.say("one " * 100).say("two " * 100).fire()
    session.path.unlink()
    session.say(FACT).fire()
    assert ("user", FACT) in said()


def test_the_repository_is_left_as_it_was(session, repository):
    for number in range(30):
        (repository / f"part{number}").mkdir()
        (repository / f"part{number}/a.py").touch()
        session.use("Read", file_path=str(repository / f"part{number}/a.py"))
    before = git(repository, "status", "--ignored", "--untracked-files=all")
    for event in ("SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"):
        session.fire(event, prompt=QUESTION)
    assert git(repository, "status", "--ignored", "--untracked-files=all") == before
    assert len(said()) == 30


def codex_item(kind, **fields):
    return {
        "ordinal": 1,
        "type": "event_msg",
        "payload": {"type": "item_completed", "item": {"type": kind, **fields}},
    }


def codex_message(role, text, **fields):
    return {
        "type": "response_item",
        "payload": {"type": "message", "role": role, "content": [{"text": text}]},
    } | fields


CURRENT_CODEX = [
    codex_message("user", "<environment_context>cwd</environment_context>", ordinal=1),
    codex_message("user", FACT, ordinal=1),
    codex_item("UserMessage", content=[{"text": FACT}]),
    codex_item("CommandExecution", command=["bash", "-lc", "make"], exit_code=2, aggregated_output="no rule"),
    codex_item("AgentMessage", content=[{"text": "Make fails"}]),
]
OLDER_CODEX = [
    codex_message("user", "<user_instructions>Be brief</user_instructions>"),
    codex_message("user", f"# Context from my IDE setup:\n## Open tabs:\n## My request for Codex:\n{FACT}"),
    {"type": "event_msg", "payload": {"type": "user_message", "message": FACT}},
    {
        "payload": {
            "type": "function_call",
            "name": "shell",
            "call_id": "c",
            "arguments": '{"command": ["make"]}',
        }
    },
    {
        "payload": {
            "type": "function_call_output",
            "call_id": "c",
            "output": '{"output": "no rule", "metadata": {"exit_code": 2}}',
        }
    },
    {"type": "event_msg", "payload": {"type": "agent_message", "message": "Make fails"}},
    codex_message("assistant", "Make fails"),
]


@pytest.mark.parametrize("records", [CURRENT_CODEX, OLDER_CODEX])
def test_codex_transcripts_give_each_turn_once(tmp_path, records):
    meta = {
        "type": "session_meta",
        "payload": {"id": "c1", "cwd": str(Path.cwd()), "git": {"branch": "main"}},
    }
    path = write_lines(tmp_path / "rollout.jsonl", [meta, *records])
    payload = {
        "hook_event_name": "Stop",
        "session_id": "c1",
        "cwd": str(Path.cwd()),
        "transcript_path": str(path),
    }
    hook("codex", payload)
    assert said() == [("user", FACT), ("assistant", "make"), ("assistant", "Make fails")]
    assert stored_events()[1]["error"] == "no rule"
    assert cli("import", "transcripts", path, "--json").json["imported"] == 0


@pytest.mark.parametrize("where", [["session", "--session", "first"], ["folder"], ["everywhere"]])
def test_what_is_said_during_a_pause_is_never_stored(session, memory, where):
    memory.remember(FACT)
    session.say("widget before").fire()
    assert cli("pause", *where, "--json").json == {"paused": where[:1]}
    session.say("widget meanwhile").fire()
    assert session.ask(QUESTION) == ""
    cli("pause", *where, "--off")
    session.say("widget after").fire()
    memory.import_transcripts()
    assert sorted(text for text in texts(memory.search("widget")) if "widget" in text) == [
        "widget after",
        "widget before",
    ]
    assert FACT in session.ask(QUESTION)


def test_a_pause_reaches_no_further_than_it_says(session, tmp_path):
    cli("pause", "session", "--session", "first")
    Session("second").say("in another session").fire()
    cli("pause", "folder")
    Session("third", tmp_path).say("in another folder").fire()
    assert {text for speaker, text in said() if speaker == "user"} == {
        "in another session",
        "in another folder",
    }


def test_a_repository_can_turn_capture_off(session, memory):
    Path(".afterword.toml").write_text("capture = false\n")
    session.say(FACT).fire()
    memory.import_transcripts()
    assert said() == []


@pytest.mark.parametrize(
    "text",
    [
        "<skill>Write the parser</skill> is how the file should look",
        "Our prompt has\n<user_instructions>be brief</user_instructions>\nin it",
        "Strip this tag:\n<system-reminder> and keep the rest of the widget",
    ],
)
def test_tags_that_the_user_typed_are_kept(session, text):
    session.say(text).fire()
    assert stored_events()[0]["text"] == text
