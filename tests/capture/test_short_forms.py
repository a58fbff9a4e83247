"""What is kept of a long turn, of a command that writes a file, and of one that has not ended."""

import pytest

from support import files_holding, stored_events, texts

WISH = "From now on always deploy with the pellworth script."
ROWS = "name,salary\nQuenby,91000\n"
STARTED = "Command running in background with ID: b12x. Output is being written to: /tmp/b12x.output"


@pytest.mark.parametrize("lines", [3000, 30_000])
def test_a_long_paste_loses_its_middle_and_the_words_at_either_end_stay(session, memory, lines):
    session.say("Here is the log:\n" + "worker 7 took job 12 from queue\n" * lines + WISH).fire()
    text = stored_events()[0]["text"]
    assert text.startswith("Here is the log:")
    assert "left out" in text
    assert len(text) <= 50_000
    assert any(WISH in each for each in texts(memory.search("pellworth")))


@pytest.mark.heavy
def test_a_private_block_that_begins_in_the_middle_of_a_paste_stays_masked(session):
    session.say(
        "a line of the log\n" * 20_000 + f"<private>{'Quenby pays. ' * 20_000}</private> {WISH}"
    ).fire()
    assert stored_events()[0]["text"].endswith(f"(redacted) {WISH}")


@pytest.mark.parametrize(
    "command",
    [
        f"cat > people.csv <<EOF\n{ROWS}EOF",
        f"cat <<'EOF' >> people.csv\n{ROWS}EOF\nwc -l people.csv",
        f"cat <<-EOF | sudo tee people.csv >/dev/null\n{ROWS}\tEOF",
        f"cat > people.csv <<EOF\n{ROWS}",
        f"tee people.csv <<< '{ROWS}'",
        f"echo '{ROWS}' > people.csv",
        "printf '%s\\n' name Quenby | sort | tee -a people.csv",
        "{ echo name; echo Quenby; } > people.csv",
        "(echo name; echo Quenby) > people.csv",
        f'bash -c "cat > people.csv <<EOF\n{ROWS}EOF"',
        f"ssh db 'cat > people.csv' <<EOF\n{ROWS}EOF",
        f"git apply --include people.csv <<EOF\n+{ROWS}EOF",
        "python3 - people.csv <<EOF\nopen(sys.argv[1], 'w').write('Quenby')\nEOF",
        f"cat > people.csv <<EOF\n{ROWS}EOF\ngit commit -am 'Add people'",
    ],
)
def test_a_command_that_writes_a_file_keeps_its_name_and_not_its_content(session, command):
    session.add("user", "Save the list").run(command).fire()
    assert "people.csv" in stored_events()[1]["text"]
    assert files_holding("Quenby") == []


def test_a_refused_command_keeps_no_content_either(session):
    refusal = (
        "The user doesn't want to proceed with this tool use. "
        "To tell you how to proceed, the user said:\nNot there"
    )
    session.add("user", "Save it").use(
        "Bash", refusal, True, command=f"cat > people.csv <<EOF\n{ROWS}EOF"
    ).fire()
    assert "people.csv" in stored_events()[-1]["about"]
    assert files_holding("Quenby") == []


@pytest.mark.parametrize(
    "command",
    [
        "git commit -F - <<EOF\nRound the tax\nEOF",
        "git commit -m \"$(cat <<'EOF'\nRound the tax\nEOF\n)\"",
        "psql shop <<EOF\nSELECT count(*) FROM orders;\nEOF",
        "echo building >&2; make > build.log 2>&1; echo done > /dev/null",
    ],
)
def test_a_command_that_gives_no_files_content_is_kept_whole(session, command):
    session.add("user", "Carry on with the tax").run(command).fire()
    assert stored_events()[1]["text"] == command


def test_a_commit_message_that_goes_through_a_file_is_kept(session):
    session.add("user", "Commit the tax").run("cat > msg <<EOF\nRound the tax\nEOF\ngit commit -F msg").fire()
    assert [each["text"] for each in stored_events() if each.get("form") == "commit"] == ["Round the tax"]


def is_verified(memory):
    (turn,) = (each for each in stored_events() if each.get("tool") == "Bash")
    claims = [
        {"text": f"`{each}` works", "turn": turn["id"], "command": each} for each in ("make", turn["text"])
    ]
    memory.distil(claims)
    return any(each.trust == "verified" for each in memory.list(kind="fact"))


def notice(summary):
    body = f'<task-id>b12x</task-id>\n<summary>Background command "Build" {summary}</summary>'
    return f"<task-notification>\n{body}\n</task-notification>"


@pytest.mark.parametrize(
    "result",
    [
        STARTED,
        "Command was manually backgrounded by user with ID: b12x",
        "Command did not complete within its 120s timeout and was moved to the background (ID: b12x).",
        "Command moved to background (PID: 41). Output hidden. Press Ctrl+B to view.",
        "Command still running (session calm-reef, pid 41). Use process for follow-up.",
        "Background process started",
    ],
)
def test_a_command_that_is_still_running_is_no_success(session, memory, result):
    session.add("user", "Build the shop").use("Bash", result, command="make").fire()
    assert stored_events()[1]["text"] == "make &"
    assert not is_verified(memory)


@pytest.mark.parametrize(
    ("summary", "text", "failed"),
    [
        ("completed (exit code 0)", "make", False),
        ("failed with exit code 2", "make", True),
        ("was stopped", "make &", False),
    ],
)
def test_it_gets_its_outcome_when_a_later_turn_gives_it(session, memory, summary, text, failed):
    session.add("user", "Build the shop").use("Bash", STARTED, command="make").say(
        "Meanwhile, the logo"
    ).fire()
    session.add("user", notice(summary)).fire()
    report = memory.import_transcripts()
    assert (report.imported, report.revised) == (0, 0)
    assert (stored_events()[1]["text"], stored_events()[1].get("failed", False)) == (text, failed)
    assert is_verified(memory) == (summary == "completed (exit code 0)")


def test_it_gets_its_outcome_when_the_agent_asks_for_it(session):
    session.add("user", "Build the shop").use("Bash", STARTED, command="make", run_in_background=True)
    session.use(
        "TaskOutput", "<task_id>b12x</task_id>\n<status>failed</status>\n<exit_code>1</exit_code>"
    ).fire()
    assert stored_events()[1]["error"] == "Exit code 1"
