import json
import re

import pytest

from afterword import Memory
from afterword.experiments.variant_scores import jaccard, kendall_tau

from support import FACT, QUESTION, Session, as_agent, cli, configure, later

QUERY = "export job timeout"


@pytest.fixture
def ranked(memory):
    for place in ("Oslo", "Lima", "Pune"):
        memory.remember(f"Notes from {place} on the export job and its timeout", kind="doc")
    return ids(memory.search(QUERY))


def ids(results):
    return [hit.id for hit in results.hits]


def search(query=QUERY, k=10):
    with Memory() as memory:
        return memory.search(query, k, explain=True)


def test_shadows_really_rank_again_and_the_control_does_not(memory, ranked):
    memory.show(ranked[-1])
    with later(hours=2):
        assert ids(memory.search(QUERY)) == ranked
        memory.show(ranked[-1])
        report = memory.experiment_report(k=1)
    assert report.recalls == 2
    assert report.outcomes == 2
    scores = {name: (each.hits, each.mrr.value) for name, each in report.variants.items()}
    assert scores == {"none": (0, 0.3333)} | dict.fromkeys(
        ("compressed-0.2", "compressed-0.5", "wall-clock"), (1, 0.6667)
    )
    assert all(
        each.hit_at_k.low < each.hit_at_k.high and each.gain.low < 0 for each in report.variants.values()
    )
    (pair, *_) = memory.compare_variants(k=1).pairs
    assert pair.recalls == 2
    assert pair.jaccard_at_k == 0.5
    assert pair.kendall_tau == 0.3333
    assert all("wall-clock" in cli("experiment", name).out for name in ("report", "compare"))


def test_jaccard_and_kendall_tau_give_the_known_values():
    assert jaccard([1, 2, 3, 4], [2, 3, 1, 4], 2) == 1 / 3
    assert kendall_tau([1, 2, 3], [3, 2, 1]) == -1


def test_an_outcome_is_later_in_the_same_conversation_and_within_the_window(memory, monkeypatch):
    id = memory.remember(FACT).id
    memory.show(id)
    memory.search(QUESTION)
    with as_agent():
        cli("show", id)
    assert memory.experiment_report().outcomes == 0
    with later(minutes=20):
        memory.show(id)
    assert memory.experiment_report().outcomes == 1
    monkeypatch.setenv("AFTERWORD_OUTCOME_MINUTES", "10")
    assert cli("experiment", "report", "--json").json["outcomes"] == 0


def test_idle_time_counts_for_less_when_it_is_compressed(memory, ranked, monkeypatch):
    memory.show(ranked[-1])
    boosts = []
    with later(days=3):
        for name in ("compressed-0.2", "compressed-0.5", "wall-clock"):
            monkeypatch.setenv("AFTERWORD_PRIMARY", name)
            (hit,) = search(k=1).hits
            boosts.append(hit.features["activation"])
            assert hit.id == ranked[-1]
            assert hit.features["storage"] == 0.277
    assert boosts == pytest.approx([0.140, 0.092, 0.067], abs=0.002)  # 0.6 ln(1 + (72 gamma)^-0.5)


def test_activation_spreads_from_what_this_session_has_used(memory, ranked, monkeypatch):
    companion = memory.remember(FACT).id
    memory.show(companion), memory.show(ranked[-1])
    monkeypatch.setenv("AFTERWORD_PRIMARY", "wall-clock")
    with later(hours=5):
        assert "spreading" not in search().hits[0].features
        memory.show(companion)
        assert search().hits[0].features["spreading"] == 0.2


@pytest.mark.heavy
def test_a_thousand_injections_leave_a_rank_unchanged(ranked, monkeypatch):
    monkeypatch.setenv("AFTERWORD_PRIMARY", "compressed-0.2")
    before = [(hit.id, hit.score) for hit in search().hits]
    with Memory() as memory:
        place = memory._look(ranked[-1]).text.split()[2]
        prompt = f"what do the notes from {place} say on the export job?"
        assert {memory.recall(prompt).items[0].id for _ in range(1000)} == {ranked[-1]}
        assert [(hit.id, hit.score) for hit in search().hits] == before
        assert {pair.kendall_tau for pair in memory.compare_variants().pairs} == {1}
        memory.show(ranked[-1])
    assert ids(search())[0] == ranked[-1]


def test_a_variant_of_ones_own_can_be_the_primary_and_be_rolled_back(memory, home):
    long = memory.remember(
        "The export job has a timeout, which was chosen one long afternoon by the whole team"
    ).id
    short = memory.remember("The export job has a timeout").id
    configure("# mine\nshadows = []\n[variants.wordy]\nweights = { length = 9 }\n")
    assert ids(search()) == [short, long]
    assert cli("experiment", "promote", "wordy", "--json").json == {
        "primary": "wordy",
        "shadows": ["none"],
        "interleave": None,
    }
    assert ids(search(k=1)) == [long]
    with as_agent():
        assert "only a person" in cli("experiment", "rollback").err
    cli("experiment", "rollback")
    assert ids(search()) == [short, long]
    assert "# mine" in (home / "config.toml").read_text()


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('primary = "nope"', "no variant 'nope'"),
        ('primary = "a"\nvariants.a.weights.size = 1', "'size', which is no feature"),
    ],
)
def test_a_wrong_variant_is_named_and_fails_no_recall(ranked, config, cause):
    configure(config)
    assert ids(found := search()) == ranked
    assert cause in found.warnings[0]
    assert cause in cli("experiment", "report").err
    assert cause in cli("doctor").out


def test_a_variant_ranks_though_the_ledger_is_damaged(ranked, memory, home, monkeypatch):
    memory.close()
    monkeypatch.setenv("AFTERWORD_PRIMARY", "wall-clock")
    (home / "state/ledger.db").write_text("rubbish" * 1000)
    assert ids(search()) == ranked


CANARIES = ("zebrafish", "billing", "shop", "quokka", "kangaroo", "wombat")


@pytest.fixture
def busy(monkeypatch, repository):
    configure(
        'telemetry = "full"\nprimary = "kangaroo"\ninterleave = "wall-clock"\n'
        "variants.kangaroo.weights.memory = 1"
    )
    id = cli("remember", FACT, "--title", "zebrafish", "--json").json["id"]
    session = Session("quokka")
    session.ask(QUESTION)
    session.say(QUESTION, id).fire()
    monkeypatch.setenv("USER", "wombat")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("afterword.cli.options.at_terminal", lambda: True)
        recall = cli("search", "zebrafish billing", "--json").json["recall_id"]
        cli("remember", "Built on that", "--recall-id", recall, "--cite", id)
    return id


@pytest.mark.parametrize(
    "flags", [["--tier", "anonymous"], ["--rollup"], ["--tier", "anonymous", "--preview"]]
)
def test_no_text_path_id_title_or_name_is_in_an_anonymous_export(busy, flags, tmp_path):
    full, anonymous = cli("experiment", "export").out, cli("experiment", "export", *flags).out
    assert all(word in full for word in (busy, "zebrafish", "quokka", "kangaroo", "wombat"))
    assert not [word for word in (*CANARIES, str(tmp_path), "2026-") if word in anonymous]
    assert not re.findall(r"\b[merp](?=[a-z]*\d)[0-9a-z]{12}\b", anonymous)
    assert '"cited": 1' in anonymous


def test_an_export_is_json_lines_and_a_preview_writes_nothing(busy, tmp_path):
    path = tmp_path / "out.jsonl"
    assert "2 recall records" in cli("experiment", "export", path, "--preview").out
    assert not path.exists()
    cli("experiment", "export", "--output", path)
    records = [json.loads(line) for line in path.read_text().splitlines()]
    assert [each["kind"] for each in records] == ["manifest", *["session"] * 2, *["recall"] * 2, *["day"] * 2]
    assert records[3]["candidates"][0]["ranks"]["wall-clock"] == 1
    assert "never overwritten" in cli("experiment", "export", path).err
