"""A vault that is kept in git, and cloned into a second home."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from afterword import AfterwordError, Memory
from afterword.core.errors import Busy
from afterword.gate.gate import Gate

from support import FACT, QUESTION, Session, as_agent, by_hand, git, make_repository, texts, write_files


class Machine:
    def __init__(self, home):
        self.home, self.vault = home, home / "vault"

    def __getattr__(self, method):
        def call(*arguments, **options):
            with Memory(home=self.home) as memory:
                return getattr(memory, method)(*arguments, **options)

        return call

    def commit(self):
        git(self.vault, "add", "-A")
        git(self.vault, "commit", "-q", "--allow-empty", "-m", "Save")

    def clone(self):
        make_repository(self.vault)
        self.commit()
        other = Machine(self.home.with_name("there"))
        git(self.vault, "clone", "-q", ".", str(other.vault))
        return other

    def pull(self, other):
        self.commit()
        other.commit()
        git(self.vault, "pull", "-q", "--no-rebase", "--no-edit", str(other.vault), "main")

    def facts(self):
        return sorted((each.id, each.text, each.author, each.trust) for each in self.list())

    def changes(self):
        return git(self.vault, "status", "--porcelain")


@pytest.fixture
def here(home):
    return Machine(home)


def exchange(one, other):
    for puller, source in ((one, other), (other, one)):
        puller.pull(source)
        puller.list()


def test_authors_and_trust_survive_a_clone_and_pulls_add_nothing(here):
    with as_agent():
        here.remember(FACT)
        here.remember("Kettles boil", everywhere=True)
    here.forget(here.remember("Ladders lean").id)
    by_hand("No id here, and <private>a walrus</private>")
    facts, log = here.facts(), here.log()
    there = here.clone()
    assert there.facts() == facts
    assert there.changes() == ""
    exchange(here, there)
    assert here.facts() == facts
    assert here.log() == there.log() == log
    assert there.doctor().ok


def test_an_edit_by_an_agent_and_one_by_hand_each_keep_their_author(here):
    with as_agent():
        edited, by_person = here.remember("The port is 1"), here.remember("Kettles boil")
    there = here.clone()
    path = Path(by_person.path.replace("/.afterword/", "/there/"))
    path.write_text(path.read_text().replace("boil", "whistle"))
    with as_agent():
        there.edit(edited.id, "The port is 2")
    here.pull(there)
    assert {each.text: each.author for each in here.list()} == {
        "The port is 2": "claude-code",
        "Kettles whistle": "person",
    }
    assert here.changes() == ""


def test_a_vault_that_was_committed_with_no_seals_keeps_its_authors_and_settles(here):
    with as_agent():
        here.remember(FACT)
    facts = here.facts()
    shutil.rmtree(here.vault / ".afterword/seals")
    there = here.clone()
    assert there.facts() == facts
    exchange(here, there)
    log = here.log()
    exchange(here, there)
    assert here.facts() == facts
    assert here.log() == log


def test_a_read_seals_a_vault_that_has_no_seals(here):
    here.remember(FACT)
    shutil.rmtree(here.vault / ".afterword/seals")
    log = here.log()
    assert here.clone().log() == log


def test_a_first_write_in_a_clone_is_no_duplicate(here):
    here.remember(FACT)
    assert here.clone().remember(FACT).status == "duplicate"


def test_a_clone_that_was_locked_at_its_first_read_finds_its_memories_later(here, monkeypatch):
    def locked(*_, **__):
        raise Busy("locked")

    here.remember(FACT)
    with Memory(home=here.clone().home) as there:
        with monkeypatch.context() as patched:
            patched.setattr(Gate, "open", locked)
            assert texts(there.search(QUESTION)) == []
        assert texts(there.search(QUESTION)) == [FACT]


def test_a_linked_folder_adds_nothing_at_each_pull(here):
    write_files({"docs/guide.md": "The guide"})
    here.import_markdown("docs", link=True)
    there = here.clone()
    assert [each.text for each in there.list()] == ["The guide"]
    exchange(here, there)
    log = here.log()
    exchange(here, there)
    assert here.log() == log
    assert [each.text for each in here.list()] == ["The guide"]


@pytest.mark.parametrize("own_rules", ["", ".obsidian/\n"])
@pytest.mark.parametrize("top", ["vault", ".."], ids=["the vault", "the home folder"])
def test_git_takes_no_session_index_or_old_version(here, top, own_rules):
    if own_rules:
        write_files({here.vault / ".gitignore": own_rules})
    Session("s").say("A walrus in a turn").fire()
    here.forget(here.remember("A walrus, forgotten").id)
    here.edit(here.remember("A walrus, edited", title="Plain").id, FACT)
    assert here.search("walrus").hits
    top = make_repository(here.home / top)
    git(top, "add", here.home if top.name == ".." else ".")
    added = git(top, "diff", "--cached", "--text")
    assert FACT in added
    assert "walrus" not in added


def test_an_erasure_removes_the_seal_with_the_name_of_the_file(here):
    here.remember("The client is Quenby")
    (seal,) = (here.vault / ".afterword/seals").iterdir()
    here.erase(text="Quenby", yes=True)
    assert not seal.exists()


def first_writes(here, *remotes):
    """Let two homes that share a vault each make a project `shop`, from checkouts with these remotes."""
    here.remember("Magnets attract", everywhere=True)
    machines = here, here.clone()
    for number, (machine, remote) in enumerate(zip(machines, remotes, strict=True)):
        with chdir(make_repository(Path.home() / str(number) / "shop", remote)), as_agent():
            machine.remember(f"Note number {number}")
            machine.checkpoint(task=f"Task number {number}")
    return machines


@pytest.mark.heavy
def test_first_writes_to_one_project_do_not_conflict(here, monkeypatch):
    here, there = first_writes(here, "git@example.com:acme/shop.git", "https://example.com/acme/shop")
    ids = [each.projects()[0].id for each in (here, there)]
    monkeypatch.setenv("AFTERWORD_PROJECT", "shop")
    exchange(here, there)
    assert here.facts() == there.facts()
    assert [each.author for each in here.list() if "number" in each.text] == ["claude-code"] * 4
    assert here.changes() == there.changes() == ""
    assert [each.projects()[0].id for each in (here, there)] == ids

    there.rename_project("shop", "store")
    there.forget(next(each.id for each in there.list() if each.text == "Note number 0"))
    here.remember("Kettles boil", everywhere=True)
    exchange(here, there)
    assert here.facts() == there.facts()
    assert "Note number 0" not in str(here.facts())
    assert [each.projects()[0].id for each in (here, there)] == ids
    assert here.doctor().ok


def test_a_backup_of_a_project_that_two_homes_made_holds_the_work_of_both(here, tmp_path, monkeypatch):
    here, there = first_writes(here, *["git@example.com:acme/shop.git"] * 2)
    here.pull(there)
    monkeypatch.setenv("AFTERWORD_PROJECT", "shop")
    fresh = Machine(tmp_path / "new")
    fresh.restore(here.backup().path, yes=True)
    assert fresh.facts() == here.facts()


def test_two_repositories_of_one_name_do_not_become_one_project(here):
    here, there = first_writes(here, "git@example.com:acme/shop.git", "git@example.com:rival/shop.git")
    here.pull(there)
    with pytest.raises(AfterwordError, match="two repositories"):
        here.projects()
    git(here.vault, "reset", "--merge", "ORIG_HEAD")
    here.rename_project("shop", "acme")
    here.pull(there)
    with chdir(Path.home() / "0/shop"):
        assert [each.text for each in here.list(kind="note") if "number" in each.text] == ["Note number 0"]


def test_aliases_that_two_homes_add_to_an_identity_of_many_lines_are_joined(here):
    here.remember(FACT)
    identity = here.vault / "projects/shop/.project.json"
    identity.write_text(json.dumps(json.loads(identity.read_text()), indent=2))
    there = here.clone()
    for name, machine in (("ours", here), ("theirs", there)):
        Path(name).mkdir()
        machine.import_markdown(name, link=True)
    here.pull(there)
    assert sorted(Path(each).name for each in here.projects()[0].linked) == ["ours", "theirs"]
