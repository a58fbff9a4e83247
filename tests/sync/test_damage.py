"""A file that is late, half copied or damaged is reported and waited for."""

import hashlib
import json
import shutil

import pytest

from afterword import AfterwordError
from afterword.vault import objects

from machines import parcels
from support import FACT, files_holding, snapshot_of

LATER = "Invoices are sent each Friday at noon"
HARM = {
    "half copied": lambda path: path.write_bytes(path.read_bytes()[:200]),
    "empty": lambda path: path.write_bytes(b""),
    "changed": lambda path: path.write_bytes(path.read_bytes().replace(b"billing", b"killing")),
    "missing": lambda path: path.unlink(),
}


@pytest.fixture
def first(laptop, folder):
    """The earlier of two parcels from the laptop."""
    for text in (FACT, LATER):
        laptop.remember(text)
        laptop.sync(folder)
    return parcels(folder)[0]


@pytest.mark.parametrize("harm", HARM)
def test_a_bad_file_is_reported_and_taken_once_it_is_whole(laptop, desk, folder, first, harm):
    whole = first.read_bytes()
    HARM[harm](first)
    done = desk.cli("sync", folder, "--yes")
    assert first.name[:21] in done.err
    assert desk.memories() == {}
    assert desk.status().sync[0].last_worked is None
    first.write_bytes(whole)
    assert not desk.sync(folder).waiting
    assert desk.memories() == laptop.memories()
    assert desk.status().sync[0].fault is None


@pytest.mark.parametrize("harm", ["half copied", "missing"])
def test_a_file_that_goes_bad_later_deletes_nothing(laptop, desk, folder, first, harm):
    desk.sync(folder)
    HARM[harm](first)
    for machine in (laptop, desk):
        assert first.name[:21] in machine.sync(folder).waiting[0]
        assert set(machine.memories().values()) == {FACT, LATER}


@pytest.mark.parametrize("harm", HARM)
def test_sending_again_ends_the_wait_for_a_file_that_is_lost(laptop, desk, folder, first, harm):
    HARM[harm](first)
    assert desk.sync(folder).waiting
    assert not laptop.sync(folder, resend=True).waiting
    assert not desk.sync(folder).waiting
    assert desk.memories() == laptop.memories()


def test_a_late_file_of_one_project_holds_up_no_other(laptop, desk, folder, first):
    laptop.cli("remember", "Ports are odd here", "--project", "side")
    laptop.sync(folder)
    first.unlink()
    desk.sync(folder)
    assert "Ports are odd" in desk.cli("list", "--project", "side").out


def test_a_folder_that_is_not_mounted_is_neither_filled_nor_taken_for_a_deletion(laptop, folder, first):
    shutil.rmtree(folder)
    with pytest.raises(AfterwordError, match="Mount it"):
        laptop.sync(folder)
    assert not folder.exists()
    assert len(laptop.memories()) == 2
    assert "Mount it" in laptop.cli("status").err


def test_a_file_syncers_copy_is_no_news_and_is_cleared_too(laptop, desk, folder, first):
    shutil.copy(first, first.with_stem(first.stem + " (conflicted copy)"))
    assert not desk.sync(folder).waiting
    assert len(desk.memories()) == 2
    desk.erase(text="BILLING_RETRIES", yes=True)
    desk.sync(folder)
    assert not files_holding("BILLING_RETRIES", folder)


def test_other_files_in_the_folder_are_left_alone(laptop, folder):
    (folder / "afterword-notes").mkdir(parents=True)
    (folder / "afterword-notes" / ".x.afterword-partial").write_text("mine")
    (folder / "taxes.txt").write_text("mine")
    before = snapshot_of(folder)
    laptop.erase(laptop.remember(FACT).id, yes=True)
    laptop.sync(folder)
    assert before.items() < snapshot_of(folder).items()


def replace_parcel(path, **fields):
    """Write a parcel again with other fields, under the name that makes it look whole."""
    data = json.dumps(json.loads(path.read_bytes()) | fields, separators=(",", ":")).encode()
    name = f"{path.name[:21]}.{len(data)}.{hashlib.sha256(data).hexdigest()[:16]}.json"
    path.rename(path.with_name(name)).write_bytes(data)


@pytest.mark.parametrize(
    "path", ["../../../escape.md", "/escape.md", "C:\\escape.md", "a\\..\\..\\escape.md"]
)
def test_a_parcel_that_names_a_place_outside_its_project_is_refused(desk, folder, first, path):
    name, data = objects.pack(objects.Version(path, "text"))
    replace_parcel(first, objects={name: json.loads(data)})
    assert "altered" in desk.sync(folder).waiting[0]


def test_a_parcel_that_is_written_again_unchanged_is_taken(desk, folder, first):
    replace_parcel(first)
    assert not desk.sync(folder).waiting


def test_a_parcel_of_a_newer_format_asks_for_an_upgrade(desk, folder, first):
    replace_parcel(first, format=2, journal="of another shape")
    assert "upgrade" in desk.sync(folder).waiting[0]
