"""Syncing with a folder on another machine, through a real sshd."""

import os

import pytest

from machines import parcels
from rig import sshd
from support import FACT, Session, eventually, files_holding, our_processes, write_lines

pytestmark = pytest.mark.real


@pytest.fixture(autouse=True)
def server(tmp_path, desk, monkeypatch):
    with sshd.serving(tmp_path / "ssh", desk.user) as programs:
        monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
        yield


@pytest.mark.parametrize("path", ["~/shared", "shared", "it's $(touch x) a folder; ü"])
def test_two_machines_converge_when_one_reaches_the_others_folder_by_ssh(laptop, desk, path):
    laptop.remember(FACT), desk.say("one", "The kettle ships from Rotterdam")
    laptop.sync(f"desk:{path}")
    desk.sync(there := desk.user / path.removeprefix("~/"))
    laptop.sync(f"desk:{path}")
    assert FACT in desk.memories().values()
    assert laptop.turns() == ["The kettle ships from Rotterdam"]
    assert {path.stat().st_mode & 0o777 for path in parcels(there)} == {0o600}


def test_an_erasure_clears_the_other_machines_folder(laptop, desk):
    desk.remember("The client is Quenby Holdings")
    desk.sync(there := desk.user / "shared")
    laptop.sync(f"desk:{there}")
    assert files_holding("quenby", there)
    laptop.erase(text="quenby", yes=True)
    laptop.sync(f"desk:{there}")
    assert not files_holding("quenby", there)


def test_many_megabytes_go_there_and_come_back_encrypted(laptop, spare):
    turns = [
        {"text": f"turn {n} " + os.urandom(4).hex() + " word" * 2000, "speaker": "user"} for n in range(900)
    ]
    laptop.import_events(write_lines(laptop.work / "turns.jsonl", turns))
    laptop.sync("desk:plain"), spare.sync("desk:plain")
    assert spare.turns() == laptop.turns()
    key = laptop.sync("desk:secret", encrypt=True).key
    assert not spare.sync("desk:secret", key=key).waiting


def test_the_background_job_uses_ssh_too(laptop, desk):
    laptop.sync("desk:shared", background=True)
    with laptop.used():
        Session("one").say("The ladder ships from Antwerp").fire("SessionEnd")
        eventually(lambda: files_holding("Antwerp", desk.user) and not our_processes())


@pytest.mark.parametrize(
    ("place", "cause"), [("stranger:shared", "Permission denied"), ("desk:no/such/place", "can't be reached")]
)
def test_a_failure_names_its_cause_and_nothing_is_agreed(laptop, place, cause):
    done = laptop.cli("sync", place, "--yes")
    assert done.status == 1
    assert cause in done.err
    assert laptop.status().sync == []
