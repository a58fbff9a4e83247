"""What was said while capture was off stays out, whatever changes afterwards."""

import json
from pathlib import Path

import pytest

from rollouts import message, meta, rollout
from support import (
    Session,
    cli,
    configure,
    files_holding,
    git,
    hook_here,
    later,
    make_repository,
    stored_events,
    write_lines,
)

SECRET, TWIN = "The merger partner is Quenby", "The release train leaves on Tuesdays"
CONFIG = Path(".afterword.toml")


def opt_out(folder="."):
    (Path(folder) / CONFIG).write_text("capture = false\n")


def prompts():
    return [each["text"] for each in stored_events() if each["speaker"] == "user"]


def catch_up():
    """Let every later reader of the transcripts have its turn."""
    with later(hours=2):
        Session("next").fire("SessionStart")
    assert cli("import", "transcripts").status == 0


@pytest.mark.parametrize("last", ["SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"])
def test_an_opted_out_session_stays_out_once_the_file_is_gone(session, last):
    opt_out()
    if last in ("Stop", "SessionEnd"):
        session.say(SECRET).fire(last)
    else:  # the host is killed in the middle of the turn
        session.fire(last, prompt=SECRET)
        session.say(SECRET)
    CONFIG.unlink()
    Session("twin").say(TWIN)
    catch_up()
    assert prompts() == [TWIN]
    assert files_holding("Quenby") == []


def test_an_opted_out_session_stays_out_once_its_folder_is_renamed():
    (folder := Path.home() / "deal").mkdir()
    opt_out(folder)
    Session("private", folder).say(SECRET).fire()
    folder.rename(Path.home() / "done")
    Session("twin").say(TWIN)
    catch_up()
    assert prompts() == [TWIN]


def test_a_session_is_captured_again_from_the_turn_after_the_opt_out(session):
    opt_out()
    session.ask(SECRET)
    CONFIG.unlink()  # the agent checks out another branch
    session.say(SECRET).fire()
    session.ask(TWIN)
    session.say(TWIN).add("user", f"So far: {SECRET}", isCompactSummary=True).fire()
    catch_up()
    assert prompts() == [TWIN]
    assert files_holding("Quenby") == []


@pytest.mark.parametrize("has_own_record", [False, True])
def test_a_backup_carries_the_decisions_to_another_home(session, monkeypatch, has_own_record):
    opt_out()
    session.say(SECRET).fire()
    CONFIG.unlink()
    cli("pause", "everywhere")
    Session("paused").say(SECRET)
    cli("pause", "everywhere", "--off")
    cli("backup", backup := Path.home() / "backup.zip")
    monkeypatch.setenv("AFTERWORD_HOME", str(Path.home() / "new"))
    if has_own_record:
        cli("pause", "session", "--session", "other")
        Session("other").say(SECRET).fire()
    assert cli("restore", backup, "--yes").status == 0
    Session("twin").say(TWIN)
    catch_up()
    assert prompts() == [TWIN]


def test_only_an_import_reads_what_was_said_while_the_switch_was_off(session):
    cli("auto", "set", "capture", "off")
    session.ask(SECRET)
    session.say(SECRET)
    cli("auto", "set", "capture", "on")
    session.fork("fork").say(TWIN).fire()
    Session("next").fire("SessionStart")
    assert prompts() == [TWIN]
    cli("import", "transcripts")
    assert SECRET in prompts()


def test_an_opt_out_holds_against_an_import_though_the_switch_was_off_too(session):
    cli("auto", "set", "capture", "off")
    opt_out()
    session.say(SECRET).fire()
    CONFIG.unlink()
    Session("twin").say(TWIN).fire()
    cli("import", "transcripts")
    assert prompts() == [TWIN]


def test_the_names_of_an_opted_out_sessions_files_and_branch_are_not_kept(session):
    session.fire("PreToolUse", tool_name="Edit", tool_input={"file_path": "tuesdays.py"})
    opt_out()
    session.fire("PreToolUse", tool_name="Edit", tool_input={"file_path": "quenby.py"})
    for text in (SECRET, "And another thing", "And a third"):
        session.add("user", text, gitBranch="quenby-deal").fire()
    assert files_holding("tuesdays") != []
    assert files_holding("Quenby") == []


def submodule():
    outer, library = make_repository(Path.home() / "outer"), make_repository(Path.home() / "library")
    git(outer, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "vendor")
    return outer, outer / "vendor"


def worktree():
    git(main := make_repository(Path.home() / "main"), "worktree", "add", "-q", Path.home() / "feature")
    return main, Path.home() / "feature"


def repository_in_a_folder():
    return Path.home() / "clients", make_repository(Path.home() / "clients/portal")


def link_in_a_folder():
    (clients := Path.home() / "clients").mkdir()
    (clients / "portal").symlink_to(make_repository(Path.home() / "disk/portal"))
    return clients, clients / "portal"


@pytest.mark.parametrize("layout", [submodule, worktree, repository_in_a_folder, link_in_a_folder])
def test_an_opt_out_holds_for_everything_below_it(layout):
    above, below = layout()
    Session("before", below).say(TWIN).fire()
    opt_out(above)
    Session("after", below).say(SECRET).fire()
    assert prompts() == [TWIN]


UNCLEAR = {
    "a misspelt key": lambda: CONFIG.write_text("captrue = false"),
    "a table": lambda: CONFIG.write_text("[afterword]\ncapture = false"),
    "a misspelt value": lambda: CONFIG.write_text('capture = "flase"'),
    "a key set twice": lambda: CONFIG.write_text("capture = false\nCapture = true"),
    "a merge conflict": lambda: CONFIG.write_text("<<<<<<< HEAD\ncapture = false"),
    "a broken link": lambda: CONFIG.symlink_to("gone"),
}


@pytest.mark.parametrize("spoil", UNCLEAR.values(), ids=UNCLEAR)
def test_an_unclear_repository_file_means_off_and_is_reported(session, spoil):
    spoil()
    assert ".afterword.toml" in session.say(SECRET).fire()["systemMessage"]
    status = cli("status")
    assert ".afterword.toml" in status.out + status.err
    assert ".afterword.toml" in cli("doctor").out
    CONFIG.unlink()
    Session("twin").say(TWIN)
    catch_up()
    assert prompts() == [TWIN]


def test_a_damaged_file_in_one_repository_does_not_stop_another(repository):
    other = make_repository(Path.home() / "other")
    Session("there", other).fire("SessionStart")
    (other / CONFIG).write_text("capture = ")
    Session("there", other).say(SECRET)
    assert "systemMessage" not in Session("here").fire("SessionStart")
    Session("here").say(TWIN).fire()
    assert prompts() == [TWIN]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config.toml", b"capture = false"),
        ("config.toml", b"notice = "),
        ("vault/auto.md", b"- captrue: off"),
        ("vault/auto.md", b"- capture: of"),
        ("vault/auto.md", b"auto: of"),
        ("vault/auto.md", b"x" * 1_000_001),
        ("state/pauses-1.json", b'[{"where": "every'),
    ],
    ids=lambda value: value[:20],
)
def test_a_setting_that_cannot_be_read_means_off_and_is_reported(session, home, name, content):
    configure("")
    cli("remember", "Something to make the vault")
    (home / name).write_bytes(content)
    told = [session.fire(event, prompt=SECRET).get("systemMessage", "") for event in ("SessionStart", "Stop")]
    assert Path(name).name in told[0] + told[1]
    session.say(SECRET).fire()
    (home / name).unlink()
    session.say(TWIN).fire()
    assert prompts() == [TWIN]


def test_a_damaged_record_of_what_was_kept_out_stops_capture_and_import(session, home):
    opt_out()
    session.say(SECRET).fire()
    CONFIG.unlink()
    whole = (record := home / "state/withheld.db").read_bytes()
    record.write_bytes(b"damaged" * 100)
    assert "withheld.db" in session.say(TWIN).fire()["systemMessage"]
    assert "withheld.db" in cli("import", "transcripts").err
    assert "withheld.db" in cli("doctor").out
    assert prompts() == []
    record.write_bytes(whole)
    catch_up()
    assert prompts() == [TWIN]


@pytest.mark.parametrize("hooks", [["Stop"], ["UserPromptSubmit"], []], ids=["ended", "killed", "unhooked"])
@pytest.mark.parametrize("reader", ["hook", "import"])
def test_a_fork_of_a_paused_session_leaves_out_the_paused_turns(session, hooks, reader):
    session.say("Before the pause")
    cli("pause", "session", "--session", session.id)
    session.say(SECRET, "Quenby it is").run("grep Quenby deals.txt")
    for event in hooks:
        session.fire(event, prompt=SECRET)
    fork = session.fork("fork").say(TWIN).add("user", f"So far: {SECRET}", isCompactSummary=True)
    if reader == "hook":
        fork.fire()
    else:
        cli("import", "transcripts", fork.path)
    assert [each["text"] for each in stored_events() if each["session"] == "fork"][::2] == [
        "Before the pause",
        TWIN,
    ]
    assert files_holding("Quenby") == []


def test_a_fork_of_a_fork_of_an_opted_out_session_leaves_it_out_when_the_original_is_gone(session):
    opt_out()
    session.add("ai-title", aiTitle="Buying Quenby", timestamp=None).say(SECRET).fire()
    CONFIG.unlink()
    session.fork("one").fork("two").say(TWIN).fire()
    session.path.unlink()
    catch_up()
    assert prompts() == [TWIN]
    assert files_holding("Quenby") == []


def test_a_codex_fork_leaves_out_paused_turns_though_it_gives_them_new_times():
    def stop(id, path):
        place = {"session_id": id, "cwd": str(Path.cwd()), "transcript_path": str(path)}
        hook_here("codex", {"hook_event_name": "Stop", **place})

    with later(days=-3650):
        cli("pause", "session", "--session", "parent")
    history = [meta("parent"), message("user", SECRET)]
    stop("parent", rollout("parent", *history))
    copies = [each | {"timestamp": "2026-04-01T10:00:00Z"} for each in (meta("fork"), *history)]
    stop("fork", rollout("fork", *copies, message("user", TWIN) | {"timestamp": "2026-04-01T10:05:00Z"}))
    catch_up()
    assert prompts() == [TWIN]


def test_a_paused_turn_stays_out_of_a_transcript_that_has_no_times():
    path = Path.home() / ".cursor/projects/any/agent-transcripts/c1/c1.jsonl"

    def say(text):
        place = {"conversation_id": "c1", "workspace_roots": [str(Path.cwd())], "transcript_path": str(path)}
        hook_here("cursor", {"hook_event_name": "beforeSubmitPrompt", "prompt": text, **place})
        write_lines(path, [{"role": "user", "message": {"content": text}}], "a")
        hook_here("cursor", {"hook_event_name": "stop", **place})

    cli("pause")
    say(SECRET)
    cli("pause", "--off")
    say(TWIN)
    catch_up()
    assert prompts() == [TWIN]


def test_a_replay_stores_nothing_that_was_kept_out(session):
    opt_out()
    session.say(SECRET).fire()
    CONFIG.unlink()
    Session("twin").say(TWIN)
    Session("asking").say("Who is the merger partner?").say("When does the release train leave?")
    handed = json.dumps([each["text"] for each in cli("replay", "--json").json["injections"]])
    assert "Tuesdays" in handed
    assert "Quenby" not in handed
