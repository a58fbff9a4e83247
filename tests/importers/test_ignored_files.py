"""Importing and linking leave out what git ignores."""

from pathlib import Path
from unittest.mock import patch

import pytest

from afterword.vault import git as git_module

from support import cli, git, make_repository, write_files

either_way = pytest.mark.parametrize("link", [False, True], ids=["copied", "linked"])


@pytest.fixture(autouse=True)
def checkout(repository):
    write_files(
        {
            ".gitignore": "target/\nscratch/\n",
            "docs/guide.md": "The guide",
            "target/doc/page.md": "Generated",
            "scratch/diary.md": "Private",
        }
    )


def stored(memory):
    return sorted(each.text for each in memory.list())


@either_way
def test_ignored_files_are_left_out_and_counted(memory, link):
    assert memory.import_markdown(".", link=link, dry_run=True).ignored == 2
    assert "Left out 2 files that git ignores" in cli("import", "markdown", ".", *["--link"] * link).out
    assert stored(memory) == ["The guide"]


@either_way
def test_an_ignored_folder_that_is_named_is_imported(memory, link):
    assert memory.import_markdown(".", "scratch", link=link).ignored == 1
    assert stored(memory) == ["Private", "The guide"]


def test_an_ignored_file_that_is_named_is_imported(memory):
    memory.import_markdown("scratch/diary.md")
    assert stored(memory) == ["Private"]


@either_way
def test_every_source_of_rules_counts_but_not_against_a_tracked_file(memory, link):
    make_repository(Path("vendor/lib"))
    write_files(
        {
            "docs/.gitignore": "*.draft.md\n!kept.draft.md\n",
            ".git/info/exclude": "mine.md\n",
            Path.home() / ".config/git/ignore": "*.local.md\n",
            "vendor/lib/.gitignore": "out.md\n",
        }
    )
    names = (
        "a.draft.md",
        "kept.draft.md",
        "mine.md",
        "b.local.md",
        "../vendor/lib/out.md",
        "../vendor/lib/in.md",
    )
    write_files({f"docs/{name}": Path(name).name for name in names})
    git(".", "add", "-f", "target/doc/page.md")
    memory.import_markdown(".", link=link)
    assert stored(memory) == ["Generated", "The guide", "in.md", "kept.draft.md"]


def test_a_linked_folder_follows_new_files_and_rules(memory):
    memory.import_markdown(".", link=True)
    write_files({"scratch/more.md": "Also private", "plan.md": "The plan"})
    assert stored(memory) == ["The guide", "The plan"]
    write_files({".gitignore": "target/\nscratch/\ndocs/\n"})
    assert stored(memory) == ["The plan"]


def test_git_is_not_run_for_a_linked_folder_whose_names_and_rules_are_unchanged(memory):
    memory.import_markdown(".", link=True)
    with patch.object(git_module, "ignored", wraps=git_module.ignored) as asked:
        write_files({"docs/guide.md": "The new guide"})
        assert stored(memory) == ["The new guide"]
        assert not asked.called
        write_files({"plan.md": "The plan"})
        memory.list()
        assert asked.called
