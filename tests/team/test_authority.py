"""What comes from a hub reaches only what was shared, and no role undoes the ruling of a higher one."""

from pathlib import Path

import pytest
from members import SECRET, holding, post, sync

from afterword import AfterwordError, Memory
from afterword.core.team import Change, Push
from afterword.core.values import value_of

from rig.postgres import hub
from support import FACT, Session, as_agent, cli, files_holding, import_events

pytestmark = pytest.mark.real
RULE = "Every migration is reversible"
RULINGS = {
    "erase a text": lambda member, id: member.erase(text=SECRET, yes=True),
    "erase": lambda member, id: member.erase(id, yes=True),
    "reject": lambda member, id: member.reject(id, yes=True),
    "forget": lambda member, id: member.forget(id),
    "retract": lambda member, id: member.retract(id),
    "edit": lambda member, id: member.edit(id, "Nothing is known about that safe"),
    "supersede": lambda member, id: member.remember("Nothing is known about that safe", supersedes=id),
}


def found(member):
    return sorted(hit.text for hit in member.search("zorquiblex").hits)


def keep_to_oneself(member, when):
    texts = f"{when} note. {SECRET}", f"{when} turn. {SECRET}"
    member.remember(texts[0], tags=["private"])
    import_events(member, [{"text": texts[1], "session": when}])
    return texts


@pytest.mark.parametrize("ruling", RULINGS)
def test_a_ruling_takes_the_shared_memory_and_no_private_one_or_turn_then_or_later(ruling, team):
    ada, bob = team.member("ada", "admin"), team.member("bob")
    id = bob.remember(SECRET).id
    earlier = keep_to_oneself(bob, "Earlier")
    sync(bob, ada)
    assert SECRET in found(bob)
    RULINGS[ruling](ada, id)
    sync(ada, bob)
    later = keep_to_oneself(bob, "Later")
    sync(bob)
    assert found(bob) == sorted((*earlier, *later))


def test_ones_own_correction_still_holds_after_a_teammates_edit(team):
    ada, bob = team.member("ada"), team.member("bob")
    import_events(bob, [{"text": SECRET, "session": "s1"}])
    new = bob.remember("The safe is gone", supersedes=bob.remember(SECRET).id).id
    sync(bob, ada)
    ada.edit(new, pin=True)
    sync(ada, bob)
    assert bob.show(new).pinned
    assert found(bob) == []


def test_ones_own_rejection_reaches_private_turns_though_a_teammate_rejected_the_same(team):
    ada, bob = team.member("ada"), team.member("bob")
    import_events(bob, [{"text": SECRET, "session": "s1"}])
    ada.reject(text=SECRET, yes=True)
    sync(ada, bob)
    assert found(bob) == [SECRET]
    bob.reject(text=SECRET, yes=True)
    assert found(bob) == []


def test_a_rejected_text_is_withheld_from_a_longer_shared_memory_for_its_author_too(team):
    members = ada, bob, cy = [team.member(name) for name in ("ada", "bob", "cy")]
    bob.remember(text := f"Mind this. {SECRET}")
    sync(bob, ada, cy)
    assert [found(each) for each in members] == [[text]] * 3
    ada.reject(text=SECRET, yes=True)
    sync(*members)
    assert [found(each) for each in members] == [[]] * 3


def test_erasing_a_branchs_name_takes_none_of_a_teammates_turns(team, home, monkeypatch):
    monkeypatch.setenv("AFTERWORD_PROJECT", "shop")
    ada, bob = team.member("ada"), team.member("bob", home=home, sessions=True)
    Session("first").add("user", SECRET, gitBranch=(name := "feature/rework-the-checkout-flow")).fire()
    assert bob.search("zorquiblex").hits[0].branch == name
    ada.erase(text=name, yes=True)
    assert sync(bob, ada, bob) == []
    assert found(bob) == [SECRET]


def test_an_erased_text_goes_from_the_turns_that_were_sent_and_the_rest_stay_here(team):
    ada, bob = team.member("ada"), team.member("bob", sessions=True)
    import_events(bob, [{"text": f"Sent. {SECRET}", "session": "s1"}])
    bob.sync_team()
    import_events(bob, [{"text": f"Unsent. {SECRET}", "session": "s1"}])
    ada.erase(text=SECRET, yes=True)
    sync(ada, bob)
    assert found(bob) == [f"Unsent. {SECRET}"]
    assert team.holds("zorquiblex") is False


def test_a_private_memory_outlives_the_shared_one_that_is_its_source(team):
    ada, bob = team.member("ada"), team.member("bob")
    id = bob.remember(SECRET).id
    own = bob.remember(FACT, sources=[id], tags=["private"]).id
    sync(bob, ada)
    ada.erase(id, yes=True)
    sync(ada, bob)
    assert holding(bob) == {own: FACT}


@pytest.mark.parametrize("how", ["erase", "erase a text"])
@pytest.mark.parametrize("addition", ["And a quokka", "<private>quokka</private>"])
def test_words_that_were_never_sent_outlive_the_erasure_of_their_memory(addition, how, team):
    ada, bob = team.member("ada"), team.member("bob")
    path = Path((receipt := bob.remember(SECRET)).path)
    sync(bob, ada)
    path.write_text(f"{path.read_text()}{addition}\n")
    if "private" in addition:
        sync(bob, ada)
    RULINGS[how](ada, receipt.id)
    sync(ada, bob, bob, ada)
    assert addition in path.read_text()
    assert list(holding(bob)) == [receipt.id]
    assert [check for check in bob.doctor().checks if check.problems] == []
    assert team.holds("zorquiblex") is False
    assert files_holding("zorquiblex", team.folder / "ada") == []


def test_a_teammates_memory_replaces_a_private_one_only_after_review(team):
    ada, bob = team.member("ada"), team.member("bob")
    id = bob.remember(FACT).id
    sync(bob, ada)
    bob.remember(FACT, tags=["private"])
    bob.edit(id, SECRET)
    new = ada.remember("The worker has no limit", supersedes=id).id
    sync(ada, bob)
    assert found(bob) == [SECRET]
    assert [each.id for each in bob.review()] == [new]


@pytest.mark.parametrize(("answer", "status"), [("approve", "stored"), ("decline", "refused")])
def test_a_teammates_lift_of_ones_own_tombstone_waits_in_review(answer, status, team):
    ada, bob = team.member("ada"), team.member("bob")
    bob.erase(text=SECRET, yes=True)
    sync(bob, ada)
    ada.lift(text=SECRET, yes=True)
    sync(ada, bob)
    assert bob.remember(SECRET, tags=["private"]).status == "refused"
    (waiting,) = bob.review()
    assert (waiting.action, waiting.by) == ("lift", "ada")
    getattr(bob, answer)(waiting.id, yes=True)
    assert sync(bob) == []
    assert bob.review() == []
    assert bob.remember(SECRET, tags=["private"]).status == status


def test_a_writers_short_word_stays_on_their_machine_though_some_letters_count_twice(team):
    ada, bob = team.member("ada"), team.member("bob")
    ada.erase(text="implementation", yes=True)
    assert "only a reviewer" in sync(ada)[0]
    assert sync(ada) == []
    bob.remember("The implementation is slow")
    assert bob.sync_team().sent == 1


def pushed(team, role, **fields):
    """Send one change as a program would that makes no checks of its own, and return the HTTP status."""
    sent = Push("shop", [Change(replica="raw", **fields).sealed()])
    return post(team, "/v1/push", team.token(f"raw-{role}", role), sent).status_code


@pytest.mark.parametrize(("text", "status"), [("implementation", 403), ("implementation is", 200)])
def test_the_hub_counts_the_letters_of_a_writers_text(text, status, team):
    bob = team.member("bob")
    bob.remember("The implementation is slow")
    bob.sync_team()
    count, digest = value_of(text, "salt")
    assert pushed(team, "writer", op="erase", salt="salt", digest=digest, count=count) == status
    assert team.holds("implementation") is (status == 403)


@pytest.mark.parametrize(("lower", "higher"), [("writer", "reviewer"), ("reviewer", "admin")])
@pytest.mark.parametrize("op", ["erase", "reject"])
def test_a_tombstone_is_lifted_only_by_its_role_or_a_higher_one(op, lower, higher, team):
    ada, bob = team.member("ada", higher), team.member("bob", lower)
    getattr(ada, op)(text=SECRET, yes=True)
    sync(ada, bob)
    with pytest.raises(AfterwordError, match=f"with the role {higher}"):
        bob.lift(text=SECRET, yes=True)
    log = post(team, "/v1/pull", team.token("cy"), {"project": "shop"}).json()["entries"]
    laid = tuple(change["hash"] for _, change, *_ in log)
    assert pushed(team, lower, op="lift", parents=laid) == 403
    assert pushed(team, higher, op="lift", parents=laid) == 200


def test_a_ruling_keeps_the_role_with_which_it_was_made(team):
    ada, bob = team.member("ada", "reviewer"), team.member("bob")
    ada.erase(text=SECRET, yes=True)
    ada.sync_team()
    team.token("ada", "writer")
    bob.sync_team()
    with pytest.raises(AfterwordError, match="with the role reviewer"):
        bob.lift(text=SECRET, yes=True)
    team.token("bob", "reviewer")
    bob.sync_team()
    assert bob.lift(text=SECRET, yes=True).status == "lifted"


@pytest.mark.parametrize("writer_joins", ["before", "after"])
def test_a_writer_cannot_bar_again_what_a_reviewer_lifted(writer_joins, team):
    ada, bob = team.member("ada", "reviewer"), team.member("bob")
    ada.reject(text=SECRET, yes=True)
    sync(ada, *[bob] * (writer_joins == "before"))
    ada.lift(text=SECRET, yes=True)
    id = ada.remember(SECRET).id
    sync(ada, bob)
    bob.erase(text=SECRET, yes=True)
    assert "allowed again" in sync(bob, ada)[0]
    assert holding(ada) == {id: SECRET}


@pytest.mark.parametrize("role", ["reviewer", "writer"])
@pytest.mark.parametrize("ruling", ["forget", "retract"])
def test_a_writer_brings_back_what_a_reviewer_ended_only_through_review(ruling, role, team):
    ada, bob = team.member("ada", role), team.member("bob")
    id = bob.remember(SECRET).id
    sync(bob, ada)
    RULINGS[ruling](ada, id)
    sync(ada, bob)
    bob.undo(bob.log(id)[0].entry, yes=True)
    sync(bob, ada)
    assert found(ada) == ([] if role == "reviewer" else [SECRET])
    for each in ada.review():
        ada.approve(each.id, yes=True)
    assert found(ada) == [SECRET]


@pytest.mark.parametrize("how", ["withdraw", "erase", "reject", "approve its forgetting"])
def test_a_reviewer_cannot_take_back_a_rule_that_an_admin_approved(how, team):
    ada, bob, cy = team.member("ada", "admin"), team.member("bob", "reviewer"), team.member("cy")
    id = cy.remember(RULE, kind="rule").id
    cy.sync_team()
    ada.approve_for_team(version := ada.team_review()[0].version, yes=True)
    sync(bob, cy)
    if how in ("erase", "reject"):
        getattr(bob, how)(id, yes=True)
        assert "only an admin" in sync(bob)[0]
    elif how == "withdraw":
        with pytest.raises(AfterwordError, match="only an admin"):
            bob.withdraw_from_team(version, yes=True)
    else:
        cy.forget(id)
        cy.sync_team()
        with pytest.raises(AfterwordError, match="only an admin"):
            bob.approve(bob.review()[0].id, yes=True)
    sync(ada)
    assert [each.text for each in ada.rules()] == [RULE]


@pytest.mark.parametrize(("answer", "rules"), [("approve", [RULE]), ("reject", [])])
def test_a_reviewer_rules_on_a_teams_change_in_their_own_inbox(answer, rules, team, home, monkeypatch):
    monkeypatch.setenv("AFTERWORD_PROJECT", "shop")
    ada, bob, cy = (
        team.member("ada", "reviewer", home=home),
        team.member("bob", "reviewer"),
        team.member("cy"),
    )
    bob.remember(RULE, kind="rule")
    sync(bob, ada, cy)
    assert [each.status().waiting for each in (ada, bob, cy)] == [1, 0, 0]
    assert f"+{RULE}" in cli("review").out
    assert cli("review", answer, ada.review()[0].id, "--yes").status == 0
    assert ada.status().waiting == 0
    sync(cy)
    assert [each.text for each in cy.rules()] == rules


def test_a_teams_change_is_still_listed_while_the_hub_is_down(team):
    with hub(team.database) as own:
        ada, bob = team.member("ada", "reviewer", url=own.url), team.member("bob")
        bob.remember(RULE, kind="rule")
        sync(bob, ada)
    assert [(each.by, each.item.caveat[:22]) for each in ada.review()] == [("bob", "the hub did not answer")]


def test_an_agents_global_memory_never_goes_to_the_team(team, home):
    ada = team.member("ada", home=home)
    with as_agent(), Memory("shop") as agent:
        id = agent.remember(SECRET, everywhere=True).id
        agent.remember(FACT)
    ada.sync_team()
    ada.decline(id, yes=True)
    ada.sync_team()
    assert [*filter(team.holds, ("zorquiblex", "billing"))] == ["billing"]
