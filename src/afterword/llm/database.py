"""`state/model.db`: the recordings, the queue, the meter, and how far each job has got."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import Connection

from afterword.core import files
from afterword.core.sqlite import AMONG, IN_MEMORY, connect, fault, flush, listed

FILE = "model.db"
MIGRATIONS = (
    """
    CREATE TABLE recordings (
        key TEXT NOT NULL, project TEXT NOT NULL, seam TEXT NOT NULL, answer TEXT NOT NULL,
        model TEXT NOT NULL, at TEXT NOT NULL, sources TEXT NOT NULL, PRIMARY KEY (key, project)
    );
    CREATE TABLE jobs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT NOT NULL, kind TEXT NOT NULL,
        subject TEXT NOT NULL, status TEXT NOT NULL, queued REAL NOT NULL, due REAL NOT NULL,
        attempts INTEGER NOT NULL DEFAULT 0, asked INTEGER NOT NULL,
        error TEXT NOT NULL DEFAULT '', result TEXT
    );
    CREATE INDEX jobs_by_subject ON jobs (project, kind, subject);
    CREATE TABLE meter (day TEXT PRIMARY KEY, tokens INTEGER NOT NULL, calls INTEGER NOT NULL);
    CREATE TABLE pause (
        until REAL NOT NULL, firm INTEGER NOT NULL, faults INTEGER NOT NULL, reason TEXT NOT NULL
    );
    CREATE TABLE marks (
        project TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (project, name)
    );
    """,
    "ALTER TABLE pause ADD COLUMN since REAL NOT NULL DEFAULT 0;",
)


@contextmanager
def opened(state: Path, *, create: bool, wait: float = 10) -> Iterator[Connection]:
    """Open the database. If its file is missing and `create` is false, open an empty one in memory."""
    path = state / FILE
    if create and not path.exists():
        (files.make_folder(state) / FILE).touch(0o600)
    try:
        with closing(connect(path if path.exists() else IN_MEMORY, MIGRATIONS, wait)) as database:
            yield database
    except sqlite3.Error as error:
        raise fault(path, error, "Move it away to start a new one") from None


class Marks:
    """How far each kind of model job has got in a project. The names and values are only ids and numbers."""

    def __init__(self, database: Connection, project: str) -> None:
        self._database, self._project = database, project

    def __getitem__(self, name: str) -> str:
        query = "SELECT value FROM marks WHERE project = ? AND name = ?"
        return str(next(self._database.execute(query, [self._project, name]), [""])[0])

    def __setitem__(self, name: str, value: str) -> None:
        self._database.execute("INSERT OR REPLACE INTO marks VALUES (?, ?, ?)", [self._project, name, value])


def erase(
    database: Connection,
    projects: Sequence[str] | None,
    is_erased: Callable[[str], bool],
    states_erased: Callable[[str], bool],
    before: str,
    until: float,
) -> None:
    """Delete the recordings that come from erased sources, state erased text, or are no newer than `before`.

    Any job's result or error may quote erased text, so none is kept of a job that was queued by `until`.
    If `projects` is None, this applies to every project.
    """
    own, values = (f"project {AMONG}", [listed(projects)]) if projects else ("true", [])
    database.create_function("is_erased", 1, is_erased)
    database.create_function("states_erased", 1, states_erased)
    with database:
        database.execute("BEGIN IMMEDIATE")
        database.execute(
            f"""DELETE FROM recordings WHERE {own} AND (at <= ?
                OR EXISTS (SELECT 1 FROM json_each(sources) WHERE is_erased(value))
                OR EXISTS (SELECT 1 FROM json_tree(answer) WHERE type = 'text' AND states_erased(value)))""",
            [*values, before],
        )
        quotes = "(queued <= ? OR states_erased(error || ' ' || coalesce(result, '')))"
        database.execute(
            f"DELETE FROM jobs WHERE {own} AND (status = 'done' AND {quotes} OR states_erased(subject))",
            [*values, until],
        )
        database.execute(
            f"UPDATE jobs SET error = '', result = NULL WHERE {own} AND {quotes}", [*values, until]
        )
        database.execute("UPDATE pause SET reason = ''")
    flush(database)
