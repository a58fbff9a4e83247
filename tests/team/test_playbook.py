"""Entries of the playbook reach a team only as rules that were reviewed."""

import pytest
from taught import WISH

from support import import_events

pytestmark = pytest.mark.real


@pytest.fixture
def ada(team):
    member = team.member("ada")
    import_events(member, [{"text": WISH, "speaker": "user", "session": "s1"}])
    return member


def test_a_pinned_entry_waits_for_the_teams_review(team, ada):
    bob = team.member("bob", "reviewer")
    ada.edit(ada.playbook().entries[0].id, pin=True)
    ada.sync_team()
    bob.sync_team()
    assert bob.playbook().entries == []
    bob.approve_for_team(bob.team_review()[0].version, yes=True)
    assert [each.text for each in bob.playbook().entries] == [WISH]


def test_a_learnt_or_dismissed_entry_is_never_sent(team, ada):
    id = ada.playbook().entries[0].id
    ada.sync_team()
    for undo in (False, True):
        ada.forget(id, undo=undo)
        ada.sync_team()
    assert not team.holds("spellchecker")
    assert not team.holds(id)
    ada.edit(id, pin=True)
    ada.sync_team()
    assert team.holds(id)
