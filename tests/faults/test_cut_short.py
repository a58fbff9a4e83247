"""Each operation is killed, or meets a full disk, at each of its steps."""

import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from faults.stopping import at_each_step

from afterword import Memory
from afterword.ledger import database

from support import FACT, QUESTION, cli, files_holding, import_events, ledger_rows, write_files, write_lines

OLD, NEW = "The zebra cache lives for nine minutes", "A zebra invoice is sent each Friday"
TURNS = ["zebra turn about kettles", "zebra turn about ladders", "zebra turn about magnets"]
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def remember(memory, id):
    return lambda memory: memory.remember(NEW), {NEW}, set()


def edit(memory, id):
    return lambda memory: memory.edit(id, NEW), {NEW}, {OLD}


def forget(memory, id):
    return lambda memory: memory.forget(id), set(), {OLD}


def import_turns(memory, id):
    file = write_lines("turns.jsonl", [{"text": text, "session": "s"} for text in TURNS[1:]])
    return lambda memory: memory.import_events(file), set(TURNS[1:]), set()


def import_markdown(memory, id):
    write_files({"notes/one.md": NEW, "notes/two.md": TURNS[1]})
    return lambda memory: memory.import_markdown("notes"), {NEW, TURNS[1]}, set()


def erase(memory, id):
    import_events(memory, [{"text": OLD, "session": "s"}])
    return lambda memory: memory.erase(text=OLD, yes=True), set(), {OLD}


def compact(memory, id):
    for text in (NEW, TURNS[1], OLD):
        memory.edit(id, text)
    return lambda memory: (memory.compact(yes=True), memory.gc(grace=0)), set(), set()


def restore(memory, id):
    with Memory(home=Path.home() / "other") as other:
        other.remember(NEW)
        import_events(other, [{"text": TURNS[1], "session": "s"}])
        other.backup("backup.zip")
    return lambda memory: memory.restore("backup.zip", yes=True), {NEW, TURNS[1]}, set()


def merge(memory, id):
    with Memory(project="side") as other:
        other.remember(NEW)
        import_events(other, [{"text": TURNS[1], "session": "s"}])

    def run(memory):
        if len(memory.projects()) == 2:
            memory.merge_projects("side", "shop")

    return run, {NEW, TURNS[1]}, set()


def index(memory, id):
    memory.remember(NEW)
    return lambda memory: memory.index(), set(), set()


def found(memory):
    hits = memory.search("zebra", 50).hits
    assert len({hit.id for hit in hits}) == len(hits)
    assert len({(hit.kind, hit.text) for hit in hits}) == len(hits)
    return {hit.text for hit in hits}


def age(home):
    for path in home.rglob("*partial"):
        os.utime(path, (time.time() - 3600,) * 2)


@pytest.mark.heavy
@pytest.mark.parametrize("how", ["killed", "full"])
@pytest.mark.parametrize(
    "prepare", [remember, edit, forget, import_turns, import_markdown, erase, compact, restore, merge, index]
)
def test_nothing_is_lost_and_running_it_again_finishes_it(home, prepare, how):
    with Memory() as memory:
        fact, id = memory.remember(FACT).id, memory.remember(OLD).id
        import_events(memory, [{"text": TURNS[0], "session": "s"}])
        before = found(memory)
        operation, added, removed = prepare(memory, id)
    before |= {NEW} if prepare is index else set()
    after = (before | added) - removed
    for acknowledged in at_each_step(home, lambda: operation(Memory()), how):
        with Memory() as memory:
            now = found(memory)
            assert now == after if acknowledged else before & after <= now <= before | after
            if prepare is edit:
                assert now in (before, after)
            assert {each.id for each in memory.list(forgotten=True)} <= ({id} if prepare is forget else set())
            assert all(Path(each.path).read_text().rstrip().endswith(each.text) for each in memory.list())
            if prepare is erase:  # once it is journalled, any command finishes it
                assert bool(files_holding(OLD)) != any(entry.op == "erase" for entry in memory.log())
            operation(memory)
            assert found(memory) == after
            assert memory.show(fact).text == FACT
            if prepare is erase:
                assert not files_holding(OLD)
            if prepare is compact:
                assert not files_holding(NEW, home / "vault")
            age(home)
            assert memory.doctor(fix=True).ok
            assert not [*home.rglob("*partial"), *home.glob("state/scratch/*")]
            for part in ("projects", ".afterword/journal", ".afterword/objects"):
                assert len(list(home.glob(f"vault/{part}/*"))) == 1


@pytest.mark.heavy
def test_an_import_that_is_killed_can_still_be_undone(home):
    with Memory() as memory:
        import_events(memory, [{"text": TURNS[0], "session": "s"}])
        operation, _, _ = import_turns(memory, "")
    for _ in at_each_step(home, lambda: operation(Memory()), "killed"):
        with Memory() as memory:
            operation(memory)
            for batch in [entry.operation for entry in memory.log() if entry.op == "events"][:-1]:
                memory.undo(batch, yes=True)
            assert found(memory) == {TURNS[0]}


@pytest.mark.heavy
def test_a_migration_is_whole_or_absent(home, monkeypatch):
    with Memory() as memory:
        memory.remember(FACT)
        memory.search(QUESTION)
    second = "ALTER TABLE recalls ADD COLUMN mood TEXT; UPDATE recalls SET mood = 'calm'; CREATE TABLE t (a);"
    first = len(database.MIGRATIONS)
    monkeypatch.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, second))
    versions = set()
    for _ in at_each_step(home, lambda: cli("usage"), "killed", statements=""):
        with closing(sqlite3.connect(home / "state/ledger.db")) as ledger:
            (version,) = ledger.execute("PRAGMA user_version").fetchone()
            assert ("mood" in str(ledger.execute("SELECT sql FROM sqlite_master").fetchall())) == (
                version > first
            )
        versions.add(version)
        assert cli("usage").status == 0
        assert ledger_rows("SELECT mood FROM recalls") == [("calm",)]
        if version > first:
            break
    assert versions == {first, first + 1}
