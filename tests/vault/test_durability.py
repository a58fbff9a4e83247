import errno
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from afterword import AfterwordError, Memory

from support import FACT, QUESTION, cli, snapshot_of, texts

WRITER = """
import sys
from afterword import Memory
with Memory() as memory:
    for number in range(100):
        print(memory.remember(f"note {number} of writer {sys.argv[1]}").id, flush=True)
"""


@pytest.mark.heavy
def test_every_acknowledged_note_survives_writers_that_are_killed(memory, home):
    command = [sys.executable, "-c", WRITER]
    writers = [subprocess.Popen([*command, str(n)], stdout=subprocess.PIPE, text=True) for n in range(8)]
    acknowledged = []
    for writer in writers[:2]:
        acknowledged += [writer.stdout.readline().strip() for _ in range(5)]
        writer.kill()
    for writer in writers:
        with writer:
            acknowledged += writer.stdout.read().split()
    found = memory.list()
    assert len(acknowledged) >= 610
    assert set(acknowledged) <= {each.id for each in found}
    assert set(Counter(each.text for each in found).values()) == {1}
    assert all(Path(each.path).read_text().endswith(f"{each.text}\n") for each in found)
    assert not list(home.glob("vault/projects/*/*/*partial"))
    assert memory.doctor().ok


@pytest.mark.parametrize("damage", ["altered", "missing"])
def test_doctor_finds_a_broken_chain(memory, home, damage):
    for number in range(3):
        memory.remember(f"note {number}")
    (journal,) = home.glob("vault/.afterword/journal/*/*.jsonl")
    lines = journal.read_text().splitlines(keepends=True)
    lines[1] = lines[1].replace("asserted", "verified") if damage == "altered" else ""
    journal.write_text("".join(lines))
    done = cli("doctor")
    assert done.status == 1
    assert "line 2" in done.out
    assert damage in done.out


def test_a_copied_home_writes_its_own_chain(memory, home, tmp_path):
    memory.remember(FACT)
    shutil.copytree(home, tmp_path / "copy")
    with Memory(home=tmp_path / "copy") as copy:
        copy.remember("only in the copy")
        assert len(copy.list()) == 2
    assert len(list(tmp_path.glob("copy/vault/.afterword/journal/*/*.jsonl"))) == 2


def test_the_markdown_alone_is_enough(memory, home):
    id = memory.remember(FACT).id
    for folder in ("cache", "state", "vault/.afterword/objects"):
        shutil.rmtree(home / folder, ignore_errors=True)
    with Memory() as fresh:
        assert [(hit.id, hit.trust) for hit in fresh.search(QUESTION).hits] == [(id, "asserted")]


def test_a_newer_format_is_refused_untouched(memory, home):
    memory.remember(FACT)
    (home / "vault/.afterword/format").write_text("2\n")
    before = snapshot_of(home)
    with pytest.raises(AfterwordError, match="format 2"):
        Memory()
    with pytest.raises(AfterwordError, match="format 2"):
        memory.remember("one more")
    assert snapshot_of(home) == before


def test_the_home_is_private_and_the_vault_can_lie_elsewhere(home, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERWORD_VAULT", str(tmp_path / "notes"))
    with Memory() as memory:
        assert Path(memory.remember(FACT).path).is_relative_to(tmp_path / "notes")
        assert texts(memory.search(QUESTION)) == [FACT]
    assert os.stat(home).st_mode & 0o777 == 0o700
    assert json.loads((tmp_path / "notes/.afterword/format").read_text()) == 1


@pytest.fixture
def flushes(monkeypatch):
    """Offer macOS's request for a full flush, and return the inodes of the files that it is made for."""
    fcntl, flushed = pytest.importorskip("fcntl"), set()
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda file, request: flushed.add((os.fstat(file).st_ino, request)))
    return flushed


def test_a_write_is_flushed_in_full_where_the_system_offers_that(memory, home, flushes):
    path = Path(memory.remember(FACT).path)
    written = [path, path.parent, *home.glob("vault/.afterword/[jo]*/*/*")]
    assert len(written) == 4
    assert {(each.stat().st_ino, 51) for each in written} <= flushes


def test_a_file_system_with_no_full_flush_gets_the_plain_one(memory, flushes, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOTSUP, "not supported")

    plain = set()
    monkeypatch.setattr("fcntl.fcntl", unsupported)
    monkeypatch.setattr(os, "fsync", lambda file: plain.add(os.fstat(file).st_ino))
    assert os.stat(memory.remember(FACT).path).st_ino in plain
