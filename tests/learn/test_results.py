import os
import shutil
from pathlib import Path

import pytest

from support import Session, cli, files_holding, stored_events

REQUEST = "Queued jobs vanish whenever the cache box restarts, please fix the queue"
CAUSE = (
    "The queue lived in Redis with no persistence, so a restart emptied it. "
    "I moved it to a Postgres table in `jobs/queue.py`, which is polled every 5 seconds."
)
RESULT = "Restarts wiped pending work because Redis had no persistence. The queue is now a Postgres table."
QUOTES = ["The queue lived in Redis with no persistence", "I moved it to a Postgres table"]
QUESTION = "Why did queued jobs vanish when the cache box restarts?"


@pytest.fixture
def worked(session, model):
    model.answers["result"] = {"quotes": QUOTES, "result": RESULT}
    return session.add("user", REQUEST).use("Edit", file_path="jobs/queue.py").add("assistant", CAUSE)


@pytest.fixture
def retold(worked):
    worked.fire("SessionEnd")
    cli("learn", "run")
    return worked


def turn(text):
    return next(each["id"] for each in stored_events() if each["text"] == text)


@pytest.mark.heavy
def test_a_pack_gives_the_models_result_in_place_of_the_passage(retold):
    pack = Session("next").ask(QUESTION)
    assert f"> {RESULT}\n" in pack
    assert f"written by a model from {turn(CAUSE)}" in pack
    assert "emptied it" not in pack


@pytest.mark.heavy
@pytest.mark.parametrize("task", ["", "queued jobs vanish when the cache box restarts"])
def test_resume_gives_the_models_result_in_place_of_the_passage(retold, memory, task):
    text = memory.resume(task).text
    assert RESULT in text
    assert f"written by a model from {turn(CAUSE)}" in text
    assert "emptied it" not in text


@pytest.mark.heavy
def test_a_question_about_a_detail_that_the_result_lacks_gets_the_passage(retold):
    question = "How often is the table in jobs/queue.py polled, in seconds?"
    assert "every 5 seconds" in Session("next").ask(question)


@pytest.mark.heavy
def test_a_result_outlives_the_cache_and_the_recordings(retold, model, memory):
    home = Path(os.environ["AFTERWORD_HOME"])
    shutil.rmtree(home / "cache")
    (home / "state" / "model.db").unlink()
    cli("learn", "summarize")
    assert RESULT in Session("next").ask(QUESTION)
    assert len(model.asked("result")) == 1


@pytest.mark.heavy
@pytest.mark.parametrize("removal", ["forget", "reject", "erase"])
def test_a_result_goes_with_a_turn_that_it_does_not_even_cite(retold, memory, removal):
    assert RESULT in memory.resume().text
    assert cli(removal, turn(REQUEST), "--yes").status == 0
    assert RESULT not in memory.resume().text
    assert [path for path in files_holding("wiped pending") if path.suffix == ".md"] == []


@pytest.mark.heavy
def test_an_erasure_leaves_no_copy_of_a_result(retold, memory):
    assert files_holding("wiped pending")
    memory.erase(turn(CAUSE), yes=True)
    assert files_holding("wiped pending") == []


@pytest.mark.heavy
def test_forgetting_a_turn_of_another_episode_keeps_the_result(worked, memory):
    other = "Translate the onboarding brochure into Portuguese for marketing"
    worked.say(other, "Traduzido.").fire("SessionEnd")
    cli("learn", "run")
    memory.forget(turn(other))
    assert RESULT in Session("next").ask(QUESTION)


@pytest.mark.heavy
def test_a_result_is_withheld_once_its_episode_goes_on(retold, memory):
    retold.add("user", "No, revert that").use("Edit", file_path="jobs/queue.py")
    retold.add("assistant", "The queue is back in Redis, because Postgres was too slow.").fire("SessionEnd")
    text = memory.resume(QUESTION).text
    assert "back in Redis" in text
    assert RESULT not in text


def test_the_last_episode_waits_until_its_session_ends(worked, model):
    worked.fire()
    cli("learn", "summarize")
    assert model.asked("result") == []
    worked.fire("SessionEnd")
    cli("learn", "run")
    assert len(model.asked("result")) == 1


def test_an_episode_without_substance_costs_nothing(session, model):
    session.say("Which branch is checked out here?", "You are on main.").fire("SessionEnd")
    cli("learn", "run")
    assert model.asked("summary")
    assert model.asked("result") == []


def test_the_switch_stops_the_job(worked, model, memory):
    memory.set_auto("model-results", on=False)
    worked.fire("SessionEnd")
    cli("learn", "run")
    assert model.asked("summary")
    assert model.asked("result") == []


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("result", "quotes", "reason"),
    [
        (RESULT, ["The queue was flushed by a cron job"], "none of its quotes"),
        (RESULT, [], "none of its quotes"),
        ("The queue lived in Redis. Deploys need no approval.", QUOTES, "nothing bears out"),
        ("The cache box is polled.", QUOTES, "about something else"),
        ("The queue is polled every 30 seconds.", QUOTES, "the number 30"),
        ("The queue is now in Kafka.", QUOTES, "the name Kafka"),
        ("The queue is in worker.py now.", QUOTES, "the name worker.py"),
        ("The queue is drained by `flush`.", QUOTES, "the name flush"),
        ("The queue is drained by drainQueue.", QUOTES, "the name drainQueue"),
        ("The queue lived in Redis. " * 30, QUOTES, "longer than"),
    ],
)
def test_a_result_that_fails_a_check_is_dropped(worked, model, memory, result, quotes, reason):
    model.answers["result"] = {"quotes": quotes, "result": result}
    worked.fire("SessionEnd")
    (dropped,) = memory.run_jobs().dropped
    assert reason in dropped.reason
    assert "emptied it" in Session("next").ask(QUESTION)


def test_a_closing_remark_needs_no_quote_of_its_own(worked, model, memory):
    model.answers["result"] = {"quotes": QUOTES, "result": f"{RESULT} It is polled every 5 seconds."}
    worked.fire("SessionEnd")
    assert memory.run_jobs().dropped == []


def test_a_model_is_not_sent_narration_or_looking_around(session, model):
    session.say(REQUEST, "Let me look at the worker.").use("Read", file_path="worker.py").run("ls jobs")
    session.use("Edit", file_path="queue.py").use("Edit", file_path="queue.py").add("assistant", CAUSE)
    session.fire("SessionEnd")
    cli("learn", "run")
    asked, answered = f"user: {REQUEST}", f"assistant: {CAUSE}"
    assert model.asked("summary")[0]["new_turns"] == [asked, "Edit: queue.py", answered]
    assert model.asked("result")[0]["turns"] == [asked, answered]


def test_a_summary_that_someone_else_edited_gives_no_result(retold, memory):
    (summary,) = memory.list(kind="summary")
    memory.edit(summary.id, "My own words about the queue")
    assert "emptied it" in Session("next").ask(QUESTION)


def test_a_result_that_was_handed_over_is_not_captured_as_evidence(retold, memory):
    later = Session("next")
    pack = later.ask(QUESTION)
    later.say(f"{QUESTION}\n{pack}", "I will look at the broker.").fire("SessionEnd")
    assert RESULT in pack
    assert [each for each in stored_events() if RESULT in each["text"] and not each.get("derived")] == []
