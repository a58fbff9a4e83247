"""On bench/sample-shop, a model-written and model-labelled set that the weights were not fitted on."""

from pathlib import Path

import pytest

from support import ROOT, cli, write_lines

SAMPLE = ROOT / "bench" / "sample-shop"
OFF_TOPIC = [
    "why does the video transcoder drop subtitles?",
    "add pagination to the GraphQL users endpoint",
    "what is the tallest mountain in Chile?",
    "the Rust parser panics on an empty enum",
    "how do we schedule the nightly genome alignment?",
    "port the level editor to Vulkan",
]


@pytest.fixture
def shop(either_ranker, memory):
    memory.import_events(SAMPLE / "items.jsonl")
    memory.index()
    return memory


@pytest.mark.heavy
def test_it_finds_and_packs_the_answers(shop):
    found = shop.evaluate(SAMPLE / "questions.jsonl")
    assert found.measures["hit@5"] >= 0.95
    assert found.measures["hit@1"] >= 0.6
    assert found.packed >= 0.6


@pytest.mark.heavy
def test_it_stays_silent_for_chores_and_other_subjects(shop):
    chores = (ROOT / "bench" / "chores-held-out.txt").read_text().splitlines()
    questions = write_lines("none.jsonl", [{"query": query, "relevant": []} for query in chores + OFF_TOPIC])
    assert shop.evaluate(questions).false_alarms <= 0.05
    assert [prompt for prompt in OFF_TOPIC if shop.recall(prompt).text] == []


def test_eval_scores_by_id_title_and_session_and_names_bad_lines(memory, home):
    memory.import_events(SAMPLE / "items.jsonl")
    saved = memory.remember("The walrus importer reads Parquet", title="Walrus")
    lines = [
        {"query": "walrus importer", "relevant": [saved.id, "no such item"]},
        {"query": "walrus importer", "relevant": "Walrus"},
        {"query": "DKIM record", "relevant_sessions": ["mail"]},
        {"query": "DKIM record", "relevant": ["queue-1"]},
        {"query": "no labels"},
    ]
    found = cli("eval", write_lines("mine.jsonl", lines), "--json").json
    assert found["questions"] == 4
    assert found["missed"] == ["DKIM record"]
    assert found["measures"]["hit@1"] == 0.75
    assert found["measures"]["recall@10"] == 0.625
    assert [problem["line"] for problem in found["problems"]] == [5]
    assert not (home / "state/ledger.db").exists()


def test_eval_refuses_a_file_with_no_question():
    Path("empty.jsonl").write_text("\n")
    done = cli("eval", "empty.jsonl")
    assert done.status == 1
    assert "holds no questions" in done.err
