"""The start pack's map of recent work, and what git says of it."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from afterword.core.text import count_tokens

from support import Session, cli, git, injected

TASK = "Make the PDF export faster"
RESULT = "The export was slow because each page loaded its fonts again. They are now loaded once."


def at_start(name="new"):
    return injected(Session(name).fire("SessionStart", source="startup"))


def worked(branch="main", task=TASK, result=RESULT, file="export.py"):
    Path(file).write_text(result)
    session = Session(task.split()[-1]).add("user", task, gitBranch=branch)
    session.use("Edit", file_path=str(Path.cwd() / file)).add("assistant", result, gitBranch=branch)
    session.fire("SessionEnd")


def commit(repository):
    git(repository, "add", "-A")
    git(repository, "commit", "-qm", "Work")
    return git(repository, "rev-parse", "--short=7", "HEAD").strip()


def test_a_branch_with_earlier_work_gets_its_result_and_the_commit_made_elsewhere(repository):
    git(repository, "switch", "-qc", "pdf")
    worked("pdf")
    hash = commit(repository)
    pack = at_start()
    assert RESULT in pack
    assert f"committed {hash}" in pack


@pytest.mark.heavy
def test_finished_work_elsewhere_gets_only_a_few_short_lines(repository):
    for thing in ("footer", "sidebar", "tooltip", "favicon", "carousel", "spinner", "dropdown"):
        worked(task=f"Restyle the checkout page's {thing}", file=f"{thing}.css")
        commit(repository)
    pack = at_start()
    assert "Restyle the checkout page's dropdown" in pack
    assert RESULT not in pack
    assert count_tokens(pack) <= 150


def test_uncommitted_work_follows_the_person_to_another_branch(repository):
    worked()
    git(repository, "switch", "-qc", "later")
    pack = at_start()
    assert RESULT in pack
    assert "uncommitted" in pack


def test_work_that_was_reverted_says_so(repository):
    git(repository, "switch", "-qc", "pdf")
    worked("pdf")
    git(repository, "revert", "--no-edit", commit(repository))
    assert "; reverted;" in at_start()


@pytest.mark.parametrize("is_ignored", [False, True])
def test_work_that_was_thrown_away_says_so_unless_git_cannot_see_its_files(repository, is_ignored):
    git(repository, "switch", "-qc", "pdf")
    worked("pdf")
    if is_ignored:
        (repository / ".git/info/exclude").write_text("export.py\n")
    else:
        Path("export.py").unlink()
    assert ("not in this checkout" in at_start()) != is_ignored


def test_a_result_from_the_start_pack_does_not_come_again_with_a_prompt(repository):
    worked()
    asked = "why was the PDF export slow?"
    assert RESULT in at_start("told")
    assert Session("told").ask(asked) == ""
    assert RESULT in Session("untold").ask(asked)


def test_two_sessions_that_ran_side_by_side_both_hand_over(memory):
    memory.checkpoint(task="Speed up the PDF export", next="Stream the table rows")
    memory.checkpoint(task="Translate the checkout", next="Add the Welsh plurals")
    assert [
        step for step in ("Stream the table rows", "Add the Welsh plurals") if step not in at_start(step)
    ] == []


def test_a_checkpoint_displaces_the_one_that_it_continues(memory):
    memory.checkpoint(task="Speed up the PDF export", next="Stream the table rows")
    memory.checkpoint(task="PDF export speed", next="Compress the fonts")
    pack = at_start()
    assert "Compress the fonts" in pack
    assert "Stream the table rows" not in pack


def test_a_blocker_that_later_work_cleared_is_gone(memory):
    blockers = ["The staging certificate has expired", "Legal has not approved the wording"]
    memory.checkpoint(task="Launch the referral banner", next="Announce it", blockers=blockers)
    worked(task="Renew TLS on staging", result="The expired staging certificate is renewed.", file="tls.conf")
    pack = at_start()
    assert f"Blocked: {blockers[0]}" not in pack
    assert f"Blocked: {blockers[1]}" in pack


def test_nothing_is_called_a_decision_or_a_dead_end_on_a_guess(repository, memory):
    worked(result="We decided to keep the renderer. I tried a thread pool, but it was no faster.")
    pack = at_start() + memory.resume().text
    assert "thread pool" in pack
    assert [label for label in ("## Decisions", "## Dead ends") if label in pack] == []
    assert [hit.kind for hit in memory.why("export.py").hits] == ["turn"]


def test_a_checkpoint_gains_the_turns_that_were_captured_after_its_session_ended(memory):
    session = Session("late").add("user", TASK).use("Edit", file_path="export.py")
    session.fire("SessionEnd")
    session.add("assistant", RESULT)
    at_start("finds it")
    at_start("closes it")
    (checkpoint,) = memory.list(kind="checkpoint")
    assert RESULT in checkpoint.text
    assert checkpoint.title == TASK


@pytest.mark.parametrize(
    "result", ["The table rows in the admin list are now striped.", "I did not stream the table rows."]
)
def test_later_work_that_only_shares_words_with_a_next_step_leaves_the_checkpoint(memory, result):
    memory.checkpoint(
        task="Speed up the PDF export", next="Stream the table rows", blockers=["No font licence"]
    )
    worked(task="Restyle the admin list", result=result)
    assert "Next: Stream the table rows\n> Blocked: No font licence" in at_start()


@pytest.mark.parametrize(("asked", "is_open"), [("Keep the old fonts?", True), ("Shall I commit?", False)])
def test_a_checkpoint_keeps_a_question_that_was_left_open_but_no_offer(repository, memory, asked, is_open):
    worked(result=f"{RESULT} {asked}")
    assert (f"Open question: {asked}" in memory.resume().text) == is_open


def test_tasks_that_are_worded_alike_are_still_two(memory):
    memory.checkpoint(task="Add rate limiting to the orders API", next="Choose the window")
    memory.checkpoint(task="Add pagination to the orders API", next="Encode the cursor")
    assert at_start().count("Next: ") == 2


def test_sessions_that_overlapped_both_hand_over_even_with_no_task(monkeypatch):
    a_while_ago = (datetime.now(UTC) - timedelta(minutes=5)).isoformat()
    for name in ("one", "two"):
        Session(name).add("user", f"Work on widget {name}", timestamp=a_while_ago).fire()
    for name in ("one", "two"):
        monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", name)
        cli("checkpoint", "--next", f"Polish widget {name}")
    assert at_start().count("Next: ") == 2


def test_work_that_is_only_partly_committed_is_unfinished(repository):
    session = Session("s").add("user", TASK)
    for file in ("export.py", "fonts.py"):
        Path(file).write_text(RESULT)
        session.use("Edit", file_path=str(repository / file))
    session.add("assistant", RESULT).fire("SessionEnd")
    git(repository, "add", "export.py")
    git(repository, "commit", "-qm", "Half")
    assert "; uncommitted;" in at_start()


def test_work_committed_on_its_own_branch_is_not_blamed_for_changes_here(repository):
    git(repository, "switch", "-qc", "pdf")
    worked("pdf")
    commit(repository)
    git(repository, "switch", "-q", "main")
    Path("export.py").write_text("something else")
    pack = at_start()
    assert TASK in pack
    assert "uncommitted" not in pack
