"""A clock that is set wrong by days, and then right again."""

from pathlib import Path

import pytest

from support import FACT, Session, later


@pytest.mark.heavy
@pytest.mark.parametrize("switch", ["import", "dream"])
def test_a_start_in_the_future_holds_up_no_job(memory, monkeypatch, switch):
    launched = []
    monkeypatch.setattr("afterword.home.background.start", lambda call, job, subject: launched.append(job))
    (folder := Path.home() / "logos/memories").mkdir(parents=True)
    (folder / "fact.md").write_text("- First widget <!-- logos project=shop -->\n")
    memory.remember(FACT)
    memory.import_from("logos")
    memory.set_auto(switch, on=True)
    with later(days=3):
        Session("wrong").fire("SessionStart")
    for name in ("right", "soon after"):
        Session(name).fire("SessionStart")
    assert launched.count(switch) == 2
