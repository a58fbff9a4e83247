"""Raw sessions: sending them to the hub in passages, and searching teammates' there."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from afterword.core.records import Event
from afterword.core.team import BATCH, DIMENSIONS, HITS, PASSAGE_CHARS, Passage, Passages, Query, Said, Stored
from afterword.gate.gate import Gate
from afterword.gate.redaction import redact
from afterword.index import passages
from afterword.index.embedder import Embedder
from afterword.index.standing import REMOVED
from afterword.team import consent
from afterword.team.client import Client
from afterword.team.consent import Progress, Share
from afterword.vault import sessions
from afterword.vault.rulings import session_key
from afterword.vault.scope import Scope


def vector_of(embedder: Embedder | None, text: str, *, is_passage: bool = False) -> bytes | None:
    """Return a text's vector in the hub's form, or None if the embedder can't give one.

    The hub keeps vectors of one size. With an embedder of any other size, search there goes by words.
    """
    if not embedder or len(values := embedder.embed(text, is_passage=is_passage).vector) != DIMENSIONS:
        return None
    data: bytes = np.round(values * 127 / max(np.abs(values).max(), 1e-9)).astype(np.int8).tobytes()
    return data


def may_leave(gate: Gate, event: Event) -> bool:
    standing = gate.standing()
    if not event.is_evidence or standing.is_barred(event.shown, shared=True):
        return False
    return standing.of_event(event.id, event.shown)[0] not in REMOVED


def _stamp(embedder: Embedder | None) -> str:
    return embedder.stamp if embedder else "off"


def _passages(event: Event, embedder: Embedder | None) -> Iterator[Passage]:
    session = session_key(event.session)
    for part, text in enumerate(passages.cut(event.shown)):
        vector = vector_of(embedder, text, is_passage=True)
        yield Passage(event.id, part, session, event.speaker, event.at, text, vector)


def _is_too_old(event: Event, progress: Progress) -> bool:
    return bool(event.at and progress.turns_since and event.at < progress.turns_since)


def sent(scope: Scope, folder: Path) -> Iterator[Event]:
    """Yield the events that are known to have gone to the hub, and are not too old for it."""
    progress = consent.progress(folder)
    for name in progress.sessions.keys() & sessions.stamps(scope):
        (inode, offset), path = progress.sessions[name], scope.file(name)
        lines = sessions.read(path) if path.stat().st_ino == inode else ()
        events = (event for end, event in lines if end <= offset and event and event.is_evidence)
        yield from (event for event in events if not _is_too_old(event, progress))


def send(client: Client, gate: Gate, share: Share, embedder: Embedder | None, folder: Path) -> int:
    """Send what is new in each session's file, and return how many passages were new to the hub."""
    progress, count = consent.progress(folder), 0
    for name in sessions.stamps(gate.scope):
        path = gate.scope.file(name)
        stat = path.stat()
        inode, offset = progress.sessions.get(name, (0, 0))
        is_rewritten = inode != stat.st_ino or offset > stat.st_size
        if not (new := list(sessions.read(path, 0 if is_rewritten else offset))):
            continue
        recent = (event for _, event in new if event and not _is_too_old(event, progress))
        leaving = (event for event in recent if may_leave(gate, event))
        unsent = (each for event in leaving for each in _passages(event, embedder))
        while batch := list(islice(unsent, BATCH)):
            count += client.ask("passages", Passages(share.name, _stamp(embedder), batch), Stored).count
        progress.sessions[name] = stat.st_ino, new[-1][0]
        consent.save_progress(folder, progress)
    return count


def search(
    client: Client, gate: Gate, share: Share, embedder: Embedder | None, text: str, k: int
) -> list[Said]:
    """Search the hub's passages, and leave out the hits that have been taken back or replaced here."""
    text = redact(text)[:PASSAGE_CHARS]
    query = Query(share.name, text, min(max(k, 1), HITS), _stamp(embedder), vector_of(embedder, text))
    found = client.ask("search", query, list[Said])
    return [each for each in found if gate.standing().of_event(each.id, each.text, shared=True)[0] == "live"]
