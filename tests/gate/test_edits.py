from pathlib import Path

import pytest

from support import FACT, QUESTION, files_holding, snapshot_of, texts


@pytest.fixture
def saved(memory):
    receipt = memory.remember(FACT)
    assert texts(memory.search(QUESTION)) == [FACT]
    return receipt


def test_a_new_file_counts_by_the_next_read_and_is_not_rewritten(memory, saved):
    path = Path(saved.path).parent.parent / "decisions" / "Café notes.md"
    path.parent.mkdir()
    path.write_text("We roast on Mondays")
    (hit,) = memory.search("roast").hits
    assert (hit.kind, hit.title, hit.trust) == ("decision", "Café notes", "verified")
    assert path.read_text() == "We roast on Mondays"


def test_an_edit_of_the_same_size_counts(memory, saved):
    path = Path(saved.path)
    path.write_text(path.read_text().replace("billing", "invoice"))
    assert [(hit.id, hit.text) for hit in memory.search("invoice").hits] == [
        (saved.id, FACT.replace("billing", "invoice"))
    ]


@pytest.mark.parametrize("with_id", [True, False])
def test_a_renamed_file_keeps_its_id(memory, saved, with_id):
    path = Path(saved.path)
    if not with_id:
        path.write_text(FACT)
        memory.list()
    path.rename(moved := path.with_name("moved.md"))
    assert [(each.id, each.path) for each in memory.list()] == [(saved.id, str(moved))]


def test_a_copied_file_is_a_second_memory(memory, saved):
    path = Path(saved.path)
    path.with_name("copy.md").write_text(path.read_text() + "And more.")
    assert len({each.id for each in memory.list()}) == 2
    assert memory.show(saved.id).text == FACT


def test_a_deleted_file_is_a_forget(memory, saved):
    Path(saved.path).unlink()
    assert (memory.search(QUESTION).hits, memory.show(saved.id).state) == ([], "forgotten")


@pytest.mark.parametrize(("choice", "left"), [("restore", 12), ("forget", 0)])
def test_many_deletions_at_once_wait_for_the_person(memory, choice, left):
    paths = [Path(memory.remember(f"widget {number}").path) for number in range(12)]
    for path in paths:
        path.unlink()
    results = memory.search("widget", 20)
    assert (len(results.hits), "--missing" in results.warnings[0]) == (12, True)
    memory.index(missing=choice)
    assert len(memory.search("widget", 20).hits) == sum(map(Path.exists, paths)) == left


def test_a_refused_edit_stays_on_disk_and_is_reported(memory, saved):
    path = Path(saved.path)
    path.write_text(broken := "---\ntitle: Oops\nA walrus wrote this")
    results = memory.search("walrus")
    assert results.hits == []
    assert results.warnings == [f"{path}, line 1: the frontmatter is not closed. Add a line with ---."]
    assert (path.read_text(), memory.doctor().ok) == (broken, False)


def test_a_secret_typed_into_a_file_goes_no_further(memory, saved):
    path = Path(saved.path).with_name("mine.md")
    path.write_text("Staging login: password=hunter2x")
    assert texts(memory.search("staging")) == ["Staging login: password=(redacted)"]
    assert files_holding("hunter2x") == [path]


def test_reading_again_changes_nothing(memory, saved, home):
    before = snapshot_of(home / "vault")
    memory.search(QUESTION)
    memory.index(rebuild=True)
    assert snapshot_of(home / "vault") == before
