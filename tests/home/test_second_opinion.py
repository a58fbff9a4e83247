"""The optional conflict model: it labels and reorders memories, and never hides or holds one."""

import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from afterword import Memory
from afterword.index import entailment

from rig import embedders
from support import Session, as_agent, by_hand, cli, eventually, files_holding, handed

OLD = "The CDN caches product images for 24 hours."
NEW = "Product image TTL at the CDN edge is a full week."
QUESTION = "How long does the CDN cache product images?"


@pytest.fixture(scope="session")
def classifier():
    return embedders.fetch(entailment.FITTED_TO, [entailment.CONFIG])


@pytest.fixture
def chosen(classifier, vectors, monkeypatch):
    monkeypatch.setenv("AFTERWORD_CONFLICT_MODEL", classifier)


@pytest.fixture
def broken(tmp_path, monkeypatch):
    (folder := tmp_path / "broken").mkdir()
    for name in ("model.onnx", "tokenizer.json"):
        (folder / name).write_text("cut short")
    monkeypatch.setenv("AFTERWORD_CONFLICT_MODEL", str(folder))


def saved(*texts, **options):
    with Memory() as memory:
        return [memory.remember(text, **options).id for text in texts]


def indexed(*texts, **options):
    ids = saved(*texts, **options)
    assert cli("index").status == 0
    return ids


def caveats(query=QUESTION):
    with Memory() as memory:
        return {hit.id: hit.caveat for hit in memory.search(query).hits}


def comparisons():
    """Index, and return how many times the classifier ran."""
    real = entailment.Judge.logits
    with patch.object(entailment.Judge, "logits", autospec=True, side_effect=real) as logits:
        cli("index")
    return logits.call_count


@pytest.mark.real
@pytest.mark.parametrize("embedder", ["Xenova/all-MiniLM-L6-v2", "off"])
def test_a_reworded_value_comes_first_once_it_is_indexed(chosen, embedder, monkeypatch):
    monkeypatch.setenv("AFTERWORD_EMBEDDER", embedder)
    old, new = saved(OLD, NEW)
    assert caveats() == {old: "", new: ""}
    cli("index")
    assert list(caveats().items()) == [(new, ""), (old, f"may be replaced by {new}")]


@pytest.mark.real
def test_two_things_with_different_values_do_not_conflict(chosen):
    staging, _, old, _ = indexed("Staging uses MySQL.", "Production uses Postgres.", OLD, NEW)
    assert caveats("Which database does staging use?")[staging] == ""
    assert caveats()[old]


@pytest.mark.real
def test_a_conflict_is_found_among_a_memorys_other_sentences(chosen):
    old, new = indexed(f"Mirela set up the account. {OLD}", f"{NEW} Invoices go to finance.")
    assert caveats()[old] == f"may be replaced by {new}"


@pytest.mark.real
def test_a_project_memory_is_compared_with_a_global_one(chosen):
    (old,) = saved(OLD, everywhere=True, valid_from="2020-01-01")
    (new,) = indexed(NEW)
    assert caveats()[old] == f"may be replaced by {new}"


@pytest.mark.real
def test_both_are_marked_when_neither_is_later(chosen):
    one, other = indexed(OLD, NEW, valid_from="2020-01-01")
    assert caveats() == {one: f"conflicts with {other}", other: f"conflicts with {one}"}


@pytest.mark.real
def test_a_prompt_gets_the_verdict_without_running_the_model(chosen):
    _, new = indexed(OLD, NEW)
    with patch.object(entailment.Judge, "logits", side_effect=AssertionError), Memory() as memory:
        assert f"may be replaced by {new}" in memory.recall(QUESTION).text
    assert f"may be replaced by {new}" in handed(QUESTION)


@pytest.mark.real
@pytest.mark.parametrize("task", [(), ("caching product images at the CDN",)])
def test_resume_shows_and_marks_both(chosen, task):
    (old,) = saved(OLD, kind="decision", valid_from="2020-01-01")
    (new,) = indexed(NEW, kind="decision")
    briefing = cli("resume", *task).out
    assert f"conflicts with {new}, and may be replaced by it" in briefing
    assert f"conflicts with {old}" in briefing


@pytest.mark.real
def test_a_verdict_against_a_verified_memory_holds_nothing_for_review(chosen):
    old = by_hand(OLD)
    with as_agent():
        (new,) = indexed(NEW)
    assert caveats() == {new: "", old: f"may be replaced by {new}"}


@pytest.mark.real
def test_a_verdict_ends_with_the_version_that_it_judged(chosen):
    old = by_hand(OLD)
    new = by_hand(NEW, "newer")
    cli("index")
    assert caveats()[old]
    with Memory() as memory:
        path = Path(next(each.path for each in memory.list() if each.id == new))
    path.write_text(path.read_text().replace(NEW, "Mirela uploads the product images to the CDN."))
    assert caveats()[old] == ""


@pytest.mark.real
def test_turning_the_model_off_drops_its_verdicts(chosen, monkeypatch):
    old, _ = indexed(OLD, NEW)
    assert caveats()[old]
    monkeypatch.delenv("AFTERWORD_CONFLICT_MODEL")
    assert caveats()[old] == ""


@pytest.mark.real
def test_only_new_memories_are_compared_and_each_with_only_a_few(chosen):
    indexed(*(f"The worker for queue {number} listens on port {8000 + number}." for number in range(20)))
    assert comparisons() == 0
    saved("The worker for the mail queue listens on port 9000.")
    assert 0 < comparisons() < 20


@pytest.mark.real
@pytest.mark.parametrize("harm", [lambda file: shutil.rmtree(file.parent), lambda file: file.write_text("{")])
def test_lost_verdicts_are_made_again(chosen, home, harm):
    old, _ = indexed(OLD, NEW)
    harm(*home.glob("cache/*/conflicts-*"))
    assert caveats()[old] == ""
    cli("index")
    assert caveats()[old]


@pytest.mark.real
def test_the_verdicts_hold_no_text(chosen, home):
    indexed(OLD, NEW)
    (file,) = home.glob("cache/*/conflicts-*")
    holding = {Path(each).name for each in files_holding("product images")}
    assert holding
    assert file.name not in holding


@pytest.mark.real
def test_the_background_job_judges_and_a_running_daemon_notices(chosen, daemon):
    _, new = saved(OLD, NEW)
    Session("first").fire("SessionStart")
    eventually(lambda: f"may be replaced by {new}" in handed(QUESTION))


def test_no_model_is_chosen_by_default(home):
    indexed(OLD, NEW)
    assert "conflict" not in " ".join(cli("status", "--json").json["warnings"])


@pytest.mark.parametrize("command", ["status", "doctor"])
def test_a_missing_model_is_reported(command, monkeypatch):
    monkeypatch.setenv("AFTERWORD_CONFLICT_MODEL", "acme/nli")
    saved(OLD)
    assert "acme/nli is not on this machine" in " ".join(cli(command, "--json").json["warnings"])


def test_doctor_names_a_broken_model(broken):
    problems = {check["name"]: check["problems"] for check in cli("doctor", "--json").json["checks"]}
    assert "the conflict model at" in problems["conflicts"][0]


def test_a_broken_model_is_a_warning_and_the_wording_still_counts(broken):
    old, new = saved("The export timeout is 30 seconds.", "The export timeout is 10 seconds.")
    assert "judged by wording alone" in " ".join(cli("index", "--json").json["warnings"])
    assert caveats("export timeout")[old] == f"may be replaced by {new}"
