"""Deliberate uses of a memory, and the recalls that get the credit for them. Being shown is never a use."""

from collections.abc import Collection, Iterable
from sqlite3 import Connection
from typing import Literal, NamedTuple

from afterword.core.sqlite import AMONG, listed
from afterword.ledger import sessions
from afterword.ledger.sessions import Visit


class Use(NamedTuple):
    memory_id: str
    how: Literal["opened", "cited", "consumed"]
    at: float
    turn_since: float | None = None
    """For a citation, the time from which recalls belong to its turn.

    For a consumption, its recall's time.
    """
    transcript: str | None = None
    offset: int | None = None


def add(database: Connection, session: int, uses: Iterable[Use], changed: Collection[str] = ()) -> None:
    """Record uses, and credit the recalls again. `changed` names the memories that have lost uses."""
    rows = [(session, *use) for use in uses]
    database.executemany("INSERT INTO uses VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    for memory_id in {*changed, *(row[1] for row in rows)}:
        _credit(database, session, memory_id)


def withdraw(database: Connection, session: int, transcript: str, offset: int) -> set[str]:
    """Delete the uses that were read from `offset` on, and return the ids of their memories.

    That part of the transcript is about to be read again.
    """
    doomed = "FROM uses WHERE session = ? AND transcript = ? AND offset >= ?"
    place = [session, transcript, offset]
    changed = {id for (id,) in database.execute(f"SELECT memory_id {doomed}", place)}
    database.execute(f"DELETE {doomed}", place)
    return changed


def _credit(database: Connection, session: int, memory_id: str) -> None:
    """Mark which of a session's recalls of a memory led to a use.

    This is worked out afresh from all the uses, so that their order or repetition can't change the result. A
    use credits the last recall that delivered the memory, and a later one that only surfaced it. A citation
    also credits the other recalls of its turn. A consumption credits only the recall that it names.
    """
    pair = {"session": session, "memory": memory_id}
    uses = "FROM uses u WHERE u.session = :session AND u.memory_id = :memory AND u.at >= r.at"
    rows = database.execute(
        f"""SELECT recall, rank, r.at, c.delivered, opened, cited, used_after,
                (SELECT min(u.at) {uses} AND how != 'consumed'), (SELECT min(u.at) {uses} AND how = 'opened'),
                (SELECT min(u.at) {uses} AND how = 'cited' AND turn_since <= r.at),
                (SELECT min(u.at) {uses} AND how = 'consumed' AND turn_since = r.at)
            FROM candidates c JOIN recalls r ON number = recall
            WHERE c.session = :session AND memory_id = :memory ORDER BY r.at DESC""",
        pair,
    ).fetchall()
    next_delivery = next_recall = float("inf")
    for recall, rank, at, delivered, *before, first_use, first_open, in_turn, consumption in rows:
        until = next_delivery if delivered else next_recall
        own_use = first_use if first_use and first_use < until else None
        citation = in_turn if delivered else None
        used_at = min(filter(None, (own_use, citation, consumption)), default=None)
        opened = bool(delivered and first_open and first_open < until)
        after = [opened, bool(citation), used_at and used_at - at]
        if after != before:
            database.execute(
                "UPDATE candidates SET opened = ?, cited = ?, used_after = ? WHERE recall = ? AND rank = ?",
                [*after, recall, rank],
            )
        next_recall = at
        if delivered:
            next_delivery = at


def opened(database: Connection, visit: Visit, memory_id: str) -> None:
    """Record that the caller opened a memory."""
    add(database, sessions.join(database, visit), [Use(memory_id, "opened", visit.at)])


def consume(database: Connection, visit: Visit, recall_id: str, cited: Collection[str], by: str) -> None:
    """Record that the memory `by` was written from the `cited` memories of a recall.

    Only the first consumption of a candidate counts. With no `recall_id`, the recall is the latest in this
    session that delivered each memory.
    """
    session = sessions.join(database, visit)
    which = "r.id = ?" if recall_id else "c.session = ? AND c.delivered"
    for memory_id in cited:
        row = database.execute(
            f"""SELECT recall, rank, consumed, r.at, r.session, conversation
                FROM candidates c JOIN recalls r ON number = recall JOIN sessions s ON s.id = r.session
                WHERE {which} AND memory_id = ? AND r.project {AMONG} ORDER BY recall DESC""",
            [recall_id or session, memory_id, listed(visit.projects)],
        ).fetchone()
        if row and not row["consumed"]:
            database.execute(
                """UPDATE candidates SET consumed = 1, consumed_at = ?, consumed_by = ?
                   WHERE recall = ? AND rank = ?""",
                [visit.at, by, row["recall"], row["rank"]],
            )
            # Knowing a recall's id is better proof of one conversation than nearness in time.
            where = session if row["conversation"] and visit.caller.session else row["session"]
            add(database, where, [Use(memory_id, "consumed", visit.at, row["at"])])
