"""Each decision of a model, by a digest of all that it was asked. The question itself is not kept."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from sqlite3 import Connection, Row
from typing import Any

import msgspec
from msgspec import Struct

from afterword.model.errors import BadInput, Problem
from afterword.vault import reading
from afterword.vault.sqlite import AMONG, listed


class Recording(Struct, frozen=True):
    key: str
    seam: str
    answer: Any
    """None for a refusal."""
    model: str = ""
    at: str = ""
    version: int = 1


def _of(row: Row) -> Recording:
    return Recording(row["key"], row["seam"], msgspec.json.decode(row["answer"]), row["model"], row["at"])


def find(database: Connection, projects: Sequence[str], key: str) -> Recording | None:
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


def read_file(path: Path) -> dict[str, Recording]:
    found = {}
    for line in reading.json_lines(path):
        try:
            if isinstance(line.value, BadInput):
                raise line.value
            recording = msgspec.convert(line.value, Recording)
            if recording.version != 1:
                raise BadInput("it was recorded by a newer Afterword")
        except (BadInput, msgspec.ValidationError) as error:
            reason = f"{str(error).rstrip('.')}. `afterword learn recordings` writes such a file."
            raise BadInput(str(Problem(str(path), line.number, reason))) from None
        found[recording.key] = recording
    return found
