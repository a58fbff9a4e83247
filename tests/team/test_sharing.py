"""Members' replicas, through a real hub and a real PostgreSQL."""

import random
from pathlib import Path
from unittest.mock import patch

import pytest
from members import SECRET, holding, sync, waiting

from afterword import AfterwordError, Memory
from afterword.team import outbox

from rig.postgres import free_port, hub
from support import (
    FACT,
    QUESTION,
    Session,
    as_agent,
    by_hand,
    cli,
    eventually,
    files_holding,
    import_events,
    our_processes,
)

pytestmark = pytest.mark.real


def test_a_teammates_memory_is_recalled_with_their_name_and_no_network(team):
    with hub(team.database) as own:
        ada, bob = team.member("ada"), team.member("bob", url=own.url)
        ada.remember(FACT)
        ada.remember("Halve the export time", kind="goal")
        ada.set_kpi("Export time", current=25, target=20)
        assert ada.sync_team().sent == 3
        assert bob.sync_team().received == 3
        assert ada.sync_team().sent == 0
        assert bob.sync_team().sent == 0
    assert "asserted, by ada" in (pack := bob.recall(QUESTION).text)
    assert FACT in pack
    assert len(bob.goals()) == 1
    assert len(bob.kpis()) == 1


def test_only_what_was_chosen_leaves_and_the_preview_says_what(team, home):
    ada = team.member("ada", home=home)
    shared = ada.remember(f"{FACT} <private>quokka</private>").id
    ada.remember("I like aardvarks", everywhere=True)
    ada.remember("The wombat is my own affair", tags=["Private"])
    ada.remember("We talked about numbats", kind="summary")
    ada.checkpoint(task="Feed the platypus")
    import_events(ada, [{"text": "An echidna came by", "session": "s1"}])
    ada.erase(ada.remember(SECRET).id, yes=True)
    assert list(ada.share(dry_run=True).memories) == [shared]
    assert ada.sync_team().sent == 1
    words = "billing", "quokka", "aardvark", "wombat", "numbat", "platypus", "echidna"
    assert [*filter(team.holds, words)] == ["billing"]
    assert ada.share(summaries=True, sessions=True, yes=True).events == 1
    ada.sync_team()
    assert [*filter(team.holds, words)] == ["billing", "numbat", "echidna"]


def test_a_sync_that_is_cut_short_is_not_shown_as_done(team):
    ada = team.member("ada")
    with (
        patch("afterword.team.inbox.memories", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        ada.sync_team()
    assert ada.team_status().synced is None
    ada.sync_team()
    assert ada.team_status().synced


def test_consent_is_the_persons_alone(team, home):
    token = team.token("ada")
    Path(".afterword.toml").write_text(f'team = "{team.url}"\ntoken = "{token}"\nshare = true\n')
    assert "not shared" in cli("team", "sync").err
    assert "https://" in cli("team", "join", "http://hub.example.com", "--token", token, "--yes").err
    with as_agent():
        assert "only a person" in cli("team", "join", team.url, "--token", token, "--yes").err
    assert cli("team", "join", team.url, "--token", token, "--yes").status == 0
    assert "stays on this machine" in Session("one").fire("SessionStart")["systemMessage"]
    assert "only a person" in cli("team", "share").err
    assert cli("auto", "set", "team", "on").status != 0
    assert cli("team", "share", "--yes").status == 0
    told = Session("two").fire("SessionStart")["systemMessage"]
    assert team.url in told
    assert str(home / "state/teams-1.json") in told
    assert our_processes() == []
    assert cli("team", "members").out == "ada  writer\n"
    assert cli("team", "leave", "--yes").status == 0
    assert files_holding(token) == []
    assert cli("team", "sync").status == 1


def test_background_sync_tells_of_a_hub_that_is_down_once_and_then_catches_up(team):
    def start(name):
        told = Session(name).fire("SessionStart")["systemMessage"]
        eventually(lambda: not our_processes())
        return "can't be reached" in told

    with hub(team.database, port := free_port()) as own:
        cli("team", "join", own.url, "--token", team.token("ada"), "--yes")
        cli("team", "share", "--background", "--yes")
    cli("remember", FACT)
    assert [start(f"s{number}") for number in range(4)] == [False, True, False, False]
    assert FACT in Session("asking").ask(QUESTION)
    assert cli("team", "--json").json["unsent"] == 1
    with hub(team.database, port):
        start("again")
    assert team.holds(FACT)


@pytest.mark.parametrize("order", [1, -1])
def test_notes_added_offline_meet_and_a_deleted_one_stays_deleted(order, team):
    members = ada, bob = team.member("ada"), team.member("bob")
    old = ada.remember("The old note is about mangoes")
    sync(ada, bob)
    Path(old.path).unlink()
    new = {
        each.remember(text).id: text
        for each, text in ((ada, "Kiwis ripen slowly"), (bob, "Deploy on Tuesdays"))
    }
    assert sync(*members[::order], *members[::order]) == []
    assert holding(ada) == holding(bob) == new


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("ruling", ["approve", "decline"])
def test_two_edits_keep_both_and_ask_and_one_answer_settles_it(order, ruling, team):
    members = ada, bob = team.member("ada"), team.member("bob")
    id, edits = (
        ada.remember("Exports are run by hand").id,
        ["Exports are run by cron", "Exports come from the queue"],
    )
    sync(ada, bob)
    for member, text in zip(members, edits, strict=True):
        member.edit(id, text)
    sync(*members[::order], *members[::order])
    assert holding(ada) == holding(bob)
    assert waiting(ada) == waiting(bob)
    ((rival, other),) = waiting(ada).items()
    assert {(first := holding(ada)[id]), other} == set(edits)
    getattr(bob, ruling)(rival, yes=True)
    sync(bob, ada)
    assert waiting(ada) == waiting(bob) == {}
    for member in members:
        assert [hit.text for hit in member.search("exports").hits] == [
            other if ruling == "approve" else first
        ]


def edited_at_once(team):
    """Return three members who share one memory with a rival edit, and the ids of both."""
    members = ada, bob, _ = [team.member(name) for name in ("ada", "bob", "cy")]
    id = ada.remember("Exports are run by hand").id
    sync(*members)
    ada.edit(id, "Exports are run by cron")
    bob.edit(id, "Exports come from the queue")
    sync(*members, *members)
    return members, id, *waiting(ada)


def test_erasing_a_memory_erases_its_rival_edit_for_everyone(team):
    members, id, _ = edited_at_once(team)
    members[2].erase(id, yes=True)
    assert waiting(members[2]) == {}
    sync(*members[::-1])
    assert [waiting(each) for each in members] == [{}] * 3
    assert not team.holds("Exports")


def test_a_rival_edit_that_was_approved_outlives_the_memory_that_it_replaced(team):
    members, id, rival = edited_at_once(team)
    members[2].approve(rival, yes=True)
    sync(*members[::-1])
    members[2].erase(id, yes=True)
    sync(*members[::-1], newcomer := team.member("dee"))
    assert [list(holding(each)) for each in (*members, newcomer)] == [[rival]] * 4


def test_a_text_that_two_members_save_before_they_sync_is_one_memory(team):
    ada, bob = team.member("ada"), team.member("bob")
    id = ada.remember(FACT, tags=["billing"]).id
    bob.remember(FACT, pin=True)
    sync(ada, bob, ada)
    for each in (ada, bob):
        assert [(one.id, one.tags, one.pinned) for one in each.list()] == [(id, ("billing",), True)]
        assert FACT in each.recall(QUESTION).text
    ada.erase(id, yes=True)
    sync(ada, bob)
    assert files_holding(FACT, team.folder / "bob") == []


def test_a_kpi_that_two_members_make_is_one_and_they_are_asked_about_its_value(team):
    ada, bob = team.member("ada"), team.member("bob")
    ada.set_kpi("Export time", current=25)
    bob.set_kpi("export time", current=10)
    sync(ada, bob, ada)
    assert [(len(each.kpis()), len(waiting(each))) for each in (ada, bob)] == [(1, 1)] * 2


def test_a_teammates_agent_cannot_undo_what_a_person_here_verified(team, home, monkeypatch):
    monkeypatch.setenv("AFTERWORD_PROJECT", "shop")
    ada, bob, id = team.member("ada", home=home), team.member("bob"), by_hand(FACT)
    sync(ada, bob)
    bob.edit(id, "The billing worker has no limit")
    sync(bob, ada, ada)
    assert holding(ada) == {id: FACT}
    assert [*waiting(ada).values()] == ["The billing worker has no limit"]
    bob.forget(id)
    sync(bob, ada, ada)
    assert holding(ada) == {id: FACT}
    assert id in waiting(ada)


@pytest.mark.parametrize("seed", [0, 1, 2, 11])
def test_three_replicas_converge_under_random_interleavings(seed, team):
    chance, members = random.Random(seed), [team.member(name) for name in ("ada", "bob", "cy")]
    for step in range(70):
        member, words = chance.choice(members), "".join(chance.choices("abcdefghij     ", k=60)) + f" z{step}"
        ids, action = (
            sorted(holding(member)),
            chance.choice(["add", "edit", "edit", "edit", "forget", "erase", *["sync"] * 4]),
        )
        if action == "sync":
            member.sync_team()
        elif action == "add" or len(ids) < 2:
            member.remember(words)
        elif action == "edit":
            member.edit(chance.choice(ids), words)
        else:
            member.forget(chance.choice(ids)) if action == "forget" else member.erase(
                chance.choice(ids), yes=True
            )
    sync(*members, *members)
    sync(newcomer := team.member("dee"))
    kept = {each.id for member in members for each in member.list() if "private" in each.tags}
    shared = (
        {id: text for id, text in holding(each).items() if id not in kept} for each in (*members, newcomer)
    )
    states = list(zip(shared, map(waiting, (*members, newcomer)), strict=True))
    assert states[0] == states[1] == states[2] == states[3] != ({}, {})
    assert [(done.sent, done.received) for done in map(Memory.sync_team, members)] == [(0, 0)] * 3


@pytest.mark.parametrize("by", ["id", "text"])
def test_an_erased_text_is_in_no_table_and_on_no_replica_however_long_it_was_away(by, team):
    ada, bob, away = team.member("ada", sessions=True), team.member("bob"), team.member("cy", sessions=True)
    id = ada.remember(SECRET).id
    ada.remember(FACT)
    import_events(ada, [{"text": f"I said: {SECRET}", "session": "s1"}])
    sync(ada, bob, away)
    away.remember(f"Mind this. {SECRET}")
    import_events(away, [{"text": f"{SECRET}!", "session": "s2"}])
    away.sync_team()
    away.edit(id, pin=True)
    for each in (bob, away):
        assert each.search("zorquiblex").hits
    assert team.holds("zorquiblex")
    bob.erase(id, yes=True) if by == "id" else bob.erase(text="zorquiblex vault opens", yes=True)
    sync(bob, away, ada, bob)
    assert team.holds("zorquiblex") is False
    assert team.holds(FACT) is True
    for name in ("ada", "bob", "cy"):
        assert files_holding("zorquiblex", team.folder / name) == []
        assert files_holding(FACT, team.folder / name)


def test_erasing_a_session_reaches_the_hub_and_erasing_a_project_does_not(team):
    ada, bob = team.member("ada", sessions=True), team.member("bob")
    import_events(ada, [{"text": SECRET, "session": "s1"}, {"text": "An echidna came by", "session": "s2"}])
    ada.remember(FACT)
    ada.sync_team()
    ada.erase(session="s1", yes=True)
    ada.sync_team()
    assert team.holds("zorquiblex") is False
    assert team.holds("echidna") is True
    ada.erase_project("shop", yes=True)
    sync(ada, bob)
    assert holding(ada) == {}
    assert [*holding(bob).values()] == [FACT]


def test_a_rejection_travels_and_so_does_its_lifting(team):
    ada, bob = team.member("ada"), team.member("bob")
    id = ada.remember(FACT).id
    sync(ada, bob)
    bob.reject(id, yes=True)
    sync(bob, ada)
    assert holding(ada) == {}
    assert "stays on this machine" in ada.remember(FACT).reason
    assert ada.sync_team().sent == 0
    bob.lift(text=FACT, yes=True)
    sync(bob, ada, bob)
    assert holding(bob) == {id: FACT}


def test_a_writer_cannot_erase_a_common_word_from_everyone(team):
    ada, bob = team.member("ada"), team.member("bob")
    bob.remember("The worker is slow")
    sync(bob, ada)
    ada.erase(text="worker", yes=True)
    assert "only a reviewer" in sync(ada, bob)[0]
    assert sync(ada, bob) == []
    assert [*holding(bob).values()] == ["The worker is slow"]


def test_erasing_a_private_note_takes_nothing_from_the_team(team):
    ada, bob = team.member("ada"), team.member("bob")
    shared = {bob.remember(text := "The deploy freeze starts on Friday at noon").id: text}
    sync(bob, ada)
    ada.erase(ada.remember("freeze starts on Friday at noon", tags=["private"]).id, yes=True)
    sync(ada, bob)
    assert holding(ada) == {}
    assert holding(bob) == shared


def test_a_secret_that_was_edited_out_and_erased_leaves_the_memory_everywhere(team):
    ada, bob = team.member("ada"), team.member("bob")
    id = ada.remember(SECRET).id
    sync(ada, bob)
    ada.edit(id, FACT)
    ada.erase(text="zorquiblex vault opens", yes=True)
    sync(ada, bob)
    assert holding(bob) == {id: FACT}
    assert files_holding("zorquiblex", team.folder / "bob") == []


def test_an_erasure_that_was_lifted_takes_nothing_from_a_newcomer(team):
    ada, cy = team.member("ada"), team.member("cy")
    ada.erase(text=SECRET, yes=True)
    ada.sync_team()
    ada.lift(text=SECRET, yes=True)
    cy.remember(SECRET, tags=["private"])
    sync(ada, cy)
    assert [*holding(cy).values()] == [SECRET]


@pytest.mark.parametrize("how", ["erase", "reject", "text", "forget"])
def test_a_writer_cannot_take_an_approved_rule_from_the_team(how, team):
    ada, bob, rule = team.member("ada"), team.member("bob", "reviewer"), "Every migration is reversible"
    id = ada.remember(rule, kind="rule").id
    ada.sync_team()
    bob.approve_for_team(bob.team_review()[0].version, yes=True)
    if how == "forget":
        ada.forget(id)
    else:
        ada.reject(text=rule, yes=True) if how == "text" else getattr(ada, how)(id, yes=True)
    assert len(sync(ada, bob, ada)) == (how != "forget")
    assert rule in bob.resume().text


def test_turns_that_are_taken_back_leave_the_hub_even_once_sessions_are_no_longer_shared(team):
    ada = team.member("ada", sessions=True)
    import_events(
        ada, [{"text": text, "session": "s1"} for text in ("An echidna came by", "So did a wombat")]
    )
    undone = import_events(ada, [{"text": SECRET, "session": "s2"}]).operation
    ada.sync_team()
    ada.share(yes=True)
    ada.undo(undone, yes=True)
    ada.forget(ada.search("echidna").hits[0].id)
    ada.sync_team()
    assert [*filter(team.holds, ("echidna", "wombat", "zorquiblex"))] == ["wombat"]


def test_an_edit_of_a_memory_with_private_parts_waits_beside_it(team):
    ada, bob = team.member("ada"), team.member("bob")
    path = Path((receipt := ada.remember(FACT)).path)
    path.write_text(path.read_text() + "<private>quokka</private>\n")
    sync(ada, bob)
    bob.edit(receipt.id, "The billing worker has no limit")
    assert sync(bob, ada) == []
    assert "quokka" in path.read_text()
    assert [*waiting(ada).values()] == ["The billing worker has no limit"]


def test_a_rule_and_each_edit_of_it_wait_for_another_reviewer_and_can_be_withdrawn(team):
    ada, bob, cy = team.member("ada", "reviewer"), team.member("bob", "reviewer"), team.member("cy")

    def rules():
        sync(ada, bob, cy)
        return [each.text for each in cy.rules()]

    id = ada.remember("Every migration is reversible", kind="rule").id
    assert rules() == []
    assert cy.team_review() == []
    (first,) = bob.team_review()
    for member, reason in ((ada, "their own"), (cy, "role reviewer")):
        with pytest.raises(AfterwordError, match=reason):
            member.approve_for_team(first.version, yes=True)
    bob.approve_for_team(first.version, yes=True)
    assert rules() == ["Every migration is reversible"]
    assert cy.show(id).trust == "verified"
    ada.edit(id, "No migration is reversible")
    assert rules() == ["Every migration is reversible"]
    assert ada.show(id).text == "No migration is reversible"
    second = bob.team_review()[-1]
    assert "-Every migration" in second.diff
    bob.approve_for_team(second.version, yes=True)
    assert rules() == ["No migration is reversible"]
    bob.withdraw_from_team(second.version, yes=True)
    assert rules() == [ada.show(id).text] == ["Every migration is reversible"]
    bob.withdraw_from_team(first.version, yes=True)
    assert rules() == ada.rules() == []


def test_an_approved_skill_is_installed_its_outcomes_are_pooled_and_it_goes_when_withdrawn(
    team, home, repository, tmp_path
):
    cli("team", "join", team.url, "--token", team.token("cy"), "--yes")
    cli("team", "share", "--name", "shop", "--yes")
    ada, bob, installed = (
        team.member("ada"),
        team.member("bob", "reviewer"),
        Path(".claude/skills/cut-release/SKILL.md"),
    )
    (Path.home() / ".claude").mkdir()
    (file := tmp_path / "SKILL.md").write_text(
        "---\nname: cut-release\ndescription: For releases\n---\nRun `make dist`.\n"
    )
    ada.add_skill(file, yes=True)
    ada.sync_team()
    assert cli("team", "sync").status == 0
    assert not installed.exists()
    bob.approve_for_team((version := bob.team_review()[0]).version, yes=True)
    cli("team", "sync")
    Session("next").fire("SessionStart")
    assert "make dist" in installed.read_text()
    for member, uses in ((ada, [True, False]), (bob, [False])):
        call = member._call
        for use, went_well in enumerate(uses):
            outbox.note_outcome(call.home, call.project().id, f"{id(member)}{use}", version.id, went_well)
        sync(member, member)
    assert [(each.successes, each.failures) for each in bob.team_review()] == [(1, 2)]
    bob.withdraw_from_team(version.version, yes=True)
    cli("team", "sync")
    assert not installed.exists()


def test_raw_sessions_stay_on_the_hub_and_are_searched_there(vectors, team):
    ada, bob = team.member("ada", sessions=True), team.member("bob", "reader")
    said = ["My automobile would not start this morning", "We raised MAX_RETRIES to nine", "Lunch is at noon"]
    import_events(ada, [{"text": text, "session": "s1", "speaker": "user"} for text in said])
    assert (ada.sync_team().passages, ada.sync_team().passages) == (3, 0)
    bob.remember(FACT)
    assert "reader" in sync(bob)[0]
    assert files_holding("automobile", team.folder / "bob") == []
    assert [(each.author, each.text) for each in bob.search_team("car trouble", 1)] == [("ada", said[0])]
    assert bob.search_team("max_retries'; \\ & ! \0")[0].text == said[1]
    assert f"session of ada\n> {said[2]}" in bob.fs("head -2 team/lunch+time").output


@pytest.mark.parametrize(
    ("query", "session"),
    [("what did bob say of the deploy", 2), ("the deploy in March 2025", 1), ("deploy rollback", 0)],
    ids=["its author", "its time", "its session's other words"],
)
def test_of_turns_with_the_same_words_the_hub_prefers_the_one_that_the_query_points_to(query, session, team):
    ada, bob = team.member("ada", sessions=True), team.member("bob", sessions=True)
    for number, (member, month) in enumerate([(ada, 1), (ada, 3), (bob, 6)]):
        place = {"session": f"s{number}", "at": f"2025-{month:02}-15T12:00:00Z"}
        texts = [f"The deploy failed, case {number}", *["We chose a rollback"] * (number == 0)]
        import_events(member, [{"text": text, **place} for text in texts])
    sync(ada, bob)
    hits = [each for each in ada.search_team(query) if "deploy" in each.text]
    assert hits[0].text == f"The deploy failed, case {session}"
    assert hits[0].score > hits[1].score
