"""Narrowing a search, and reading around a hit."""

import pytest

from support import Session, cli, mcp_call, texts

EXPORT = "The export timeout is now ninety seconds."
UPLOAD = "The upload timeout is now five minutes."


@pytest.fixture(autouse=True)
def _two_sessions():
    for name, answer in (("export", EXPORT), ("upload", UPLOAD)):
        session = Session(name).add("user", f"Large {name} jobs get cut off", gitBranch=f"fix/{name}")
        session.use("Edit", file_path=f"jobs/{name}.py").add(
            "assistant", answer, gitBranch=f"fix/{name}"
        ).fire()


def hit_of(memory, text):
    return next(hit for hit in memory.search(text).hits if hit.text == text)


@pytest.mark.parametrize(
    ("name", "value"), [("session", "export"), ("file", "jobs/export.py"), ("on_branch", "fix/export")]
)
def test_each_surface_narrows_a_search(memory, name, value):
    flag = f"--{name.replace('_', '-')}"
    by_surface = [
        texts(memory.search("timeout", **{name: value})),
        [hit["text"] for hit in cli("search", "timeout", flag, value, "--json").json["hits"]],
        [hit["text"] for hit in mcp_call("search", query="timeout", **{name: value})["hits"]],
    ]
    assert [(EXPORT in found, UPLOAD in found) for found in by_surface] == [(True, False)] * 3
    assert UPLOAD in texts(memory.search("timeout"))


def test_a_file_also_finds_the_memories_about_it_and_a_folder_finds_all_below(memory):
    memory.remember("Auditors set this timeout", paths=["jobs/export.py"])
    assert "Auditors set this timeout" in texts(memory.search("timeout", file="export.py"))
    assert {EXPORT, UPLOAD} <= set(texts(memory.search("timeout", file="jobs")))
    assert memory.search("timeout", file="port.py").hits == []


def test_a_session_may_be_named_by_one_of_its_turns_and_an_unknown_one_is_an_error(memory):
    assert {hit.session for hit in memory.search("timeout", session=hit_of(memory, UPLOAD).id).hits} == {
        "upload"
    }
    done = cli("search", "timeout", "--session", "exprot")
    assert done.status == 1
    assert "nothing of the session 'exprot'" in done.err


def test_hits_and_sessions_have_readable_titles(memory):
    hit = hit_of(memory, EXPORT)
    assert hit.title == memory.show(hit.id).session_title == "Large export jobs get cut off"
    assert "Large export jobs get cut off" in cli("query", "select title from sessions").out


def test_a_title_goes_when_its_words_are_forgotten(memory):
    memory.forget(hit_of(memory, "Large export jobs get cut off").id)
    assert hit_of(memory, EXPORT).title == ""


def test_each_surface_reads_around_a_turn(memory):
    id = memory.search("jobs/export.py", kind="tool").hits[0].id
    found = memory.show(id, around=1)
    assert [each.text for each in (*found.before, *found.after)] == ["Large export jobs get cut off", EXPORT]
    assert EXPORT in cli("show", id, "--around", "1").out
    assert mcp_call("get", id=id, around=1)["after"][0]["text"] == EXPORT


def test_what_was_forgotten_is_not_read_around_a_turn(memory):
    memory.forget(hit_of(memory, "Large export jobs get cut off").id)
    assert [each.kind for each in memory.show(hit_of(memory, EXPORT).id, around=5).before] == ["tool"]


def test_around_is_refused_for_a_memory_and_past_its_limit(memory):
    assert (
        "no turn of a session" in cli("show", memory.remember("A note on walruses").id, "--around", "2").err
    )
    assert "0 to 50" in cli("show", hit_of(memory, EXPORT).id, "--around", "51").err


def test_a_passage_that_is_cut_inside_a_code_block_closes_it(memory):
    code = "".join(f"walrus_{number} = parse_parquet({number})\n" for number in range(200))
    memory.remember(f"The walrus importer reads Parquet like this:\n\n```python\n{code}```\n")
    assert memory.recall("how does the walrus importer read Parquet?").text.count("```") == 2
