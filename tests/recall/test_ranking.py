import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from afterword import Memory
from afterword.recall import dates

from support import FACT, QUESTION, cli, eventually, handed, import_events, texts

NOW = datetime(2026, 6, 17, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("words", "first", "last"),
    [
        ("yesterday", "2026-06-16", "2026-06-16"),
        ("last week", "2026-06-08", "2026-06-14"),
        ("on Monday", "2026-06-15", "2026-06-15"),
        ("last month", "2026-05-01", "2026-05-31"),
        ("in March", "2026-03-01", "2026-03-31"),
        ("on 3rd May, 2023", "2023-05-03", "2023-05-03"),
        ("three days ago", "2026-06-14", "2026-06-14"),
        ("in 2024", "2024-01-01", "2024-12-31"),
    ],
)
def test_a_date_in_a_query_is_understood(words, first, last):
    start, end = dates.period(f"what broke {words}?", NOW).spans[-1]
    assert (f"{start:%F}", f"{end - timedelta(seconds=1):%F}") == (first, last)


@pytest.mark.parametrize("words", ["you may retry", "port 2024", "march the troops"])
def test_other_words_are_no_date(words):
    assert dates.period(words, NOW) is None


@pytest.mark.parametrize(
    ("query", "best", "feature"),
    [
        ("which outage was there in March?", "march", "date_named"),
        ("which outage did Priya report?", "priya", "speaker_named"),
        ("outage in queue_worker.py", "exact", "identifier"),
    ],
)
def test_a_feature_decides_among_equals_and_its_share_is_explained(
    either_ranker, memory, query, best, feature
):
    import_events(
        memory,
        [
            {"id": "march", "text": "An outage of the mailer", "at": "2026-03-10"},
            {"id": "priya", "text": "An outage of the cache", "speaker": "Priya", "at": "2026-07-10"},
            {"id": "exact", "text": "An outage in queue_worker.py", "at": "2026-08-10"},
            {"id": "parts", "text": "An outage in py worker queue", "at": "2026-09-10"},
        ],
    )
    hit = memory.search(query, explain=True).hits[0]
    assert hit.source_id == best
    assert hit.features[feature] > 0
    assert sum(hit.features.values()) == pytest.approx(hit.score, abs=0.02)
    assert f"{feature} +" in cli("search", query, "--explain").out


def test_a_question_is_packed_with_its_reply(either_ranker, memory):
    turns = [
        ("user", "Should we shard the leaderboard by region?"),
        ("assistant", "We tried. It was far too slow."),
    ]
    import_events(memory, [{"speaker": who, "text": text, "session": "s"} for who, text in turns])
    assert "far too slow" in memory.recall("let's shard the leaderboard by region").text


def test_the_ledger_says_why_text_was_withheld(memory, home):
    import_events(
        memory, [{"text": "Restart the server after that"}, {"text": FACT}, {"text": f"{FACT} daily"}]
    )
    memory.forget(memory.search("daily").hits[0].id)

    def reasons(prompt, **options):
        id = memory.recall(prompt, **options).recall_id
        return {each.withheld for each in memory.observations(recall_id=id).observations}

    assert reasons("restart it") == {"chore"}
    assert reasons("does the video transcoder on that server drop subtitles?") == {"weak"}
    assert reasons(QUESTION, budget=5) == {"budget", "forgotten"}


def test_the_noise_floor_holds_no_text_and_is_renewed_as_the_store_grows(vectors, memory, home):
    def calibrations():
        memory.search("widget")
        (path,) = (home / "cache").glob("p*/calibrations-1.json")
        assert "widget" not in path.read_text()
        return [each["passages"] for each in json.loads(path.read_text())]

    for added, expected in ((range(8), [8]), (range(8, 9), [8]), (range(9, 12), [8, 12])):
        import_events(memory, [{"text": f"widget number {number}"} for number in added])
        assert calibrations() == expected
    assert memory.status().calibrated


@pytest.mark.heavy
def test_another_embedder_takes_over_in_the_background_while_search_goes_on(
    vectors, models, daemon, monkeypatch, home, tmp_path
):
    with Memory() as memory:
        import_events(memory, [{"text": FACT}, *({"text": f"widget number {n}"} for n in range(150))])
        assert memory.index().embedded == 151
    (snapshot,) = models.glob("models--Xenova--all-MiniLM-L6-v2/snapshots/*")
    monkeypatch.setenv("AFTERWORD_EMBEDDER", str(shutil.copytree(snapshot, tmp_path / "model")))
    with monkeypatch.context() as still:
        still.setenv("AFTERWORD_DAEMON", "off")
        hit = cli("search", QUESTION, "--explain", "--json").json["hits"][0]
        assert hit["text"] == FACT
        assert "vector" not in hit["features"]
        assert FACT in handed(QUESTION)
        assert "for 0 of 151" in cli("status").out
    with Memory() as memory:
        assert texts(memory.search(QUESTION))[0] == FACT
        eventually(lambda: memory.status().embedded == 151)
        assert "vector" in memory.search(QUESTION, explain=True).hits[0].features
    assert len(list((home / "cache").glob("p*/*/*/vectors/*"))) == 2
