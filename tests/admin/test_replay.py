import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from support import FACT, QUESTION, Session, cli, make_repository, snapshot_of

MONDAY = datetime(2026, 3, 2, 9, tzinfo=UTC)


def say(session, hours, prompt, answer="Noted."):
    at = (MONDAY + timedelta(hours=hours)).isoformat()
    session.add("user", prompt, timestamp=at)
    return session.add("assistant", [{"type": "text", "text": answer}], timestamp=at)


def told_the_fact(found):
    return [each for each in found.injections if each.occasion == "prompt" and FACT in each.text]


def test_a_session_is_handed_only_what_came_before_it(memory):
    say(Session("c-early"), 0, QUESTION, "I can't tell.")
    say(Session("b-tells"), 1, FACT)
    say(Session("a-late"), 2, QUESTION, "Let me see.")
    assert [each.session for each in told_the_fact(memory.replay())] == ["a-late"]


def test_a_session_that_goes_on_later_does_not_leak_its_future(memory):
    long = say(Session("long"), 0, "Rename the logo file")
    say(Session("between"), 1, QUESTION, "I can't tell.")
    say(long, 2, FACT)
    say(Session("after"), 3, QUESTION, "Let me see.")
    assert [each.session for each in told_the_fact(memory.replay())] == ["after"]


def test_with_no_path_it_takes_only_the_sessions_of_this_project(memory, repository, tmp_path):
    say(Session("ours"), 0, FACT)
    other = say(Session("theirs", make_repository(tmp_path / "other")), 1, QUESTION)
    assert memory.replay().sessions == 1
    assert memory.replay(other.path.parent).sessions == 2


def test_it_leaves_the_real_home_and_the_temporary_folder_as_they_were(memory, home):
    memory.remember("The billing worker has a retry limit of nine")
    say(Session("tells"), 0, FACT)
    say(Session("asks"), 1, QUESTION)
    before = snapshot_of(home)
    (handed,) = told_the_fact(memory.replay())
    assert "nine" not in handed.text
    assert snapshot_of(home) == before
    assert list(Path(os.environ["TMPDIR"]).iterdir()) == []


def test_the_command_gives_totals():
    say(Session("tells"), 0, FACT)
    say(Session("asks"), 1, QUESTION)
    found = cli("replay", "--json").json
    assert found["tokens"] == sum(each["tokens"] for each in found["injections"]) > 0
    assert "Spoke at 1 of 2 prompts" in cli("replay").out


def test_a_file_that_is_no_transcript_is_named():
    Path("notes.jsonl").write_text('{"text": "hello"}\n')
    done = cli("replay", "notes.jsonl")
    assert done.status == 1
    assert "notes.jsonl" in done.out
    assert "no file or folder" in cli("replay", "missing").err
