"""Homes and backups written by any earlier release still open, with nothing lost."""

import json
import shutil
from datetime import datetime
from pathlib import Path

import pytest

from afterword import Memory
from afterword.core.times import now
from afterword.vault.layout import FORMAT

from formats.sample import ERASED, REJECTED, reading
from support import FACT, QUESTION, handed, later

pytestmark = pytest.mark.parametrize(
    "folder",
    [Path(__file__).with_name(str(each)) for each in range(1, FORMAT + 1)],
    ids=lambda folder: folder.name,
)


def as_far_as(old, new):
    """Return `new` without the fields that `old` does not have, at any depth."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_far_as(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [*map(as_far_as, old, new)]
    return new


@pytest.fixture
def recorded(folder, monkeypatch):
    """Yield the sample's recorded reading, with the clock set to that time, since ledger rows expire."""
    monkeypatch.setenv("AFTERWORD_PROJECT", "shop")
    found = json.loads((folder / "reading.json").read_text())
    with later(seconds=(datetime.fromisoformat(found["at"]) - now()).total_seconds()):
        yield found["reads"]


def test_a_home_reads_as_it_did_and_can_be_worked_in(folder, recorded, home):
    shutil.unpack_archive(folder / "home.zip", home)
    with Memory() as memory:
        assert as_far_as(recorded, reading(memory)) == recorded
        assert all(recorded.values())
        assert [memory.remember(text).status for text in (REJECTED, ERASED, FACT, "New")] == [
            "refused",
            "refused",
            "duplicate",
            "stored",
        ]
        assert FACT in handed(QUESTION)
        assert [check for check in memory.doctor().checks if check.problems] == []


def test_the_backup_of_every_format_restores(folder, recorded):
    with Memory() as memory:
        memory.restore(folder / "backup.zip", yes=True)
        assert {each.id: each.text for each in memory.list()} == {
            each["id"]: each["text"] for each in recorded["list"]
        }
        assert memory.query("SELECT * FROM events").rows == recorded["events"]
