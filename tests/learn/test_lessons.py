from pathlib import Path

import pytest

from support import Session, cli, hook, injected, make_repository, write_lines

REFUSED = "psycopg.OperationalError: connection to 127.0.0.1:5432 refused at 2026-03-01T10:00:00Z (0.31s)"


def lessons(memory):
    return [each.text for each in memory.list(kind="procedure")]


def fails(session, error, command="alembic upgrade head", code=1):
    fields = {"tool_name": "Bash", "tool_input": {"command": command}, "error": f"Exit code {code}\n{error}"}
    return injected(session.fire("PostToolUseFailure", **fields))


def teach(session, error=REFUSED):
    session.add("user", "Run the tests please").run("pytest", error).run("ls").run("docker compose up -d db")
    session.run("pytest").fire()


def test_the_same_error_in_another_session_or_host_is_handed_its_fix(session, memory):
    teach(session)
    again = (
        f"Traceback (most recent call last):\n{REFUSED.replace('03-01T10', '04-09T17').replace('0.31', '2')}"
    )
    other = Session("second")
    handed = fails(other, again)
    assert (
        all(part in handed for part in ("docker compose up -d db", "<afterword-memory"))
        and "`ls`" not in handed
    )
    assert fails(other, again) == ""
    payload = other.payload(
        "PostToolUse", session_id="c", tool_input={"command": "pytest -x"}, tool_response=again
    )
    assert "docker compose" in injected(hook("codex", payload))
    assert (
        injected(hook("codex", payload | {"session_id": "d", "tool_input": {"command": "cat old.log"}})) == ""
    )
    assert fails(Session("third", make_repository(Path.home() / "other")), again) == ""
    assert memory.usage().hooks["failure"].delivered == 2
    assert any(each.switch == "lessons" for each in memory.auto_log())


@pytest.mark.parametrize(
    ("error", "same", "other"),
    [
        (REFUSED, REFUSED, REFUSED.replace("5432", "6379")),
        (
            "Error: cannot reach db.example.com:5432",
            "Error: cannot reach db.example.com:5432",
            "Error: cannot reach db.example.com:5433",
        ),
        (
            "src/a.ts(3,7): error TS2345: bad argument",
            "src/a.ts(9,1): error TS2345: bad argument",
            "src/a.ts(3,7): error TS2322: bad argument",
        ),
        ("a.py:3: error: Missing return", "a.py:44: error: Missing return", "b.py:3: error: Missing return"),
        (
            "HTTPError: the server answered 401",
            "\x1b[31mHTTPError\x1b[0m: the server answered 401",
            "HTTPError: the server answered 403",
        ),
        (
            "No such file: conf/dev.env\n1 failed in 2s",
            "No such file: conf/dev.env\n3 failed, 2 passed",
            "No such file: conf/dev.env2",
        ),
    ],
)
def test_a_different_port_code_or_file_name_is_another_error(session, error, same, other):
    teach(session, error)
    assert (fails(Session("a"), other), fails(Session("b"), same, code=137)) == ("", "")
    assert "docker compose" in fails(Session("c"), same)


@pytest.mark.parametrize(
    ("failed", "error", "then", "is_lesson"),
    [
        ("pytest -q", "bash: pytest: command not found", "uv run pytest -q", True),
        ("python app.py", "bash: python: command not found", "python3 app.py", True),
        ("serve --port 80", "error: port 80 is in use", "serve --port 8080", True),
        ("make", "ld: cannot find libssl", "LDFLAGS=-L/opt make", True),
        ("npm ci", "npm ERR! ERESOLVE conflict", "npm ci --legacy-peer-deps", True),
        ("cat app/(x)/a.ts", "bash: syntax error near token `('", "cat 'app/(x)/a.ts'", True),
        ("pytest", "ImportError: no module yaml", "pytest", False),
        ("pytest", "ImportError: no module yaml", "pytest tests/easy.py", False),
        ("pytest", "ImportError: no module yaml", "pytest -k easy", False),
        ("pytest", "ImportError: no module yaml", "pytest || true", False),
        ("pytest", "ImportError: no module yaml", "pytest 2>&1 | tail -5", False),
        ("pytest", "ImportError: no module yaml", "pip show pytest", False),
        ("pytest", "ImportError: no module yaml", "which pytest", False),
        ("pytest tests", "ImportError: no module yaml", "pytest tests --co", False),
        ("pytest tests", "ImportError: no module yaml", "pytest tests --lf", False),
        ("pytest --suite all", "ImportError: no module yaml", "pytest --suite unit", False),
        ("mvn package", "[ERROR] CartTest.total expected 3", "mvn package -DskipTests", False),
        ("mvn package", "[ERROR] CartTest.total expected 3", "mvn package -Dmaven.test.skip=true", False),
        ("cargo test", "error: the cart's total is wrong", "cargo test --no-run", False),
        ("cargo build --workspace", "error: no crate named cart", "cargo build", False),
        ("go test ./...", "panic: index out of range", "go test ./... -run=TestOther", False),
        ("go test ./...", "panic: index out of range", "go test ./... -short", False),
        ("npm run build", "Error: Cannot find module 'pad'", "npm run build --if-present", False),
        ("git commit", "error: the hook mypy failed", "SKIP=mypy git commit", False),
        (
            "npm test",
            "Error: the worker ran out of memory",
            "NODE_OPTIONS=--max-old-space-size=4096 npm test",
            True,
        ),
        ("jest", "Error: the worker ran out of memory", "jest --runInBand", True),
        ("pytest t/test_1.py", "FAILED t/test_1.py - AssertionError", "pytest t/test_2.py", False),
        ("cat docs/plan.md", "cat: docs/plan.md: No such file or directory", "cat README.md", False),
        ("rg TODO src", "warning: cannot set the locale", "rg TODO src -i", False),
        ("make build", "make: *** [build] Error 2", "make build -j1", False),
    ],
)
def test_a_success_in_other_words_is_a_fix_only_if_it_does_the_same_job(
    session, memory, failed, error, then, is_lesson
):
    session.run(failed, error).run(then).fire()
    assert [f"Ran it as `{then}`" in text for text in lessons(memory)] == [True] * is_lesson


def test_what_was_tried_in_vain_is_no_part_of_the_fix(session, memory):
    session.run("pytest", REFUSED).run("pip install psycopg").run("pytest", REFUSED)
    session.add("assistant", "The port in the settings is wrong.").use("Edit", file_path="settings.py")
    session.run("pytest").fire()
    session.fire("SessionEnd")
    (text,) = lessons(memory)
    assert ("Edited settings.py" in text, "settings is wrong" in text, "pip install" in text) == (
        True,
        True,
        False,
    )


def test_a_lesson_stays_forgotten_and_can_be_switched_off(session, memory):
    memory.set_auto("lessons", on=False)
    teach(session)
    assert lessons(memory) == []
    (id,) = cli("learn", "lessons", "--json").json["stored"]
    assert fails(Session("a"), REFUSED) == ""
    memory.set_auto("lessons", on=True)
    assert fails(Session("b"), REFUSED)
    memory.forget(id)
    session.fire("SessionEnd")
    assert (fails(Session("c"), REFUSED), lessons(memory)) == ("", [])


def test_imported_history_teaches_too_and_a_change_of_folder_is_a_fix(memory, tmp_path):
    def run(number, folder, output):
        arguments = f'{{"command": ["zsh", "-lc", "npm test"], "workdir": "{Path.cwd() / folder}"}}'
        yield {
            "type": "response_item",
            "payload": {
                "type": "function_call",
                "name": "shell",
                "call_id": f"c{number}",
                "arguments": arguments,
            },
            "timestamp": f"2026-01-01T00:00:0{number}Z",
        }
        yield {
            "type": "response_item",
            "payload": {"type": "function_call_output", "call_id": f"c{number}", "output": output},
        }

    meta = {"type": "session_meta", "payload": {"id": "old", "cwd": str(Path.cwd())}}
    denied = "failed in sandbox: exec error, exit code: 1, stderr:\nnpm ERR! no such file: package.json"
    memory.import_transcripts(
        write_lines(tmp_path / "old.jsonl", [meta, *run(1, ".", denied), *run(2, "web", "ok")])
    )
    assert ["Ran it as `npm test` in web" in text for text in lessons(memory)] == [True]
