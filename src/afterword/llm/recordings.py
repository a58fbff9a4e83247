"""Recordings: the model's answers, each kept under a digest of its request. The request is not kept."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from sqlite3 import Connection, Row
from typing import Any

import msgspec
from msgspec import Struct

from afterword.core import inputs
from afterword.core.errors import BadInput, Problem
from afterword.core.sqlite import AMONG, listed


class Recording(Struct, frozen=True):
    key: str
    seam: str
    answer: Any
    """The answer as JSON values, or None if the model refused."""
    model: str = ""
    at: str = ""
    version: int = 1


def _of(row: Row) -> Recording:
    return Recording(row["key"], row["seam"], msgspec.json.decode(row["answer"]), row["model"], row["at"])


def find(database: Connection, projects: Sequence[str], key: str) -> Recording | None:
    """Return the newest recording with this key under any of a project's ids, or None."""
    rows = database.execute(
        f"SELECT * FROM recordings WHERE key = ? AND project {AMONG} ORDER BY at DESC",
        [key, listed(projects)],
    )
    return next(map(_of, rows.fetchall()), None)


def keep(database: Connection, project: str, recording: Recording, sources: Iterable[str]) -> None:
    answer = msgspec.json.encode(recording.answer).decode()
    database.execute(
        "INSERT OR REPLACE INTO recordings VALUES (?, ?, ?, ?, ?, ?, ?)",
        [recording.key, project, recording.seam, answer, recording.model, recording.at, listed(sources)],
    )


def of_projects(database: Connection, projects: Sequence[str]) -> list[Recording]:
    query = f"SELECT * FROM recordings WHERE project {AMONG} ORDER BY at"
    return [_of(row) for row in database.execute(query, [listed(projects)])]


def _in_line(line: inputs.Line) -> Recording:
    try:
        # Encoding and decoding again rejects values that could not be replayed.
        recording = msgspec.json.decode(msgspec.json.encode(line.fields()), type=Recording)
    except (BadInput, ValueError, RecursionError) as error:
        reason = f"{str(error).rstrip('.')}. `afterword learn recordings` writes such a file."
        raise BadInput(reason, line.number) from None
    if recording.version != 1:
        raise BadInput("it was recorded by a newer Afterword. Upgrade this one.", line.number)
    return recording


def read_file(path: Path) -> dict[str, Recording]:
    """Return the recordings in an exported file, by key."""
    try:
        return {each.key: each for each in map(_in_line, inputs.json_lines(path))}
    except BadInput as error:
        raise BadInput(str(Problem.of(path, error))) from None
