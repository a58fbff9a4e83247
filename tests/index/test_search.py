from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from afterword import AfterwordError

from support import FACT, QUESTION, import_events, texts

FINDS = {
    "getUserById returns None for deleted accounts": ["getUserById", "get_user_by_id", "getuserbyid"],
    "Pin urllib3 to v1.26.18 for now": ["1.26.18", "urllib3"],
    "Pin requests to 2.18.26 for now": ["2.18.26"],
    "The bug is in src/billing/tax_rates.py": ["tax_rates.py", "src\\billing\\tax_rates.py"],
    "ERR_PNPM_OUTDATED_LOCKFILE and TS2345 broke the build": ["err_pnpm_outdated_lockfile", "TS2345"],
    "The parser is written in C++": ["c++"],
    "The launcher is written in C#": ["C#"],
    "数据库迁移在周五失败了": ["迁移", "数据库"],
    "デプロイは金曜日に禁止です": ["デプロイ"],
    "배포는 금요일에 금지됩니다": ["배포"],
    "Миграции запускаются вручную": ["миграция"],
    "Le café est fermé à Zürich": ["cafe", "ZURICH"],
    "डेटाबेस धीमा है": ["डेटाबेस"],
    "Running migrations needs a lock": ["migration runs"],
}


def test_any_script_and_what_programmers_search_for(memory):
    import_events(memory, [{"text": text} for text in FINDS])
    found = {query: texts(memory.search(query, 1)) for queries in FINDS.values() for query in queries}
    assert found == {query: [text] for text, queries in FINDS.items() for query in queries}


@pytest.mark.heavy
@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.text(st.characters() | st.sampled_from('"()*:^~-+[]{}\\/ \0\ud800'))
    | st.sampled_from(["AND", "a OR", "NOT"])
)
def test_no_query_is_a_syntax_error(memory, query):
    memory.remember(FACT)
    assert texts(memory.search(f"billing {query.replace('<', '')}")) == [FACT]


def test_a_passage_knows_its_headings(memory):
    filler = "Lorem ipsum dolor sit amet. " * 80
    memory.remember(
        f"# Runbook\n{filler}\n## Database\n### Failover\nPromote the standby.\n```\n# no heading\n```"
    )
    (hit,) = memory.search("database failover").hits
    assert hit.heading == "Runbook > Database > Failover"
    assert hit.text == "Promote the standby.\n```\n# no heading\n```"


@pytest.mark.heavy
def test_vectors_find_what_shares_no_word(vectors, memory):
    for text in ("Passwords are hashed with argon2", "The sidebar collapses on narrow screens", FACT):
        memory.remember(text)
    assert texts(memory.search("mobile layout of navigation menu", 1)) == [
        "The sidebar collapses on narrow screens"
    ]
    assert memory.status().vectors == "on"
    assert memory.status().embedded == 3


def test_with_no_model_and_no_network_text_search_works(monkeypatch, request):
    """Nothing listens on port 9 of loopback, so the download fails as it would offline."""
    monkeypatch.delenv("AFTERWORD_EMBEDDER")
    monkeypatch.setenv("HF_ENDPOINT", "http://127.0.0.1:9")
    memory = request.getfixturevalue("memory")
    memory.remember(FACT)
    assert texts(memory.search(QUESTION)) == [FACT]
    status = memory.status()
    assert status.vectors == "off"
    assert "vectors are off" in status.warnings[0]


def test_a_broken_model_degrades_to_text(monkeypatch, tmp_path, request):
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("rubbish")
    monkeypatch.setenv("AFTERWORD_EMBEDDER", str(tmp_path))
    memory = request.getfixturevalue("memory")
    memory.remember(FACT)
    results = memory.search(QUESTION)
    assert texts(results) == [FACT]
    assert "does not run" in results.warnings[0]
    assert memory.doctor().ok is False


def test_each_hit_can_be_the_best_of_a_different_session(memory):
    loud = [{"text": f"widget widget {n}", "session": "loud"} for n in range(500)]
    import_events(
        memory, loud + [{"text": f"a widget and {'more ' * 30}", "session": s, "id": 7} for s in "abc"]
    )
    hits = memory.search("widget", 4, group_by="session").hits
    assert {(hit.session, hit.source_id) for hit in hits} == {
        ("loud", None),
        ("a", "7"),
        ("b", "7"),
        ("c", "7"),
    }


def test_filters_reach_past_better_hits(memory):
    import_events(memory, [{"text": f"widget {n}", "at": "2026-01-05"} for n in range(500)])
    import_events(memory, [{"text": f"old widget {'and so on ' * 20}", "at": "2025-03-31T18:00:00Z"}])
    memory.remember(f"decided on the widget {'and so on ' * 20}", kind="decision")
    assert [hit.kind for hit in memory.search("widget", kind="decision").hits] == ["decision"]
    (old,) = memory.search("widget", since="2025-03-01", until="2025-03-31").hits
    assert old.at == datetime(2025, 3, 31, 18, tzinfo=UTC)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"k": 0}, "k can't"), ({"kind": "nope"}, "no kind"), ({"since": "01/02/2026"}, "not a clear date")],
)
def test_a_bad_argument_is_named(memory, arguments, cause):
    with pytest.raises(AfterwordError, match=cause):
        memory.search("widget", **arguments)
