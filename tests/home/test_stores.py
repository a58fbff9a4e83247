"""The table of stores covers all that is written, and erasure and backup follow it."""

import zipfile
from pathlib import Path

import pytest

from afterword.admin.residue import PURGES
from afterword.core.settings import Settings
from afterword.home.stores import STORES

from formats.sample import live
from support import (
    FACT,
    QUESTION,
    Session,
    cli,
    eventually,
    files_holding,
    git,
    our_processes,
    outside_every_store,
    write_files,
)


@pytest.mark.heavy
def test_every_file_that_a_days_use_leaves_has_a_row(vectors, repository, memory, home):
    write_files({
        "cart.py": "def round_cents(amount): ...\n",
        Path.home() / ".claude/settings.json": "{}",
        Path.home() / "logos/memories/fact.md": "- First widget <!-- logos project=shop -->\n",
    })  # fmt: skip
    git(repository, "add", ".")
    assert cli("setup", "claude-code", "--yes").status == 0
    live(memory)
    memory.build_graph()
    memory.remember("`round_cents` rounds half to even")
    memory.import_from("logos")
    memory.index()
    memory.pause(session="private")
    session = Session("second")
    session.fire("SessionStart")
    session.fire("PreToolUse", tool_name="Bash", tool_input={"command": "ls ~/.afterword/memory"})
    session.say(QUESTION).fire()
    memory.backup("backup.zip")
    eventually(lambda: not our_processes())

    assert sum(bool(store.found(Settings(home=str(home)))) for store in STORES.values()) > 20
    assert outside_every_store() == []
    (home / "state/stray").touch()
    assert outside_every_store() == [home / "state/stray"]


def test_only_a_store_with_text_has_a_purge():
    assert [name for name in PURGES if not STORES[name].has_text] == []


@pytest.mark.heavy
def test_a_backup_takes_the_vault_and_the_stores_that_are_marked(memory):
    live(memory)
    memory.pause(session="private")
    memory.backup("backup.zip")
    with zipfile.ZipFile("backup.zip") as archive:
        others = {name for name in archive.namelist() if not name.startswith(("vault/", "afterword-backup"))}
    assert others == {"config.toml", "state/ledger.db", "state/model.db", "state/pauses-1.json"}


def test_an_erased_name_of_a_branch_or_a_file_leaves_the_state(memory, home):
    session = Session("work")
    for text in (FACT, "Now the second turn"):
        session.add("user", text, gitBranch="fix/zephyr").add("assistant", "Noted.", gitBranch="fix/zephyr")
    session.fire()
    session.fire("PreToolUse", tool_name="Edit", tool_input={"file_path": "zephyr.py"})
    assert len(files_holding("zephyr", home / "state")) == 2
    memory.erase(text="zephyr", yes=True)
    assert files_holding("zephyr", home / "state") == []
