"""A workspace's raw sessions expire if its operator says so, and nothing else does."""

from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import psycopg
import pytest
from members import SECRET, holding, post, sync

from afterword.core.team import Passage, Passages
from afterword.team.client import Client

from rig.postgres import hub
from support import FACT, cli, eventually, import_events

pytestmark = pytest.mark.real


def ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def keep(team, *flags, workspace=None):
    return cli("hub", "keep-sessions", workspace or team.name, *flags, "--database-url", team.database)


def send(team, token, text, at):
    """Send a turn as an older client would, and return how many passages the hub took."""
    sent = Passages("shop", "off", [Passage(f"e{text}", 0, "s", "user", at, text)])
    return post(team, "/v1/passages", token, sent).json()["count"]


@pytest.fixture
def ada(team):
    """Return a member who shares sessions, and has an old turn and a new one that are not sent yet."""
    ada = team.member("ada", sessions=True)
    said = {SECRET: 100, "So did a wombat": 1}
    import_events(
        ada, [{"text": text, "session": "s1", "at": ago(n).isoformat()} for text, n in said.items()]
    )
    return ada


def test_old_turns_are_kept_until_a_period_is_set_and_memories_even_then(team, ada):
    id = ada.remember(FACT).id
    ada.sync_team()
    with psycopg.connect(team.database) as database:
        database.execute("UPDATE entries SET at = %s WHERE workspace = %s", [ago(100), team.name])
    assert team.holds("zorquiblex")
    assert "Deleted 1 passage." in keep(team, "--days", "30").out
    assert [*filter(team.holds, ("zorquiblex", "wombat"))] == ["wombat"]
    sync(bob := team.member("bob"))
    assert holding(bob) == {id: FACT}
    assert ada.search("zorquiblex").hits


def test_a_replica_does_not_send_an_expired_turn_again(team, ada):
    import_events(ada, [{"text": "A quokka hopped past the office", "session": "s1"}])
    ada.sync_team()
    keep(team, "--days", "30")
    ada.erase(ada.search("quokka").hits[0].id, yes=True)  # the session's file is written anew, and sent anew
    with patch.object(Client, "_post", autospec=True, side_effect=Client._post) as posted:
        ada.sync_team()
    bodies = b"".join(call.args[2] for call in posted.call_args_list)
    assert [word for word in (b"zorquiblex", b"wombat") if word in bodies] == [b"wombat"]


def test_a_teammates_erasure_spares_a_turn_that_was_too_old_to_be_sent(team, ada):
    keep(team, "--days", "30")
    assert ada.sync_team().passages == 1
    bob = team.member("bob", "admin")
    for text in (SECRET, "So did a wombat"):
        bob.erase(text=text, everywhere=False, yes=True)
    sync(bob, ada)
    assert [word for word in ("zorquiblex", "wombat") if ada.search(word).hits] == ["zorquiblex"]


def test_the_hub_takes_no_old_turn_until_it_keeps_all_again_and_other_workspaces_do(team):
    token, rival = team.token("ada"), team.token("eve", workspace=f"{team.name}-rival")
    assert send(team, rival, "numbat", ago(100)) == 1
    assert "Deleted 0 passages." in keep(team, "--days", "30").out
    assert [send(team, each, "echidna", ago(100)) for each in (token, rival)] == [0, 1]
    keep(team, "--forever")
    assert send(team, token, "echidna", ago(100)) == 1


@pytest.mark.parametrize("at", [None, ago(-1000)], ids=["no time", "a time to come"])
def test_a_running_hub_expires_a_turn_by_its_arrival_and_does_not_take_it_back(at, team):
    token = team.token("ada")
    keep(team, "--days", "30")
    send(team, token, "echidna", at)
    with psycopg.connect(team.database) as database:
        database.execute("UPDATE passages SET received = %s WHERE workspace = %s", [ago(31), team.name])
    send(team, token, "wombat", at)

    def found():
        hits = post(team, "/v1/search", token, {"project": "shop", "text": "echidna wombat"}).json()
        return [each["text"] for each in hits]

    with hub(team.database):
        eventually(lambda: found() == ["wombat"])
    assert send(team, token, "echidna", at) == 0


@pytest.mark.parametrize(
    ("flags", "workspace", "reason"),
    [
        ((), None, "either --days or --forever"),
        (("--days", "1", "--forever"), None, "either --days or --forever"),
        (("--days", "0"), None, "above 0"),
        (("--days", "1"), "nobody", "no workspace"),
    ],
)
def test_a_bad_period_or_workspace_is_refused(flags, workspace, reason, team):
    team.token("ada")
    assert reason in keep(team, *flags, workspace=workspace).err
