import zipfile
from pathlib import Path
from unittest.mock import patch

import pytest

from afterword import AfterwordError, Memory

from support import (
    Session,
    as_agent,
    by_hand,
    cli,
    daemon_pid,
    eventually,
    files_holding,
    handed,
    import_events,
    snapshot_of,
    texts,
)

TOKEN = "zorquiblex"
SECRET = f"The launch codename for the mobile wallet is {TOKEN}"
TWIN = "The internal codename for the loyalty scheme is plimwaddle"
ASK, ASK_TWIN = "what is the launch codename for the mobile wallet?", "what is the loyalty scheme's codename?"


def is_absent():
    assert "plimwaddle" in handed(ASK_TWIN)
    return TOKEN not in handed(ASK)


@pytest.mark.parametrize("how", ["id", "text", "session", "project"])
@pytest.mark.heavy
def test_erased_text_is_gone_from_every_file_and_does_not_return(
    memory, vectors, how, home, tmp_path, monkeypatch
):
    """Write, retrieve, share, erase; then feed the source again, run every job, and search every byte."""
    source = Session("source").say(SECRET, f"Understood, {SECRET}.")
    source.fire()
    Session("other").say(TWIN).fire()
    with monkeypatch.context() as inside:
        inside.setenv("CLAUDE_CODE_SESSION_ID", "source")
        id = cli("remember", SECRET, "--json").json["id"]
    memory.remember(f"In short, it is {TOKEN}", sources=[id])
    memory.tag("before")
    memory.branch("side")
    memory.at("side").edit(id, f"{SECRET}, for now")
    if how in ("id", "text"):
        memory.remember(SECRET, everywhere=True)
    cli("index")
    assert TOKEN in handed(ASK)
    assert TOKEN in texts(memory.at("before").search(ASK))[0]
    memory.backup(tmp_path / "old.zip")

    command = {"id": [id], "text": ["--text", TOKEN], "session": ["--session", "source"], "project": ["shop"]}
    receipt = cli(*["project"] * (how == "project"), "erase", *command[how], "--yes", "--json").json
    assert id in receipt["memories"]
    assert all(place in str(receipt["unreached"]) for place in ("own transcripts", "git history", "backups"))
    if how == "project":
        memory.remember(TWIN)
    assert is_absent() is True
    assert files_holding(TOKEN) == []

    source.add("assistant", [{"type": "text", "text": f"Again: {SECRET}"}]).fire()
    memory.import_transcripts()
    assert memory.restore(tmp_path / "old.zip", yes=True).memories
    assert is_absent() is True
    assert files_holding(TOKEN) == []

    memory.compact(yes=True)
    memory.gc(grace=0)
    assert cli("index", "--rebuild").status == cli("doctor").status == 0
    for point in [ref.name for ref in (*memory.tag(), *memory.branch())]:
        assert TOKEN not in "".join(texts(memory.at(point).search(ASK, history=True)))
    memory.export(tmp_path / "export")
    with zipfile.ZipFile(memory.backup(tmp_path / "new.zip").path) as archive:
        archive.extractall(tmp_path / "new")
    for folder in (home, tmp_path / "export", tmp_path / "new"):
        assert files_holding(TOKEN, folder) == []
        assert files_holding("plimwaddle", folder)
    assert is_absent()
    assert any(entry.op == "erase" and entry.for_person for entry in memory.log(id))


@pytest.mark.heavy
def test_vectors_and_ledger_rows_go_too_and_the_rest_keep_theirs(vectors, memory, home):
    id, twin = memory.remember(SECRET).id, memory.remember(TWIN).id
    memory.search(ASK)
    (values,) = (home / "cache").glob("p*/*/*/vectors/*/values")
    erased, kept = values.read_bytes()[:384], values.read_bytes()[384:768]
    memory.erase(id, yes=True)
    everything = b"".join(snapshot_of(home).values())
    assert erased not in everything
    assert kept in everything
    assert files_holding(id, home / "state") == []
    assert files_holding(twin, home / "state")


@pytest.mark.heavy
def test_a_running_daemon_stops_recalling_it(memory, daemon):
    id = memory.remember(SECRET).id
    memory.remember(TWIN)
    handed(ASK)
    eventually(daemon_pid)
    assert TOKEN in handed(ASK)
    memory.erase(id, yes=True)
    assert is_absent() is True
    assert files_holding(TOKEN) == []


def test_what_has_other_sources_is_held_and_the_rest_goes(memory):
    import_events(memory, [{"text": f"{name} wallet facts", "session": name} for name in ("gone", "kept")])
    gone, kept = (memory.search(name).hits[0].id for name in ("gone", "kept"))
    only = memory.remember("Wallets come from one place", sources=[gone]).id
    second_hand = memory.remember("Wallets are thus rare", sources=[only]).id
    both = memory.remember("The wallet ledger settles overnight", sources=[gone, kept]).id
    done = memory.erase(session="gone", yes=True)
    assert set(done.memories) == {only, second_hand}
    assert done.held == [both]
    assert done.events == 1
    assert [each.id for each in memory.review()] == [both]
    assert texts(memory.search("wallet")) == ["kept wallet facts"]


def test_text_in_an_old_version_or_a_private_part_is_reached(memory):
    edited = memory.remember(SECRET, title="Codename").id
    memory.edit(edited, TWIN)
    memory.forget(by_hand(f"Harmless <private>{TOKEN}</private>"))
    import_events(memory, [{"text": SECRET}])
    memory.undo(memory.log()[0].operation)
    memory.erase(text=TOKEN, yes=True)
    assert files_holding(TOKEN) == []
    assert memory.show(edited).text == TWIN
    assert memory.doctor().ok is True


def test_files_that_are_not_ours_are_named_and_kept_out(memory):
    Path("docs").mkdir()
    Path("docs/plan.md").write_text(SECRET)
    memory.import_markdown("docs", link=True)
    (attachment := Path(memory.remember(TWIN).path).with_name("scan.txt")).write_text(SECRET)
    unreached = str(memory.erase(text=TOKEN, yes=True).unreached)
    assert "plan.md" in unreached
    assert "scan.txt" in unreached
    assert is_absent() is True
    assert files_holding(TOKEN) == [attachment]
    assert Path("docs/plan.md").read_text() == SECRET


def test_only_the_project_that_is_named_goes(memory):
    for name in ("shop", "shop-admin"):
        with Memory(name) as each:
            each.remember(SECRET)
    memory.erase_project("shop", yes=True)
    assert [len(Memory(name).list()) for name in ("shop", "shop-admin")] == [0, 1]
    memory.erase(text=TOKEN, everywhere=True, yes=True)
    assert files_holding(TOKEN) == []


@pytest.mark.parametrize(
    "command",
    [
        "erase", "erase ", "erase *", "erase --text ", "erase --text *", "erase --text .*", "erase --text %",
        "erase --text a", "erase --session ", "erase --session *", "erase --project shop", "project erase ",
        "project erase *", "project erase sho*", "reject", "reject --text *", "reject --text ", "forget ",
        "forget *", "undo ", "undo *", "branch --delete", "tag * --delete", "lift", "erase m1 --text wallet",
    ],
)  # fmt: skip
def test_an_empty_or_wildcard_filter_is_refused(memory, home, command):
    memory.remember(SECRET)
    import_events(memory, [{"text": "a turn of no session"}])
    before = snapshot_of(home / "vault/projects")
    assert cli(*command.split(" "), "--yes").status in (1, 2)
    assert snapshot_of(home / "vault/projects") == before


def test_it_shows_what_would_go_and_needs_a_person(memory, monkeypatch):
    id = memory.remember(SECRET).id
    assert cli("erase", id, "--dry-run", "--json").json["memories"] == [id]
    unattended = cli("erase", id)
    assert unattended.status == 1
    assert "Would erase 1 memory" in unattended.err
    assert "--yes" in unattended.err
    with as_agent():
        assert (
            cli("erase", "--text", TOKEN, "--yes").status
            == cli("project", "erase", "shop", "--yes").status
            == 1
        )
    monkeypatch.setenv("AFTERWORD_SCRIPTS_MAY_CONFIRM", "off")
    assert cli("erase", id, "--yes").status == 1
    assert memory.show(id).text == SECRET


def test_an_erasure_cannot_be_undone_but_its_tombstone_can_be_lifted(memory):
    memory.erase(memory.remember(SECRET).id, yes=True)
    with pytest.raises(AfterwordError, match="can't be undone"):
        memory.undo(memory.log()[0].operation, yes=True)
    assert memory.remember(SECRET).status == "refused"
    memory.lift(text=SECRET, yes=True)
    assert memory.remember(SECRET).status == "stored"


def test_the_text_leaves_names_and_labels_too(memory):
    id = memory.remember(f"{TOKEN} ships in May").id
    memory.edit(id, "The launch ships in May")
    import_events(
        memory,
        [{"text": "hello", "speaker": TOKEN}, {"text": "hi", "session": TOKEN}, {"text": f"{TOKEN}Client"}],
    )
    memory.erase(text=TOKEN, yes=True)
    assert files_holding(TOKEN) == []
    assert memory.show(id).text == "The launch ships in May"
    assert memory.doctor().ok is True


def test_an_erasure_stops_at_its_project_even_through_a_global_copy_or_a_merge(memory):
    memory.remember(SECRET, everywhere=True)
    with Memory("other") as other:
        theirs = other.remember(f"{SECRET} over here").id
        memory.erase(memory.remember(SECRET).id, yes=True)
        assert "state what was erased in shop" in cli("project", "merge", "shop", "other", "--yes").err
        assert [(each.id, each.state) for each in other.list()] == [(theirs, "live")]


def test_an_index_that_is_held_open_is_named_and_removed_later(memory):
    """Simulates Windows, where an open file can't be deleted."""
    id = memory.remember(SECRET).id
    memory.search(ASK)
    with patch("shutil.rmtree"):
        memory.index(rebuild=True)
        assert "until the program that has it open ends" in memory.erase(id, yes=True).unreached[0]
        assert files_holding(TOKEN)
    memory.list()
    assert files_holding(TOKEN) == []
