"""Simulated users with known tastes, recorded in a real ledger."""

import json
import time
from math import exp, sqrt
from random import Random
from statistics import median

import pytest

from afterword import Memory
from afterword.core.records import Caller
from afterword.experiments import holdout
from afterword.home import ledger_writes
from afterword.ledger import recalls, uses
from afterword.ledger.recalls import Candidate, Recall
from afterword.ledger.sessions import Visit
from afterword.recall import variants
from afterword.recall.variants import RankingInput

from support import FACT, QUESTION, Session, cli, configure, injected, stop_daemon


def live(taste, count, seed, project="shop"):
    """Simulate a user who reads down each list, tires, and opens the first item that suits their taste."""
    chance = Random(seed)
    with Memory(project) as memory:
        memory.remember(FACT)
        call = memory._call
        settings, keys = call.home.settings, ledger_writes.keys(call, call.find_project())

        def work(database):
            for number in range(count):
                visit = Visit(
                    keys, Caller("agent", "mcp", "codex", f"{seed}-{number}"), time.time() - count + number
                )
                found = [_candidate(chance, f"m{seed}-{number}-{each}") for each in range(5)]
                found.sort(key=lambda each: -each.score)
                placed = variants.arrange(settings, RankingInput(found, None, None, visit.at), chance)
                shown = [_as_placed(found[each.place], each) for each in placed]
                recall = Recall(
                    f"r{seed}-{number}", "search", "delivered", shown, [each.memory_id for each in shown]
                )
                recalls.record(
                    database, visit, recall._replace(variant=settings.primary, rival=settings.interleave)
                )
                looked = (each for place, each in enumerate(shown, 1) if chance.random() < 1 / place)
                if opened := next((each for each in looked if chance.random() < taste(each)), None):
                    uses.opened(database, visit._replace(at=visit.at + 0.5), opened.memory_id)
            return True

        assert call.home.ledger.attempt(work)


def _candidate(chance, id):
    features = {"text": chance.random(), "vector": chance.random(), "memory": float(chance.random() < 0.4)}
    features["length"] = -chance.random()
    return Candidate(id, "text", 3 * features["text"] + features["vector"], 0.9, features, None)


def _as_placed(candidate, placed):
    boost = sum(placed.shares.values())
    return candidate._replace(score=candidate.score + boost, boost=boost, team=placed.team)


def likes_memories(candidate):
    return 0.05 + 0.1 * candidate.features["text"] + 0.7 * candidate.features["memory"]


def likes_what_ranks(candidate):
    return 1 / (1 + exp(5 - 1.5 * (candidate.score - candidate.boost)))


def likes_anything(candidate):
    return 0.4


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("taste", "winner"), [(likes_memories, "notes"), (likes_what_ranks, "none"), (likes_anything, None)]
)
def test_interleaving_picks_the_better_ranker(taste, winner):
    configure("variants.notes.weights.memory = 4")
    cli("experiment", "interleave", "notes")
    live(taste, 1500, 1)
    (duel,) = cli("experiment", "report", "--project", "shop", "--json").json["interleaved"]
    assert duel["winner"] == winner
    assert duel["wins"] + duel["losses"] > 100
    assert cli("experiment", "interleave", "--stop", "--json").json["interleave"] is None


@pytest.mark.parametrize(
    "config", ["# mine", "# mine\nvariants.own.idle = 0.5", "# mine\n[variants.own]\nidle = 0.5"]
)
@pytest.mark.heavy
def test_fit_learns_a_planted_preference_and_can_be_rolled_back(home, config):
    configure(config)
    live(likes_memories, 1200, 2)
    found = cli("experiment", "fit", "--json").json
    assert found["status"] == "gain"
    assert max(found["weights"], key=found["weights"].get) == "memory"
    assert (home / "config.toml").read_text() == config
    assert "fitted-1 is now the primary" in cli("experiment", "fit", "--promote").out
    live(likes_memories, 1200, 3, "afterwards")
    before, after = (
        cli("experiment", "report", "--project", name, "--json").json for name in ("shop", "afterwards")
    )
    assert after["variants"]["fitted-1"]["mrr"]["low"] > before["variants"]["none"]["mrr"]["high"]
    assert cli("experiment", "rollback", "--json").json["primary"] == "none"
    assert all(
        word in (home / "config.toml").read_text() for word in config.split()[:2] + config.split()[-1:]
    )


@pytest.mark.heavy
@pytest.mark.parametrize("taste", [likes_anything, likes_what_ranks])
def test_fit_declines_when_only_position_or_the_shipped_score_matters(taste, monkeypatch, tmp_path):
    for seed in range(20):
        monkeypatch.setenv("AFTERWORD_HOME", str(tmp_path / str(seed)))
        live(taste, 1000, seed)
        assert cli("experiment", "fit", "--promote", "--json").json["status"] == "no gain"


def test_fit_says_how_much_more_it_needs():
    live(likes_memories, 40, 4)
    found = cli("experiment", "fit", "--promote", "--json").json
    assert found["status"] == "too little evidence"
    assert 20 < found["more_needed"] < 60


def trial(seed, count, saving):
    """Simulate conversations of very unequal size. Return, by measure, values with and without memory."""
    chance, arms = Random(seed), {name: ([], []) for name in holdout.MEASURES}
    for _ in range(count):
        held_out = chance.random() < 0.2
        calls = round(chance.lognormvariate(3, 1) * (1 if held_out else 1 - saving))
        failed = sum(chance.random() < 0.08 for _ in range(calls))
        values = calls, failed, int(chance.random() < 0.1), round(calls * chance.lognormvariate(9, 0.7))
        for name, value in zip(holdout.MEASURES, values, strict=True):
            arms[name][held_out].append(value)
    return arms


def verdicts(arms, part=1):
    cut = ([arm[: int(len(arm) * part)] for arm in both] for both in arms.values())
    return [holdout.effect(*both, 0.2).verdict for both in cut]


@pytest.mark.heavy
def test_holdout_claims_no_effect_that_is_not_there_however_often_one_looks():
    runs, looks = 300, [part / 10 for part in range(1, 11)]
    trials = (trial(seed, 300, 0) for seed in range(runs))
    claims = sum(any({*verdicts(arms, part)} != {"undecided"} for part in looks) for arms in trials)
    assert claims / runs <= 0.05 + sqrt(0.05 * 0.95 / runs)


@pytest.mark.heavy
def test_holdout_finds_a_planted_effect_with_about_the_data_that_it_asked_for():
    early = [holdout.effect(*trial(seed, 100, 0.25)["tool_calls"], 0.2) for seed in range(11)]
    assert {each.verdict for each in early} == {"undecided"}
    asked = median(each.more_needed for each in early)
    found = [verdicts(trial(seed, 100 + asked, 0.25))[0] for seed in range(30)]
    assert found.count("fewer") >= 20
    assert "more" not in found
    assert [verdicts(trial(seed, 600, 0.5))[0] for seed in range(10)] == ["fewer"] * 10


@pytest.mark.heavy
def test_holdout_withholds_every_pack_of_some_conversations_and_compares_their_transcripts(memory, daemon):
    memory.remember(FACT, paths=["billing.py"])
    memory.remember("A thread pool for the renderer failed: it holds the GIL", kind="dead-end")
    memory.set_auto("checkpoint", on=False)
    assert cli("experiment", "holdout", "--share", "0.5", "--json").json["running"]
    held = 0
    for number in range(36):
        session = Session(f"conversation-{number}")
        start = session.fire("SessionStart")
        packs = [injected(start), session.ask(QUESTION)]
        packs.append(
            injected(session.fire("PreToolUse", tool_name="Edit", tool_input={"file_path": "billing.py"}))
        )
        is_held = "held out" in start["systemMessage"]
        assert [*map(bool, packs)] == [not is_held] * 3
        held += is_held
        session.add("user", "ok")
        warned = "A thread pool for the renderer was tried and failed, so I will stream it."
        session.add("assistant", "Let us use a thread pool for the renderer." if is_held else warned)
        for call in range(6 if is_held else 2):
            session.use("Bash", "error", failed=call > 2, command="make")
        message = {
            "id": "one",
            "content": "Done.",
            "usage": {"input_tokens": 900, "output_tokens": 100 + number % 2},
        }
        session.add("assistant", message=message).add("assistant", message=message).fire("SessionEnd")
    stop_daemon()
    found = cli("experiment", "holdout", "--stop", "--json").json
    assert found["running"] is False
    assert found["without"] == held
    assert found["with_memory"] == 36 - held
    assert {
        name: (round(each["difference"]["value"]), each["verdict"]) for name, each in found["effects"].items()
    } == {
        "tool_calls": (-4, "fewer"),
        "failed_commands": (-3, "fewer"),
        "dead_ends": (-1, "fewer"),
        "tokens": (0, "undecided"),
    }
    assert 1000 <= found["effects"]["tokens"]["without"] <= 1001
    assert memory.experiment_report().recalls == 36 - held
    assert "fewer with memory" in cli("experiment", "holdout").out


def test_a_conversation_under_way_is_not_drawn_into_a_holdout_or_left_in_one(memory):
    memory.remember(FACT)
    early, late = ([Session(f"{name}-{number}") for number in range(3)] for name in ("early", "late"))
    for session in early:
        session.fire("SessionStart")
    memory.holdout(0.5)
    assert all(session.ask(QUESTION) for session in early)
    assert any("held out" in session.fire("SessionStart").get("systemMessage", "") for session in late)
    memory.holdout(0)
    assert not any(each.held_out for each in memory.trace().sessions)


def test_no_events_are_no_evidence():
    assert holdout.effect([0] * 20, [0] * 20, 0.5).difference is None


def test_holdout_is_off_until_asked_for_and_says_how_much_it_needs():
    assert "No holdout has run" in cli("experiment", "holdout").out
    assert cli("experiment", "holdout", "--share", "0.9").status == 2
    found = json.loads(cli("experiment", "holdout", "--share", "0.2", "--json").out)
    assert {(each["difference"], each["more_needed"]) for each in found["effects"].values()} == {(None, 50)}
