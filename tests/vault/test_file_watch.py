"""The daemon does not look at each file for each prompt, and yet misses no edit."""

import json
import os
import shutil
import uuid
from pathlib import Path
from unittest.mock import patch

import pytest

from afterword import Memory
from afterword.core import inputs
from afterword.core.deadline import NO_DEADLINE
from afterword.handlers import dispatch
from afterword.home.home import Home
from afterword.index import manifest
from afterword.vault import file_watch

from support import FACT, QUESTION, Session, write_files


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
    with patch.object(inputs, "walk", wraps=inputs.walk) as looks:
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


@pytest.fixture
def unheard(watched, memory, tmp_path):
    """A hard link to a memory's file, and a function that returns a hook's pack from the watching home."""
    id = memory.list(kind="note")[0].id
    memory.edit(id, pin=True)
    os.link(memory.show(id).path, link := tmp_path / "link.md")
    home = watched._call.home

    def pack(event):
        payload = Session(str(uuid.uuid4())).payload(event, prompt=QUESTION)
        return dispatch.handle(
            home, dict(home.env), "claude-code", json.dumps(payload).encode(), NO_DEADLINE, in_daemon=True
        ).context

    settle(watched)
    return link, pack


@pytest.mark.parametrize("event", ["UserPromptSubmit", "SessionStart"])
def test_a_pack_quotes_an_edit_that_was_made_through_a_hard_link(unheard, event):
    link, pack = unheard
    assert "BILLING_RETRIES" in pack(event)
    link.write_text(link.read_text().replace("BILLING_RETRIES", "BILLING_ATTEMPTS"))
    after = pack(event)
    assert "BILLING_ATTEMPTS" in after
    assert "BILLING_RETRIES" not in after


@pytest.mark.parametrize("settled_after", [0, 10**18], ids=["an old file", "a file of a moment ago"])
def test_a_pack_quotes_no_file_that_went_without_a_notice(request, memory, monkeypatch, settled_after):
    monkeypatch.setattr(manifest, "_SETTLED_NS", settled_after)
    _, pack = request.getfixturevalue("unheard")
    assert FACT in pack("UserPromptSubmit")
    monkeypatch.setattr(
        file_watch.Watcher, "since", lambda _, mark, folders: (set(), mark)
    )  # as on a mount that sends none
    Path(memory.list(kind="note")[0].path).unlink()
    assert pack("UserPromptSubmit") == ""
