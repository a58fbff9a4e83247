from pathlib import Path

import pytest

from support import as_agent, by_hand, cli

INCIDENTS = '[kinds.incident]\nrequired = ["severity"]\nlinks = ["decision"]\n'


def declare(text, *flags):
    Path("kinds.toml").write_text(text)
    return cli("kinds", "declare", "kinds.toml", "--yes", *flags)


def test_a_declared_kind_needs_its_fields_and_link_targets_on_every_route(memory):
    assert cli("remember", "Outage", "--kind", "incident").status == 2
    assert declare(INCIDENTS).status == 0
    decision, note = memory.remember("Use queues", kind="decision").id, memory.remember("A plain note").id
    assert "needs `severity`" in memory.remember("Outage", kind="incident").reason
    id = cli("remember", "Outage", "--kind", "incident", "--field", "severity=high", "--json").json["id"]
    assert cli("link", id, note).status == 1
    assert cli("link", id, decision).status == 0
    assert by_hand("---\nkind: incident\n---\nAnother outage") is None
    Path("in.md").write_text("---\nkind: incident\n---\nA third outage")
    assert "needs `severity`" in cli("import", "markdown", "in.md").out
    assert [hit.id for hit in memory.search("outage", kind="incident").hits] == [id]
    assert memory.show(id).fields == {"severity": "high"}


def test_a_stricter_declaration_is_refused_or_retires_the_violators_and_their_dependants(memory):
    declare(INCIDENTS)
    good = memory.remember("Use queues", kind="decision", fields={"reason": "load"}).id
    bad = memory.remember("Use cron", kind="decision").id
    incident = memory.remember("Outage", kind="incident", fields={"severity": "low"}, links=[bad]).id
    lesson = memory.remember("Watch the clock", sources=[incident]).id
    stricter = INCIDENTS + '[kinds.decision]\nrequired = ["reason"]\n'
    refused = declare(stricter, "--json")
    assert refused.status == 1
    assert [each["id"] for each in refused.json["violators"]] == [bad]
    assert memory.kinds()["decision"]["required"] == ()
    assert len(memory.list()) == 4
    with as_agent():
        assert "only a person" in declare(stricter, "--retire").err
    assert {each["id"] for each in declare(stricter, "--retire", "--json").json["violators"]} == {
        bad,
        incident,
        lesson,
    }
    assert [each.id for each in memory.list()] == [good]
    assert "needs `reason`" in cli("forget", bad, "--undo").err


def test_a_package_adds_a_check_by_entry_point(memory, monkeypatch, tmp_path):
    (tmp_path / "house_rules.py").write_text(
        "def tidy(memory):\n    return 1 / 0 if 'boom' in memory['text'] else 'TODO' in memory['text'] "
        "and 'finish it.'"
    )
    (info := tmp_path / "house_rules-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: house-rules\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[afterword.checks]\ntidy = house_rules:tidy\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert declare('checks = ["tidy"]').status == 0
    assert memory.remember("TODO later").reason == "the check tidy: finish it."
    assert "does not run" in memory.remember("boom").reason
    assert memory.remember("Done").status == "stored"
    assert [entry.reason for entry in memory.log() if entry.op == "refuse"] == ["tidy", "tidy"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[kinds.a", "not valid TOML"),
        ('[kinds.a]\nrequire = ["b"]', "unknown field `require`"),
        ('[kinds.a]\nlinks = ["b"]', "'b', which is no kind"),
        ('[kinds."../a"]', "can't be a kind"),
        ("[kinds.sessions]", "Afterword uses it"),
        ('checks = ["absent"]', "does not load"),
    ],
)
def test_a_declaration_that_makes_no_sense_names_the_cause(text, cause):
    done = declare(text)
    assert done.status == 1
    assert cause in done.err
