import contextlib
import uuid
from functools import partial

import httpx2
import msgspec
import psycopg
import pytest

from afterword import Memory
from afterword.core.team import Change, Text, digest_of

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
    """A hub workspace for one test, whose members each have their own home."""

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
        """Return every database row of this workspace, as text."""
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


class CannedHub:
    """A fake hub that answers whatever a test puts in it, valid or not. It uses no socket."""

    url = "http://127.0.0.1"

    def __init__(self):
        self.entries, self.objects, self.asked = [], {}, []
        self.is_anew = False

    def entry(self, seq, change, waits=False):
        return [seq, msgspec.to_builtins(change), "bob", "2026-01-01T00:00:00Z", waits, "writer"]

    def keep(self, data):
        self.objects[digest_of(data)] = data.decode()
        return digest_of(data)

    def log(self, **fields):
        previous = self.entries[-1][1]["hash"] if self.entries else ""
        self.entries.append(self.entry(len(self.entries) + 1, Change(prev=previous, **fields).sealed()))

    def put(self, id, text, **fields):
        self.log(op="put", id=id, object=self.keep(msgspec.json.encode(Text(text, "salt"))), **fields)

    def answer(self, request):
        self.asked.append(request.content)
        asked = msgspec.json.decode(request.content)
        after = 0 if self.is_anew else asked.get("after", 0)
        answers = {
            "/v1/whoami": {"workspace": "acme", "name": "ada", "role": "reader"},
            "/v1/pull": {"entries": self.entries[after:], "is_anew": self.is_anew},
            "/v1/objects": {"objects": self.objects, "looked_at": len(asked.get("names", ()))},
            "/v1/search": [],
        }
        return httpx2.Response(200, headers={"afterword-version": "9.0"}, json=answers[request.url.path])


@pytest.fixture
def canned_hub(memory, monkeypatch):
    """Return a fake hub with which the project of `memory` is shared."""
    canned = CannedHub()
    monkeypatch.setattr(
        httpx2, "Client", partial(httpx2.Client, transport=httpx2.MockTransport(canned.answer))
    )
    memory.join_team(canned.url, "token", yes=True)
    memory.share(yes=True)
    return canned
