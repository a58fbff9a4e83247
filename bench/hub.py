"""One hub and its PostgreSQL on loopback, with the clients on the same machine."""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, closing
from itertools import islice
from pathlib import Path
from statistics import fmean, median, quantiles
from unittest.mock import patch

import msgspec
import numpy as np

from afterword import Memory
from afterword.core.ids import random_id
from afterword.core.team import (
    BATCH,
    HITS,
    Change,
    Invitation,
    Member,
    Passage,
    Passages,
    Query,
    Said,
    Stored,
    Synced,
    Text,
    digest_of,
)
from afterword.core.values import value_of
from afterword.gate.redaction import redact
from afterword.home.call import open_call
from afterword.hub import database, members, nearest
from afterword.recall.measures import measure
from afterword.team import outbox, sessions
from afterword.team.client import Client
from afterword.team.consent import Share, Team
from afterword.team.history import HubLog
from afterword.vault import frontmatter
from afterword.vault.sessions import events_in, paths
from bench import corpus, quality
from bench.report import Measured, headline, table
from bench.sets import Labelled
from tests.rig.postgres import Postgres, hub

_CLIENTS = 50
_ENTRIES = 200
_FIRST_SYNC = 3000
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


def _ruling(number: int, parcel: outbox.Parcel, text: str) -> outbox.Parcel:
    """In turn: an erasure by id, an erasure of a text, and a rejection."""
    source, id = random_id("r"), parcel.change.id
    if number % 3 == 0:
        return outbox.Parcel(Change(op="erase", source=source, ids=(id,)))
    length, digest = value_of(redact(text), "salt")
    op = "erase" if number % 3 == 1 else "reject"
    return outbox.Parcel(Change(op=op, source=source, id=id, salt="salt", digest=digest, count=length))


def _seconds(work: Callable[[], Synced], expected: int, clock: Callable[[], float]) -> float:
    started, done = clock(), work()
    if done.sent + done.received != expected:
        raise SystemExit(f"error: the sync should have moved {expected} changes, and gave {done}.")
    return clock() - started


def _first_sync(sets: Sequence[Labelled], teams: Sequence[Team], folder: Path, size: int) -> dict[str, float]:
    """A member takes `size` memories into an empty vault, and later a ruling on each of them."""
    author, member, share = teams[0], teams[1], Share(workspace="acme", name=f"first-{size}", since=0)
    texts = [
        f"Observation number {number}: {turn['text']}" for number, turn in enumerate(corpus.turns(sets, size))
    ]
    parcels = [*map(_parcel, texts)]
    rulings = [*map(_ruling, range(size), parcels, texts)]
    with closing(Client(author.url, author.token)) as client, Memory("shop", home=folder / "home") as memory:
        memory.join_team(member.url, member.token, yes=True)
        memory.share(name=share.name, yes=True)

        def send(some: Sequence[outbox.Parcel]) -> Synced:
            (history := HubLog(folder / "log")).pull(client, share.name)
            return outbox.send(client, author, share, author.member.name, history, some, set())

        return {
            "the hub takes memories": _seconds(lambda: send(parcels), size, time.perf_counter),
            "a member takes them, CPU": _seconds(memory.sync_team, size, time.process_time),
            "the hub takes rulings": _seconds(lambda: send(rulings), size, time.perf_counter),
            "a member applies them, CPU": _seconds(memory.sync_team, size, time.process_time),
        }


def first_syncs(sets: Sequence[Labelled], teams: Sequence[Team], folder: Path, size: int) -> None:
    with patch.dict(os.environ, AFTERWORD_EMBEDDER="off"):
        half, whole = (_first_sync(sets, teams, folder / str(each), each) for each in (size // 2, size))
    rows = {
        name: {f"{size // 2:,}": half[name], f"{size:,}": whole[name], "ratio": whole[name] / half[name]}
        for name in whole
    }
    table("Seconds to sync, by changes", rows)


def _search(sets: Sequence[Labelled], client: Client, url: str) -> None:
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
    questions = chance.choice([each["query"] for some in sets for each in some.questions], 200).tolist()
    for text in questions:
        query = Query(_SHARE.name, text[:2000], 10, model.stamp, sessions.vector_of(model, text))
        started = time.perf_counter()
        if len(client.ask("search", query, list[Said])) < 10:
            raise SystemExit("error: the hub's search found too little.")
        times.append((time.perf_counter() - started) * 1000)
    row = {"median, ms": median(times), "p95, ms": quantiles(times, n=20)[-1], "passages/s in": rate}
    table("Hub search", {f"{_PASSAGES:,} passages": row})
    table("The index against a scan", {"synthetic": _index_recall(url, _SHARE.name, questions)})


def _ranked_by_hub(memory: Memory, labelled: Labelled) -> Measured:
    """As locally, a set that is labelled by session ranks each session by its best passage."""
    call = open_call("python", labelled.name)
    events = list(events_in(paths(call.home.gate(call.find_project()).scope)))
    call.home.close()
    names = {each.id: each.session if labelled.by_session else each.source_id for each in events}
    for question in labelled.questions:
        hits = dict.fromkeys(names[each.id] for each in memory.search_team(question["query"], HITS))
        yield labelled, measure([[name] for name in hits][:10], labelled.relevant(question))


def _index_recall(url: str, project: str, questions: Iterable[str]) -> dict[str, float]:
    """Compare the index with a scan. A passage that ties with the scan's last counts as found."""
    model, found = open_call("python", None).home.embedder(), defaultdict(list)
    with database.opened(url) as connection:
        members.operator(connection, "acme")
        rows = connection.execute("SELECT event, part, bits FROM signs WHERE project = %s", [project])
        signs = {(event, part): int(bits, 2) for event, part, bits in rows}
        for question in questions:
            vector = np.frombuffer(sessions.vector_of(model, question), np.int8).tolist()
            own = int("".join("01"[each > 0] for each in vector), 2)
            wanted, distances = nearest.Wanted(("acme", project), model.stamp, str(vector), 100), {}
            for way in (nearest.by_scan, nearest.by_index):
                started, keys = time.perf_counter(), way(connection, wanted)
                found[f"{way.__name__}, ms"].append((time.perf_counter() - started) * 1000)
                distances[way] = sorted((own ^ signs[key]).bit_count() for key in keys)
            for k in (10, 100):
                limit = distances[nearest.by_scan][:k][-1]
                found[f"recall@{k}"].append(sum(d <= limit for d in distances[nearest.by_index][:k]) / k)
    return {"vectors": len(signs)} | {name: fmean(values) for name, values in found.items()}


def ranking(sets: Sequence[Labelled], team: Team, url: str, folder: Path) -> None:
    """Share each set's turns, and put its questions to the hub and to the vault that they came from."""
    measured = defaultdict(list)
    with patch.dict(os.environ, AFTERWORD_HOME=str(folder)):
        for labelled in sets:
            (checkout := folder.with_name(f"checkout-{labelled.name}")).mkdir(parents=True)
            with chdir(checkout), labelled.open() as memory:
                memory.join_team(team.url, team.token, yes=True)
                memory.share(name=labelled.name, sessions=True, yes=True)
                memory.sync_team()
                measured["local"] += quality.search(memory, labelled)
                measured["hub"] += _ranked_by_hub(memory, labelled)
        table("Ranking", {name: headline(each) for name, each in measured.items()})
    rows = {each.name: _index_recall(url, each.name, (q["query"] for q in each.questions)) for each in sets}
    table("The index against a scan", rows)


def run(sets: Sequence[Labelled], work: Path) -> None:
    shutil.rmtree(work / "hub", ignore_errors=True)
    with Postgres() as postgres, hub(url := postgres.new_database()) as served:
        with database.opened(url) as connection:
            admin, names = members.operator(connection, "acme"), [f"m{number}" for number in range(_CLIENTS)]
            tokens = {name: members.add(connection, admin, Invitation(name)).token for name in names}
        teams = [Team(served.url, token, Member("acme", name, "writer")) for name, token in tokens.items()]
        _sync(sets, teams, work / "hub")
        first_syncs(sets, teams, work / "hub", _FIRST_SYNC)
        ranking(sets, teams[0], url, work / "hub" / "ranked")
        with closing(Client(served.url, teams[0].token)) as client:
            _search(sets, client, url)
