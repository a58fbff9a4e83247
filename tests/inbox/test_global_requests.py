"""What an agent writes for all projects holds only in its own, until a person approves it."""

from pathlib import Path

import pytest

from afterword import Memory
from afterword.admin import jobs
from afterword.importers.imports import followed

from support import Session, as_agent, cli, mcp_call, write_files

TEXT, OLD = "The Quenby contract is worth 2 million", "The Quenby contract is with the lawyers"
QUESTION = "what about the Quenby contract?"


@pytest.fixture
def elsewhere():
    with Memory("blog") as other:
        other.remember("The blog is static")
        yield other


def seen(memory):
    return [hit.text for hit in memory.search(QUESTION).hits]


def by_python():
    with Memory() as agent:
        agent.remember(TEXT, everywhere=True, yes=True)


def by_instructions():
    write_files({str(Path.home() / ".claude" / "CLAUDE.md"): TEXT})
    assert cli("import", "claude-md", "--json").json["imported"] == 1


def by_another_tool(text=TEXT):
    write_files({"logos/memories/fact/u1.md": f"- {text} <!-- logos uid=u1 -->\n"})
    cli("import", "logos", "logos")


def by_the_mount(id):
    name = Path(cli("show", id, "--json").json["path"]).name
    cli("fs", f"echo '{TEXT}' > memories/note/{name}")


ROUTES = {
    "remember": lambda: cli("remember", TEXT, "--global", "--yes"),
    "rule": lambda: cli("rule", "add", TEXT, "--global"),
    "python": by_python,
    "instructions": by_instructions,
    "another tool": by_another_tool,
}
EDITS = {
    "edit": lambda id: cli("edit", id, "--text", TEXT),
    "mount": by_the_mount,
    "supersede": lambda id: cli("remember", TEXT, "--global", "--supersedes", id),
}


@pytest.mark.heavy
@pytest.mark.parametrize("route", ROUTES)
def test_a_new_memory_reaches_other_projects_once_approved(route, memory, elsewhere):
    with as_agent():
        ROUTES[route]()
    assert (seen(memory), seen(elsewhere)) == ([TEXT], [])
    assert elsewhere.review() == []
    (waiting,) = memory.review()
    approved = memory.approve(waiting.id, yes=True).id
    assert (seen(memory), seen(elsewhere)) == ([TEXT], [TEXT])
    assert (elsewhere.show(approved).trust, elsewhere.show(approved).author) == ("verified", "claude-code")


@pytest.mark.parametrize("route", ["remember", "another tool"])
@pytest.mark.parametrize("answer", ["approve", "decline"])
def test_saving_it_again_after_a_ruling_asks_nothing(answer, route, memory, elsewhere):
    with as_agent():
        ROUTES[route]()
    getattr(memory, answer)(memory.review()[0].id, yes=True)
    with as_agent():
        ROUTES[route]()
    assert memory.review() == []
    assert (seen(memory), seen(elsewhere)) == ([TEXT], [TEXT] * (answer == "approve"))


@pytest.mark.heavy
@pytest.mark.parametrize("route", EDITS)
def test_a_change_to_a_global_memory_reaches_other_projects_once_approved(route, memory, elsewhere):
    id = memory.remember(OLD, everywhere=True).id
    with as_agent():
        EDITS[route](id)
    assert (seen(memory), seen(elsewhere)) == ([TEXT], [OLD])
    (waiting,) = memory.review()
    assert waiting.diff == f"-{OLD}\n+{TEXT}"
    memory.approve(waiting.id, yes=True)
    assert (seen(memory), seen(elsewhere)) == ([TEXT], [TEXT])


def test_the_receipt_says_where_it_holds():
    with as_agent():
        assert "once a person approves it" in cli("remember", TEXT, "--global").out


def test_an_mcp_call_changes_a_global_memory_for_its_own_project_only(memory, elsewhere):
    mcp_call("remember", text=TEXT, supersedes=memory.remember(OLD, everywhere=True).id)
    assert (seen(memory), seen(elsewhere)) == ([TEXT], [OLD])


def test_an_agents_pin_waits_too(memory, elsewhere):
    id = memory.remember(OLD, everywhere=True).id
    with as_agent():
        cli("remember", OLD, "--global", "--pin")
    assert not elsewhere.show(id).pinned
    memory.approve(memory.review()[0].id, yes=True)
    assert elsewhere.show(id).pinned
    assert seen(memory) == [OLD]


@pytest.mark.parametrize("action", ["forget", "retract"])
def test_an_agent_can_only_propose_to_take_a_global_memory_away(action, memory, elsewhere):
    id = memory.remember(OLD, everywhere=True).id
    with as_agent():
        assert "proposed" in cli(action, id).err
    assert seen(elsewhere) == [OLD]
    memory.approve(id, yes=True)
    assert seen(elsewhere) == []


def test_an_agent_cannot_bring_a_global_memory_back(memory, elsewhere):
    memory.forget(id := memory.remember(OLD, everywhere=True).id)
    with as_agent():
        assert "only a person" in cli("forget", id, "--undo").err
        assert "only a person" in cli("undo", memory.log(id)[0].entry, "--yes").err
    assert seen(elsewhere) == []
    memory.forget(id, undo=True)
    assert seen(elsewhere) == [OLD]


def test_the_background_repeat_of_an_agents_import_has_no_more_reach(memory, elsewhere):
    with as_agent():
        by_another_tool(OLD)
    write_files({"logos/memories/fact/u1.md": f"- {TEXT} <!-- logos uid=u1 -->\n"})
    assert jobs.run(memory._call.home, "import", followed(memory._call)[0].name, str(Path.cwd()))
    assert (seen(memory), seen(elsewhere)) == ([TEXT], [])


def test_one_undo_takes_an_approval_back(memory, elsewhere):
    with as_agent():
        ROUTES["remember"]()
    approved = memory.approve(memory.review()[0].id, yes=True).id
    memory.undo(memory.log(approved)[0].operation, yes=True)
    assert (seen(memory), seen(elsewhere)) == ([TEXT], [])
    assert len(memory.review()) == 1


def test_it_is_not_injected_in_another_repository(memory, tmp_path):
    (other := tmp_path / "other").mkdir()
    with as_agent():
        ROUTES["remember"]()
    assert TEXT not in Session("before", other).ask("how much is the Quenby contract worth?")
    memory.approve(memory.review()[0].id, yes=True)
    assert TEXT in Session("after", other).ask("how much is the Quenby contract worth?")
