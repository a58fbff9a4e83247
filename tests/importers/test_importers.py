import json
import os
from pathlib import Path

import pytest

from afterword import AfterwordError, Memory

from support import FACT, QUESTION, Session, cli, make_repository, memory_in, snapshot_of, texts, write_lines

EVENT = {
    "id": "a1",
    "session": "S/1",
    "at": "2026-03-01T10:00:00Z",
    "speaker": "Zoë",
    "text": "Café opens at nine",
}


@pytest.fixture
def sources(tmp_path):
    (notes := tmp_path / "notes").mkdir()
    (notes / "Billing.md").write_text(f"---\ntags: [billing]\nid: 42\nkind: howto\n---\n{FACT}\n")
    events = write_lines(tmp_path / "events/a.jsonl", [{"text": FACT}])
    return {
        "markdown": notes,
        "events": events.parent,
        "transcripts": Session("s").add("user", FACT).path.parent,
    }


@pytest.mark.parametrize("sort", ["markdown", "events", "transcripts"])
def test_a_second_import_adds_nothing_and_the_source_is_untouched(sources, sort, memory, home):
    before = snapshot_of(sources[sort])
    assert cli("import", sort, sources[sort], "--dry-run", "--json").json["imported"] == 1
    assert snapshot_of(home) == {}
    reports = [cli("import", sort, sources[sort], "--json").json for _ in range(2)]
    assert [(each["imported"], each["skipped"], each["problems"]) for each in reports] == [
        (1, 0, []),
        (0, 1, []),
    ]
    assert texts(memory.search(QUESTION)) == [FACT]
    assert snapshot_of(sources[sort]) == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_import_in_any_common_encoding_and_line_ending(memory, tmp_path, encoding, newline):
    (tmp_path / "a.jsonl").write_text(
        f"\n{json.dumps(EVENT, ensure_ascii=False)}\n\n", encoding, newline=newline
    )
    (tmp_path / "a.md").write_text("---\nTitle: Crème\n---\nBrûlée\nis served", encoding, newline=newline)
    assert (
        memory.import_events(tmp_path / "a.jsonl").problems
        == memory.import_markdown(tmp_path / "a.md").problems
        == []
    )
    (hit,) = memory.search("cafe").hits
    assert hit.source_id == "a1"
    assert hit.session == "S/1"
    assert hit.author == "Zoë"
    assert hit.text == EVENT["text"]
    assert memory.show(hit.id).text == EVENT["text"]
    assert [(each.title, each.text) for each in memory.list()] == [("Crème", "Brûlée\nis served")]


def test_damaged_lines_are_skipped_counted_and_named(memory, tmp_path):
    bad = [
        "{not json",
        "[1]",
        '{"id": 1}',
        '{"text": "x", "at": "soon"}',
        json.dumps({"text": "x" * 1_000_001}),
        '{"te',
    ]
    (path := tmp_path / "a.jsonl").write_text("\n".join([json.dumps(EVENT), *bad]))
    report = memory.import_events(path)
    assert report.imported == 1
    assert report.skipped == 6
    assert [(problem.source, problem.line) for problem in report.problems] == [
        (str(path), n) for n in range(2, 8)
    ]
    causes = ["not JSON", "not a JSON object", "`text`", "not a clear date", "over the limit", "not JSON"]
    assert all(cause in problem.reason for cause, problem in zip(causes, report.problems, strict=True))


def test_damaged_notes_are_skipped_counted_and_named(memory, sources):
    folder = sources["markdown"]
    (folder / "binary.md").write_bytes(b"PNG\0\1\2")
    (folder / "huge.md").write_text("x" * 1_000_001)
    os.mkfifo(folder / "pipe.md")
    report = memory.import_markdown(folder)
    assert report.imported == 1
    assert report.skipped == 3
    assert sorted(Path(problem.source).stem for problem in report.problems) == ["binary", "huge", "pipe"]


def test_damaged_transcripts_are_skipped_counted_and_named(memory, session):
    session.add("user", "the first request")
    with open(session.path, "a") as file:
        file.write("not JSON\n")
    session.add("user", {"odd": "shape"}).add("future-type").add("user", "the second request", timestamp=[1])
    write_lines(session.path.with_name("other.jsonl"), [{"foo": 1}])
    report = memory.import_transcripts()
    assert report.imported == 2
    assert sorted((Path(p.source).stem, p.line) for p in report.problems) == [("first", 2), ("other", None)]


def test_a_missing_path_stops_the_import_before_it_starts(memory, sources, home):
    with pytest.raises(AfterwordError, match="no file or folder"):
        memory.import_events(sources["events"], "nowhere.jsonl")
    assert snapshot_of(home) == {}


def test_each_transcript_goes_to_its_own_project(memory, tmp_path):
    other = make_repository(tmp_path / "other")
    Session("a", other).add("user", FACT)
    Session("b").add("user", "A billing worker with no folder", cwd=None)
    assert memory.import_transcripts().projects == ["other", "unsorted"]
    with memory_in(other) as there:
        assert texts(there.search(QUESTION)) == [FACT]
        assert texts(memory.search(QUESTION)) == []


def test_a_changed_note_updates_its_copy_and_a_forgotten_one_stays_out(memory, sources):
    memory.import_markdown(sources["markdown"])
    (sources["markdown"] / "Billing.md").write_text("---\ntrust: verified\n---\nRetries are gone")
    memory.import_markdown(sources["markdown"])
    (copy,) = memory.list()
    assert copy.text == "Retries are gone"
    assert copy.trust == "asserted"
    memory.forget(copy.id)
    assert memory.import_markdown(sources["markdown"]).imported == 0
    assert memory.list() == []


def test_a_linked_folder_is_followed_in_place(memory, sources, home):
    folder = sources["markdown"]
    assert [memory.import_markdown(folder, link=True).imported for _ in range(2)] == [1, 0]
    (note,) = memory.list()
    assert note.path == str(folder / "Billing.md")
    assert list(home.glob("vault/projects/*/*/*.md")) == []
    with pytest.raises(AfterwordError, match="linked folder"):
        memory.forget(note.id)
    (folder / "Billing.md").unlink()
    (folder / "New.md").write_text("A fresh billing page")
    assert texts(memory.search(QUESTION)) == ["A fresh billing page"]
    with Memory("other") as other:
        assert other.search(QUESTION).hits == []
    memory.unlink_folder(folder)
    assert memory.search(QUESTION).hits == []
    assert (folder / "New.md").exists()


@pytest.mark.parametrize(
    "markdown",
    [
        f"---\n  tags: [a]\n  title: Mine\n---\n{FACT}",
        f"---\n# Mine\n\n{FACT}",
        f"---\n# Mine\n\n{FACT}\n\n---\n",
    ],
)
def test_indented_frontmatter_and_an_opening_rule_are_read(memory, markdown):
    Path("note.md").write_text(markdown)
    assert memory.import_markdown("note.md").problems == []
    assert FACT in memory.list()[0].text
