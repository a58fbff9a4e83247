"""What one machine knows, the others come to know."""

import shutil
from pathlib import Path

from machines import Machine, parcels
from support import FACT, QUESTION, as_agent, by_hand, git, make_repository, snapshot_of, write_lines

OTHER = "Invoices are sent each Friday at noon"


def test_a_memory_and_a_session_reach_the_other_machine(laptop, desk, meet):
    id = laptop.remember(FACT).id
    laptop.say("one", "The kettle ships from Rotterdam")
    meet()
    assert desk.memories()[id] == FACT
    assert desk.turns() == ["The kettle ships from Rotterdam"]
    assert "Rotterdam" in desk.search("kettle").hits[0].text
    assert FACT in desk.recall(QUESTION).text


def test_authors_and_trust_are_kept(laptop, desk, meet):
    with laptop.used():
        verified = by_hand(FACT)
    with as_agent():
        asserted = laptop.remember(OTHER).id
    meet()
    credit = {each.id: (each.author, each.trust) for each in desk.list()}
    assert credit == {verified: ("person", "verified"), asserted: ("claude-code", "asserted")}


def test_global_memories_travel(laptop, desk, meet):
    id = laptop.remember(FACT, everywhere=True).id
    meet()
    assert desk.memories() == {id: FACT}


def test_edits_forgettings_and_rejections_travel_both_ways(laptop, desk, meet):
    edited, forgotten, rejected = (laptop.remember(text).id for text in (FACT, OTHER, "Ports are odd here"))
    meet()
    desk.edit(edited, "The billing worker never retries")
    desk.forget(forgotten)
    desk.reject(rejected, yes=True)
    meet()
    assert laptop.memories() == {edited: "The billing worker never retries"}
    assert laptop.remember("Ports are odd here").status == "refused"


def test_the_playbook_and_what_the_person_made_of_it_travel(laptop, desk, meet):
    laptop.say("one", "From now on, always use pnpm and never npm.")
    meet()
    (wish,) = desk.playbook().entries
    assert desk.cli("playbook", "dismiss", wish.id, "--yes").status == 0
    meet()
    assert laptop.playbook().entries == []


def test_of_two_edits_at_once_one_stands_on_both_and_the_person_is_told(laptop, desk, folder, meet):
    id = laptop.remember(FACT).id
    meet()
    laptop.edit(id, "The limit is five")
    desk.edit(id, "The limit is nine")
    assert meet()[1].contested == [id]
    assert laptop.memories() == desk.memories()
    assert desk.holding("limit is five")
    assert desk.holding("limit is nine")


def test_an_edit_that_follows_the_other_machines_is_not_contested(laptop, desk, meet):
    id = laptop.remember(FACT).id
    meet()
    desk.edit(id, "The limit is nine")
    assert not any(done.contested for done in meet())


def test_two_memories_with_one_title_are_both_kept(laptop, desk, meet):
    ids = laptop.remember(FACT, title="Notes").id, desk.remember(OTHER, title="Notes").id
    meet()
    assert laptop.memories() == desk.memories() == dict(zip(ids, (FACT, OTHER), strict=True))
    assert laptop.doctor().ok


def test_moving_a_file_out_of_the_way_does_not_bring_back_a_forgotten_memory(laptop, desk, folder, meet):
    gone, kept = laptop.remember(FACT, title="Notes").id, desk.remember(OTHER, title="Notes").id
    for number in range(5):  # the desk's clock runs ahead of the laptop's
        desk.edit(kept, f"{OTHER} {number}")
    laptop.sync(folder)
    laptop.forget(gone)
    desk.sync(folder)
    meet()
    assert [*laptop.memories()] == [*desk.memories()] == [kept]


def test_a_repository_is_one_project_under_another_path(tmp_path, laptop, folder):
    desk = Machine(tmp_path / "desk", "work/checkout")
    make_repository(laptop.work, "git@example.com:acme/shop.git")
    make_repository(desk.work, "https://example.com/acme/shop")
    laptop.remember(FACT), desk.remember(OTHER)
    for machine in (laptop, desk, laptop):
        machine.sync(folder)
    assert set(laptop.memories().values()) == set(desk.memories().values()) == {FACT, OTHER}
    assert len(desk.projects()) == 1


def test_a_clone_with_no_remote_finds_the_project_that_arrived_before_it(tmp_path, laptop, desk, folder):
    make_repository(laptop.work)
    id = laptop.remember(FACT).id
    laptop.sync(folder)
    assert desk.sync(folder).new_projects == ["shop"]
    git(tmp_path, "clone", "-q", laptop.work, desk.user / "elsewhere")
    git(desk.user / "elsewhere", "remote", "remove", "origin")
    desk.work = desk.user / "elsewhere"
    assert desk.memories() == {id: FACT}


def test_two_forks_stay_two_projects(laptop, desk, meet):
    make_repository(laptop.work, "git@example.com:acme/shop.git")
    make_repository(desk.work, "git@example.com:rival/shop.git")
    ours, theirs = laptop.remember(FACT).id, desk.remember(OTHER).id
    meet()
    assert [*laptop.memories()] == [ours]
    assert [*desk.memories()] == [theirs]
    assert len(desk.projects()) == 2


def test_a_merge_of_two_projects_is_repeated_on_the_other_machine(laptop, desk, meet):
    laptop.remember(FACT)
    laptop.cli("remember", OTHER, "--project", "side")
    meet()
    laptop.merge_projects("side", "shop")
    meet()
    assert [each.name for each in desk.projects()] == ["shop"]
    assert set(desk.memories().values()) == {FACT, OTHER}


def test_a_sync_with_nothing_new_writes_nothing(laptop, desk, folder, meet):
    laptop.remember(FACT), desk.remember(OTHER), laptop.say("one", "The kettle ships from Rotterdam")
    meet()
    places = [folder, *(machine.home / part for machine in (laptop, desk) for part in ("vault", "state"))]
    before = [*map(snapshot_of, places)]
    meet()
    assert [*map(snapshot_of, places)] == before


def test_a_machine_does_not_send_back_what_it_received(laptop, desk, folder, meet):
    laptop.remember(FACT)
    meet()
    laptop.remember(OTHER), laptop.say("one", "The kettle ships from Rotterdam")
    laptop.sync(folder)
    before = parcels(folder)
    assert desk.sync(folder).received.events == 2
    assert parcels(folder) == before


def test_only_the_change_is_written_and_read(laptop, desk, folder, meet, monkeypatch):
    for number in range(20):
        laptop.remember(f"{FACT} {number}"), laptop.say("long", f"Turn {number} of a long talk")
    meet()
    before = parcels(folder)
    laptop.say("long", "One more turn")
    laptop.sync(folder)
    (new,) = set(parcels(folder)) - set(before)
    assert b"long talk" not in new.read_bytes()
    opened, read_bytes = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: opened.append(path) or read_bytes(path))
    desk.sync(folder)
    assert [path for path in opened if folder in path.parents] == [new]
    assert desk.turns() == laptop.turns()


def test_each_machine_writes_only_in_its_own_subfolder(laptop, desk, folder):
    laptop.remember(FACT), desk.remember(OTHER)
    laptop.sync(folder)
    before = snapshot_of(folder)
    desk.sync(folder)
    after = snapshot_of(folder)
    assert before.items() < after.items()
    assert {path.parent for path in after.keys() - before.keys()}.isdisjoint(path.parent for path in before)


def test_news_passes_through_a_machine_that_uses_two_destinations(tmp_path, laptop, desk, spare, meet):
    id = laptop.remember(FACT).id
    laptop.say("one", "The kettle ships from Rotterdam")
    meet()
    desk.sync(tmp_path / "stick"), spare.sync(tmp_path / "stick")
    assert spare.memories()[id] == FACT
    assert spare.turns() == laptop.turns()


def test_a_correction_of_a_stored_session_travels(laptop, desk, meet):
    laptop.say("one", "The kettle ships from Rotterdam")
    meet()
    with laptop.used():
        (file,) = laptop.home.glob("vault/projects/*/sessions/*/*")
        file.write_text(file.read_text().replace('"speaker":"user"', '"speaker":"user","agent":"old"'))
    shutil.copy(file, next(desk.home.glob("vault/projects/*/sessions/*/*")))
    assert desk.holding('"agent":"old"')
    laptop.import_transcripts()
    meet()
    assert not [path for path in desk.holding('"agent":"old"') if "sessions" in path.parts]


def test_undoing_an_import_and_undoing_that_both_travel(laptop, desk, meet):
    file = write_lines(laptop.work / "turns.jsonl", [{"text": OTHER, "speaker": "user", "session": "s"}])
    laptop.import_events(file)
    batch = laptop.log()[0].operation
    meet()
    assert desk.turns() == [OTHER]
    laptop.undo(batch, yes=True)
    meet()
    assert desk.turns() == []
    desk.undo(next(each.operation for each in desk.log() if each.op == "withdraw"), yes=True)
    meet()
    assert laptop.turns() == desk.turns() == [OTHER]


def test_branches_and_their_deletion_travel(laptop, desk, meet):
    laptop.remember(FACT)
    laptop.cli("branch", "trial")
    laptop.cli("remember", OTHER, "--branch", "trial")
    meet()
    assert OTHER in desk.cli("list", "--at", "trial").out
    assert OTHER not in desk.cli("list").out
    desk.cli("branch", "trial", "--delete", "--yes")
    meet()
    assert laptop.cli("list", "--at", "trial").status == 1


def test_declared_kinds_travel(laptop, desk, meet):
    (laptop.work / "kinds.toml").write_text("[kinds.incident]\n")
    assert laptop.cli("kinds", "declare", "kinds.toml", "--yes").status == 0
    meet()
    assert desk.remember(FACT, kind="incident").status == "stored"


def test_a_linked_folder_stays_on_its_machine_and_is_not_forgotten_there(laptop, desk, folder, meet):
    (notes := laptop.user / "notes").mkdir()
    (notes / "one.md").write_text(OTHER)
    laptop.import_markdown(notes, link=True)
    id = laptop.remember(FACT).id
    before = laptop.memories()
    meet(), desk.list(), meet()
    assert desk.memories() == {id: FACT}
    assert laptop.memories() == before != desk.memories()
    assert not any(b"Invoices" in data for data in snapshot_of(folder).values())


def test_private_parts_stay_here_and_outlive_an_edit_from_elsewhere(laptop, desk, folder, meet):
    with laptop.used():
        id = by_hand("The door code is <private>quenby</private> this month")
    meet()
    assert not desk.holding("quenby")
    assert not any(b"quenby" in data for data in snapshot_of(folder).values())
    desk.edit(id, "The door has no code", yes=True)
    desk.sync(folder)
    warned = laptop.cli("sync").err
    assert laptop.memories()[id] == "The door has no code"
    (kept,) = laptop.holding("quenby")
    assert str(kept) in warned


def test_a_machine_that_was_put_back_to_an_old_state_loses_nothing(tmp_path, laptop, desk, meet):
    laptop.remember(FACT)
    meet()
    old = snapshot_of(laptop.home)
    laptop.remember(OTHER)
    meet()
    for path in snapshot_of(laptop.home):
        path.write_bytes(old[path]) if path in old else path.unlink()
    laptop.remember("Ports are odd here")
    meet()
    assert set(laptop.memories().values()) == {FACT, OTHER, "Ports are odd here"}
    assert desk.memories() == laptop.memories()
    assert desk.doctor().ok


def test_old_versions_travel_although_a_clone_of_the_vault_sent_their_entries_first(
    laptop, desk, spare, folder
):
    laptop.edit(laptop.remember("The kettle ships from Rotterdam", title="Billing").id, FACT)
    out_of_git = shutil.ignore_patterns("objects", "sessions")
    shutil.copytree(laptop.home / "vault", desk.home / "vault", ignore=out_of_git)
    for machine in (desk, laptop, spare, desk):
        machine.sync(folder)
    assert desk.holding("Rotterdam")
    assert spare.holding("Rotterdam")
    before = snapshot_of(folder)
    for machine in (desk, laptop, spare):
        machine.sync(folder)
    assert snapshot_of(folder) == before


def test_the_same_change_on_both_machines_is_not_contested(laptop, desk, meet):
    id = laptop.remember(FACT).id
    meet()
    laptop.forget(id), desk.forget(id)
    assert [each.contested for each in meet()] == [[]] * 4
