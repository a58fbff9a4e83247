"""Nobody's Markdown is refused or misread for its header, whichever way it comes in."""

from pathlib import Path

import pytest

from support import by_hand, cli, texts

BODY = "Invoices are retried twice."
HEADERS = {
    "a colon in a value": "---\ntitle: Billing: the second try\n---\n",
    "a bracket": "---\ntitle: [WIP] Billing\nowner: @zoe\n---\n",
    "an open quote": '---\ntitle: "Billing\ntags: [jobs\n---\n',
    "no space": "---\ntitle:Billing\n---\n",
    "a template": "---\ntitle: {{title}}\ncreated: {{date:YYYY-MM-DD}} {{time}}\n---\n",
    "a script": '---\ncreated: <% tp.date.now("YYYY: MM") %>\n<%* await tp.file.move("a") %>\n---\n',
    "tabs": "---\ntitle:\tBilling\nmeta:\n\ta: b\n\t\tc: d\n---\n",
    "a field twice": "---\ntitle: One\ntitle: Two\n---\n",
    "two blocks": "---\ntitle: One\n---\n---\ntitle: Two\n---\n",
    "not closed": "---\ntitle: Billing\n\n",
    "a list": "---\n- a: b\n- c\n---\n",
    "too deep": "---\na: " + "[" * 60 + "]" * 60 + "\n---\n",
    "a control character": "---\ntitle: a\x1bb\n---\n",
    "a rule": "---\n\nWarning: read this first\n\n",
    "TOML": '+++\ntitle = "Billing"\ndate = 2026-03-31\n[extra]\na = 1\n+++\n',
    "broken TOML": "+++\ntitle = Billing\n+++\n",
    "JSON": '{\n  "title": "Billing"\n}\n\n',
    "JSON between dashes": '---\n{"title": "Billing", "id": 7}\n---\n',
    "our names": "---\nid: 7\nkind: Pod\ntrust: high\nValid Until: soon\npinned: 3\nrecorded: live\n---\n",
    "times in the wrong order": "---\nvalid_from: 2021-01-01\nvalid_until: 2020-01-01\n---\n",
}


def write(text, name="notes/note.md"):
    (path := Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return path


@pytest.fixture(params=["copied", "linked"])
def bring_in(request, memory):
    return lambda text: memory.import_markdown(write(text).parent, link=request.param == "linked")


@pytest.mark.parametrize("header", HEADERS.values(), ids=HEADERS)
def test_a_body_is_never_lost_to_its_header(header, bring_in, memory):
    assert bring_in(f"{header}{BODY}\n").problems == []
    assert BODY in memory.list()[0].text


@pytest.mark.parametrize("header", HEADERS.values(), ids=HEADERS)
@pytest.mark.parametrize(
    ("importer", "name"),
    [("claude-md", "CLAUDE.md"), ("basic-memory", "a.md"), ("vaultmind", "a.md"), ("logos", "a.md")],
)
def test_nor_is_it_lost_by_another_importer(importer, name, header, memory):
    folder = write(f"{header}{BODY}\n", f"notes/{name}").parent
    (folder / ".vaultmind").mkdir()
    (folder / "memories").mkdir()
    assert memory.import_from(importer, folder).problems == []
    assert BODY in memory.list()[0].text


@pytest.mark.parametrize(
    ("header", "title"),
    [
        ("a colon in a value", "Billing: the second try"),
        ("a bracket", "[WIP] Billing"),
        ("a template", "{{title}}"),
        ("a field twice", "Two"),
        *((each, "Billing") for each in ("no space", "tabs", "TOML", "JSON", "JSON between dashes")),
    ],
)
def test_a_field_is_read_as_its_writer_meant_it(header, title, bring_in, memory):
    bring_in(HEADERS[header] + BODY)
    assert memory.list()[0].title == title


def test_a_faulty_field_is_named_and_costs_no_other(bring_in, memory):
    (warning,) = bring_in(f"---\ntags:\n  - jobs\ntitle: Billing: again\n---\n{BODY}").warnings
    assert "note.md, line 4: `title` is not valid YAML" in warning
    assert list(memory.list()[0].tags) == ["jobs"]


def test_the_command_succeeds_and_prints_what_it_could_not_read():
    done = cli("import", "markdown", write(HEADERS["a field twice"] + BODY))
    assert done.status == 0
    assert "`title` is set twice" in done.err


@pytest.mark.parametrize(
    "text",
    [
        "---\ntitle: Billing\nask the zebra first\n---\nRest",
        "---\nowner: zebra\nowner: Al\n---\nRest",
        "---\n# The zebra\n---\nRest",
        "---\n# The zebra\n\nNote: it bites\n\n---\nRest",
        "---\nchannel: Zebra TV\n---\nRest",
        "---\nauthor: Zebra\nchannel: news\n---\nRest",
        "---\nid: zebra\n---\nRest",
        "---\ntype: zebra\ndate: someday\n---\nRest",
        '{"zebra": 1}\n\nRest',
    ],
)
def test_every_word_of_a_header_can_be_found(text, bring_in, memory):
    bring_in(text)
    assert len(memory.search("zebra").hits) == 1


@pytest.mark.parametrize("ending", ["", "\n\n---\n\nA footer"])
def test_a_header_that_is_not_closed_ends_at_its_first_blank_line(ending, bring_in, memory):
    text = f"# Retries\n\n{BODY}{ending}"
    assert "not closed" in bring_in(HEADERS["not closed"] + text).warnings[0]
    assert [(each.title, each.text) for each in memory.list()] == [("Billing", text)]


def test_prose_between_two_rules_stays_as_it_is_and_is_no_fault(bring_in, memory):
    text = "---\nWarning: never migrate.\nNot on Fridays: ever.\n\nAsk first.\n---\nRest"
    assert bring_in(text).warnings == []
    assert memory.list()[0].text == text


@pytest.mark.parametrize("kind", ["summary", "skill", "checkpoint", "Deployment"])
def test_another_tools_kind_makes_a_plain_document(kind, bring_in, memory):
    bring_in(f"---\nkind: {kind}\n---\n{BODY}")
    assert [each.kind for each in memory.list()] == ["doc"]


def test_a_mended_file_is_not_taken_in_twice(bring_in, memory):
    bring_in(HEADERS["a colon in a value"] + BODY)
    assert bring_in(HEADERS["a colon in a value"] + BODY).imported == 0


def test_a_secret_in_a_faulty_header_is_redacted(bring_in, memory):
    bring_in(f'---\ntitle: a: b\npassword: "hunter2-Xk29fj"\npassword: other-Zq81mm\n---\n{BODY}')
    assert texts(memory.search("hunter2 Xk29fj Zq81mm")) == []
    assert len(memory.search("invoices").hits) == 1


def test_a_skill_whose_description_holds_a_colon_is_added():
    said = "Cut a release. Use when: the user says ship it"
    path = write(f"---\nname: release\ndescription: {said}\n---\nTag it and push.\n", "release/SKILL.md")
    assert "line 3: `description`" in cli("skill", "add", path).err
    assert said in cli("skill", "show", "release").out


@pytest.mark.parametrize("text", ["", " \n\n", "\ufeff", "---\n---\n", "---\ntags:\naliases: []\n---\n\n"])
def test_an_empty_file_is_skipped(text, bring_in, memory):
    write(text, "notes/Untitled.md")
    report = bring_in("---\nrating: 7\n---\n")
    assert (report.imported, report.skipped, report.problems) == (1, 1, [])
    assert [each.title for each in memory.list()] == ["note"]


def test_an_empty_file_in_the_vault_is_a_memory_only_once_it_has_text():
    assert by_hand("", "Untitled") is None
    assert by_hand(BODY, "Untitled")


def test_a_linked_file_that_is_emptied_is_no_longer_found(memory):
    memory.import_markdown(write(BODY).parent, link=True)
    assert len(memory.list()) == 1
    write("")
    assert memory.list() == []
