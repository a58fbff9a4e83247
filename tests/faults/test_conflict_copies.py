"""What file-sync tools and git leave in a vault that two machines have changed."""

import json
import shutil
from pathlib import Path

import pytest

from afterword import Memory

from support import FACT, QUESTION, as_agent, by_hand, cli, files_holding, import_events, texts, write_files

MARKS = {
    "dropbox": " (Ada's conflicted copy 2026-01-02)",
    "nextcloud": " (conflicted copy 2026-01-02 120000)",
    "syncthing": ".sync-conflict-20260102-120000-ABCDEFG",
    "icloud": " 2",
    "onedrive": "-DESKTOP-4AB12CD",
}
OTHER = "The billing worker reads its retry limit from the BILLING_ATTEMPTS variable"


@pytest.fixture(params=MARKS)
def beside(request):
    return lambda path: Path(path).with_stem(Path(path).stem + MARKS[request.param])


def problems(diagnosis):
    return [problem for check in diagnosis.checks for problem in check.problems]


def test_a_copy_of_a_note_is_no_second_memory_and_is_kept_unless_it_adds_nothing(memory, beside):
    differing, same = Path(memory.remember(FACT).path), Path(memory.remember("Kettles boil").path)
    beside(differing).write_text(differing.read_text().replace(FACT, OTHER))
    beside(same).write_bytes(same.read_bytes().replace(b"\n", b"\r\n"))
    results = memory.search(QUESTION)
    assert texts(results) == [FACT]
    assert len(memory.list()) == 2
    assert "conflict copy" in str(results.warnings)
    assert len(problems(memory.doctor())) == 2
    assert beside(same).exists()

    done = cli("doctor", "--fix", "--json")
    assert done.status == 1
    assert len(done.json["mended"]) == 1
    assert not beside(same).exists()
    (left,) = problems(memory.doctor())
    assert left.startswith(f"{beside(differing)} is a conflict copy of {differing}")
    beside(differing).rename(differing.with_name("theirs.md"))
    assert sorted(texts(memory.search(QUESTION))) == [OTHER, FACT]
    assert memory.doctor().ok is True


@pytest.mark.parametrize("beside", ["dropbox", "icloud"], indirect=True)
def test_a_copy_does_not_bring_back_what_was_forgotten(memory, beside):
    receipt = memory.remember(FACT)
    shutil.copy(receipt.path, beside(receipt.path))
    memory.forget(receipt.id)
    assert memory.list() == []
    assert "conflict copy" in str(problems(memory.doctor(fix=True)))


def test_notes_that_are_only_named_like_copies_are_memories(memory):
    for name, text in {
        "plan": FACT,
        "plan 2": "Kettles boil",
        "plan-B": "Ladders lean",
        "act 3": "Go",
    }.items():
        assert by_hand(text, name)
    path = Path(memory.remember("Magnets attract").path)
    path.rename(path.with_stem(f"{path.stem} 2"))
    assert len(memory.list()) == 5
    assert memory.doctor().ok is True


def test_a_note_with_merge_markers_keeps_its_last_good_version(memory):
    path = Path(memory.remember(FACT).path)
    markers = f"<<<<<<< HEAD\n{FACT}\n=======\n{OTHER}\n>>>>>>> origin/main"
    path.write_text(merged := path.read_text().replace(f"\n{FACT}\n", f"\n{markers}\n"))
    assert [each.text for each in memory.list()] == [FACT]
    assert "merge markers" in str(problems(memory.doctor(fix=True)))
    assert path.read_text() == merged
    assert by_hand(f"A conflict looks like this:\n\n```\n{markers}\n```\n")


def another_machine(home):
    shutil.copytree(home, home.with_name("there"))
    return Memory(home=home.with_name("there"))


def there(path):
    return Path(str(path).replace("/.afterword/", "/there/", 1))


def turns(*words):
    return [{"text": f"a turn about {word}", "session": "s"} for word in words]


def test_a_copy_of_a_session_doubles_no_event_and_loses_none(memory, home, beside):
    import_events(memory, turns("kettles"))
    with another_machine(home) as other:
        import_events(other, turns("ladders"))
    import_events(memory, turns("magnets"))
    (session,) = home.glob("vault/projects/*/sessions/*/*")
    shutil.copy(there(session), beside(session))
    assert len(memory.search("turn").hits) == 2
    assert memory.index().events == 3
    assert "conflict copy" in str(problems(memory.doctor()))
    assert memory.doctor(fix=True).ok
    assert len(memory.search("turn").hits) == 3
    assert not beside(session).exists()


def test_an_erasure_reaches_or_names_every_copy(memory, home):
    note = Path(memory.remember(FACT).path)
    import_events(memory, [{"text": FACT, "session": "s"}, *turns("kettles")])
    (session,) = home.glob("vault/projects/*/sessions/*/*")
    shutil.copy(session, session.with_stem("s 2"))
    shutil.copytree(note.parent.parent, note.parent.parent.with_name("shop 2"))
    unreached = str(memory.erase(text="BILLING_RETRIES", yes=True).unreached)
    left = files_holding("BILLING_RETRIES")
    assert left
    assert all("shop 2" in str(path) and str(path) in unreached for path in left)


@pytest.mark.heavy
def test_copies_of_our_own_records_are_joined(memory, home, beside):
    memory.remember(FACT)
    memory.tag("both")
    (chain,), (refs,) = home.glob("vault/.afterword/journal/*/*"), home.glob("vault/.afterword/refs/*")
    with another_machine(home) as other:
        other.tag("theirs")
    shorter = chain.read_bytes()
    memory.tag("ours")
    beside(chain).write_bytes(chain.read_bytes())
    chain.write_bytes(shorter)
    shutil.copy(there(refs), beside(refs))
    identity = home / "vault/projects/shop/.project.json"
    beside(identity).write_text(json.dumps(json.loads(identity.read_text()) | {"folders": ["/their/shop"]}))
    assert len(memory.log()) == 3
    assert len(problems(memory.doctor())) == 3
    assert memory.doctor(fix=True).ok
    assert {tag.name for tag in memory.tag()} == {"both", "ours", "theirs"}
    assert "/their/shop" in memory.projects()[0].folders
    assert len(memory.log()) == 3
    assert list(chain.parent.iterdir()) == [chain]


def sync(source, target):
    for file in source.iterdir():
        copy = target / file.name
        if not copy.exists() or copy.stat().st_size < file.stat().st_size:
            shutil.copy(file, copy)


def test_a_note_that_two_machines_each_took_for_new_ends_as_one_memory(memory, home, monkeypatch):
    monkeypatch.setattr("afterword.index.manifest._SETTLED_NS", 0)
    path = Path(memory.remember("Kettles boil").path).with_name("mine.md")
    with another_machine(home) as other:
        for each in (path, there(path)):
            each.write_text(FACT)
        seen = []
        for _ in range(3):
            assert len(memory.list()) == len(other.list()) == 2
            seen.append([{each.id for each in one.list()} for one in (memory, other)])
            for folder in home.glob("vault/.afterword/[jo]*/*"):  # the journal and the objects
                sync(folder, there(folder))
                sync(there(folder), folder)
    assert seen[0][0] != seen[0][1]
    assert seen[1] == seen[2] == [seen[2][0]] * 2


def test_two_machines_that_each_made_the_project_end_with_one(memory, home):
    memory.remember(FACT)
    with Memory(home=home.with_name("there")) as other:
        other.remember("Kettles boil")
        other.reject(text="Ladders lean to the left", yes=True)
    identity = home / "vault/projects/shop/.project.json"
    there(identity).rename(there(identity).with_stem(f".project{MARKS['dropbox']}"))
    shutil.copytree(home.with_name("there") / "vault", home / "vault", dirs_exist_ok=True)
    assert memory.doctor(fix=True).ok
    assert {(each.text, each.trust) for each in memory.list()} == {
        (FACT, "asserted"),
        ("Kettles boil", "asserted"),
    }
    assert memory.remember("Ladders lean to the left").status == "refused"
    assert len(list(home.glob("vault/.afterword/journal/*"))) == 1


@pytest.mark.heavy
@pytest.mark.parametrize("mark", [MARKS["dropbox"], MARKS["icloud"]])
@pytest.mark.parametrize(
    "folder", ["projects/shop", "projects/shop/note", "projects/shop/sessions/*", ".afterword"]
)
def test_a_copy_of_a_whole_folder_changes_nothing_and_is_removed(memory, home, folder, mark):
    memory.remember(FACT)
    import_events(memory, turns("kettles"))
    (original,) = (home / "vault").glob(folder)
    copy = shutil.copytree(original, original.with_name(original.name + mark), ignore=lambda *_: ["pending"])
    assert len(memory.list()) == 1
    assert len(memory.search("turn").hits) == 1
    assert len(memory.projects()) == 1
    assert not memory.doctor().ok
    assert problems(memory.doctor(fix=True)) == []
    assert not copy.exists()
    assert len(memory.list()) == 1
    assert len(memory.search("turn").hits) == 1


def test_notes_from_one_template_are_memories_wherever_they_are_moved(memory):
    first = Path(memory.remember("Magnets attract").path)
    folder, plan = first.parent.parent / "plans", "# Plan\nOwner: {}\nStatus: open\nDeadline: {}"
    notes = {
        "Phase": plan.format("Ada", "March"),
        "Phase 2": plan.format("Bob", "June"),
        "db": FACT,
        "db-AWS": OTHER,
    }
    notes |= {
        "Sprint/list": "Tick it",
        "Sprint 2/list": "Tick it",
        "Imports (case conflict on macOS)": "Rename",
    }
    write_files({folder / f"{name}.md": text for name, text in notes.items()})
    write_files(
        {first.with_stem(f"{first.stem} 1"): first.read_text().replace("Magnets attract", "Quite new")}
    )
    write_files({folder / "late 2.md": FACT.replace("billing", "mail")})
    memory.list()
    write_files({folder / "late.md": OTHER.replace("billing", "mail")})
    ids = {each.id for each in memory.list()}
    folder.rename(folder.with_name("archive"))
    assert len(ids) == 11
    assert {each.id for each in memory.list()} == ids
    assert memory.doctor(fix=True).mended == []


@pytest.mark.parametrize(
    "name", ["Release 2", "Release (1)", "Release-MacBook", "Release (how to mend a conflicted copy)"]
)
def test_a_checklist_that_differs_in_one_word_is_read_though_named_like_a_copy(memory, name):
    checklist = "Tag the commit, build the wheels, sign them, upload them and tell the list. Owner: {}"
    by_hand(checklist.format("Ada"), "Release")
    by_hand(checklist.format("Quenby"), name)
    assert texts(memory.search("Quenby")) == [checklist.format("Quenby")]


@pytest.mark.parametrize("beside", ["dropbox", "nextcloud", "syncthing", "onedrive"], indirect=True)
def test_a_name_that_only_a_syncer_gives_marks_a_copy_with_no_id(memory, beside):
    beside(memory.show(by_hand(FACT)).path).write_text(OTHER)
    assert texts(memory.search(QUESTION)) == [FACT]


def test_an_erasure_names_a_copy_that_was_reworded(memory):
    receipt = memory.remember(FACT)
    copy = Path(receipt.path).with_stem(f"{Path(receipt.path).stem} 2")
    copy.write_text(Path(receipt.path).read_text().replace("RETRIES", "ATTEMPTS"))
    assert str(copy) in str(memory.erase(receipt.id, yes=True).unreached)
    assert memory.list() == []


def test_mending_brings_back_nothing_erased_and_takes_more_than_an_agent(memory, home):
    memory.remember(FACT)
    objects = home / "vault/.afterword/objects"
    shutil.copytree(objects, objects.with_name("objects 2"))
    memory.erase(text="BILLING_RETRIES", yes=True)
    with as_agent():
        assert "only a person" in cli("doctor", "--fix").out
    assert files_holding("BILLING_RETRIES")
    assert memory.doctor(fix=True).ok is True
    assert files_holding("BILLING_RETRIES") == []
