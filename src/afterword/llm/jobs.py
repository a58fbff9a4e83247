"""The queue of model jobs. A job names its work but holds none of the text, and is safe to run twice."""

from collections.abc import Sequence
from datetime import UTC, datetime
from sqlite3 import Connection, Row

import msgspec

from afterword.core.learned import Job, Learned
from afterword.core.sqlite import AMONG, listed
from afterword.core.times import now

ATTEMPTS = 3
_JOBS_KEPT = 1000
_RETRY_SECONDS = 300
_OPEN = "status IN ('queued', 'running')"


def add(
    database: Connection, project: str, kind: str, subject: str, *, asked: bool, spacing: float = 0
) -> int | None:
    """Queue a job and return its id, or the id of the same job if that is still queued.

    Return None if the same job was queued within `spacing` seconds and has since been taken. `asked` marks a
    job that was run by hand.
    """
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
            f"""DELETE FROM jobs WHERE NOT {_OPEN} AND id <= (SELECT max(id) FROM jobs) - {_JOBS_KEPT}
                OR status = 'failed' AND project = ? AND kind = ? AND subject = ?""",
            [project, kind, subject],
        )
        return database.execute(
            """INSERT INTO jobs (project, kind, subject, status, queued, due, asked)
               VALUES (?, ?, ?, 'queued', ?, 0, ?)""",
            [project, kind, subject, at, asked],
        ).lastrowid


def due(database: Connection) -> list[int]:
    """Return the ids of the jobs that should run now.

    Running jobs are included, as one may have lost its worker, which the next holder of the lock finds out.
    So is a job that is due later than any retry could be, which means that the clock was moved back.
    """
    is_due = f"(due <= ?1 OR due > ?1 + {_RETRY_SECONDS * ATTEMPTS})"
    return _ids(database, f"{_OPEN} AND {is_due}", now().timestamp())


def in_turn(database: Connection, ids: Sequence[int]) -> list[int]:
    """Return these ids in the order in which their jobs should run."""
    return _ids(database, f"id {AMONG}", listed(ids))


def _ids(database: Connection, test: str, value: object) -> list[int]:
    """Return the ids of the matching jobs. A job that met a fault comes last, in case it was the cause."""
    return [id for (id,) in database.execute(f"SELECT id FROM jobs WHERE {test} ORDER BY due, id", [value])]


def revive(database: Connection, projects: Sequence[str]) -> list[int]:
    """Queue the projects' failed jobs again, and return the ids of all their jobs that are not done."""
    database.execute(
        f"UPDATE jobs SET status = 'queued', attempts = 0 WHERE status = 'failed' AND project {AMONG}",
        [listed(projects)],
    )
    return _ids(database, f"{_OPEN} AND project {AMONG}", listed(projects))


def take(database: Connection, id: int) -> Row | None:
    """Mark a job as running and return it, or None if another worker finished it. Hold the worker's lock."""
    database.execute(f"UPDATE jobs SET status = 'running' WHERE id = ? AND {_OPEN}", [id])
    return next(database.execute("SELECT * FROM jobs WHERE id = ? AND status = 'running'", [id]), None)


def finish(database: Connection, id: int, result: Learned) -> None:
    database.execute(
        "UPDATE jobs SET status = 'done', error = '', result = ? WHERE id = ?",
        [msgspec.json.encode(result).decode(), id],
    )


def put_back(database: Connection, id: int, error: str, attempts: int) -> None:
    """Queue a job again after a fault, or mark it as failed once it has used all its attempts.

    `attempts` is how many the fault uses up: 0 if the model is unavailable, and `ATTEMPTS` if no retry can
    help.
    """
    database.execute(
        f"""UPDATE jobs SET attempts = attempts + ?1, error = ?2,
            due = ?3 + {_RETRY_SECONDS} * ?1 * (attempts + 1),
            status = CASE WHEN attempts + ?1 < {ATTEMPTS} THEN 'queued' ELSE 'failed' END WHERE id = ?4""",
        [attempts, error, now().timestamp(), id],
    )


def listing(database: Connection, projects: Sequence[str], name: str, limit: int) -> list[Job]:
    """Return a project's jobs, newest first. `projects` are the project's ids, and `name` is its name."""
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
