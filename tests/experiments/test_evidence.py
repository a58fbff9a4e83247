import json
from datetime import UTC, datetime

import pytest

from support import FACT, QUESTION, Session, cli, hook, injected, ledger_rows, write_lines


@pytest.fixture
def id(memory):
    return memory.remember(FACT).id


def evidence(memory):
    return [each.evidence for each in memory.observations().observations[::-1]]


def text(words):
    return [{"type": "text", "text": words}]


WAYS = {
    "in its answer": ("cited", lambda session, id: session.add("assistant", text(f"As [{id}] says: yes."))),
    "in a tool's input": (
        "cited",
        lambda session, id: session.use("Write", file_path="a", content=f"# {id}"),
    ),
    "by the get tool": ("opened", lambda session, id: session.use("mcp__afterword__get", FACT, id=id)),
    "by the command": (
        "opened",
        lambda session, id: session.use("Bash", FACT, command=f"afterword show {id}"),
    ),
    "in a later turn": (
        "used",
        lambda session, id: session.add("assistant", "Yes.").say("Sure?", f"See {id}"),
    ),
    "to forget it": ("unknown", lambda session, id: session.use("Bash", command=f"afterword forget {id}")),
    "to replace it": ("unknown", lambda session, id: session.use("mcp__afterword__remember", supersedes=id)),
    "by its title": ("unknown", lambda session, id: session.add("assistant", text(FACT))),
    "inside a word": ("unknown", lambda session, id: session.add("assistant", text(f"x{id} {id}-2 a:{id}"))),
    "in capitals": ("unknown", lambda session, id: session.add("assistant", text(id.upper()))),
    "by the user": ("unknown", lambda session, id: session.say(f"What is {id}?")),
    "in a result": ("unknown", lambda session, id: session.use("Bash", id, command="cat notes")),
    "in thinking": (
        "unknown",
        lambda session, id: session.add("assistant", [{"type": "thinking", "thinking": id}]),
    ),
    "in a summary": ("unknown", lambda session, id: session.add("user", id, isCompactSummary=True)),
    "elsewhere": ("unknown", lambda session, id: Session("other").say("Hm", f"See {id}").fire()),
}


@pytest.mark.parametrize("way", WAYS)
def test_only_the_models_own_use_of_an_id_is_evidence(memory, session, id, way):
    expected, act = WAYS[way]
    pack = session.ask(QUESTION)
    session.add("user", QUESTION).add(
        "attachment", attachment={"type": "hook_additional_context", "content": [pack]}
    )
    act(session, id)
    assert evidence(memory) == [expected]


def test_reading_again_corrects_and_never_counts_twice(memory, session, id):
    session.ask(QUESTION)
    session.say(QUESTION, "Let me look.").fire()
    unread = session.path.read_text()
    assert memory.usage().injected.unknown == 1
    for _ in range(2):
        session.add("assistant", text(f"It is in {id}.")).fire()
    assert ledger_rows("SELECT cited, used FROM days") == [(1, 1)]
    assert [(each.id, each.used) for each in memory.usage().earning] == [(id, 1)]
    session.path.write_text(unread)
    found = memory.usage()
    assert found.injected.cited == 0
    assert found.injected.unknown == 1
    assert found.earning == []


def test_a_recall_after_a_reply_belongs_to_the_next_turn(memory, session, id):
    session.say("Hello there, friend", f"Have you seen {id}?")
    session.ask(QUESTION)
    assert evidence(memory) == ["unknown"]
    session.say(QUESTION, f"It is in {id}.")
    assert evidence(memory) == ["cited"]


def test_the_recall_id_ties_a_turn_whose_records_have_no_time(memory, session, id):
    attachment = {"type": "hook_additional_context", "content": [session.ask(QUESTION)]}
    session.add("user", QUESTION, timestamp=None).add("attachment", attachment=attachment, timestamp=None)
    session.add("assistant", text(id), timestamp=None)
    assert evidence(memory) == ["cited"]


@pytest.mark.heavy
def test_a_commands_output_in_codex_is_no_citation(memory, id, tmp_path):
    path = tmp_path / "rollout.jsonl"
    place = {"session_id": "c", "cwd": Session("c").cwd, "transcript_path": str(path)}
    assert id in injected(hook("codex", {"hook_event_name": "UserPromptSubmit", "prompt": QUESTION, **place}))

    def complete(**item):
        record = {"timestamp": datetime.now(UTC).isoformat(), "ordinal": 1, "type": "event_msg"}
        write_lines(path, [record | {"payload": {"type": "item_completed", "item": item}}], "a")

    complete(type="CommandExecution", command=["cat", "notes"], aggregated_output=id)
    assert evidence(memory) == ["unknown"]
    complete(type="FileChange", changes={"a.py": {"content": f"# {id}"}})
    assert evidence(memory) == ["cited"]


def test_asking_before_forgetting_is_not_an_open(memory, id):
    cli("search", QUESTION)
    cli("forget", id)
    assert evidence(memory) == ["unknown"]


def test_usage_says_what_earned_its_place_and_never_calls_the_rest_unused(memory, id):
    idle = memory.remember("Deploys are frozen on Fridays", pin=True).id
    for number in range(5):
        Session(f"s{number}").fire("SessionStart")
    session = Session("s0")
    session.ask(QUESTION)
    session.say(QUESTION, id).ask("Which zebra feeds the quokka?")
    found = cli("usage", "--json").json
    start, prompt = found["hooks"]["start"], found["hooks"]["prompt"]
    assert start["delivered"] == 5
    assert start["unknown"] == 5
    assert prompt["cited"] == 1
    assert prompt["empty"] == 1
    assert found["injected"]["tokens"] == start["tokens"] + prompt["tokens"] > 0
    assert [[each["id"] for each in found[name]] for name in ("earning", "unproven")] == [[id], [idle]]
    shown = cli("usage").out
    assert all(part in shown for part in ("Which zebra feeds", "Deploys are frozen", "█", "17%"))
    assert not any(word in (shown + json.dumps(found)).lower() for word in ("unused", "saved"))
    memory.forget(idle)
    assert memory.usage().unproven == []
