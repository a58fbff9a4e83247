import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest

from afterword import AfterwordError, Memory

from support import (
    FACT,
    QUESTION,
    Session,
    as_agent,
    by_hand,
    cli,
    configure,
    git,
    make_repository,
    snapshot_of,
    texts,
    write_files,
)


@pytest.fixture
def stocked(memory, repository, home):
    Session("s").say("widget in a turn").use("Bash", "error: no widget", True, command="make widget").fire()
    old = memory.remember("The widget is blue", kind="fact", tags=["ui"], fields={"owner": "web"}).id
    memory.tag("v1")
    memory.remember("The widget is green", supersedes=old)
    memory.forget(memory.remember("widget forgotten").id)
    memory.reject(text="widget rejected", yes=True)
    memory.remember("widget for all", everywhere=True)
    by_hand("widget by hand <private>and only here</private>")
    memory.branch("side")
    memory.at("side").remember("widget on a branch")
    (home / "config.toml").write_text("pack_items = 2\n")
    return memory


def reads(memory):
    points = [memory.at(name) for name in ("main", "v1", "side")]
    found = [
        sorted((h.id, h.text, h.trust, h.state) for h in p.search("widget", history=True).hits)
        for p in points
    ]
    return found, [each.id for each in memory.list(forgotten=True)]


@pytest.mark.heavy
def test_a_backup_round_trips_into_an_empty_home(stocked, home, tmp_path):
    before, entries = reads(stocked), stocked.log()
    files = snapshot_of(home / "vault/projects/shop")
    assert cli("backup", tmp_path / "b.zip").status == 0
    stocked.close()
    shutil.rmtree(home)
    assert cli("restore", tmp_path / "b.zip").status == 1
    for _ in range(2):
        assert cli("restore", tmp_path / "b.zip", "--yes").status == 0
        with Memory() as memory:
            assert reads(memory) == before
            assert memory.doctor().ok is True
            assert [entry for entry in entries if entry not in memory.log()] == []
    assert snapshot_of(home / "vault/projects/shop") == files
    assert Memory().remember("widget rejected").status == "refused"
    assert (home / "config.toml").read_text() == "pack_items = 2\n"


def test_restoring_rolls_nothing_back(stocked, tmp_path):
    stocked.backup(tmp_path / "b.zip")
    ids = {each.text: each.id for each in stocked.list()}
    stocked.forget(ids["widget for all"])
    stocked.edit(ids["The widget is green"], "The widget is red")
    stocked.tag("v1", delete=True)
    before = stocked.list()
    stocked.restore(tmp_path / "b.zip", yes=True)
    assert stocked.list() == before
    assert stocked.tag() == []


def test_a_backup_joins_the_project_that_a_new_home_has_made_meanwhile(stocked, tmp_path):
    stocked.backup(tmp_path / "b.zip")
    with Memory(home=tmp_path / "new") as fresh:
        mine = fresh.remember(FACT, title="The widget is green")
        fresh.erase(text="by hand", yes=True)
        fresh.restore(tmp_path / "b.zip", yes=True)
        found = texts(fresh.search("widget"))
        assert FACT in found
        assert "The widget is green" in found
        assert "by hand" not in str(found)
        assert FACT in Path(mine.path).read_text()
        assert len(fresh.projects()) == 1
        assert fresh.doctor().ok is True


@pytest.mark.parametrize("damage", ["cut", "other zip", "text", "journal"])
def test_a_damaged_backup_changes_nothing(stocked, tmp_path, damage):
    good, bad = Path(stocked.backup(tmp_path / "b.zip").path), tmp_path / "bad.zip"
    with zipfile.ZipFile(good) as old, zipfile.ZipFile(bad, "w") as new:
        for name in old.namelist()[damage == "other zip" :]:
            new.writestr(name, old.read(name).replace(b'"role":"script"', b'"role":"person"'))
    if damage in ("cut", "text"):
        bad.write_bytes(good.read_bytes()[:2000] if damage == "cut" else b"hello")
    with Memory(home=tmp_path / "new") as fresh, pytest.raises(AfterwordError, match="Nothing was changed"):
        fresh.restore(bad, yes=True)
    assert not (tmp_path / "new/vault").exists()


def test_an_export_is_plain_and_round_trips(stocked, tmp_path):
    out = tmp_path / "out"
    assert cli("export", out, "--json").json["memories"] == 3
    assert json.loads((out / "events.jsonl").read_text().splitlines()[0])["text"] == "widget in a turn"
    assert not any(
        word in str(snapshot_of(out).values()) for word in ("widget forgotten", "only here", "for all")
    )
    for project in ("shop", "copy"):
        added = [
            cli("import", sort, out, "--project", project, "--json").json["imported"]
            for sort in ("events", "markdown")
        ]
        assert added == ([0, 0] if project == "shop" else [3, 3])

    def said(name):
        with Memory(name) as memory:
            return sorted(
                (h.id, h.kind, h.text, h.state, h.at) for h in memory.search("widget", history=True).hits
            )

    assert said("copy") == said("shop")
    assert "never overwritten" in cli("export", out).err


def test_an_unguessable_word_reaches_the_prompt_from_the_vault_alone(memory, home):
    memory.remember(FACT)
    memory.index()
    memory.close()
    for folder in ("cache", "state"):
        shutil.rmtree(home / folder)
    assert "BILLING_RETRIES" in Session("s").ask(QUESTION)


@pytest.mark.parametrize("command", ["backup", "export"])
@pytest.mark.parametrize("top", [".", ".."], ids=["a checkout", "a home folder in git"])
def test_an_archive_with_no_name_goes_where_git_does_not_add_it(memory, command, top):
    make_repository(Path(top).resolve())
    memory.remember(FACT)
    before = git(top, "status", "--porcelain", "-uall")
    paths = {cli(command, "--json").json["path"] for _ in range(2)}
    assert len([*filter(os.path.exists, paths)]) == 2
    assert git(top, "status", "--porcelain", "-uall") == before


def test_the_receipt_says_where_a_backup_went(memory):
    memory.remember(FACT)
    out = cli("backup").out
    (path,) = Path.home().glob("afterword-backups/*.zip")
    assert str(path) in out


KEY = "plum4quince7fig"


def zipped(archive):
    with zipfile.ZipFile(archive.path) as opened:
        return b"".join(name.encode() + opened.read(name) for name in opened.namelist())


@pytest.mark.parametrize(
    ("line", "setting"),
    [
        (f'model_key = "{KEY}"', "model_key"),
        (f"'Model Key' = '''\n{KEY}'''", "model_key"),
        (f'MODEL-KEY = "x"  # until March: {KEY}', "model_key"),
        (f'model_url = "http://me:{KEY}@localhost:9/v1"', "model_url"),
        (f'model_url = "http://localhost:9/v1?key={KEY}"', "model_url"),
        (f'model_url = "http://localhost:9/sk-proj-A1b2C3d4E5f6G7h8{KEY}/v1"', "model_url"),
    ],
)
def test_a_backup_holds_no_key_of_the_settings_and_a_restore_asks_for_it(home, tmp_path, line, setting):
    configure(f"pack_items = 2\n{line}\n")
    with Memory() as memory:
        archive = memory.backup(tmp_path / "b.zip")
    assert KEY.encode() not in zipped(archive)
    shutil.rmtree(home)
    assert f"`{setting}`. Enter it again" in cli("restore", archive.path, "--yes").out
    assert "pack_items = 2" in (home / "config.toml").read_text()


def test_a_key_in_use_is_in_no_file_of_a_backup_and_its_memory_is_still_restored(tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERWORD_MODEL_KEY", KEY)
    Session("s").say(f"Try {KEY} on the gateway").fire()
    with as_agent(), Memory() as memory:
        memory.remember(f"The gateway likes {KEY}")
    with Memory() as memory:
        assert len(texts(memory.search(KEY))) == 2
        archive = memory.backup(tmp_path / "b.zip")
    assert KEY.encode() not in zipped(archive)
    with Memory(home=tmp_path / "new") as fresh:
        fresh.restore(archive.path, yes=True)
        assert [(each.text, each.author) for each in fresh.list()] == [
            (f"The gateway likes {'x' * len(KEY)}", "claude-code")
        ]


@pytest.mark.parametrize(
    "name", ["global/mine.md", "global/keys.txt", ".env", ".obsidian/plugins/chat/data.json"]
)
def test_a_secret_in_a_file_of_the_vault_is_left_out_of_a_backup_and_named(memory, home, tmp_path, name):
    memory.remember(FACT)
    write_files({home / "vault" / name: f'"api_key": "{KEY}"', home / "vault/.obsidian/app.json": '"walrus"'})
    archive = memory.backup(tmp_path / "b.zip")
    assert KEY.encode() not in zipped(archive)
    assert b"walrus" in zipped(archive)
    assert name in str(archive.left_out)
