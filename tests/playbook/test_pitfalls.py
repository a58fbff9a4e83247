"""Classes of error, and the lines that cleared them."""

import pytest

from afterword.hosts.failures import error_lines
from afterword.playbook.pitfalls import classes_in

from support import Session, files_holding, injected, stored_events

CURE = 'return fmt.Errorf("open the ledger: %w", err)'


def report(file, rule="wrapcheck"):
    return (
        f"{file}:12:9: error returned from external package is unwrapped ({rule})\nreturn err\n^\n1 issues:"
    )


def cured(*names, cure=CURE, then_passes=True):
    for name in names:
        session = Session(name).say(f"Work on {name}").run("just lint", report(f"{name}.go"))
        old = "if err != nil {\n\treturn err\n}"
        session.use(
            "Edit", file_path=f"{name}.go", old_string=old, new_string=old.replace("return err", cure)
        )
        session.run("just lint", "" if then_passes else report(f"{name}.go")).fire("SessionEnd")


def at_error(output, name="next"):
    failure = {"tool_name": "Bash", "tool_input": {"command": "just lint"}, "error": output}
    return injected(Session(name).fire("PostToolUseFailure", **failure))


def test_the_same_rule_in_another_file_gets_the_lines_that_cleared_it_once():
    cured("a", "b")
    assert f"+ {CURE}" in at_error(report("other.go"))
    assert at_error(report("third.go")) == ""
    assert at_error(report("other.go", "errcheck"), "another") == ""


def test_an_error_that_a_pipe_hid_gets_it_too():
    cured("a", "b")
    output = {"stdout": report("other.go") + "\nERROR task failed", "stderr": ""}
    call = {"tool_name": "Bash", "tool_input": {"command": "just lint | tail"}, "tool_response": output}
    assert CURE in injected(Session("next").fire("PostToolUse", **call))


def test_one_session_makes_no_pitfall():
    cured("a")
    assert at_error(report("other.go")) == ""


def test_an_edit_after_which_the_error_stayed_is_no_cure():
    cured("a", "b", then_passes=False)
    assert at_error(report("other.go")) == ""


def test_one_that_keeps_coming_is_told_beforehand():
    cured("a", "b", "c")
    assert "wrapcheck" not in injected(Session("early").fire("SessionStart"))
    cured("d")
    assert "wrapcheck" in injected(Session("next").fire("SessionStart"))


def test_a_command_can_be_the_cure():
    error = "src/cart.ts format ━━━━━━\n× Formatter would have printed the following content:"
    for name in "ab":
        Session(name).say("Tidy").run("just lint", error).run("just fmt").run("just lint").fire("SessionEnd")
    assert "cleared by running `just fmt`" in at_error(error.replace("cart", "order"))


def test_only_lines_that_answer_an_error_are_kept_and_they_are_redacted(session):
    secret = "ghp_" + "a1B2c3" * 6
    session.say("Work").use("Edit", file_path="a.go", old_string="x := 1", new_string="x := walrus").fire()
    cured("b", cure=f'return login("{secret}")')
    assert files_holding("walrus") == []
    assert files_holding("return login") != []
    assert files_holding(secret) == []


def test_a_long_edit_is_not_kept():
    cured("a", cure="\n".join(f"step{number}()" for number in range(9)))
    assert [event for event in stored_events() if "change" in event] == []


def test_the_switch_stops_the_lines_being_kept(memory):
    memory.set_auto("lessons", on=False)
    cured("a", "b")
    assert stored_events() != []
    assert files_holding("open the ledger") == []


def test_erasure_reaches_the_lines(memory):
    cured("a", "b")
    assert files_holding("open the ledger") != []
    memory.erase(text="open the ledger", yes=True)
    assert files_holding("open the ledger") == []


def test_a_forgotten_edit_is_not_quoted_again(memory):
    cured("a", "b")
    for event in (event for event in stored_events() if "change" in event):
        memory.forget(event["id"])
    assert at_error(report("other.go")) == ""


@pytest.mark.parametrize(
    ("output", "rule"),
    [
        ("src/a.ts(3,9): error TS2322: Type 'string' is not assignable to type 'number'.", "TS2322"),
        ("error[E0382]: borrow of moved value: `cart`\n --> src/main.rs:4:5", "E0382"),
        ("shop/cart.py:1:8: F401 [*] `os` imported but unused", "F401"),
        ("B904 Within an `except` clause, raise with `from`\n --> shop/cart.py:9:5", "B904"),
        ('shop/cart.py:3: error: Item "None" has no attribute "id"  [union-attr]', "union-attr"),
        ("/src/cart.js\n  3:7  error  'x' is never used  no-unused-vars", "no-unused-vars"),
        ("cart.c:3:7: error: unused variable 'x' [-Werror=unused-variable]", "unused-variable"),
        ("src/a.ts:1:1 lint/style/useConst  FIXABLE  ━━━━━━━━", "lint/style/useConst"),
    ],
)
def test_each_tools_rule_is_found_in_what_is_stored_of_a_long_output(output, rule):
    noise = "\n".join(f"error: cannot reach mirror number {number}" for number in range(20))
    assert list(classes_in(error_lines(f"{noise}\n{output}\n{noise}").splitlines())) == [rule]


def test_an_edit_is_not_kept_once_the_check_has_passed(session):
    session.say("Work").run("just lint", report("a.go")).run("just fmt").run("just lint | tail")
    session.use("Edit", file_path="a.go", old_string="x := 1", new_string="x := walrus").fire()
    assert stored_events()[-1]["files"] == ["a.go"]
    assert files_holding("walrus") == []


@pytest.mark.parametrize("code", ['login(os.getenv("DB_PASSWORD", "{}"))', 'PASSWORD = (\n  "{}"\n)'])
def test_a_secret_that_code_sets_apart_from_its_name_is_not_kept(session, code):
    session.say("Work").run("just lint", "a.py:1:1: S105 Possible hardcoded value")
    session.use("Edit", file_path="a.py", old_string=code.format("x"), new_string=code.format("hunter3xyz"))
    session.fire()
    assert "(redacted)" in stored_events()[-1]["change"]
    assert files_holding("hunter3xyz") == []


def test_erasing_a_pitfall_takes_its_lines_out_of_the_stored_edits_for_good(memory):
    cured("a", "b")
    (pitfall,) = [each for each in memory.playbook().entries if each.kind == "pitfall"]
    assert memory.erase(pitfall.id, yes=True).trimmed == 2
    memory.import_transcripts()
    cured("c")
    assert files_holding("open the ledger") == []
    assert [event["files"] for event in stored_events() if "files" in event] == [["a.go"], ["b.go"], ["c.go"]]
