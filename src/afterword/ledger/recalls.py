"""The records of a recall and its candidates, and the function that writes them to the ledger."""

from collections.abc import Collection, Sequence
from sqlite3 import Connection
from typing import Literal, NamedTuple

import msgspec

from afterword.core.results import Hit
from afterword.core.settings import CONTROL
from afterword.core.times import day_number
from afterword.ledger import sessions
from afterword.ledger.sessions import Visit

Status = Literal["delivered", "empty", "failed", "held out", "lost"]
"""What became of a recall. A reply is "lost" if the host had stopped waiting for it."""
HOOKS = ("start", "prompt", "edit", "command", "failure")
KINDS = (*HOOKS, "search", "recall", "resume", "tried", "why")
BY_RULE = "rule"
"""The name of the retriever and ranker for what a rule chose, without any ranking."""
SCREENED = ("superseded", "expired", "future", "held", "forgotten", "rejected", "erased", "outdated")
"""The reasons for withholding a candidate that mean that it does not hold."""


class Candidate(NamedTuple):
    """An item that a recall considered."""

    memory_id: str
    retriever: str
    score: float
    confidence: float
    features: dict[str, float]
    withheld: str | None
    """Why it was not handed over, or None if it was meant to be."""
    boost: float = 0
    """The part of the score that the primary variant added."""
    team: str = ""
    """In an interleaved ranking, the variant that picked it."""


class Placed(NamedTuple):
    """Where a variant puts a candidate."""

    place: int
    """The candidate's position in the order that the shipped weights give."""
    shares: dict[str, float]
    """What each of the primary variant's weights adds to the candidate's score."""
    team: str


def handed_over(hit: Hit) -> Candidate:
    """Return the candidate for a hit that was chosen by a rule, and not by its rank."""
    return Candidate(hit.id, BY_RULE, hit.score, 1, {}, None)


def is_rankable(candidate: Candidate) -> bool:
    """Return whether a variant may reorder the candidate.

    It may not if a rule chose the candidate, or if the candidate was screened out because it does not hold.
    """
    return candidate.retriever != BY_RULE and candidate.withheld not in SCREENED


class Recall(NamedTuple):
    id: str
    kind: str
    status: Status
    candidates: Sequence[Candidate] = ()
    delivered: Collection[str] = ()
    """The ids of the items in the text that was emitted."""
    tokens: int = 0
    ranker: str = BY_RULE
    verdict: str = "none"
    variant: str = CONTROL
    rival: str = ""
    query: str = ""
    unanswered: bool = False


def record(database: Connection, visit: Visit, recall: Recall) -> None:
    """Write a recall and its candidates, in the session that the visit belongs to."""
    session = sessions.join(database, visit)
    best: dict[str, Candidate] = {}
    for each in recall.candidates:  # several lines or passages of one memory are one observation
        if each.memory_id not in best or (best[each.memory_id].withheld and not each.withheld):
            best[each.memory_id] = each
    values = recall._asdict() | {
        "at": visit.at,
        "day": day_number(visit.at),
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
