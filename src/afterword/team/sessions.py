"""Raw sessions: sending them to the hub in passages, and searching teammates' there."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from afterword.gate.gate import Gate
from afterword.index import passages
from afterword.index.embedder import Embedder
from afterword.index.standing import REMOVED
from afterword.model.records import Event
from afterword.model.team import BATCH, DIMENSIONS, Passage, Passages, Query, Said, Stored
from afterword.team import consent
from afterword.team.client import Client
from afterword.team.consent import Progress, Share
from afterword.vault import sessions
from afterword.vault.rulings import session_key


def vector_of(model: Embedder | None, text: str) -> bytes | None:
    """The hub keeps vectors of one size. With any other model, search there goes by words."""
    if not model or len(values := model.embed(text).vector) != DIMENSIONS:
        return None
    data: bytes = np.round(values * 127 / max(np.abs(values).max(), 1e-9)).astype(np.int8).tobytes()
    return data


def may_leave(gate: Gate, event: Event) -> bool:
    return not event.derived and gate.standing().of_event(event.id, event.shown)[0] not in REMOVED


def _passages(event: Event, model: Embedder | None) -> Iterator[Passage]:
    for part, text in enumerate(passages.cut(event.shown)):
        yield Passage(
            event.id, part, session_key(event.session), event.speaker, event.at, text, vector_of(model, text)
        )


def send(
    client: Client, gate: Gate, share: Share, model: Embedder | None, folder: Path, done: Progress
) -> int:
    count = 0
    for name in sessions.stamps(gate.scope):
        path = gate.scope.file(name)
        inode, offset = done.sessions.get(name, (0, 0))
        stat = path.stat()
        new = list(sessions.read(path, offset if inode == stat.st_ino and offset <= stat.st_size else 0))
        some = [
            each for _, event in new if event and may_leave(gate, event) for each in _passages(event, model)
        ]
        for start in range(0, len(some), BATCH):
            request = Passages(share.name, model.stamp if model else "off", some[start : start + BATCH])
            count += client.ask("passages", request, Stored).count
        if new:
            done.sessions[name] = stat.st_ino, new[-1][0]
            consent.save_progress(folder, done)
    return count


def search(client: Client, gate: Gate, share: Share, model: Embedder | None, text: str, k: int) -> list[Said]:
    query = Query(
        share.name, text[:2000], min(max(k, 1), 100), model.stamp if model else "off", vector_of(model, text)
    )
    found = client.ask("search", query, list[Said])
    return [each for each in found if gate.standing().of_event(each.id, each.text)[0] == "live"]
