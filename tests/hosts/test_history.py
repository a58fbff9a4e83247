"""Importing what Gemini CLI, OpenCode, pi and Hermes have recorded. The samples are the real hosts' own."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import ROOT, cli, hook_here, make_repository, memory_in, stored_events, texts, write_lines

PROMPT, ANSWER = "Fix add() in app.py", "Fixed add()."
HERMES_COLUMNS = ("role", "content", "tool_call_id", "tool_calls", "timestamp", "api_content", "compacted")


def sample(name):
    return (ROOT / "tests/samples" / name).read_text().replace("/home/dev/proj", str(Path.cwd()))


def put(name, text):
    (path := Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def database(name, **tables):
    with closing(sqlite3.connect(put(name, ""))) as opened, opened:
        for table, rows in tables.items():
            opened.execute(f"CREATE TABLE {table} ({', '.join(rows[0])})")
            values = [[json.dumps(v) if isinstance(v, dict | list) else v for v in r.values()] for r in rows]
            opened.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", values)


def gemini():
    """Install the host's sample, and return the payload that ends a turn. So do the three below."""
    put(".gemini/tmp/shop/.project_root", str(Path.cwd()))
    path = put(".gemini/tmp/shop/chats/session-1.jsonl", text := sample("gemini-cli/transcript.jsonl"))
    id = json.loads(text.partition("\n")[0])["sessionId"]
    return {"hook_event_name": "AfterAgent", "session_id": id, "transcript_path": str(path)}


def pi():
    path = put(".pi/agent/sessions/shop/1.jsonl", text := sample("pi/transcript.jsonl"))
    id = json.loads(text.partition("\n")[0])["id"]
    context = {"cwd": str(Path.cwd()), "sessionId": id, "sessionFile": str(path)}
    return {"hook_event_name": "agent_end", "context": context}


def opencode():
    export = json.loads(sample("opencode/export.json"))
    id, infos = export["info"]["id"], [each["info"] for each in export["messages"]]
    parts = [part for each in export["messages"] for part in each["parts"]]
    database(
        ".local/share/opencode/opencode.db",
        session=[
            {"id": id, "directory": str(Path.cwd()), "parent_id": None, "time_created": 1}
            | {"title": export["info"]["title"]}
        ],
        message=[
            {"id": each["id"], "session_id": id, "time_created": each["time"]["created"], "data": each}
            for each in infos
        ],
        part=[{"id": each["id"], "message_id": each["messageID"], "data": each} for each in parts],
    )
    return {"hook_event_name": "session.idle", "input": {"sessionID": id}}


def hermes(*sessions):
    sessions = sessions or [json.loads(sample("hermes/export.jsonl"))]
    own = ("id", "source", "cwd", "parent_session_id", "started_at")
    messages = [(session["id"], each) for session in sessions for each in session["messages"]]
    database(
        ".hermes/state.db",
        sessions=[{name: session.get(name) for name in own} for session in sessions],
        messages=[
            {"id": number, "session_id": id} | {name: each.get(name) for name in HERMES_COLUMNS}
            for number, (id, each) in enumerate(messages, 1)
        ],
    )
    return {"hook_event_name": "on_session_end", "session_id": sessions[0]["id"]}


def hermes_session(id, *said, **fields):
    messages = [{"role": "user", "content": text, "timestamp": 1.8e9 + n} for n, text in enumerate(said)]
    return {"id": id, "source": "cli", "cwd": str(Path.cwd()), "started_at": 1, "messages": messages} | fields


def imported(*paths):
    report = cli("import", "transcripts", *paths, "--json").json
    assert not report["problems"]
    return report["imported"]


every_host = pytest.mark.parametrize("record", [gemini, opencode, pi, hermes])


@pytest.mark.heavy
@every_host
def test_a_history_is_found_and_goes_to_the_project_that_it_was_recorded_in(record, repository):
    record()
    with memory_in(make_repository(Path.home() / "other")) as elsewhere:
        assert imported() == len(stored_events())
        assert not elsewhere.search("Fix add").hits
    with memory_in(repository) as memory:
        assert PROMPT in texts(memory.search("Fix add"))
    events = stored_events()
    said = [(each["speaker"], each["text"]) for each in events]
    assert said[0] == ("user", PROMPT)
    assert said.count(said[0]) == 1
    assert said.count(("assistant", ANSWER)) == 1
    assert {each["host"] for each in events} == {record.__name__}
    assert [each["files"] for each in events if each.get("tool") == "Edit"] == [["app.py"]]
    (failure,) = [each for each in events if each["text"] == "ls missing.txt"]
    assert failure["tool"] == "Bash"
    assert failure["failed"] is True
    assert "No such file" in failure["error"]
    assert "SAMPLE_CTX" not in json.dumps(events)


@every_host
@pytest.mark.parametrize("live_first", [True, False])
def test_live_capture_and_import_store_a_session_once_between_them(record, live_first, repository):
    ending = record() | {"cwd": str(repository)}
    steps = [imported, lambda: hook_here(record.__name__, ending)]
    steps.pop(live_first)()
    before = stored_events()
    assert PROMPT in [each["text"] for each in before]
    steps.pop()()
    assert stored_events() == before


@pytest.mark.parametrize(
    ("record", "name"), [(opencode, "opencode/export.json"), (hermes, "hermes/export.jsonl")]
)
def test_an_export_holds_the_same_events_as_the_database(record, name, repository):
    count = imported(put(name, sample(name)))
    record()
    again = cli("import", "transcripts", "--json").json
    assert count > 5
    assert again["imported"] == 0
    assert again["skipped"] == count


def test_each_session_of_a_hermes_export_goes_to_its_own_project(repository):
    other = make_repository(Path.home() / "other")
    facts = {repository: "The shop runs on port 6543", other: "The blog runs on port 7000"}
    sessions = [hermes_session(place.name, fact, cwd=str(place)) for place, fact in facts.items()]
    assert imported(write_lines(Path.home() / "export.jsonl", sessions)) == 2
    for place, fact in facts.items():
        with memory_in(place) as memory:
            assert texts(memory.search("port", kind="turn")) == [fact]


def test_what_hermes_writes_again_when_it_compacts_is_stored_once(repository):
    session = hermes_session("s", PROMPT, PROMPT, "[CONTEXT COMPACTION] Earlier turns", "Now test it")
    session["messages"][0]["compacted"] = 1
    hermes(session)
    imported()
    assert [each["text"] for each in stored_events()] == [PROMPT, "Earlier turns", "Now test it"]


def test_a_hermes_subagents_brief_is_not_the_persons_and_stays_in_its_parents_project(repository):
    child = hermes_session("c", "Find the zebra module", source="subagent", cwd=None, parent_session_id="p")
    hermes(hermes_session("p", "Look into the zebra"), child)
    imported()
    with memory_in(repository) as memory:
        found = {hit.text: hit.author for hit in memory.search("zebra", kind="turn").hits}
    assert found == {"Look into the zebra": "user", "Find the zebra module": "assistant"}


def test_a_read_of_the_mount_is_not_captured_back(repository):
    pi()
    (path,) = Path.home().glob(".pi/agent/sessions/*/*")
    path.write_text(path.read_text().replace("~/.mem/", "~/.afterword/memory/"))
    imported()
    assert [each["text"] for each in stored_events() if each.get("tool") == "Read"] == ["app.py"]
