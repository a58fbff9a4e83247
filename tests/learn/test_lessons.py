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
    assert all(part in handed for part in ("docker compose up -d db", "<afterword-memory"))
    assert "`ls`" not in handed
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
    assert fails(Session("a"), other) == ""
    assert fails(Session("b"), same, code=137) == ""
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
    assert "Edited settings.py" in text
    assert "settings is wrong" in text
    assert "pip install" not in text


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
    assert fails(Session("c"), REFUSED) == ""
    assert lessons(memory) == []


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


GO_BUILD = "# example.com/shop/pkg\n./{}:12:2: {}\nFAIL\texample.com/shop/pkg [build failed]\nFAIL"
GO_TEST = (
    "--- FAIL: TestTotal (0.00s)\n    cart_test.go:14: {}\nFAIL\nFAIL\texample.com/shop/cart\t0.004s\nFAIL"
)
CARGO = """warning: unused import
 --> src/lib.rs:1:5
error[E0308]: mismatched types
 --> src/{}:4:18
  |
4 |     let total: i32 = price;
  |                ---   ^^^^^ expected `i32`, found `{}`
For more information about this error, try `rustc --explain E0308`.
error: could not compile `shop` (bin "shop") due to 1 previous error"""
NPM = """npm error code ERESOLVE
npm error ERESOLVE unable to resolve dependency tree
npm error
npm error While resolving: shop@1.0.0
npm error Found: {}
npm error Could not resolve dependency:
npm error peer react@"^17" from {}
npm error Fix the upstream dependency conflict, or retry
npm error A complete log of this run can be found in: /home/u/.npm/_logs/debug-0.log"""
JEST = "FAIL src/a.test.js\n  ● {}\n    Expected: 200\n    Received: {}\nTests: 1 failed, 2 total"
TRACEBACK = """Traceback (most recent call last):
  File "main.py", line 9, in <module>
    start()
  File "{}", line 3, in start
    {}
  File "/usr/lib/python3.12/socket.py", line 850, in create_connection
    sock.connect(address)
{}"""
PYTEST = """==== ERRORS ====
____ ERROR at setup of {0} ____
>       connect()
E       {1}
tests/{0}.py:9: OperationalError
==== short test summary info ====
ERROR tests/{0}.py::{0} - {1}
==== 1 error in 0.1s ===="""
COLLECTING = """____ ERROR collecting tests/{0}.py ____
ImportError while importing test module '/shop/tests/{0}.py'.
Traceback:
tests/{0}.py:1: in <module>
    import {1}
E   ModuleNotFoundError: No module named '{1}'
==== short test summary info ====
ERROR tests/{0}.py
!!!! Interrupted: 1 error during collection !!!!
==== 1 error in 0.1s ===="""
DOCKER = (
    "docker: Error response from daemon: driver failed programming external connectivity on endpoint "
    "{} ({}): Bind for 0.0.0.0:{} failed: port is already allocated."
)
NO_ONE = "ConnectionRefusedError: [Errno 111] Connection refused"
NONE = "AttributeError: 'NoneType' object has no attribute 'get'"


@pytest.mark.parametrize(
    ("form", "first", "other"),
    [
        (GO_BUILD, ("a.go", "undefined: Foo"), ("b.go", '"os" imported and not used')),
        ("fatal: the upload was turned away\nerror {}", ("401",), ("403",)),
        (GO_TEST, ("dial tcp :5432",), ("got 3, want 4",)),
        (CARGO, ("main.rs", "f64"), ("pool.rs", "f64")),
        (CARGO, ("main.rs", "f64"), ("main.rs", "String")),
        (NPM, ("react@18", "forms@1"), ("react@19", "forms@1")),
        (NPM, ("react@18", "forms@1"), ("react@18", "charts@2")),
        (JEST, ("adds", 401), ("logs in", 401)),
        (JEST, ("adds", 401), ("adds", 500)),
        (TRACEBACK, ("db.py", "dial(5432)", NO_ONE), ("db.py", "dial(6379)", NO_ONE)),
        (TRACEBACK, ("billing.py", "user.get()", NONE), ("auth.py", "user.get()", NONE)),
        (PYTEST, ("test_a", NONE), ("test_b", NONE)),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_errors_that_differ_only_in_lines_with_no_word_for_error_are_told_apart(session, form, first, other):
    teach(session, form.format(*first))
    assert fails(Session("a"), form.format(*other)) == ""
    assert "docker compose" in fails(Session("b"), form.format(*first))


@pytest.mark.parametrize(
    ("form", "first", "again", "other"),
    [
        (PYTEST, ("test_a", REFUSED), ("test_b", REFUSED), ("test_a", REFUSED.replace("5432", "6379"))),
        (COLLECTING, ("test_a", "yaml"), ("test_b", "yaml"), ("test_a", "toml")),
        (TRACEBACK, ("a.py", "load()", REFUSED), ("b.py", "save()", REFUSED), ("a.py", "load()", NO_ONE)),
        (DOCKER, ("db", "3f" * 32, 5432), ("db", "9c" * 32, 5432), ("db", "3f" * 32, 6379)),
        (
            DOCKER,
            ("eager_hopper_of_the_shop", "3f" * 32, 80),
            ("sad_wu", "9c" * 32, 80),
            ("eager_hopper_of_the_shop", "3f" * 32, 81),
        ),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_an_error_that_names_its_cause_is_known_wherever_it_is_met(session, form, first, again, other):
    teach(session, form.format(*first))
    assert fails(Session("a"), form.format(*other)) == ""
    assert "docker compose" in fails(Session("b"), form.format(*again))
