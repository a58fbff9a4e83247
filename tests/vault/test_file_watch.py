"""The daemon does not look at each file for each prompt, and yet misses no edit."""

import os
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from afterword import Memory
from afterword.gate import gate
from afterword.home.home import Home
from afterword.vault import file_watch

from support import FACT, write_files


@pytest.fixture
def watched(memory):
    memory.remember(FACT)
    write_files({"docs/guide.md": "The guide"})
    memory.import_markdown("docs", link=True)
    opened = memory._call
    with Memory._of(
        type(opened)(Home.watching(opened.home.settings, opened.home.env), opened.caller, opened.cwd)
    ) as found:
        yield found


def read(memory):
    """Return the memories' texts, and how many times the files were scanned for edits to list them."""
    with patch.object(gate, "find_edits", wraps=gate.find_edits) as looks:
        return sorted(each.text for each in memory.list()), looks.call_count


def settle(memory):
    assert [read(memory)[1] for _ in range(3)][-1] == 0


def test_each_kind_of_change_counts_by_the_next_read(watched, memory, home):
    file = Path(memory.list(kind="note")[0].path)

    def swap_the_vault():
        shutil.copytree(home / "vault", home / "copy")
        (home / "vault").rename(home / "old")
        (home / "copy").rename(home / "vault")
        file.with_name("late.md").write_text("Late")

    changes = [
        (lambda: file.write_text(file.read_text().replace(FACT, "Edited")), "Edited"),
        (lambda: write_files({file.parent / "a/b/new.md": "Deep"}), "Deep"),
        (lambda: write_files({file.parent / "a/b/new.md": "Deeper"}), "Deeper"),
        (lambda: write_files({"draft": "Moved in"}) or os.replace("draft", "docs/guide.md"), "Moved in"),
        (lambda: write_files({home / "vault/global/mine.md": "Everywhere"}), "Everywhere"),
        (lambda: memory.remember("By another process"), "By another process"),
        (swap_the_vault, "Late"),
    ]
    for change, text in changes:
        settle(watched)
        change()
        assert text in read(watched)[0]
    settle(watched)
    file.unlink()
    assert "Edited" not in read(watched)[0]


def test_on_a_network_file_system_it_looks_every_time(watched, monkeypatch):
    monkeypatch.setattr(file_watch, "_LOCAL", set())
    assert all(read(watched)[1] for _ in range(4))
