"""All that waits for a person is in one queue, and is ruled on from there."""

import json
from pathlib import Path

import pytest
from taught import WISH, teach_command, teach_wish

from afterword import AfterwordError
from afterword.admin import jobs
from afterword.core import deadline
from afterword.core.deadline import NO_DEADLINE
from afterword.handlers import dispatch
from afterword.home import background

from support import FACT, Session, as_agent, by_hand, cli, write_files

OLD, NEW = "The export timeout is 30 seconds", "The export timeout is 10 seconds"


def installed():
    return Path(".claude/skills/cut-release/SKILL.md").exists()


def held(memory):
    by_hand("The API port is 8080")
    id = memory.remember("The API port is 9090").id
    return lambda: memory.show(id).state == "live"


def proposal(memory):
    id = by_hand(FACT, "fact")
    with as_agent():
        cli("forget", id)
    return lambda: memory.show(id).state == "forgotten"


def conflict(memory):
    old = memory.remember(OLD).id
    memory.remember(NEW)
    return lambda: memory.show(old).state == "superseded"


def global_memory(memory):
    with as_agent():
        cli("remember", "Answer in British English", "--global")
    return lambda: memory.query("SELECT 1 FROM memories WHERE global").rows != []


def skill(memory):
    (Path.home() / ".claude").mkdir(exist_ok=True)
    write_files({"SKILL.md": "---\nname: cut-release\ndescription: For releases\n---\nRun `make dist`.\n"})
    memory.add_skill("SKILL.md")
    return installed


def remembered_skill(memory):
    (Path.home() / ".claude").mkdir(exist_ok=True)
    memory.remember("Run `make dist`.", kind="skill", title="cut-release")
    return installed


def wish(memory):
    teach_wish()
    return lambda: [each.text for each in memory.rules()] == [WISH]


def dream(memory):
    old, _ = (memory.remember(text).id for text in ("Deploys stop on Fridays.", "deploys stop on fridays"))
    memory.dream()
    return lambda: memory.show(old).state == "superseded"


ACTIONS = {
    held: "keep",
    proposal: "forget",
    conflict: "replace",
    global_memory: "global",
    skill: "keep",
    remembered_skill: "keep",
    wish: "pin",
    dream: "merge",
}


@pytest.mark.parametrize("answer", ["approve", "reject"])
@pytest.mark.parametrize("make", ACTIONS, ids=lambda make: make.__name__)
def test_each_thing_that_waits_is_listed_and_only_a_person_settles_it(make, answer, memory, repository):
    is_done = make(memory)
    (waiting,) = memory.review()
    assert waiting.action == ACTIONS[make]
    assert waiting.id in cli("review").out
    with as_agent():
        assert "only a person" in cli("review", answer, waiting.id, "--yes").err
    assert not is_done()
    assert cli("review", answer, waiting.id, "--yes").status == 0
    assert is_done() == (answer == "approve")
    assert memory.review() == []


@pytest.mark.heavy
def test_review_status_and_the_start_of_a_session_count_the_same_things(memory):
    teach_command()
    assert "afterword review" not in Session("quiet").fire("SessionStart").get("systemMessage", "")
    for make in (held, proposal, conflict, global_memory, skill, wish, dream):
        make(memory)
    reply = Session("next").fire("SessionStart")
    assert "7 things wait for you" in reply["systemMessage"]
    assert "wait for you" not in str(reply["hookSpecificOutput"])
    assert "7 things wait for you" in cli("status").out
    assert cli("review", "--json").json["count"] == 7


def test_a_conflict_shows_both_values_and_leaves_when_one_is_forgotten(memory):
    old, new = memory.remember(OLD).id, memory.remember(NEW).id
    assert [(each.id, each.diff) for each in memory.review()] == [(new, f"-{OLD}\n+{NEW}")]
    memory.forget(old)
    assert memory.review() == []
    memory.forget(old, undo=True)
    assert len(memory.review()) == 1


def test_a_list_of_values_is_no_conflict(memory):
    counts = []
    for seconds in (10, 20, 30, 40, 50):
        memory.remember(f"The export timeout is {seconds} seconds")
        counts.append(len(memory.review()))
    assert counts == [0, 1, 2, 3, 0]


def test_keeping_both_does_not_come_back_as_a_conflict(memory):
    old = by_hand(OLD)
    memory.approve(new := memory.remember(NEW).id, keep_both=True, yes=True)
    assert [memory.show(id).state for id in (old, new)] == ["live", "live"]
    assert memory.review() == []


def test_a_newer_global_memory_replaces_a_projects(memory):
    old, new = memory.remember(OLD).id, memory.remember(NEW, everywhere=True).id
    memory.approve(new, yes=True)
    assert memory.show(old).state == "expired"
    assert memory.review() == []


def test_approving_an_older_version_of_a_skill_puts_it_in_use(memory):
    for body, yes in (("First", False), ("Second", True)):
        write_files({"SKILL.md": f"---\nname: up\ndescription: Upgrade\n---\n{body}\n"})
        memory.add_skill("SKILL.md", yes=yes)
    memory.approve(memory.review()[0].id, yes=True)
    assert memory.skill("up").current == 1


def test_declining_what_does_not_wait_says_so(memory):
    with pytest.raises(AfterwordError, match="is not waiting"):
        memory.decline(memory.remember(FACT).id, yes=True)


@pytest.mark.parametrize(("seconds_left", "is_counted"), [(0.2, False), (0.7, True)])
def test_a_late_start_gives_its_pack_and_leaves_out_the_count(memory, monkeypatch, seconds_left, is_counted):
    memory.remember("The API timeout is 30 seconds", kind="decision")
    memory.remember("The API timeout is 10 seconds", kind="decision")
    monkeypatch.setattr(deadline, "clock", lambda: 0)
    home, payload = memory._call.home, json.dumps(Session("late").payload("SessionStart")).encode()
    late = deadline.Deadline(seconds_left)
    reply = dispatch.handle(home, dict(home.env), "claude-code", payload, late, in_daemon=False)
    assert "10 seconds" in reply.context
    assert any("waits for you" in each for each in reply.news) == is_counted


def test_the_daemon_leaves_the_comparing_of_memories_to_its_worker(memory, monkeypatch):
    memory.remember(OLD)
    memory.remember(NEW)
    home = memory._call.home

    def news(session):
        payload = json.dumps(Session(session).payload("SessionStart")).encode()
        reply = dispatch.handle(home, dict(home.env), "claude-code", payload, NO_DEADLINE, in_daemon=True)
        return " ".join(reply.news)

    assert "waits for you" not in news("before")
    monkeypatch.setattr(background, "_may_index", lambda _: True)  # the tests' homes have no daemon
    background.request_index(memory._call, memory._call.project())
    assert jobs.run(home, "index", "", memory._call.cwd)
    assert "1 thing waits for you" in news("after")
