"""The queue. A job names its work and holds none of it, and is safe to run twice."""

from collections.abc import Sequence
from datetime import UTC, datetime
from sqlite3 import Connection, Row

import msgspec

from afterword.core.learned import Job, Learned
from afterword.core.sqlite import AMONG, listed
from afterword.core.times import now

ATTEMPTS = 3
_KEPT = 1000
_AGAIN_AFTER = 300
_OPEN = "status IN ('queued', 'running')"


def add(
    database: Connection, project: str, kind: str, subject: str, *, asked: bool, spacing: float = 0
) -> int | None:
    """`asked` is for what was run by hand. None if the same job was queued within `spacing` seconds."""
    at = now().timestamp()
    with database:
        database.execute("BEGIN IMMEDIATE")
        last = database.execute(
            "SELECT * FROM jobs WHERE project = ? AND kind = ? AND subject = ? ORDER BY id DESC",
            [project, kind, subject],
        ).fetchone()
        if last and last["status"] == "queued":
            database.execute("UPDATE jobs SET asked = asked OR ? WHERE id = ?", [asked, last["id"]])
            return int(last["id"])
        if last and abs(at - last["queued"]) < spacing:
            return None
        database.execute(
            f"""DELETE FROM jobs WHERE NOT {_OPEN} AND id <= (SELECT max(id) FROM jobs) - {_KEPT}
                OR status = 'failed' AND project = ? AND kind = ? AND subject = ?""",
            [project, kind, subject],
        )
        return database.execute(
            """INSERT INTO jobs (project, kind, subject, status, queued, due, asked)
               VALUES (?, ?, ?, 'queued', ?, 0, ?)""",
            [project, kind, subject, at, asked],
        ).lastrowid


def due(database: Connection) -> list[int]:
    """A job that says it is running may have lost its worker, which whoever gets the lock finds out.

    One that is further off than any retry means that the clock was moved back.
    """
    is_due = f"(due <= ?1 OR due > ?1 + {_AGAIN_AFTER * ATTEMPTS})"
    return _ids(database, f"{_OPEN} AND {is_due}", now().timestamp())


def in_turn(database: Connection, ids: Sequence[int]) -> list[int]:
    return _ids(database, f"id {AMONG}", listed(ids))


def _ids(database: Connection, test: str, value: object) -> list[int]:
    """A job that met a fault goes behind the others, in case it was the cause."""
    return [id for (id,) in database.execute(f"SELECT id FROM jobs WHERE {test} ORDER BY due, id", [value])]


def revive(database: Connection, projects: Sequence[str]) -> list[int]:
    """All that is not done, whatever became of it."""
    database.execute(
        f"UPDATE jobs SET status = 'queued', attempts = 0 WHERE status = 'failed' AND project {AMONG}",
        [listed(projects)],
    )
    return _ids(database, f"{_OPEN} AND project {AMONG}", listed(projects))


def take(database: Connection, id: int) -> Row | None:
    """Under the worker's lock. None if another worker has finished it."""
    database.execute(f"UPDATE jobs SET status = 'running' WHERE id = ? AND {_OPEN}", [id])
    return next(database.execute("SELECT * FROM jobs WHERE id = ? AND status = 'running'", [id]), None)


def finish(database: Connection, id: int, result: Learned) -> None:
    database.execute(
        "UPDATE jobs SET status = 'done', error = '', result = ? WHERE id = ?",
        [msgspec.json.encode(result).decode(), id],
    )


def put_back(database: Connection, id: int, error: str, attempts: int) -> None:
    """`attempts` is what the fault counts for: none if the model is away, and all if no retry can help."""
    database.execute(
        f"""UPDATE jobs SET attempts = attempts + ?1, error = ?2,
            due = ?3 + {_AGAIN_AFTER} * ?1 * (attempts + 1),
            status = CASE WHEN attempts + ?1 < {ATTEMPTS} THEN 'queued' ELSE 'failed' END WHERE id = ?4""",
        [attempts, error, now().timestamp(), id],
    )


def listing(database: Connection, projects: Sequence[str], name: str, limit: int) -> list[Job]:
    """Newest first."""
    return [
        Job(
            **{field: row[field] for field in ("id", "kind", "subject", "status", "attempts", "error")},
            project=name,
            queued=datetime.fromtimestamp(row["queued"], UTC),
            result=row["result"] and msgspec.json.decode(row["result"], type=Learned),
        )
        for row in database.execute(
            f"SELECT * FROM jobs WHERE project {AMONG} ORDER BY id DESC LIMIT ?", [listed(projects), limit]
        )
    ]
