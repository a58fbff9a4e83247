import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from support import (
    FACT,
    QUESTION,
    Session,
    as_agent,
    by_hand,
    cli,
    eventually,
    handed,
    import_events,
    injected,
    our_processes,
    stored_events,
)

ON = ["capture", "recall", "checkpoint", "rulings-at-edit", "file-history", "rulings-at-prompt", "index"]


@pytest.fixture
def file(home):
    (home / "vault").mkdir(parents=True)
    return home / "vault/auto.md"


def status():
    return {
        name: (each["on"], each["decided_by"])
        for name, each in cli("auto", "status", "--json").json["switches"].items()
    }


def outcomes(memory, switch):
    time.sleep(0.1)  # a process that has only just been started shows no environment yet
    eventually(lambda: not our_processes())
    return [each.outcome for each in memory.auto_log() if each.switch == switch]


LEARNING = ["wishes", "commands", "lessons", "summary", "model-summary", "model-results", "merge-wishes",
            "mine-skills", "correct-skills", "install-skills", "graph"]  # fmt: skip


def test_with_no_file_the_defaults_hold(home):
    assert status() == dict.fromkeys([*ON, *LEARNING], (True, "default")) | dict.fromkeys(
        ["import", "dream", "review"], (False, "default")
    )
    assert not home.exists()


def test_a_switch_beats_the_master_which_beats_the_default_and_prose_survives(file):
    prose = "---\ntype: mine\n---\nWhy: I like quiet.\n\n```\n- recall: off\n```\n* Dream: NO  # too noisy\n"
    file.write_bytes(prose.replace("\n", "\r\n").encode())
    cli("auto", "on")
    assert status()["dream"] == (False, "switch")
    assert status()["review"] == (True, "master")
    assert status()["recall"] == (True, "master")
    cli("auto", "set", "dream", "on")
    cli("auto", "off")
    assert status()["dream"] == (True, "switch")
    assert status()["capture"] == (False, "master")
    assert file.read_bytes().decode() == (prose.replace("NO", "on") + "auto: off\n").replace("\n", "\r\n")


def test_sessions_that_are_kept_from_the_models_summaries_are_kept_from_its_other_jobs_too(file):
    file.write_text("- model-summary: off\n")
    assert not status()["model-results"][0]
    assert not status()["merge-wishes"][0]
    cli("auto", "set", "model-results", "on")
    assert status()["model-results"][0]


def test_wishes_that_are_off_are_not_sent_to_be_merged(file):
    file.write_text("- wishes: off\n")
    assert not status()["merge-wishes"][0]


def test_lines_that_mean_nothing_are_listed(file):
    file.write_text("- dreem: on\n- dream: maybe\n- erase: on\n- review: off\n- review: yes\n")
    problems = cli("auto", "--json").json["problems"]
    assert [each.partition(", line ")[2][:20] for each in problems] == [
        "1: there is no switc",
        "2: dream should be o",
        "3: erase is never au",
    ]
    assert status()["review"] == (True, "switch")
    assert cli("doctor").status == 1


@pytest.mark.parametrize("name", ["verify", "forget", "retire", "erase", "push", "sync", "network"])
def test_what_is_never_automatic_is_refused_with_the_reason(name, file):
    done = cli("auto", "set", name, "on")
    assert done.status == 1
    assert f"{name} is never automatic: " in done.err
    assert not file.exists()


def test_the_switches_are_not_an_agents(file):
    with as_agent():
        assert cli("auto", "set", "dream", "on", "--yes").status == 1
        assert not file.exists()


@pytest.mark.parametrize("damage", [Path.mkdir, lambda path: path.write_bytes(b"\x01\x02\x00\x00\x00")])
def test_an_unreadable_file_turns_everything_off_and_says_so(memory, file, damage):
    memory.remember(FACT, pin=True)
    damage(file)
    reply = Session("s").fire("SessionStart")
    assert set(status().values()) == {(False, "unreadable")}
    assert handed(QUESTION) == ""
    assert injected(reply) == ""
    assert "Everything is off" in reply["systemMessage"]
    assert cli("auto", "on").status == 1


def test_what_is_said_while_capture_is_off_is_not_caught_up_later(memory, session):
    memory.set_auto("capture", on=False)
    session.say("widget while off").fire()
    memory.set_auto("capture", on=True)
    session.say("widget while on").fire()
    assert [event["text"] for event in stored_events() if "widget" in event["text"]] == ["widget while on"]


def edit_gets(name):
    return injected(Session(name).fire("PreToolUse", tool_name="Edit", tool_input={"file_path": "a.py"}))


def end_makes(name):
    Session(name).say(f"We decided to keep {name} widgets in Oslo").fire("SessionEnd")
    return name in cli("list", "--kind", "checkpoint", "--json").out


EFFECTS = {
    "recall": lambda name: handed(QUESTION) + injected(Session(name).fire("SessionStart")),
    "rulings-at-edit": edit_gets,
    "rulings-at-prompt": lambda name: "was tried" in handed("let's use sticky sessions"),
    "checkpoint": end_makes,
}


@pytest.mark.parametrize("switch", EFFECTS)
def test_each_switch_stops_its_own_doing_only(memory, switch):
    memory.remember(FACT, paths=["a.py"])
    memory.remember("Sticky sessions: the proxy ignores them", kind="dead-end")
    memory.set_auto(switch, on=False)
    assert [name for name, effect in EFFECTS.items() if not effect(f"of-{name}")] == [switch]


@pytest.mark.heavy
def test_with_index_off_no_worker_starts(vectors, daemon, memory):
    memory.set_auto("index", on=False)
    import_events(memory, [{"text": f"widget {number}"} for number in range(150)])
    assert memory.status().embedded == 0
    assert our_processes() == []
    memory.set_auto("index", on=True)
    eventually(lambda: memory.status().embedded == 150)
    assert outcomes(memory, "index") == ["n=150"]


@pytest.mark.heavy
def test_hosts_that_start_at_once_launch_one_dream_a_day_and_it_deletes_nothing(memory, home):
    for text in ("Invoices are rounded once", "invoices are rounded once!"):
        memory.remember(text)
    memory.set_auto("dream", on=True)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: Session(f"s{number}").fire("SessionStart"), range(4)))
    assert outcomes(memory, "dream") == ["started", "n=1"]
    assert [len(each.search("invoices").hits) for each in (memory, memory.at("dream"))] == [2, 1]
    for hours, starts in ((23, 1), (25, 2)):
        then = datetime.now(UTC) - timedelta(hours=hours)
        (home / "vault/auto-log.md").write_text(f"- {then:%FT%TZ} dream project=shop started\n")
        Session("later").fire("SessionStart")
        assert outcomes(memory, "dream").count("started") == starts


@pytest.mark.heavy
def test_an_import_runs_again_only_if_its_source_changed(memory):
    (folder := Path.home() / "logos/memories").mkdir(parents=True)
    (source := folder / "fact.md").write_text("- First widget <!-- logos project=theirs -->\n")
    memory.import_from("logos", projects={"theirs": "shop"})
    memory.set_auto("import", on=True)
    for change, expected in (
        ("", ["started", "n=0"]),
        ("", []),
        ("- Second widget <!-- logos project=theirs -->\n", ["started", "n=1"]),
    ):
        before = len(outcomes(memory, "import"))
        if change:
            source.write_text(source.read_text() + change)
        Session("s").fire("SessionStart")
        assert outcomes(memory, "import")[before:] == expected
    assert len(cli("list", "--project", "shop", "--json").json["memories"]) == 2


@pytest.mark.heavy
def test_review_accepts_only_a_true_quote_that_contests_nothing(memory):
    import_events(memory, [{"text": f"{FACT}. Billing jobs use Kafka."}])
    turn = memory.search(QUESTION).hits[0].id
    by_hand("Billing jobs use Postgres")
    texts = {
        "true": FACT,
        "invented": "The sidebar is made of cheese",
        "contesting": "Billing jobs use Kafka",
    }
    ids = {
        name: by_hand(f"---\ntrust: candidate\nsources: [{turn}]\n---\n{text}", name)
        for name, text in texts.items()
    }
    memory.set_auto("review", on=True)
    Session("s").fire("SessionStart")
    assert outcomes(memory, "review") == ["n=1"]
    assert {name: memory.show(id).trust for name, id in ids.items()} == {
        "true": "asserted",
        "invented": "candidate",
        "contesting": "candidate",
    }


def test_failures_are_told_singly_unless_a_success_followed(memory, home):
    memory.remember(FACT)
    now, long_ago = f"{datetime.now(UTC):%FT%TZ}", f"{datetime.now(UTC) - timedelta(hours=3):%FT%TZ}"
    lines = [
        f"{now} import failed: locked",
        f"{now} import n=4",
        f"{now} index failed: disk full",
        "nonsense",
        f"{now} checkpoint failed: torn",
        f"{long_ago} dream started",
    ]
    (home / "vault/auto-log.md").write_text("".join(f"- {line}\n" for line in lines))
    reply = Session("s").fire("SessionStart")
    assert list(reply) == ["systemMessage"]
    assert "locked" not in reply["systemMessage"]
    told = (
        "import 4",
        "index failed: disk full",
        "checkpoint failed: torn",
        "dream started and never finished",
    )
    assert [each for each in told if each not in reply["systemMessage"]] == []
    assert Session("t").fire("SessionStart") == {}


@pytest.mark.parametrize(
    "line",
    ["capture: off", "- **capture**: off", "- `capture`: off", "**Capture:** no", "```\n- capture: off"],
)
def test_a_switch_counts_however_markdown_dresses_it(file, line):
    file.write_text(f"{line}\n- rulings at edit: off\n")
    assert status()["capture"] == (False, "switch")
    assert status()["rulings-at-edit"] == (False, "switch")
    cli("auto", "set", "capture", "on")
    assert status()["capture"] == (True, "switch")


def test_an_automatic_import_does_not_reverse_an_undo(memory):
    (folder := Path.home() / "logos/memories").mkdir(parents=True)
    (folder / "fact.md").write_text("- First widget <!-- logos project=shop -->\n")
    memory.undo(memory.import_from("logos").operation)
    memory.set_auto("import", on=True)
    Session("s").fire("SessionStart")
    assert outcomes(memory, "import") == ["started", "n=0"]
    assert memory.list() == []
