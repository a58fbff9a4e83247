"""A clock that is set wrong by days, and then right again."""

from pathlib import Path

import pytest

from afterword.learn import model_jobs

from scripted import Raw
from support import Session, cli, later

pytestmark = pytest.mark.heavy
GOOD = {"summary": "The invoice export was repaired."}


@pytest.fixture(autouse=True)
def ended(model, session):
    session.say("Repair the invoice export", "Done.").fire("SessionEnd")


def work(memory):
    model_jobs.work(memory._call.home)
    return {job.kind: job.status for job in memory.jobs()}["summary"]


@pytest.mark.parametrize("hours", [20, 72, -72])
@pytest.mark.parametrize("fault", [Raw(503), Raw(429, headers={"Retry-After": "900"}), Raw(400)])
def test_a_wait_that_began_at_the_wrong_time_stalls_no_job(model, memory, fault, hours):
    model.answers["summary"] = fault
    with later(hours=hours):
        assert work(memory) == "queued"
        model.answers["summary"] = GOOD
        assert work(memory) == "queued"
    assert work(memory) == "done"


def test_a_cap_that_was_reached_on_the_wrong_day_leaves_today_its_tokens(model, memory, monkeypatch):
    monkeypatch.setenv("AFTERWORD_MODEL_TOKENS", "5000")
    costly = '{"choices": [], "usage": {"prompt_tokens": 5000}}'
    model.answers["summary"] = Raw(200, costly)
    with later(days=3):
        cli("learn", "summarize")
        assert "tokens are spent" in cli("learn", "summarize").err
    model.answers["summary"] = GOOD
    assert work(memory) == "done"
    assert 0 < memory.meter().tokens < 5000


def test_a_skill_that_was_installed_in_the_future_is_still_judged(model, memory):
    (Path.home() / ".claude").mkdir(exist_ok=True)
    Path("ship.md").write_text("---\ndescription: For releases\n---\nRun `make dist`.\n")
    memory.add_skill("ship.md", yes=True)
    with later(days=3):
        memory.install_skill("ship", installed=False)
        memory.install_skill("ship")
    model.answers["judge"] = {"verdict": "success"}
    (session := Session("next")).fire("SessionStart")
    session.add("user", "Ship it").use("Skill", skill="ship").say("That worked").fire("SessionEnd")
    memory.run_jobs()
    assert len(model.asked("judge")) == 1
