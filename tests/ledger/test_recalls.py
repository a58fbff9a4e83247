import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from unittest.mock import patch

import pytest

from afterword import AfterwordError, Memory
from afterword.core.deadline import NO_DEADLINE
from afterword.core.settings import load_settings
from afterword.home.home import Home
from afterword.hook.response import serve

from support import BIN, FACT, QUESTION, Session, as_agent, cli, files_holding, later, mcp_call


def seen(memory, *fields, **filters):
    return [
        tuple(getattr(each, name) for name in fields) for each in memory.observations(**filters).observations
    ]


def test_each_candidate_has_a_row_that_says_why_it_was_withheld(memory, home):
    right = memory.remember(FACT).id
    wrong = memory.remember("Each worker of the image service has one core").id
    pack = memory.recall(QUESTION)
    assert seen(memory, "recall_id", "rank", "memory_id", "retriever", "withheld", "evidence") == [
        (pack.recall_id, 1, right, "text", None, "unknown"),
        (pack.recall_id, 2, wrong, "text", "weak", "surfaced"),
    ]
    (score, features), _ = seen(memory, "score", "features")
    assert score == pack.items[0].score
    assert features["text"] == 1
    assert files_holding("billing", home / "state") == []


def test_empty_and_failed_recalls_are_kept_apart(memory):
    memory.remember(FACT)
    memory.search("zebra crossing")
    with (
        patch("afterword.home.project_index.ProjectIndex.read", side_effect=OSError(5, "I/O error")),
        pytest.raises(AfterwordError),
    ):
        memory.search(QUESTION)
    memory.search(QUESTION)
    searches = memory.usage().calls["search"]
    assert searches.recalls == 3
    assert searches.empty == 1
    assert searches.failed == 1
    assert searches.delivered == 1


def test_a_reply_that_the_host_did_not_wait_for_is_not_delivered(memory, session):
    memory.remember(FACT)

    def gone(answer):
        raise BrokenPipeError

    env, payload = dict(os.environ), json.dumps(session.payload("UserPromptSubmit", prompt=QUESTION)).encode()
    serve(
        lambda: Home(load_settings(env), env), "claude-code", env, payload, NO_DEADLINE, gone, in_daemon=False
    ).home.close()
    assert FACT in session.ask(QUESTION)
    assert seen(memory, "delivered", "withheld") == [(True, None), (False, "lost")]


def test_text_that_looks_like_an_item_is_not_counted_as_one(memory):
    other = memory.remember("Each worker of the image service has one core").id
    right = memory.remember(f"{FACT}\n[{other}] note").id
    assert other in memory.recall(QUESTION).text
    assert dict(seen(memory, "memory_id", "delivered")) == {right: True, other: False}


def test_a_hook_and_the_agents_own_calls_are_one_session(memory, session, monkeypatch):
    id = memory.remember(FACT).id
    session.ask(QUESTION)
    Session("second").ask(QUESTION)
    with as_agent():
        monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "first")
        cli("search", "retry limit")
        mcp_call("get", id=id)
    found = memory.trace(session="first")
    assert [(each.kind, each.channel) for each in found.recalls] == [("prompt", "hook"), ("search", "cli")]
    assert seen(memory, "kind", "evidence") == [
        ("search", "opened"),
        ("prompt", "unknown"),
        ("prompt", "unknown"),
    ]


def test_an_mcp_server_follows_its_host_into_a_new_conversation(memory, session, monkeypatch):
    id = memory.remember(FACT).id
    session.ask(QUESTION)
    session.fire("SessionEnd", reason="clear")
    Session("second").ask(QUESTION)
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "first")
    mcp_call("get", id=id)
    assert seen(memory, "opened") == [(True,), (False,)]


def test_calls_with_no_conversation_id_are_grouped_by_a_gap_of_half_an_hour(memory):
    memory.remember(FACT)
    for minutes in (0, 25, 50, 85):
        with later(minutes=minutes):
            memory.search(QUESTION)
    sessions = memory.trace().sessions
    assert [len(memory.trace(session=each.session).recalls) for each in sessions] == [3, 1]
    with later(minutes=90):
        assert round(memory.usage().gaps.median / 60) == 35


def test_an_orphan_is_closed_and_an_idle_session_is_not(memory):
    memory.remember(FACT)
    Session("idle").ask(QUESTION)
    host = f"import subprocess, sys; subprocess.run([{str(BIN / 'afterword-hook')!r}, 'claude-code'])"
    payload = json.dumps(Session("killed").payload("UserPromptSubmit", prompt=QUESTION))
    subprocess.run([sys.executable, "-c", host], input=payload, text=True, capture_output=True, check=True)

    def states():
        return {each.session: (bool(each.ended), each.orphaned) for each in memory.trace().sessions}

    assert states() == {"idle": (False, False), "killed": (False, False)}
    with later(hours=9):
        assert states() == {"idle": (False, False), "killed": (True, True)}
    Session("killed").ask(QUESTION)
    assert states()["killed"] == (False, False)


def test_a_citing_write_consumes_its_rows_once(memory):
    cited, other = memory.remember(FACT).id, memory.remember("The billing worker runs hourly").id
    recall = mcp_call("search", query="billing worker")["recall_id"]
    citing = {"recall_id": recall, "cited_memory_ids": [f" {cited} ", cited, "mnosuchmemory"]}
    first = mcp_call("remember", text="Retries are tuned per environment", **citing)["id"]
    before = mcp_call("recall_observations", consumed=True), memory.usage()
    mcp_call("remember", text="Retries are tuned per environment", **citing)
    mcp_call("remember", text="Something else that came of it", **citing)
    assert (mcp_call("recall_observations", consumed=True), memory.usage()) == before
    assert [(each["memory_id"], each["consumed_by"]) for each in before[0]["observations"]] == [
        (cited, first)
    ]
    assert [
        each["memory_id"] for each in cli("observations", "--unconsumed", "--json").json["observations"]
    ] == [other]
    cli("link", first, other, "--recall-id", recall, "--cite", other)
    assert seen(memory, "consumed_by", memory_id=other) == [(first,)]


def test_a_refused_write_or_another_project_consumes_nothing(memory):
    id = memory.remember(FACT).id
    citing = {"recall_id": memory.search(QUESTION).recall_id, "cited_memory_ids": [id]}
    assert memory.remember("x" * 1_000_001, **citing).status == "refused"
    with Memory("other") as other:
        other.remember("A fact of another project", **citing)
        assert other.observations().count == other.usage().sessions - 1 == 0
    assert seen(memory, "consumed") == [(False,)]
    memory.remember("With no recall id, it is the latest of this session", cited_memory_ids=[id])
    assert seen(memory, "consumed") == [(True,)]


def test_pages_hold_each_row_once_while_recalls_go_on(memory):
    for number in range(3):
        memory.remember(f"Billing rule {number}")
    recalls = [memory.search("billing").recall_id for _ in range(3)]
    rows, after = [], None
    while (
        (page := memory.observations(limit=2, after=after))
        and not rows.extend(page.observations)
        and page.next
    ):
        after = page.next
        memory.search("billing")
    assert [(each.recall_id, each.rank) for each in rows] == [
        (id, n) for id in recalls[::-1] for n in (1, 2, 3)
    ]
    at = rows[3].at
    assert {*seen(memory, "recall_id", since=at.replace(microsecond=0), until=at)} >= {(recalls[1],)}
    assert memory.observations(until="2020-01-01").count == 0
    assert memory.observations(recall_id=recalls[0]).count == 3


@pytest.mark.parametrize(
    "flags", [["--limit", "0"], ["--limit", "1001"], ["--after", "x"], ["--since", "soon"]]
)
def test_a_wrong_filter_is_wrong_usage(flags):
    assert cli("observations", *flags).status == 2


def test_observations_expire_and_their_counts_stay(memory, home):
    id = memory.remember(FACT).id
    memory.search(QUESTION)
    memory.show(id)
    for _ in range(3):
        memory.search(QUESTION)
    memory.search("what about the zebra?")
    before = memory.usage(days=30)
    with later(days=6):
        assert memory.observations().count == 4
        assert len(files_holding("zebra")) == 1
    with later(days=8):
        assert memory.observations().count == 0
        after = memory.usage(days=30)
        assert after.calls == before.calls
        assert after.earning == before.earning
        assert memory.experiment_report().outcomes == 1
        assert len(memory.trace(memory_id=id).recalls) == 1
    memory.close()
    assert files_holding("zebra") == []


def test_a_damaged_ledger_fails_no_recall_or_write_and_is_reported(memory, home, session):
    id = memory.remember(FACT).id
    (home / "state/ledger.db").write_text("rubbish" * 1000)
    assert FACT in memory.recall(QUESTION).text
    assert FACT in session.ask(QUESTION)
    assert memory.remember("More", recall_id="r", cited_memory_ids=[memory.show(id).id]).status == "stored"
    assert memory.doctor().ok is False
    assert "Delete it" in cli("usage").err
    (home / "state/ledger.db").unlink()
    memory.search(QUESTION)
    assert memory.observations().count == 1


def test_a_locked_ledger_fails_no_recall_and_its_evidence_is_read_later(memory, home, session):
    id = memory.remember(FACT).id
    session.ask(QUESTION)
    with closing(sqlite3.connect(home / "state/ledger.db")) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        assert memory.search(QUESTION).hits
        assert session.say(QUESTION, f"See {id}.").fire() == {}
    assert seen(memory, "kind", "cited") == [("prompt", True)]


REPORTS = [
    ["usage"],
    ["observations"],
    *(["experiment", name] for name in ("report", "compare", "trace", "fit", "holdout")),
]


def test_with_telemetry_off_nothing_makes_a_ledger(monkeypatch, home, session):
    monkeypatch.setenv("AFTERWORD_TELEMETRY", "off")
    id = cli("remember", FACT, "--json").json["id"]
    assert FACT in session.ask(QUESTION)
    session.say(QUESTION).fire("SessionEnd")
    for command in (
        ["search", QUESTION],
        ["show", id],
        ["remember", "More", "--cite", id],
        ["erase", id, "--yes"],
        *REPORTS,
    ):
        assert cli(*command).status == 0, command
    assert [cli("experiment", *rest).status for rest in (["export"], ["holdout", "--share", "0.2"])] == [1, 1]
    assert list(home.rglob("ledger*")) == []


def test_an_old_ledger_stays_readable_with_telemetry_off(monkeypatch):
    cli("remember", FACT)
    cli("search", QUESTION)
    monkeypatch.setenv("AFTERWORD_TELEMETRY", "off")
    cli("search", QUESTION)
    assert cli("observations", "--json").json["count"] == 1
    assert "telemetry" in cli("usage").err


def test_questions_expire_with_telemetry_off_too(monkeypatch):
    cli("remember", FACT)
    cli("search", "zebra")
    monkeypatch.setenv("AFTERWORD_TELEMETRY", "off")
    assert "zebra" in cli("usage").out
    with later(days=8):
        assert "zebra" not in cli("usage", "--days", "30").out


def test_no_report_makes_a_file(home):
    assert {cli(*command).status for command in (*REPORTS, ["experiment", "export"])} == {0}
    assert not home.exists()


def test_a_question_is_not_kept_where_capture_is_off_or_after_an_erasure(memory):
    gone = memory.remember("The zorquiblex vault opens at dawn").id
    memory.remember(FACT)
    memory.pause()
    memory.search("a paused question")
    memory.pause(off=True)
    memory.search("an ordinary question, token=ghp_" + "a1B2" * 9)
    assert [each.query[:20] for each in memory.usage().unanswered] == ["an ordinary question"]
    assert files_holding("a1B2a1B2") == []
    citing = {"recall_id": memory.search(QUESTION).recall_id, "cited_memory_ids": [memory.list()[0].id]}
    memory.link(gone, citing["cited_memory_ids"][0], **citing)
    memory.erase(gone, yes=True)
    memory.search("zorquiblex")
    assert memory.usage().unanswered == []
    assert files_holding("zorquiblex") == []
    assert seen(memory, "consumed", "consumed_by") == [(True, None)]


def test_one_use_counts_once_however_often_it_was_shown(memory):
    id = memory.remember(FACT).id
    recalls = [memory.search(QUESTION).recall_id for _ in range(4)]
    memory.show(id)
    assert memory.usage().earning[0].used == 1
    assert memory.experiment_report().outcomes == 1
    with later(minutes=45):
        memory.remember("Built on the first", recall_id=recalls[0], cited_memory_ids=[id])
        assert memory.experiment_report().outcomes == 2
    assert seen(memory, "evidence") == [("opened",), ("unknown",), ("unknown",), ("consumed",)]


def test_an_erasure_takes_a_damaged_ledger_with_it(memory, home):
    id = memory.remember(FACT).id
    (home / "state/ledger.db").write_text(FACT * 100)
    assert memory.erase(id, yes=True).memories == [id]
    assert files_holding("billing") == []
    assert memory.doctor().ok is True


def test_a_merged_project_brings_its_usage():
    for name in ("old", "new"):
        cli("remember", f"{FACT} in {name}", "--project", name)
        cli("search", QUESTION, "--project", name)
    cli("project", "merge", "old", "new", "--yes")
    assert cli("usage", "--project", "new", "--json").json["calls"]["search"]["recalls"] == 2
