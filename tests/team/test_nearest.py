"""A large project's vectors are searched through the index, and no project loses its results to another."""

import numpy as np
import pytest

from afterword.core.team import BATCH, DIMENSIONS, Member, Passage, Passages, Query
from afterword.hub import database, members, nearest, passages

pytestmark = pytest.mark.real
CHANCE = np.random.default_rng(0)
ASKED = CHANCE.choice([-40, 40], DIMENSIONS)


def store(connection, workspace, project, count, noise):
    """Store passages whose vectors are the query's with noise. The first has half as much as the others."""
    members.operator(connection, workspace)
    spread = np.array([[noise / 2]] + [[noise]] * (count - 1))
    vectors = np.clip(ASKED + CHANCE.normal(0, spread, (count, DIMENSIONS)), -127, 127).astype(np.int8)
    some = [Passage(f"e{n}", 0, f"s{n}", "", None, project, each.tobytes()) for n, each in enumerate(vectors)]
    for start in range(0, count, BATCH):
        sent = Passages(project, "model", some[start : start + BATCH])
        passages.store(connection, Member(workspace, "ada", "writer"), sent)


@pytest.fixture(scope="module")
def crowded(postgres):
    """Return a database in which two other projects' passages are nearer to the query than the shop's."""
    with database.opened(url := postgres.new_database()) as connection:
        store(connection, "acme", "blog", 1000, 30)
        store(connection, "rival", "shop", 500, 30)
        store(connection, "acme", "shop", 150, 80)
    return url


def search(url, project, setting="SELECT 1"):
    """Return the hits, and how often the index was searched."""
    with database.opened(url) as connection:
        connection.execute(setting)
        member = members.operator(connection, "acme")
        query = Query(project, "", 100, "model", ASKED.astype(np.int8).tobytes())
        hits = passages.search(connection, member, query)
        (uses,) = connection.execute("SELECT pg_stat_get_xact_numscans('signs_nearest'::regclass)").fetchone()
        connection.rollback()
        return hits, uses


def test_a_small_project_is_scanned(crowded):
    hits, uses = search(crowded, "shop")
    assert (len(hits), hits[0].id, uses) == (100, "e0", 0)


@pytest.mark.parametrize("project", ["blog", "shop"])
def test_a_large_project_gets_a_full_set_of_results_from_the_index_alone(project, crowded, monkeypatch):
    exact = {each.id for each in search(crowded, project)[0]}
    monkeypatch.setattr(nearest, "SCANNED", 100)
    monkeypatch.delattr(nearest, "by_scan")
    hits, uses = search(crowded, project)
    assert [each.text for each in hits] == [project] * 100
    assert len(exact & {each.id for each in hits}) > 70
    assert uses > 0


def test_a_project_is_scanned_after_all_if_the_index_stops_early_as_it_does_before_0_8(crowded, monkeypatch):
    monkeypatch.setattr(nearest, "SCANNED", 100)
    hits, uses = search(
        crowded, "shop", "UPDATE pg_extension SET extversion = '0.7.4' WHERE extname = 'vector'"
    )
    assert (len(hits), hits[0].id) == (100, "e0")
    assert uses > 0
