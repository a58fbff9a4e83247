from pathlib import Path

import pytest

from support import Session, cli

pytestmark = pytest.mark.real


def test_each_judged_use_of_a_shared_skill_is_pooled_once(team, model, repository, tmp_path):
    cli("team", "join", team.url, "--token", team.token("cy"), "--yes")
    cli("team", "share", "--name", "shop", "--yes")
    ada, bob = team.member("ada"), team.member("bob", "reviewer")
    (Path.home() / ".claude").mkdir()
    (file := tmp_path / "cut-release.md").write_text(
        "---\ndescription: For releases\n---\nRun `make dist`.\n"
    )
    ada.add_skill(file, yes=True)
    ada.sync_team()
    bob.approve_for_team(bob.team_review()[0].version, yes=True)
    cli("team", "sync")
    model.answers["propose"] = {"edits": []}
    for number, verdict in enumerate(["success", "unclear", "failure", "success"]):
        model.answers["judge"] = {"verdict": verdict, "reason": "The zorquiblex was unsigned."}
        (session := Session(f"s{number}")).fire("SessionStart")
        session.add("user", f"Ship release {number}").use("Skill", skill="cut-release").say("I see")
        for _ in range(2):
            session.fire("SessionEnd")
            assert cli("learn", "run").status == 0
            assert cli("team", "sync").status == 0
    assert len(model.asked("judge")) == 4
    assert [(each.successes, each.failures) for each in bob.team_review()] == [(2, 1)]
    assert team.holds("make dist") is True
    assert team.holds("zorquiblex") is False
