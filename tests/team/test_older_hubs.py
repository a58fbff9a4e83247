"""A hub's database and a member's home that an earlier release wrote still open, with nothing lost."""

import gzip
import json
import shutil
import subprocess
from pathlib import Path

import psycopg
import pytest
from members import holding, sync

from afterword import AfterwordError, Memory
from afterword.core.ids import stable_id
from afterword.hub import database, nearest

from formats.hub_sample import EDITED, ERASED, FACT, REJECTED, RULE, SAID, WAITING
from rig.postgres import PROGRAMS, hub

DUMPS = sorted(Path(__file__).parents[1].glob("formats/*/hub.sql.gz"))
pytestmark = [pytest.mark.real, pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.parent.name)]


@pytest.fixture
def restored(dump, postgres, team):
    """Yield the rows that the dump holds, once `team` is its workspace on a hub of this version."""
    team.database, team.name = postgres.new_database(), "acme"
    load = [PROGRAMS / "bin" / "psql", "-q", "-v", "ON_ERROR_STOP=1", team.database]
    subprocess.run(load, input=gzip.decompress(dump.read_bytes()), check=True, capture_output=True)
    shutil.unpack_archive(dump.with_name("members.zip"), team.folder)
    rows = team.rows()
    with hub(team.database) as served:
        team.url = served.url
        yield rows


@pytest.fixture
def ada(restored, team):
    """Yield the member whose home was kept, with the hub's new address in it."""
    state = team.folder / "ada" / "state"
    consent = json.loads((state / "teams-1.json").read_text())
    consent["teams"]["acme"]["url"] = team.url
    (state / "teams-1.json").write_text(json.dumps(consent))
    (log,) = (state / "team-1").iterdir()
    log.rename(log.with_name(stable_id("", *consent["shares"], team.url, "acme", "shop")))
    with Memory("shop", home=team.folder / "ada") as memory:
        yield memory


def test_the_migrations_keep_every_row(restored, team):
    now = team.rows()
    assert len(now) == len(restored) > 20
    assert [row for row in restored if not any(each.startswith(row[:-1]) for each in now)] == []
    with psycopg.connect(team.database) as connection:
        assert connection.execute("SELECT count(*) FROM migrations").fetchone() > (1,)


def test_a_newcomer_gets_all_that_the_team_had(vectors, restored, team):
    cy = team.member("cy", "reviewer")
    assert sync(cy) == []
    assert sorted(holding(cy).values()) == sorted((FACT, EDITED, RULE))
    assert [each.diff.splitlines()[-1] for each in cy.review()] == [f"+{WAITING}"]
    assert [each.text for each in cy.search_team("car trouble")] == [SAID]


def test_a_member_carries_on_with_their_token_and_their_copy_of_the_log(ada, team):
    done = ada.sync_team()
    assert (done.sent, done.received, done.warnings) == (0, 0, [])
    assert sorted(holding(ada).values()) == sorted((FACT, EDITED, RULE, WAITING))
    for text in (REJECTED, ERASED, "Something new"):
        ada.remember(text)
    assert ada.sync_team().sent == 1


def test_a_reviewers_older_erasure_is_not_lifted_by_a_writer(restored, team):
    cy = team.member("cy")
    cy.sync_team()
    with pytest.raises(AfterwordError, match="with the role reviewer"):
        cy.lift(text=ERASED, yes=True)


def test_the_vectors_that_an_older_hub_stored_are_in_the_index(restored, team):
    with database.opened(team.database) as connection:
        stored = connection.execute(
            "SELECT event, part, model, vector::text FROM passages NATURAL JOIN signs"
        )
        event, part, model, vector = stored.fetchone()
        assert nearest.by_index(connection, nearest.Wanted(("acme", "shop"), model, vector, 1)) == [
            (event, part)
        ]
        assert connection.execute(
            "SELECT pg_stat_get_xact_numscans('signs_nearest'::regclass)"
        ).fetchone() > (0,)
