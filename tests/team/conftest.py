import contextlib
import uuid

import psycopg
import pytest

from afterword import Memory

from rig.postgres import Postgres, hub
from support import cli


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def shared_hub(postgres):
    with hub(database := postgres.new_database()) as process:
        yield database, process.url


class Team:
    """A workspace of its own, whose members each have a home."""

    def __init__(self, database, url, folder, opened):
        self.database, self.url, self.folder, self._opened = database, url, folder, opened
        self.name = f"acme-{uuid.uuid4().hex[:8]}"

    def token(self, name, role="writer", *flags, workspace=None):
        place = "--database-url", self.database
        return cli(
            "hub", "add-member", workspace or self.name, name, "--role", role, *place, *flags, "--json"
        ).json["token"]

    def member(self, name, role="writer", *, url=None, home=None, **sharing):
        (checkout := self.folder / f"{name}-shop").mkdir()
        with contextlib.chdir(checkout):
            memory = self._opened.enter_context(Memory("shop", home=home or self.folder / name))
        memory.join_team(url or self.url, self.token(name, role), yes=True)
        memory.share(**sharing, yes=True)
        return memory

    def rows(self):
        """Everything that the database holds of it, as text."""
        with psycopg.connect(self.database) as database:
            tables = database.execute(
                "SELECT table_name FROM information_schema.columns WHERE column_name = 'workspace'"
            )
            queries = (f"SELECT * FROM {name} WHERE workspace = %s" for (name,) in tables.fetchall())
            return sorted(repr(row) for query in queries for row in database.execute(query, [self.name]))

    def holds(self, text):
        return any(text.lower() in row.lower() for row in self.rows())


@pytest.fixture
def team(shared_hub, tmp_path):
    with contextlib.ExitStack() as opened:
        yield Team(*shared_hub, tmp_path, opened)
