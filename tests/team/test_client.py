"""A member's side, against a hub that is newer or damaged."""

from unittest.mock import patch

import httpx2
import msgspec
import pytest

from afterword import AfterwordError
from afterword.core.team import Change
from afterword.team.client import Client, check_url

from support import FACT, cli


def test_the_hash_of_a_change_is_fixed_for_ever():
    fields = dict.fromkeys(("prev", "replica", "source", "id", "object", "salt", "digest"), "a")
    change = Change(op="put", parents=("b",), ids=("c",), count=1, by_person=True, **fields)
    assert change.sealed().hash == "07bfd9aaa2190bcaed23b31735cfacf6f91a2850f8ddc24e51b24b4ba3f48fe3"


@pytest.mark.parametrize("novelty", [{"format": 2}, {"op": "pin"}, {"colour": "red"}])
def test_a_newer_hubs_change_stops_a_sync_with_advice_and_nothing_is_lost(novelty, canned_hub, memory):
    canned_hub.put("m" + "a" * 12, FACT)
    canned_hub.entries[0][1] = (known := canned_hub.entries[0][1]) | novelty
    with pytest.raises(AfterwordError, match=r"version 9\.0.*upgrade Afterword"):
        memory.sync_team()
    canned_hub.entries[0][1] = known
    canned_hub.entries[0].append("a field that is safe to ignore")
    assert memory.sync_team().received == 1
    assert [each.text for each in memory.list()] == [FACT]


def test_a_log_that_keeps_starting_anew_is_given_up(canned_hub, memory):
    canned_hub.put("m" + "a" * 12, FACT)
    canned_hub.is_anew = True
    with pytest.raises(AfterwordError, match="anew"):
        memory.sync_team()


def test_an_object_that_is_no_memory_is_named(canned_hub, memory):
    canned_hub.log(op="put", id="m" + "a" * 12, object=canned_hub.keep(b"[]"))
    with pytest.raises(AfterwordError, match="is damaged"):
        memory.sync_team()


def test_a_secret_in_a_query_does_not_leave(canned_hub, memory):
    memory.search_team(f"Why is {'ghp_' + 'a1B2' * 9} refused?")
    query = msgspec.json.decode(canned_hub.asked[-1])["text"]
    assert "refused" in query
    assert "a1B2" not in query


def test_the_preview_says_that_the_teams_erasures_reach_what_is_shared(canned_hub):
    assert "a teammate can edit or erase, here too" in cli("team", "share", "--dry-run").out


def test_a_certificate_is_checked_however_the_address_is_spelled():
    with patch.object(httpx2, "Client") as http:
        Client(check_url("HTTPS://hub.example.com/"), "token")
    assert http.call_args.kwargs["verify"].check_hostname is True


def test_a_backup_says_that_the_token_is_to_be_entered_again(memory, canned_hub, tmp_path):
    memory.backup(tmp_path / "b.zip")
    assert "afterword team join" in str(memory.restore(tmp_path / "b.zip", dry_run=True).left_out)
