"""Importing a transcript again corrects what an earlier release stored from it.

The sample's `sessions` are what release 2166af8 made of its `transcripts`.
"""

import shutil
from pathlib import Path

import pytest

from support import FACT, ROOT, Session, cli, files_holding, snapshot_of, stored_events

SAMPLE = ROOT / "tests/samples/stored-earlier"


@pytest.fixture(autouse=True)
def folder(memory, home):
    """Install the sample's transcripts and stored sessions, and return the folder of the sessions."""
    memory.remember(FACT)
    for path in (SAMPLE / "transcripts").iterdir():
        copy = Path.home() / (".claude/projects/any" if path.stem in ("work", "fork") else ".codex/sessions")
        copy.mkdir(parents=True, exist_ok=True)
        (copy / path.name).write_text(path.read_text().replace("/home/dev/proj", str(Path.cwd())))
    return shutil.copytree(SAMPLE / "sessions", next(home.glob("vault/projects/*")) / "sessions")


def standing(session):
    events = (each for each in stored_events() if each["session"] == session and "demoted" not in each)
    return [(each.get("tool") or each.get("form") or each["speaker"], each["text"]) for each in events]


def stored(text, session="work"):
    return next(each for each in stored_events() if text in each["text"] and each["session"] == session)


def found(memory, text):
    return [hit for hit in memory.search(text).hits if text in hit.text and hit.host]


def test_what_was_missed_takes_its_place_and_what_was_misread_is_set_aside(memory):
    memory.import_transcripts()
    assert standing("work") == [
        ("user", "Where do uploads go?"),
        ("assistant", "Uploads are kept in the media bucket."),
        ("user", "Speed up the gallery"),
        ("Bash", "make e2e"),
        ("user", "Never run the e2e suite locally"),
        ("user", "Keep the originals"),
        ("Bash", "git commit -m 'Resize on upload'"),
        ("commit", "Resize on upload"),
        ("assistant", "Images are resized on upload."),
        ("user", "Write thumbnails to disk"),
        ("assistant", "Thumbnails are now stored on disk."),
        ("report", "Drop the old table"),
    ]


def test_codexs_sessions_are_corrected_too(memory):
    memory.import_transcripts()
    assert {session: standing(session) for session in ("parent", "child", "review")} == {
        "parent": [("user", "Round the invoices"), ("shell", "mkae"), ("user", "Use half-even rounding")],
        "child": [("assistant", "Find the tax code"), ("assistant", "It is in rates.py")],
        "review": [],
    }


def test_how_a_call_ended_is_corrected(memory):
    memory.import_transcripts()
    assert stored("make e2e")["declined"] is True
    assert stored("make e2e").get("error") is None
    assert stored("mkae", "parent")["failed"]


@pytest.mark.parametrize(
    ("text", "before", "after"),
    [
        ("in Redis", 1, 0),
        ("No response", 1, 0),
        ("authorised", 1, 0),
        ("half-even", 0, 1),
        ("media bucket", 1, 1),
    ],
)
def test_an_index_that_was_built_before_follows(memory, text, before, after):
    assert min(len(found(memory, text)), 1) == before
    memory.import_transcripts()
    assert len(found(memory, text)) == after


def test_every_event_keeps_its_id_and_is_stored_once(memory):
    before = {each["id"] for each in stored_events()}
    memory.import_transcripts()
    ids = [each["id"] for each in stored_events()]
    assert before < set(ids)
    assert len(ids) == len(set(ids))


def test_a_further_import_changes_nothing(memory, folder):
    assert memory.import_transcripts().revised
    before, report = snapshot_of(folder), memory.import_transcripts()
    assert report.imported == 0
    assert report.revised == 0
    assert snapshot_of(folder) == before


def test_a_dry_run_counts_corrections_and_makes_none(memory, folder):
    before = snapshot_of(folder)
    assert memory.import_transcripts(dry_run=True).revised
    assert snapshot_of(folder) == before


def test_the_store_is_sound_afterwards():
    assert "Corrected or set aside" in cli("import", "transcripts").out
    assert cli("doctor").status == 0


@pytest.mark.parametrize(
    ("text", "session"),
    [
        ("Drop the old table", "work"),
        ("Keep the originals", "work"),
        ("Resize on upload", "work"),
        ("media bucket", "work"),
        ("media bucket", "fork"),
        ("Round the invoices", "parent"),
        ("rates.py", "child"),
    ],
)
def test_what_was_forgotten_stays_forgotten_in_every_form(memory, text, session):
    assert found(memory, text)
    memory.forget(stored(text, session)["id"])
    memory.import_transcripts()
    assert found(memory, text) == []


def test_words_that_were_erased_with_their_call_do_not_return_as_a_turn(memory):
    assert files_holding("e2e suite")
    cli("erase", stored("make e2e")["id"], "--yes")
    memory.import_transcripts()
    assert files_holding("e2e suite") == []


def test_a_prompt_that_was_erased_does_not_return_from_the_queue(memory):
    cli("erase", stored("Keep the originals")["id"], "--yes")
    memory.import_transcripts()
    assert files_holding("e2e suite")
    assert files_holding("Keep the originals") == []


def test_an_erased_subagent_does_not_return_within_its_parent(memory):
    assert files_holding("rates.py")
    cli("erase", "--session", "child", "--yes")
    memory.import_transcripts()
    assert files_holding("rates.py") == []


def test_an_edit_by_hand_and_a_damaged_line_stay(memory, folder):
    path = folder / "claude-code/work.jsonl"
    path.write_text("not an event\n" + path.read_text().replace("media bucket", "[withheld]"))
    memory.import_transcripts()
    some = ("not an event", "[withheld]", "media bucket", '"rewound"')
    assert [each in path.read_text() for each in some] == [True, True, False, True]


def test_a_session_that_is_running_goes_on_without_duplicates(memory, folder):
    running = Session("work")
    running.fire()
    running.say("Now the captions").fire()
    memory.import_transcripts()
    running.say("And the footer").fire()
    assert [text for _, text in standing("work")][-4:] == [
        "Now the captions",
        "Noted.",
        "And the footer",
        "Noted.",
    ]
    assert len(stored_events()) == len({each["id"] for each in stored_events()})
