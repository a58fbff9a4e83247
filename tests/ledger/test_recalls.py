import sqlite3
from contextlib import closing

import pytest

from support import FACT, QUESTION, files_holding


def rows(home, query):
    with closing(sqlite3.connect(home / "state/ledger.db")) as ledger:
        return ledger.execute(query).fetchall()


def test_each_candidate_has_a_row_that_says_why_it_was_withheld(memory, home):
    right, wrong = (
        memory.remember(FACT).id,
        memory.remember("Each worker of the image service has one core").id,
    )
    pack = memory.recall(QUESTION)
    assert rows(home, "SELECT recall_id, rank, memory_id, retriever, withheld FROM candidates") == [
        (pack.recall_id, 1, right, "text", None),
        (pack.recall_id, 2, wrong, "text", "weak"),
    ]
    assert files_holding("billing", home / "state") == []


def test_the_hook_records_its_session(memory, home, session):
    memory.remember(FACT)
    text = session.ask(QUESTION)
    ((id, who, tokens),) = rows(home, "SELECT id, caller || ' ' || session, tokens FROM recalls")
    assert (id in text, who, tokens > 0) == (True, "claude-code first", True)


def test_a_damaged_ledger_fails_no_recall(memory, home):
    memory.remember(FACT)
    (home / "state/ledger.db").write_text("rubbish" * 1000)
    assert (FACT in memory.recall(QUESTION).text, memory.doctor().ok) == (True, False)


@pytest.mark.parametrize(("telemetry", "kept"), [("off", False), ("anonymous", True)])
def test_it_can_be_turned_off(monkeypatch, request, home, telemetry, kept):
    monkeypatch.setenv("AFTERWORD_TELEMETRY", telemetry)
    memory = request.getfixturevalue("memory")
    memory.remember(FACT)
    memory.recall(QUESTION)
    assert (home / "state/ledger.db").exists() == kept
