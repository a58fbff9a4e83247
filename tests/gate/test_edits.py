import os
from pathlib import Path

import pytest

from afterword import Memory

from support import FACT, QUESTION, Session, files_holding, import_events, injected, snapshot_of, texts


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
    assert hit.kind == "decision"
    assert hit.title == "Café notes"
    assert hit.trust == "verified"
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
    assert memory.search(QUESTION).hits == []
    assert memory.show(saved.id).state == "forgotten"


@pytest.mark.parametrize(("choice", "left"), [("restore", 12), ("forget", 0)])
def test_many_deletions_at_once_wait_for_the_person(memory, choice, left):
    paths = [Path(memory.remember(f"widget {number}").path) for number in range(12)]
    for path in paths:
        path.unlink()
    results = memory.search("widget", 20)
    assert len(results.hits) == 12
    assert "--missing" in results.warnings[0]
    memory.index(missing=choice)
    assert len(memory.search("widget", 20).hits) == sum(map(Path.exists, paths)) == left


def test_a_refused_edit_stays_on_disk_and_is_reported(memory, saved):
    path = Path(saved.path)
    path.write_text(broken := "---\ntitle: Oops\nA walrus wrote this")
    results = memory.search("walrus")
    assert results.hits == []
    assert results.warnings == [f"{path}, line 1: the frontmatter is not closed. Add a line with ---."]
    assert path.read_text() == broken
    assert memory.doctor().ok is False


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


def test_a_refused_edit_keeps_the_last_good_version_even_if_it_was_renamed(memory, saved):
    path = Path(saved.path)
    path.with_name("moved.md").write_text(path.read_text().replace("kind: note", "kind: [oops"))
    path.unlink()
    results = memory.search(QUESTION)
    assert texts(results) == [FACT]
    assert "moved.md" in results.warnings[0]


@pytest.mark.parametrize("private", ["<private>my walrus</private>", "<private> is a tag. My walrus"])
def test_no_change_of_ours_loses_what_a_person_kept_private(memory, saved, private):
    Path(saved.path).with_name("mine.md").write_text(f"Roast on Mondays {private}\n")
    id = memory.search("roast").hits[0].id
    memory.edit(id, pin=True)
    memory.link(id, saved.id)
    memory.forget(id)
    assert memory.search("roast").hits == []
    memory.forget(id, undo=True)
    with Memory("other") as other:
        other.remember("something else")
    memory.merge_projects("shop", "other")
    detail = memory.show(id)
    assert detail.pinned is True
    assert detail.links == (saved.id,)
    assert detail.text == "Roast on Mondays (redacted)"
    assert files_holding("walrus") == [Path(detail.path)]
    assert Path(detail.path).read_text().endswith(f"Roast on Mondays {private}\n")


def test_a_name_that_is_not_utf8_is_reported_and_the_rest_is_read(memory, saved):
    Path(saved.path).with_name(os.fsdecode(b"caf\xe9.md")).write_text("We roast on Mondays")
    results = memory.search(QUESTION)
    assert texts(results) == [FACT]
    assert "caf\\xe9.md: its name is not UTF-8" in results.warnings[0]


@pytest.mark.parametrize("event", ["UserPromptSubmit", "SessionStart"])
def test_no_pack_quotes_a_file_that_went_with_many_others(memory, event):
    def pack(session):
        return injected(Session(session).fire(event, prompt=QUESTION))

    paths = [
        memory.remember(text, pin=text == FACT).path for text in (FACT, *map("widget {}".format, range(9)))
    ]
    assert FACT in pack("before")
    for path in paths:
        os.unlink(path)
    assert FACT not in pack("after")


@pytest.mark.parametrize("new", ["BILLING_RETAKES", "MAX"])
def test_a_session_that_is_edited_in_place_is_not_quoted_as_it_was(memory, home, new):
    import_events(memory, [{"text": FACT, "session": "s"}])
    assert texts(memory.search(QUESTION)) == [FACT]
    (path,) = home.glob("vault/projects/*/sessions/*/*")
    path.write_text(path.read_text().replace("BILLING_RETRIES", new))
    assert texts(memory.search(QUESTION)) == [FACT.replace("BILLING_RETRIES", new)]
