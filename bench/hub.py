"""One hub and its PostgreSQL on loopback, with the clients on the same machine."""

import os
import shutil
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path
from statistics import median, quantiles

import msgspec
import numpy as np

from afterword.core.ids import random_id
from afterword.core.team import (
    BATCH,
    Change,
    Invitation,
    Member,
    Passage,
    Passages,
    Query,
    Said,
    Stored,
    Text,
    digest_of,
)
from afterword.gate.redaction import redact
from afterword.home.call import open_call
from afterword.hub import database, members
from afterword.team import outbox, sessions
from afterword.team.client import Client
from afterword.team.consent import Share, Team
from afterword.team.history import HubLog
from afterword.vault import frontmatter
from bench import corpus
from bench.report import table
from bench.sets import Labelled
from tests.rig.postgres import Postgres, hub

_CLIENTS = 50
_ENTRIES = 200
_PASSAGES = 100_000
_REAL_VECTORS = 1000
_SHARE = Share(workspace="acme", name="shop", since=0)


def _parcel(text: str) -> outbox.Parcel:
    fields = {"id": (id := random_id("m")), "kind": "fact", "title": redact(text)[:60], "trust": "asserted"}
    data = msgspec.json.encode(Text(redact(frontmatter.render(fields, redact(text))), os.urandom(16).hex()))
    return outbox.Parcel(Change(op="put", id=id, source=id, object=digest_of(data)), data.decode())


def _sync(sets: Sequence[Labelled], teams: Sequence[Team], folder: Path) -> None:
    """All send to one project at once, and then each pulls and checks its whole log."""
    turns = corpus.turns(sets, _CLIENTS * _ENTRIES)
    parcels = {team: [_parcel(turn["text"]) for turn in islice(turns, _ENTRIES)] for team in teams}

    def send(team: Team) -> int:
        with closing(Client(team.url, team.token)) as client:
            history = HubLog(folder / team.member.name)
            return outbox.send(client, team, _SHARE, team.member.name, history, parcels[team], set()).sent

    def pull(team: Team) -> int:
        with closing(Client(team.url, team.token)) as client:
            (history := HubLog(folder / team.member.name)).pull(client, _SHARE.name)
            return len(history.entries)

    rows = {}
    for name, work, expected in (("in", send, _ENTRIES), ("out", pull, _CLIENTS * _ENTRIES)):
        with ThreadPoolExecutor(_CLIENTS) as threads:
            started, futures = time.perf_counter(), [threads.submit(work, team) for team in teams]
        for fault in {repr(each.exception()) for each in futures if each.exception()}:
            print(fault)
        counts = [0 if each.exception() else each.result() for each in futures]
        rows[name] = {
            "entries/s": sum(counts) / (time.perf_counter() - started),
            "clients that failed": sum(count != expected for count in counts),
        }
    table(f"{_CLIENTS} clients at once", rows)


def _search(sets: Sequence[Labelled], client: Client) -> None:
    """As in `corpus`, each vector is a real passage's with noise."""
    model, chance = open_call("python", None).home.embedder(), np.random.default_rng(0)
    texts = [turn["text"] for turn in corpus.turns(sets, _PASSAGES)]
    real = [np.frombuffer(sessions.vector_of(model, text), np.int8) for text in texts[:_REAL_VECTORS]]
    started = time.perf_counter()
    for start in range(0, _PASSAGES, BATCH):
        like = np.array([real[number % len(real)] for number in range(start, start + BATCH)])
        noisy = np.clip(0.9 * like + chance.normal(0, 15, like.shape), -127, 127).astype(np.int8)
        pairs = zip(texts[start : start + BATCH], noisy, strict=True)
        some = [
            Passage(random_id("e"), 0, "s", "user", None, text, vector.tobytes()) for text, vector in pairs
        ]
        client.ask("passages", Passages(_SHARE.name, model.stamp, some), Stored)
    rate, times = _PASSAGES / (time.perf_counter() - started), []
    questions = [question["query"] for each in sets for question in each.questions]
    for text in chance.choice(questions, 200).tolist():
        query = Query(_SHARE.name, text[:2000], 10, model.stamp, sessions.vector_of(model, text))
        started = time.perf_counter()
        if len(client.ask("search", query, list[Said])) < 10:
            raise SystemExit("error: the hub's search found too little.")
        times.append((time.perf_counter() - started) * 1000)
    row = {"median, ms": median(times), "p95, ms": quantiles(times, n=20)[-1], "passages/s in": rate}
    table("Hub search", {f"{_PASSAGES:,} passages": row})


def run(sets: Sequence[Labelled], work: Path) -> None:
    shutil.rmtree(work / "hub", ignore_errors=True)
    with Postgres() as postgres, hub(url := postgres.new_database()) as served:
        with database.opened(url) as connection:
            admin, names = members.operator(connection, "acme"), [f"m{number}" for number in range(_CLIENTS)]
            tokens = {name: members.add(connection, admin, Invitation(name)).token for name in names}
        teams = [Team(served.url, token, Member("acme", name, "writer")) for name, token in tokens.items()]
        _sync(sets, teams, work / "hub")
        with closing(Client(served.url, teams[0].token)) as client:
            _search(sets, client)
