"""The commands that work, and the forms that always fail."""

from pathlib import Path

import pytest

from support import Session, injected, stored_events

NO_PYTEST = "bash: pytest: command not found"


def worked(command, *names):
    for name in names:
        Session(name).say(f"Work on {name}").run(command).fire("SessionEnd")


def stumbled(*names, failing="pytest -q", error=NO_PYTEST, then="uv run pytest -q"):
    for name in names:
        Session(name).say(f"Work on {name}").run(failing, error).run(then).fire("SessionEnd")


def start(name="next"):
    return injected(Session(name).fire("SessionStart"))


def before(command, name="next"):
    return injected(Session(name).fire("PreToolUse", tool_name="Bash", tool_input={"command": command}))


def test_the_form_in_which_the_tests_keep_working_is_in_the_start_pack():
    worked("cd api && just test 2>&1 | tail -5", "a", "b")
    assert "just test" not in start("early")
    worked("just test", "c")
    assert "Tests: `just test`" in start()


def test_the_form_of_the_latest_sessions_replaces_an_older_one():
    worked("make test", *"abcdefg")
    worked("just test", *"hijklm")
    assert "just test" in start()
    assert "make test" not in start("another")


def test_what_an_instruction_file_says_is_left_out():
    worked("just test && just lint", *"abc")
    Path("CLAUDE.md").write_text("Run `just test` often.")
    assert "just lint" in start()
    assert "just test" not in start("another")


def test_a_form_that_has_always_failed_gets_one_warning_before_it_runs():
    stumbled("a")
    assert before("pytest tests/x.py", "early") == ""
    stumbled("b")
    warning = before("cd api && pytest tests/x.py")
    assert NO_PYTEST in warning
    assert "`uv run pytest -q` worked in its place" in warning
    assert before("pytest") == ""
    assert before("uv run pytest", "another") == ""
    assert before("echo pytest", "another") == ""


def test_a_form_that_starts_but_always_fails_is_one_too():
    stumbled("a", "b", error="ImportError: cannot import name 'shop'")
    assert "uv run pytest -q" in before("pytest -q")


def test_tests_that_fail_until_they_are_mended_are_no_failing_form():
    for name in "abc":
        session = Session(name).say("Mend it").run("just test", "error: assertion failed in cart")
        session.use("Edit", file_path="cart.py").run("just test --all").fire("SessionEnd")
    assert before("just test") == ""


def test_a_failure_that_a_pipe_hid_counts():
    for name in "ab":
        session = Session(name).say(f"Work on {name}")
        session.use("Bash", "error: unrecognized subcommand 'bun'", command="wrap bun test 2>&1 | tail")
        session.run("bun test").fire("SessionEnd")
    assert "`wrap bun` fails here" in before("wrap bun run lint")
    assert before("wrap git push", "another") == ""


@pytest.mark.parametrize(
    ("command", "output", "failed"),
    [
        ("just test | tail", "2 failed, 5 passed", True),
        ("just test || true", "FAIL shop/cart", True),
        ("just test | tail", "error: Database is down\n7 passed\n0 fail", False),
        ("cat ci.log | tail", "2 failed, 5 passed", False),
        ("gh run view --log | tail", "FAIL shop/cart", False),
        ("just test > out.log 2>&1; tail out.log", "2 failed", True),
        ("sed -i s/a/b/ cart.py; just test | tail", "2 failed", True),
        ("mkdir -p out; cat ci.log", "2 failed", False),
        ("for f in *.log; do grep FAIL $f; done", "FAIL shop/cart", False),
        ("LC_ALL=C grep FAIL ci.log | head", "FAIL shop/cart", False),
        ("docker compose -f dev.yml logs web | tail", "web exited with code 1", False),
        ("python report.py\n", "2 failed", False),
        ("ruff check --fix | tail", "Found 3 errors (3 fixed, 0 remaining).", False),
        ("pytest -rs | tail", "SKIPPED [1] t.py:3: No module named 'numpy'\n9 passed", False),
        ("just test | tail", "✓ says command not found for a typo", False),
    ],
)
def test_only_a_programs_own_report_of_failure_overrules_its_exit_status(session, command, output, failed):
    session.say("Check it").use("Bash", output, command=command).fire()
    assert stored_events()[-1].get("failed", False) == failed


def test_the_warning_ends_once_the_form_works():
    stumbled("a", "b")
    assert before("pytest", "early")
    worked("pytest -q", "c")
    assert before("pytest") == ""


@pytest.mark.parametrize("switch", ["lessons", "recall"])
def test_a_switch_stops_the_warning(memory, switch):
    stumbled("a", "b")
    assert before("pytest", "early")
    memory.set_auto(switch, on=False)
    assert before("pytest") == ""


@pytest.mark.parametrize(
    ("failing", "error", "sound"),
    [
        ("npm run test:e2e-ci", 'npm error Missing script: "test:e2e-ci"', "npm ci"),
        ("make docs/a.html", "make: *** No rule to make target 'docs/a.html'.  Stop.", "make clean"),
        ("make app", "make: *** No rule to make target 'a.o', needed by 'app'.  Stop.", "make app"),
        ("sh build.sh", "sh: 1: protoc: not found", "sh deploy.sh"),
        ("bash -c 'protoc a'", "bash: line 1: protoc: command not found", "bash deploy.sh"),
        ("python -m shop.cli", "python: No module named shop.cli", "python manage.py"),
        ("gh pr list a.txt", 'unknown command "a.txt" for "gh pr list"', "gh pr list"),
        ("go Vet", "go Vet: unknown command", "go build"),
    ],
)
def test_a_program_that_reports_something_missing_is_not_itself_said_to_fail(failing, error, sound):
    stumbled("a", "b", failing=failing, error=error, then="ls")
    stumbled("c", "d")
    assert before(sound) == ""
    assert NO_PYTEST in before("pytest")


@pytest.mark.parametrize(
    ("form", "error"),
    [
        ("pytest", "zsh: command not found: pytest"),
        ("pytest", "sh: 1: pytest: not found"),
        ("pytest", "'pytest' is not recognized as an internal or external command,"),
        ("python -m pytest", "/usr/bin/python: No module named pytest"),
        ("npm run test:e2e-ci", 'npm error Missing script: "test:e2e-ci"'),
        ("make lint", "make: *** No rule to make target 'lint'.  Stop."),
        ("docker compose", "docker: unknown command: docker compose"),
        ("go lint", "go lint: unknown command"),
    ],
)
def test_the_form_that_fails_ends_at_the_word_that_was_refused(form, error):
    stumbled("a", "b", failing=f"{form} -v", error=error, then="ls")
    assert f"`{form}` fails here" in before(form)


def test_a_forgotten_command_is_not_offered_in_place_of_one_that_fails(memory):
    stumbled("a", "b")
    assert "uv run" in before("pytest", "early")
    for event in (event for event in stored_events() if "uv run" in event["text"]):
        memory.forget(event["id"])
    assert "uv run" not in before("pytest")
    assert "uv run" not in memory.playbook().entries[0].text
