"""Work is filed under the repository that it was done in, and obeys that repository's opt-out."""

import json
from pathlib import Path

import pytest

from rollouts import call, message, meta, rollout
from support import (
    FACT,
    QUESTION,
    Session,
    cli,
    files_holding,
    injected,
    make_repository,
    memory_in,
    stored_events,
)

ASKED, ANSWER = "Why do the orders time out?", "The orders time out because the pool holds two connections."


@pytest.fixture
def code(monkeypatch):
    code = Path.home() / "code"
    make_repository(code / "api")
    (make_repository(code / "client") / ".afterword.toml").write_text("capture = false")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(code))
    return code


@pytest.fixture
def session(code):
    return Session("work", code)


def move(session, folder):
    """Run `cd`. The call is logged in the old folder, and its result in the new one."""
    session.add(
        "assistant", [{"type": "tool_use", "id": "cd", "name": "Bash", "input": {"command": f"cd {folder}"}}]
    )
    session.cwd = str(Path(session.cwd, folder).resolve())
    return session.add("user", [{"type": "tool_result", "tool_use_id": "cd", "content": ""}])


def filed():
    """Return the texts that each project holds."""
    found = {}
    for file in sorted(Path.home().glob(".afterword/vault/projects/*/sessions/*/*.jsonl")):
        lines = file.read_text().splitlines()
        found.setdefault(file.parents[2].name, []).extend(json.loads(line)["text"] for line in lines)
    return found


@pytest.fixture(params=["hook", "import"])
def capture(request):
    return lambda session: session.fire() if request.param == "hook" else cli("import", "transcripts")


def test_work_is_found_from_the_repository_that_it_was_done_in(session, code, capture):
    move(session.add("user", ASKED), "api").use("Edit", file_path=str(code / "api/pool.py"))
    capture(session.add("assistant", ANSWER))
    assert filed() == {"api": [ASKED, "cd api", "pool.py", ANSWER]}
    with memory_in(code / "api") as memory:
        assert ANSWER in [hit.text for hit in memory.search(ASKED).hits]


def test_each_repository_gets_its_own_turns_once(session, code):
    make_repository(code / "web")
    session.say("Plan the week").fire()
    session.add("user", ASKED).use("Read", file_path=str(code / "api/pool.py")).add(
        "assistant", ANSWER
    ).fire()
    session.say("And why two?", "It was the default").fire()
    session.add("user", "Now the logo").run("cd web && make logo").fire()
    cli("import", "transcripts")
    assert filed() == {
        "api": [ASKED, "pool.py", ANSWER, "And why two?", "It was the default"],
        "code": ["Plan the week", "Noted."],
        "web": ["Now the logo", "cd web && make logo"],
    }


def test_the_repository_gets_the_sessions_summary(session, code):
    move(session.add("user", ASKED), "api").use("Edit", file_path=str(code / "api/pool.py"))
    session.add("assistant", ANSWER).fire("SessionEnd")
    with memory_in(code / "api") as memory:
        assert {each.kind for each in memory.list()} == {"checkpoint", "summary"}


def test_a_prompt_gets_the_memory_of_the_repository_that_the_shell_is_in(session, code):
    with memory_in(code / "api") as memory:
        memory.remember(FACT)
    assert session.ask(QUESTION) == ""
    assert FACT in injected(move(session, "api").fire("UserPromptSubmit", prompt=QUESTION))


@pytest.mark.parametrize(
    "work",
    [
        lambda session, client: move(move(session, "client").run("make"), ".."),
        lambda session, client: session.use("Edit", file_path=str(client / "deal.py")),
        lambda session, client: session.run("cd client && make"),
        lambda session, client: session.run("git -C client log"),
        lambda session, client: session.run("cat client/deal.txt"),
    ],
    ids=["moving there", "an edit", "cd in a command", "git -C", "a path in a command"],
)
def test_a_turn_that_works_in_an_opted_out_repository_is_left_out(session, code, capture, work):
    work(session.add("user", "Rename the tenant to Quenby"), code / "client").add(
        "assistant", "It is Quenby now"
    )
    capture(move(session.add("user", ASKED), "api").add("assistant", ANSWER))
    assert filed() == {"api": [ASKED, "cd api", ANSWER]}
    assert files_holding("Quenby") == []


def test_talk_that_follows_up_on_opted_out_work_is_left_out(session):
    session.add("user", "Look at the deal").run("cd client && make").fire()
    session.say("Is that the Quenby one?").fire()
    session.add("user", ASKED).run("cd api && make").fire()
    assert filed() == {"api": [ASKED, "cd api && make"]}


@pytest.mark.parametrize("is_killed", [False, True])
def test_work_in_an_opted_out_repository_stays_out_once_the_file_is_gone(session, code, is_killed):
    move(session.add("user", ASKED), "api").add("assistant", ANSWER)
    move(session.add("user", "Rename the tenant to Quenby"), "../client").add("assistant", "It is Quenby now")
    session.fire(
        "PreToolUse", tool_name="Bash", tool_input={"command": "ls"}
    ) if is_killed else session.fire()
    (code / "client/.afterword.toml").unlink()
    cli("import", "transcripts")
    assert filed() == {"api": [ASKED, "cd api", ANSWER]}


def test_a_session_in_a_repository_stays_there_but_obeys_anothers_opt_out(code, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(web := make_repository(code / "web")))
    session = Session("work", web).add("user", ASKED).run("cd ../api && make")
    session.add("user", "What does Quenby pay?").run("cat ../client/deal.txt").say(
        "Thanks, now the logo"
    ).fire()
    assert filed() == {"web": [ASKED, "cd ../api && make", "Thanks, now the logo", "Noted."]}


def test_a_pause_in_a_repository_holds_for_a_session_that_began_above_it(session, code, monkeypatch):
    monkeypatch.chdir(code / "api")
    cli("pause", "folder")
    session.say("Plan the week").add("user", ASKED).run("cd api && make").fire()
    assert filed() == {"code": ["Plan the week", "Noted."]}


@pytest.mark.parametrize("scratch", ["scratch", "../elsewhere/clone", ".cache/tool"])
def test_a_step_into_a_scratch_folder_makes_no_project(session, code, scratch):
    (code / scratch).mkdir(parents=True) if scratch == "scratch" else make_repository(code / scratch)
    move(session.add("user", ASKED), scratch).add("assistant", ANSWER).fire()
    assert list(filed()) == ["code"]


def test_codex_work_goes_by_the_folder_of_each_command(code):
    def turn(prompt, folder):
        return message("user", prompt), *call("exec_command", "", cmd="make", workdir=str(code / folder))

    rollout("c", meta("c", cwd=str(code)), *turn(ASKED, "api"), *turn("Rename it to Quenby", "client"))
    cli("import", "transcripts")
    assert filed() == {"api": [ASKED, "make"]}


@pytest.mark.heavy
def test_what_was_erased_where_a_session_began_is_not_filed_below(session, code):
    session.add("user", "The orders of Quenby time out").run("cd api && make")
    with memory_in(code) as memory:
        memory.remember(FACT)
        cli("import", "transcripts", "--project", "code")
        memory.erase(stored_events()[0]["id"], yes=True)
    cli("import", "transcripts")
    assert filed()["api"] == ["cd api && make"]
