"""A file's history: `why` for a file or a line, and the note when a file is first opened."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from afterword.mcp import tools
from afterword.vault import git as product_git

from support import Session, cli, git, injected

FILE = "poller.py"
TASK = "Stop the worker from missing queued jobs"
REASON = "The worker now polls every five seconds, because pgbouncer drops LISTEN notifications when pooling."
CODE = "import time\nINTERVAL = 5\ntime.sleep(INTERVAL)\n"
PADDING = "".join(f"value_{number} = {number}\n" for number in range(200))


class Work:
    """Sessions and commits in a repository, each a minute after the last."""

    def __init__(self, root, monkeypatch):
        self.root, self.monkeypatch = root, monkeypatch
        self.at, self.sessions = datetime.now(UTC) - timedelta(30), 0

    def tick(self):
        self.at += timedelta(minutes=1)
        return self.at.replace(microsecond=0).isoformat()

    def git(self, *arguments):
        at = self.tick()
        self.monkeypatch.setenv("GIT_COMMITTER_DATE", at)
        dated = ["--date", at] if arguments[0] == "commit" and "--amend" not in arguments else []
        return git(self.root, *arguments, *dated).strip()

    def commit(self, message="Work", *options):
        self.git("add", "-A")
        self.git("commit", "-qm", message, *options)
        return self.git("rev-parse", "--short=7", "HEAD")

    def call(self, session, tool, output="", **arguments):
        at = self.tick()
        use = {"type": "tool_use", "id": at, "name": tool, "input": arguments}
        session.add("assistant", [use], timestamp=at)
        session.add("user", [{"type": "tool_result", "tool_use_id": at, "content": output}], timestamp=at)

    def episode(self, result=REASON, files=None, *, task=TASK, commits=""):
        self.sessions += 1
        branch = self.git("branch", "--show-current") if (self.root / ".git").exists() else ""
        session = Session(f"past{self.sessions}").add("user", task, timestamp=self.tick(), gitBranch=branch)
        for file, text in (files or {FILE: CODE}).items():
            (self.root / file).write_text(text)
            self.call(session, "Edit", file_path=str(self.root / file))
        if commits:
            output = f"[{branch} {self.commit(commits)}] {commits}"
            self.call(session, "Bash", output, command=f"git commit -am '{commits}'")
        session.add("assistant", result, timestamp=self.tick()).fire("SessionEnd")
        return session


@pytest.fixture
def work(repository, monkeypatch):
    return Work(repository, monkeypatch)


def opening(file=FILE, session="new", tool="Read", **fields):
    arguments = {"file_path": str(Path.cwd() / file)}
    return injected(Session(session).fire("PreToolUse", tool_name=tool, tool_input=arguments, **fields))


def test_why_gives_the_episodes_that_changed_a_file_and_give_a_reason(work, memory):
    work.episode()
    hash = work.commit()
    work.episode("Added a trailing banner.", {FILE: CODE + "print()\n"}, task="Print a banner at startup")
    (hit,) = memory.why(FILE).hits
    assert hit.text == REASON
    assert hit.outcome == f"committed {hash}; {FILE}"


def test_each_line_leads_to_its_own_episode_when_the_person_committed_elsewhere(work, memory):
    work.episode()
    work.commit()
    work.episode("Added a trailing banner.", {FILE: CODE + "print()\n"}, task="Print a banner at startup")
    work.commit()
    assert [hit.title for hit in memory.why(f"{FILE}:2").hits] == [TASK]
    assert [hit.title for hit in memory.why(f"{FILE}:4").hits] == ["Print a banner at startup"]


@pytest.mark.parametrize("commits", ["", "Poll for queued jobs"])
def test_a_line_finds_its_episode_after_a_rebase(work, memory, commits):
    work.git("switch", "-qc", "poll")
    work.episode(commits=commits)
    work.commit("Work", "--allow-empty")
    work.git("switch", "-q", "main")
    work.commit("Elsewhere", "--allow-empty")
    work.git("rebase", "-q", "main", "poll")
    assert REASON in memory.why(f"{FILE}:2").text


def test_a_line_finds_the_episode_whose_edit_was_amended_into_an_older_commit(work, memory):
    Path(FILE).write_text("import time\n")
    work.commit()
    work.episode()
    work.commit("Reworded", "--amend")
    Path(FILE).write_text(CODE + "print()\n")
    work.commit("By hand")
    assert REASON in memory.why(f"{FILE}:2").text
    assert REASON not in memory.why(f"{FILE}:4").text


@pytest.mark.parametrize(("commits", "is_guess"), [("", True), ("Poll for queued jobs", False)])
def test_a_match_by_time_alone_says_so(work, memory, commits, is_guess):
    work.episode(commits=commits)
    work.commit("Work", "--allow-empty")
    assert ("by the time" in memory.why(f"{FILE}:2").text) == is_guess


def test_a_line_with_no_episode_gives_the_message_of_its_commit(work, memory):
    Path(FILE).write_text(CODE)
    work.commit("Poll slowly\n\nThe database is small.")
    (hit,) = memory.why(f"{FILE}:1").hits
    assert hit.text == "Poll slowly\n\nThe database is small."
    assert "no episode" in hit.caveat
    assert cli("usage").status == 0


def test_the_commit_of_a_colleague_is_not_credited_to_an_episode(work, memory):
    work.git("config", "user.email", "test@example.com")
    work.episode()
    work.commit("Theirs", "--author", "Ada <someone@example.com>")
    assert [hit.text for hit in memory.why(f"{FILE}:2").hits] == ["Theirs"]


def test_work_on_an_unmerged_branch_is_not_credited_with_a_commit_here(work, memory):
    work.git("switch", "-qc", "poll")
    work.episode()
    work.commit("Poll")
    work.git("switch", "-q", "main")
    Path(FILE).write_text("listen()\n")
    work.commit("Listen")
    assert [hit.text for hit in memory.why(f"{FILE}:1").hits] == ["Listen"]
    assert "not in this checkout" in memory.why(FILE).text
    assert opening() == ""


def test_a_line_finds_its_episode_after_a_squash_merge(work, memory):
    work.git("switch", "-qc", "poll")
    work.episode(commits="Poll for queued jobs")
    work.git("switch", "-q", "main")
    work.git("merge", "--squash", "poll")
    work.commit("Polling (#7)\n\n* Poll for queued jobs")
    assert REASON in memory.why(f"{FILE}:2").text


@pytest.mark.parametrize("name", ["notes:2", "a:b.py", "-L1,2", "*.py", ":(top)x", "é ü.py"])
def test_an_odd_name_is_only_a_name(work, memory, name):
    name = f"x/{name}" if name == "a:b.py" else name
    Path("x").mkdir()
    work.episode(files={name: CODE})
    hash = work.commit()
    assert hash in memory.why(name).text
    assert REASON in memory.why(f"{name}:2").text


@pytest.mark.parametrize(
    ("place", "status", "said"),
    [(f"{FILE}:4", 1, "ends at line 3"), (f"{FILE}:0", 2, "from 1"), ("gone.py:1", 1, "no file gone.py")],
)
def test_a_line_that_does_not_exist_is_an_error(work, place, status, said):
    work.episode()
    work.commit()
    result = cli("why", place)
    assert result.status == status
    assert said in result.err


def test_an_uncommitted_line_gives_the_uncommitted_work(work, memory):
    Path(FILE).write_text("import time\n")
    work.commit()
    work.episode()
    answer = memory.why(f"{FILE}:2")
    assert REASON in answer.text
    assert "not committed yet" in answer.warnings[0]


@pytest.mark.parametrize("is_committed", [True, False])
@pytest.mark.parametrize("place", ["worker.py", "worker.py:2"])
def test_a_renamed_file_keeps_its_history(work, memory, place, is_committed):
    work.episode()
    work.commit()
    work.git("mv", FILE, "worker.py")
    if is_committed:
        work.commit("Rename")
    assert REASON in memory.why(place).text


def test_a_line_of_an_untracked_file_gets_the_history_of_the_file(work, memory):
    work.episode()
    answer = memory.why(f"{FILE}:2")
    assert [hit.outcome for hit in answer.hits] == [FILE]
    assert "can't be traced" in answer.warnings[0]


def test_without_git_nothing_is_claimed(monkeypatch, memory):
    Work(Path.cwd(), monkeypatch).episode()
    answer = memory.why(f"{FILE}:2")
    assert [hit.outcome for hit in answer.hits] == [FILE]
    assert "git can't be asked" in answer.warnings[0]
    assert REASON in opening()


def test_an_agent_can_ask_why(work, memory):
    work.episode()
    work.commit()
    answer, _ = tools.answer(lambda: memory, "why", {"file": f"{FILE}:2"})
    assert json.loads(answer)["hits"][0]["text"] == REASON


def test_a_forgotten_reason_is_not_given(work, memory):
    work.episode()
    work.commit()
    memory.forget(memory.why(FILE).hits[0].id)
    assert REASON not in memory.why(f"{FILE}:2").text + memory.why(FILE).text + opening()


@pytest.mark.parametrize("tool", ["Read", "Edit"])
def test_a_reason_comes_when_the_file_is_first_opened_and_only_then(work, tool):
    work.episode()
    work.commit()
    assert REASON in opening(tool=tool)
    assert opening(tool="Edit") == ""


@pytest.mark.parametrize(
    ("result", "files"),
    [
        ("The worker now polls every five seconds instead of listening.", {FILE: CODE}),
        (REASON, {FILE: CODE, "queue.py": CODE}),
        (f"{REASON} That is in queue.py.", {FILE: CODE, "queue.py": CODE}),
        (
            REASON,
            {FILE: f"# The worker polls, as pgbouncer drops LISTEN notifications when pooling.\n{CODE}"},
        ),
        ("The worker's tests failed because the fixture lacked a queue.", {FILE: CODE}),
    ],
    ids=["no reason", "one file of several", "about another file", "in a comment", "about the tests"],
)
def test_no_note_comes_without_a_hidden_reason_about_this_file(work, result, files):
    work.episode(result, files)
    work.commit()
    assert opening() == ""


def test_a_reason_that_names_one_of_several_files_comes_with_that_file(work):
    work.episode(f"{REASON} That is in {FILE}.", {FILE: CODE, "queue.py": CODE})
    work.commit()
    assert REASON in opening()


@pytest.mark.parametrize(
    ("prompt", "is_told"),
    [("Replace polling with notifications", True), ("Rename the numbered constants alphabetically", False)],
)
def test_in_a_long_file_the_reason_must_bear_on_the_request(work, prompt, is_told):
    work.episode(files={FILE: CODE + PADDING})
    work.commit()
    at_prompt = Session("new").ask(prompt)
    assert (at_prompt + opening()).count(REASON) == is_told


def test_a_reason_from_this_session_or_its_start_pack_does_not_come_again(work):
    past = work.episode()
    work.git("add", "-A")
    assert REASON in injected(Session("told").fire("SessionStart", source="startup"))
    assert opening(session="told") == ""
    assert opening(session=past.id) == ""
    assert REASON in opening()


def test_a_reason_that_the_conversation_has_worked_out_does_not_come(work):
    work.episode()
    answer = "It polls each five seconds: with pooling, pgbouncer drops the LISTEN notifications."
    Session("knows").say("How does the worker get its jobs?", answer).fire()
    assert opening(session="knows") == ""
    assert REASON in opening()


def test_a_subagent_neither_gets_the_note_nor_uses_it_up(work):
    work.episode()
    assert opening(agent_id="helper") == ""
    assert REASON in opening()


def test_a_conversation_gets_two_notes_at_most(work):
    files = ["one.py", "two.py", "three.py"]
    for file in files:
        work.episode(f"{REASON} See {file}.", {file: CODE})
        work.commit()
    assert [bool(opening(file)) for file in files] == [True, True, False]


@pytest.mark.parametrize("is_committed", [True, False])
def test_a_reason_whose_lines_were_rewritten_is_marked_and_withheld(work, memory, is_committed):
    work.episode()
    work.commit()
    Path(FILE).write_text("import select\nlisten()\n")
    if is_committed:
        work.commit()
    assert "rewritten since" in memory.why(FILE).text
    assert opening() == ""


def test_a_reason_outlives_changes_to_other_lines_and_to_spacing(work):
    work.episode()
    work.commit()
    Path(FILE).write_text("def run():\n" + "".join(f"    {line}\n" for line in CODE.splitlines()))
    work.commit()
    assert REASON in opening()


def test_a_reason_that_was_reverted_is_marked_and_withheld(work, memory):
    Path(FILE).write_text("listen()\n")
    work.commit()
    work.episode()
    work.git("revert", "--no-edit", work.commit())
    assert "then reverted" in memory.why(FILE).text
    assert opening() == ""


def test_a_reason_whose_edit_was_thrown_away_is_withheld(work):
    Path(FILE).write_text("listen()\n")
    work.commit()
    work.episode()
    work.git("restore", FILE)
    assert opening() == ""


def test_git_is_asked_only_about_a_candidate_and_a_slow_git_means_silence(work, monkeypatch):
    work.episode()
    work.episode("Added a banner.", {"banner.py": CODE}, task="Print a banner at startup")
    work.commit()
    allowed = []
    monkeypatch.setattr(product_git, "_output", lambda arguments, given, seconds: allowed.append(seconds))
    opening("banner.py")
    assert allowed == []
    assert opening() == ""
    assert max(allowed) < 0.5


@pytest.mark.parametrize("switch", ["file-history", "recall", "rulings-at-edit"])
def test_each_switch_stops_the_note(work, switch):
    work.episode()
    cli("auto", "set", switch, "off")
    assert opening(session="off") == ""
    cli("auto", "set", switch, "on")
    assert REASON in opening()
