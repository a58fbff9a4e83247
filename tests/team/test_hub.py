"""The hub's refusals, and what it survives."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import msgspec
import psycopg
import pytest
from members import post

from afterword import AfterwordError, __version__
from afterword.core.ids import random_id
from afterword.core.team import BODY_BYTES, ROLES, Change, Member, Push, Text, digest_of
from afterword.hub import database, log
from afterword.hub.routes import ROUTES

from rig.postgres import Postgres, free_port, hub
from support import FACT, cli, eventually, import_events

pytestmark = pytest.mark.real


def push_of(*texts, prev="", replica="one", **fields):
    sent = Push("shop", [], {})
    for text in texts:
        data = msgspec.json.encode(Text(text, "salt"))
        own = {"prev": prev, "replica": replica, "id": random_id("m"), "object": digest_of(data)}
        sent.changes.append(Change(op="put", **own | fields).sealed())
        sent.objects[sent.changes[-1].object], prev = data.decode(), sent.changes[-1].hash
    return sent


def pulled(team, token, **asked):
    return post(team, "/v1/pull", token, {"project": "shop", **asked}).json()["entries"]


def test_every_route_refuses_a_bad_token_another_workspaces_and_too_weak_a_role(team):
    tokens = {role: team.token(role, role) for role in ROLES}
    bad = {"not known": f"{team.name}:wrong", "expired": team.token("old", "admin", "--days", "1e-9")}
    bad |= {
        "revoked": team.token("gone", "admin"),
        "another workspace": team.token("eve", "admin", workspace="rival"),
    }
    bad |= {"is not known": f"{team.name}:{bad['another workspace'].partition(':')[2]}"}
    cli("hub", "revoke", team.name, "gone", "--database-url", team.database)
    before, paths = team.rows(), httpx2.get(f"{team.url}/openapi.json", trust_env=False).json()["paths"]
    needs = {
        "/v1/push": "writer",
        "/v1/passages": "writer",
        "/v1/members/add": "admin",
        "/v1/members/revoke": "admin",
    }
    assert paths.keys() == ROUTES.keys() > needs.keys()
    for route in paths:
        for reason, token in bad.items():
            response = post(team, route, token, push_of(FACT), **{"afterword-workspace": team.name})
            assert response.status_code in (401, 403)
            assert reason in response.json()["error"]
        refused = tuple(role for role in ROLES if post(team, route, tokens[role], b"[]").status_code == 403)
        assert refused == ROLES[: ROLES.index(needs.get(route, "reader"))]
    assert team.rows() == before
    assert team.holds(tokens["admin"].partition(":")[2]) is False


def test_the_author_and_workspace_come_from_the_token_and_the_database_backs_that_up(team):
    ada, eve, sent = team.token("ada"), team.token("eve", "admin", workspace="rival"), push_of(FACT)
    post(team, "/v1/push", ada, msgspec.to_builtins(sent) | {"author": "bob", "workspace": "rival"})
    assert [each[2] for each in pulled(team, ada)] == ["ada"]
    assert pulled(team, eve) == []
    assert (
        post(team, "/v1/objects", eve, {"project": "shop", "names": [*sent.objects]}).json()["objects"] == {}
    )
    with psycopg.connect(team.database) as connection:
        for workspace, count in ((team.name, 1), ("rival", 0)):
            database.enter(connection, workspace)
            assert connection.execute("SELECT count(*) FROM objects").fetchone() == (count,)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute("INSERT INTO members VALUES (%s, 'eve', 'admin')", [team.name])


def altered(sent):
    sent.changes[-1] = msgspec.structs.replace(sent.changes[-1], by_person=True)
    return sent


@pytest.mark.parametrize(
    ("make", "status", "reason"),
    [
        (lambda: push_of("Fine", "Fine too", prev="abc"), 409, "chain is broken"),
        (lambda: altered(push_of("Fine", "Fine too")), 400, "does not match its digest"),
        (
            lambda: msgspec.structs.replace(
                sent := push_of("Fine"), objects=dict.fromkeys(sent.objects, "{}")
            ),
            400,
            "digest",
        ),
        (lambda: push_of("Fine", "The key is ghp_" + "a1B2" * 9), 422, "secret"),
        (lambda: push_of("Fine", "---\nkind: [\n---\nx"), 422, "refused"),
        (lambda: push_of("Fine", id="../x"), 400, "not understood"),
        (lambda: b" " * (BODY_BYTES + 1), 413, "over"),
        (lambda: b"[" * 100_000, 400, "not understood"),
    ],
)
def test_a_bad_push_is_refused_clearly_and_changes_nothing(make, status, reason, team):
    token, before = team.token("ada"), team.rows()
    response = post(team, "/v1/push", token, make())
    assert response.status_code == status
    assert reason in response.json()["error"]
    assert team.rows() == before


def test_a_push_whose_answer_was_lost_can_be_sent_again(team):
    token, sent = team.token("ada"), push_of("One", "Two")
    assert [post(team, "/v1/push", token, sent).json()["count"] for _ in range(2)] == [2, 0]
    assert len(pulled(team, token)) == 2


def test_an_entry_whose_commit_is_late_is_not_missed(team):
    token = team.token("bob")
    post(team, "/v1/push", token, push_of("First"))
    seen = pulled(team, token)
    with ThreadPoolExecutor() as threads, psycopg.connect(team.database) as slow:
        log.push(slow, Member(team.name, "ada", "writer"), push_of("Slow", replica="two"))
        quick = threads.submit(post, team, "/v1/push", token, push_of("Quick", replica="three"))
        eventually(lambda: quick.done() or slow.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
        seen += pulled(team, token, after=seen[-1][0], last=seen[-1][1]["hash"])
        slow.commit()
    seen += pulled(team, token, after=seen[-1][0], last=seen[-1][1]["hash"])
    assert [each[1]["replica"] for each in seen] == ["one", "two", "three"]


@pytest.mark.parametrize("victim", ["hub", "database"])
def test_a_crash_in_mid_sync_loses_and_doubles_nothing(victim, team, monkeypatch):
    monkeypatch.setattr("afterword.team.outbox.BATCH", 5)
    with Postgres() as postgres:
        team.database, port = postgres.new_database(), free_port()
        with hub(team.database, port) as first, hub(team.database) as second, ThreadPoolExecutor() as threads:
            ada, bob = team.member("ada", url=first.url), team.member("bob", url=second.url)
            ids = sorted(ada.remember(f"Note {random_id('')}").id for _ in range(20))
            with suppress(psycopg.OperationalError), psycopg.connect(team.database) as blocker:
                # The third batch has to wait for this row, so the crash comes within its transaction.
                blocker.execute(
                    "INSERT INTO entries VALUES (%s, 'shop', 13, '', '', '', '', '', '', now(), false, '')",
                    [team.name],
                )
                syncing = threads.submit(ada.sync_team)
                eventually(lambda: blocker.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
                first.kill() if victim == "hub" else postgres.crash()
                blocker.rollback()
            if victim == "database":
                postgres.start()
            with pytest.raises(AfterwordError, match="reach"):
                syncing.result()
            assert bob.sync_team().received == 10
            first.kill()
            first.wait()
            with hub(team.database, port):
                assert ada.sync_team().sent == 10
                assert bob.sync_team().received == 10
        assert sorted(each.id for each in bob.list()) == ids


def test_after_a_restore_of_an_older_backup_each_member_sends_what_was_lost(team):
    ada, bob = team.member("ada"), team.member("bob")
    ada.remember(FACT)
    ada.sync_team(), bob.sync_team()
    with psycopg.connect(team.database) as connection:
        for table in ("entries", "objects", "projects"):
            connection.execute(f"DELETE FROM {table} WHERE workspace = %s", [team.name])
    assert bob.sync_team().sent == 0
    assert ada.sync_team().sent == 1
    assert team.member("cy").sync_team().received == 1
    assert bob.sync_team().warnings == []
    assert [each.text for each in bob.list()] == [FACT]


def test_health_metrics_and_the_limit_on_rate(team):
    with hub(team.database, 0, "--rate", "0.1") as slow:
        team.url, token = slow.url, team.token("ada")
        assert [post(team, "/v1/whoami", token).status_code for _ in range(3)] == [200, 200, 429]
        assert post(team, "/v1/whoami", team.token("bob")).status_code == 200
        assert httpx2.get(f"{slow.url}/health", trust_env=False).json() == {"ok": True}
        metrics = httpx2.get(f"{slow.url}/metrics", trust_env=False).text
    assert 'count{route="/v1/whoami",status="429"} 1.0' in metrics
    assert slow.url[:16] == "http://127.0.0.1"


def test_a_database_of_a_newer_hub_or_none_at_all_is_refused(postgres):
    with database.opened(url := postgres.new_database()) as connection:
        connection.execute("INSERT INTO migrations VALUES (99)")
    assert "newer hub" in cli("hub", "add-member", "acme", "ada", "--database-url", url).err
    nowhere = f"postgresql://ada:hunter2@127.0.0.1:{free_port()}/x"
    said = cli("hub", "serve", "--database-url", nowhere).err
    assert "can't be used" in said
    assert "hunter2" not in said


def test_requests_without_a_valid_token_are_limited_and_members_at_that_address_get_by(team):
    with hub(team.database, 0, "--rate", "0.1") as slow:
        team.url, token = slow.url, team.token("ada")
        assert post(team, "/v1/whoami", token).status_code == 200
        assert [post(team, "/v1/whoami", f"guess{n}").status_code for n in range(3)] == [401, 401, 429]
        assert post(team, "/v1/whoami", token).status_code == 200


@pytest.mark.parametrize("novelty", [{"format": 2}, {"op": "pin"}, {"colour": "red"}])
def test_a_newer_clients_change_is_refused_whole_and_the_answer_says_to_upgrade(novelty, team):
    token, before = team.token("ada"), team.rows()
    sent = msgspec.to_builtins(push_of("One", "Two"))
    sent["changes"][1] |= novelty
    assert "upgrade the hub" in post(team, "/v1/push", token, sent).json()["error"]
    assert "upgrade the hub" in post(team, "/v2/push", token, sent).json()["error"]
    assert team.rows() == before
    assert post(team, "/v1/push", token, push_of("One")).headers["afterword-version"] == __version__


def test_a_user_who_is_no_superuser_is_told_what_to_prepare_and_can_then_run_a_hub(postgres, team):
    user = f"user_{uuid.uuid4().hex}"
    with psycopg.connect(postgres.url(), autocommit=True) as superuser:
        superuser.execute(f"CREATE ROLE {user} LOGIN PASSWORD '{postgres.password}'")
        superuser.execute(f"CREATE DATABASE {user} OWNER {user}")
    team.database = postgres.url(user).replace("//postgres:", f"//{user}:")
    advice = cli("hub", "serve", "--database-url", team.database).err.partition("once: ")[2]
    with psycopg.connect(postgres.url(user), autocommit=True) as superuser:
        for statement in advice.replace("that_user", user).split(";"):
            with suppress(psycopg.errors.DuplicateObject):  # all of a server's databases share the role
                superuser.execute(statement)
    with hub(team.database) as own:
        team.url = own.url
        ada, bob = team.member("ada", sessions=True), team.member("bob")
        ada.remember(FACT)
        import_events(ada, [{"text": "An echidna came by", "session": "s1"}])
        assert ada.sync_team().sent == 1
        assert bob.sync_team().received == 1
        assert len(bob.search_team("echidna")) == 1
        rival = team.token("eve", workspace="rival")
        assert post(team, "/v1/search", rival, {"project": "shop", "text": "echidna"}).json() == []
        ada.erase(session="s1", yes=True)
        ada.sync_team()
        assert bob.search_team("echidna") == []
