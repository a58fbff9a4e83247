from pathlib import Path

import pytest

from afterword import AfterwordError, Memory

from scripted import completion
from support import by_hand, cli, texts

PROSE = "# Queues\n\nJobs run on Postgres, as Redis lost writes in March.\n"
CLAIM = {
    "kind": "decision",
    "text": "Jobs run on Postgres because Redis lost writes",
    "quote": "Jobs run on Postgres",
}


@pytest.fixture
def document(model):
    invented = {"kind": "fact", "text": "Jobs time out", "quote": "Jobs time out after an hour"}
    model.answers["distil"] = {"claims": [CLAIM, invented]}
    Path("Queue notes.md").write_text(PROSE)
    return "Queue notes.md"


def distil(*arguments):
    return cli("learn", "distil", *arguments, "--json").json


def test_claims_wait_on_a_branch_until_a_person_merges_it(document, memory):
    found = distil(document)
    assert found["branch"] == "distil-queue-notes"
    assert [each["text"] for each in found["dropped"]] == ["Jobs time out"]
    assert memory.search("Postgres").hits == []
    with pytest.raises(AfterwordError, match="only a person"):
        memory.merge(found["branch"])
    memory.merge(found["branch"], yes=True)
    kept = memory.show(found["stored"][0])
    assert kept.kind == "decision"
    assert kept.author == "scripted"
    assert kept.fields["quote"] == CLAIM["quote"]
    assert texts(memory.search("Postgres")) == [CLAIM["text"]]


@pytest.mark.heavy
@pytest.mark.parametrize("refuses", [False, True])
def test_a_replayed_run_makes_no_call_and_gives_the_same_the_third_time_too(document, model, refuses):
    model.answers |= {"distil": completion(refusal="No.")} if refuses else {}
    first = distil(document)
    assert first["calls"] == 1
    assert bool(first["stored"]) == (not refuses)
    for flags in ([], ["--mode", "replay-only"], []):
        assert distil(document, *flags) == first | {"calls": 0, "replayed": 1}
        cli("branch", "distil-queue-notes", "--delete", "--yes")
    assert len(model.requests) == 1
    assert distil(document, "--mode", "live")["calls"] == 1


def test_any_other_input_is_another_question(document, model):
    distil(document)
    Path("other.md").write_text(PROSE)
    Path(document).write_text(PROSE.replace("# Queues", "# Old queues"))
    assert [
        "no recording" in distil(name, "--mode", "replay-only")["error"] for name in (document, "other.md")
    ] == [True] * 2
    assert len(model.requests) == 1


def test_a_file_of_recordings_serves_another_home_with_no_model(document, model, monkeypatch, tmp_path):
    distil(document)
    cli("learn", "recordings", "decisions.jsonl")
    monkeypatch.setenv("AFTERWORD_HOME", str(tmp_path / "other"))
    monkeypatch.delenv("AFTERWORD_MODEL_URL"), monkeypatch.delenv("AFTERWORD_MODEL")
    assert "no language model is configured" in distil(document)["error"]
    assert len(distil(document, "--replay", "decisions.jsonl")["stored"]) == len(model.requests) == 1
    Path("bad.jsonl").write_text('{"key": 1}\n')
    assert "bad.jsonl, line 1" in distil(document, "--replay", "bad.jsonl")["error"]


def test_a_long_document_is_sent_in_parts_without_its_secrets(document, model):
    Path(document).write_text(
        f"{PROSE}\n<private>the zebra plan</private>\n\n" + "More prose here.\n\n" * 900
    )
    distil(document)
    parts = model.asked("distil")
    assert len(parts) == 3
    assert parts[1]["under_heading"] == "# Queues"
    assert "zebra" not in str(parts)
    assert "".join(each["text"] for each in parts).count("More prose here.") == 900


def test_a_dream_without_a_model_does_the_duplicates_on_a_branch(memory):
    old, new = (memory.remember(text).id for text in ("Deploys stop on Fridays.", "deploys stop on fridays"))
    assert cli("learn", "dream", "--json").json["stored"] == [new]
    assert memory.show(old).state == "live"
    assert memory.at("dream").show(old).state == "superseded"
    assert "still waiting" in memory.dream().warnings[0]


PAIRS = {
    "duplicate": ("Invoices are rendered nightly by cron", "Cron renders the invoices nightly"),
    "replaces": ("Thumbnails get cached inside memcached", "We moved cached thumbnails out of memcached"),
    "conflict": ("Refund emails always reach customers", "Customers sometimes miss refund emails"),
    "related": ("Tax tables load from Avalara", "Avalara throttles requests for tax tables"),
    "unrelated": ("Warehouse scanners need firmware", "Paint the warehouse scanners blue"),
}


@pytest.mark.heavy
def test_a_dream_with_a_model_proposes_within_one_project_and_deletes_nothing(model, memory):
    ids = {name: [memory.remember(text).id for text in pair] for name, pair in PAIRS.items()}
    ruled = by_hand("Backups are stored in Oslo vaults")
    rival = memory.remember("Oslo vaults gave backups up", kind="decision").id
    with Memory("other") as other:
        other.remember("Cron renders zebra invoices nightly")
    relations = {newer: name for name, (_, newer) in PAIRS.items()}
    model.answers["relate"] = lambda message: {
        "relation": relations.get(message["newer"]["text"], "replaces")
    }
    before = memory.list()
    assert cli("learn", "dream", "--json").json["calls"] == 6
    dream = memory.at("dream")
    assert memory.list() == before
    assert len(dream.list()) == len(before)
    assert "zebra" not in str(model.requests)
    assert {each.id for each in dream.list() if each.state != "live"} == {
        ids["duplicate"][0],
        ids["replaces"][0],
    }
    assert {each.id for each in dream.list() if "conflict" in each.tags} == {*ids["conflict"], ruled, rival}
    assert [dream.show(ids[name][1]).links for name in ("related", "unrelated")] == [(ids["related"][0],), ()]
    assert len(memory.merge("dream", yes=True).changes) == 7
    assert memory.show(ruled).trust == "verified"


@pytest.mark.heavy
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_document_and_its_recordings_replay_as_windows_saves_them(document, model, memory, encoding):
    Path(document).write_text(f"{PROSE}\nAsk Zoë.\n", "utf-8")
    stored = memory.distil_document(document).stored
    memory.export_recordings("recordings.jsonl")
    for path in map(Path, (document, "recordings.jsonl")):
        path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    again = memory.distil_document(document, replay="recordings.jsonl")
    assert len(stored) == 1
    assert again.stored == stored
    assert again.replayed == 1
    assert len(model.requests) == 1


def test_a_file_of_recordings_that_cannot_be_read_is_named(memory):
    Path("folder").mkdir()
    Path("cut.jsonl").write_text('\n{"key": "k", "seam": "summary", "answer": null}\n{"key": "k2", "se')
    for name, start in (("folder", "folder: "), ("cut.jsonl", "cut.jsonl, line 3: "), ("none", "none: ")):
        with pytest.raises(AfterwordError, match=f"^{start}"):
            memory.summarize(replay=name)
