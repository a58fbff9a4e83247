"""Writing recalls down."""

from collections.abc import Collection, Sequence
from sqlite3 import Connection
from typing import Literal, NamedTuple

import msgspec

from afterword.core.results import Hit
from afterword.core.settings import CONTROL
from afterword.ledger import sessions
from afterword.ledger.sessions import Visit

Status = Literal["delivered", "empty", "failed", "held out", "lost"]
"""A reply is lost if the host had stopped waiting for it."""
HOOKS = ("start", "prompt", "edit", "failure")
KINDS = (*HOOKS, "search", "recall", "resume", "tried", "why")
BY_RULE = "rule"
SCREENED = ("superseded", "expired", "future", "held", "forgotten", "rejected", "erased", "outdated")


class Candidate(NamedTuple):
    memory_id: str
    retriever: str
    score: float
    confidence: float
    features: dict[str, float]
    withheld: str | None
    """Why it was not handed over; None if it was meant to be."""
    boost: float = 0
    """The part of the score that the primary variant added."""
    team: str = ""
    """In an interleaved ranking, the variant that picked it."""


class Placed(NamedTuple):
    """Where a variant puts a candidate."""

    place: int
    """In the shipped order."""
    shares: dict[str, float]
    team: str


def handed_over(hit: Hit) -> Candidate:
    """For what was chosen by a rule, and not by its rank."""
    return Candidate(hit.id, BY_RULE, hit.score, 1, {}, None)


def is_rankable(candidate: Candidate) -> bool:
    """What no longer holds is screened out before any variant has a say."""
    return candidate.retriever != BY_RULE and candidate.withheld not in SCREENED


class Recall(NamedTuple):
    id: str
    kind: str
    status: Status
    candidates: Sequence[Candidate] = ()
    delivered: Collection[str] = ()
    """The ids that are in what was emitted."""
    tokens: int = 0
    ranker: str = BY_RULE
    verdict: str = "none"
    variant: str = CONTROL
    rival: str = ""
    query: str = ""
    unanswered: bool = False


def record(database: Connection, visit: Visit, recall: Recall) -> None:
    session = sessions.join(database, visit)
    best: dict[str, Candidate] = {}
    for each in recall.candidates:  # several lines or passages of one memory are one observation
        if each.memory_id not in best or (best[each.memory_id].withheld and not each.withheld):
            best[each.memory_id] = each
    values = recall._asdict() | {
        "at": visit.at,
        "project": visit.projects[0],
        "session": session,
        "channel": visit.caller.channel,
        "surfaced": len(best),
        "delivered": sum(id in recall.delivered for id in best),
        "ranked": recall.status in ("delivered", "empty") and any(map(is_rankable, best.values())),
    }
    del values["candidates"]
    number = database.execute(
        f"INSERT INTO recalls ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})",
        list(values.values()),
    ).lastrowid
    database.executemany(
        f"""INSERT INTO candidates (recall, rank, session, delivered, {", ".join(Candidate._fields)})
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        [
            (number, rank, session, id in recall.delivered, *_stored(each, recall))
            for rank, (id, each) in enumerate(best.items(), 1)
        ],
    )


def _stored(candidate: Candidate, recall: Recall) -> tuple[object, ...]:
    withheld = None if candidate.memory_id in recall.delivered else candidate.withheld or recall.status
    features = msgspec.json.encode(candidate.features).decode()
    return tuple((candidate._asdict() | {"features": features, "withheld": withheld}).values())
