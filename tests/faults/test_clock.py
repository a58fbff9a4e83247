"""The wall clock is set back or forward by days."""

import os
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from support import FACT, QUESTION, files_holding, import_events, later, texts

OLD, NEW = "The staging database listens on port 5433", "The staging database listens on port 6000"
ASK = "which port does the staging database listen on?"


@pytest.mark.parametrize("days", [-3, 3])
def test_the_last_version_stands_and_the_log_keeps_its_order(memory, days):
    id = memory.remember(OLD).id
    with later(days=days):
        memory.edit(id, NEW)
        assert memory.show(id).text == NEW
    memory.forget(id)
    with later(days=days):
        assert [entry.op for entry in memory.log(id)] == ["forget", "put", "put"]
        assert memory.list() == []


@pytest.mark.parametrize("supersedes", [True, False])
def test_a_new_value_wins_though_it_is_dated_earlier(memory, supersedes):
    with later(days=3):
        old = memory.remember(OLD).id
    memory.remember(NEW, supersedes=[old] if supersedes else [])
    assert texts(memory.search(ASK))[0] == NEW
    assert memory.recall(ASK).items[0].text == NEW


def test_what_is_dated_in_the_future_is_recalled_and_doctor_warns(memory):
    with later(days=3):
        memory.remember(FACT)
    assert FACT in memory.recall(QUESTION).text
    found = memory.doctor()
    assert found.ok is True
    assert "clock" in str(found.warnings)


def test_an_entry_from_a_slow_clock_takes_no_younger_history_into_a_compaction(memory):
    id = memory.remember(OLD).id
    memory.edit(id, NEW)
    with later(days=-30):
        memory.remember(FACT)
    assert memory.compact(before=datetime.now(UTC) - timedelta(days=7), yes=True).squashed == 0
    with later(days=-30):
        assert memory.compact(yes=True).squashed == 1


@pytest.mark.parametrize("days", [-3, 3])
def test_files_and_locks_of_any_date_are_read_and_swept(memory, home, days):
    receipt = memory.remember(OLD, title="Port")
    import_events(memory, [{"text": "a turn about kettles", "session": "s"}])
    memory.search(ASK)
    path = Path(receipt.path)
    path.write_text(path.read_text().replace(OLD, NEW))
    for each in home.rglob("*"):
        os.utime(each, (time.time() + days * 86400,) * 2)
    import_events(memory, [{"text": "a turn about ladders", "session": "s"}])
    assert texts(memory.search(ASK)) == [NEW]
    assert len(memory.search("turn").hits) == 2
    memory.compact(yes=True)
    assert memory.gc(dry_run=True).spared == (days > 0)
    assert memory.gc(grace=0).swept == 1
    assert files_holding(OLD, home / "vault") == []
    assert memory.doctor().ok is True
