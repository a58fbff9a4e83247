"""Writing recalls down. It is best effort: no fault here may fail or slow a recall."""

import sqlite3
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec

from afterword.model.errors import AfterwordError
from afterword.model.records import Caller
from afterword.model.results import Hit
from afterword.model.times import iso
from afterword.vault import files

FILE = "ledger.db"
MIGRATIONS = (
    """
    CREATE TABLE recalls (
        id TEXT PRIMARY KEY, at TEXT NOT NULL, project TEXT NOT NULL, kind TEXT NOT NULL,
        channel TEXT NOT NULL, caller TEXT NOT NULL, session TEXT NOT NULL,
        ranker TEXT NOT NULL, verdict TEXT NOT NULL, tokens INTEGER NOT NULL
    );
    CREATE TABLE candidates (
        recall_id TEXT NOT NULL, rank INTEGER NOT NULL, memory_id TEXT NOT NULL, retriever TEXT NOT NULL,
        score REAL NOT NULL, confidence REAL NOT NULL, features TEXT NOT NULL, withheld TEXT,
        PRIMARY KEY (recall_id, rank)
    );
    """,
)


@dataclass(frozen=True, slots=True)
class Candidate:
    memory_id: str
    retriever: str
    score: float
    confidence: float
    features: dict[str, float]
    withheld: str | None
    """Why it was not handed over; None if it was."""


def handed_over(hit: Hit) -> Candidate:
    """For what was chosen by a rule, and not by its rank."""
    return Candidate(hit.id, "rule", hit.score, 1, {}, None)


@dataclass(frozen=True, slots=True)
class Recall:
    id: str
    at: datetime
    project: str
    kind: str
    caller: Caller
    ranker: str
    verdict: str
    tokens: int
    candidates: Sequence[Candidate]


class Ledger:
    def __init__(self, state: Path) -> None:
        self.path = state / FILE
        self._database: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _open(self) -> sqlite3.Connection:
        if self._database and self.path.exists():
            return self._database
        self.close()
        files.make_folder(self.path.parent)
        database = self._database = sqlite3.connect(self.path, timeout=0.02, check_same_thread=False)
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > len(MIGRATIONS):
            raise sqlite3.DatabaseError("it was written by a newer Afterword")
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            database.executescript(f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {number}; COMMIT")
        return database

    def record(self, recall: Recall) -> None:
        who = recall.caller.channel, recall.caller.name, recall.caller.session
        outcome = recall.ranker, recall.verdict, recall.tokens
        rows = [
            (recall.id, rank, c.memory_id, c.retriever, c.score, c.confidence, _json(c.features), c.withheld)
            for rank, c in enumerate(recall.candidates, 1)
        ]
        try:
            with self._open() as database:
                values = recall.id, iso(recall.at), recall.project, recall.kind, *who, *outcome
                database.execute("INSERT INTO recalls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
                database.executemany("INSERT INTO candidates VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        except (sqlite3.Error, OSError):
            self.close()

    def erase(
        self, project: str, ids: Collection[str], is_erased: Callable[[str], bool], before: str
    ) -> None:
        """Remove the rows of these ids and of erased sessions, and all before a time, from every page."""
        if not self.path.exists():
            return
        try:
            database = self._open()
            database.executescript("PRAGMA busy_timeout = 10000; PRAGMA secure_delete = ON")
            database.create_function("is_erased", 1, is_erased)
            with database:
                doomed = "FROM recalls WHERE project = ? AND (is_erased(session) OR at <= ?)"
                database.execute(
                    f"DELETE FROM candidates WHERE recall_id IN (SELECT id {doomed})", [project, before]
                )
                database.execute(f"DELETE {doomed}", [project, before])
                database.create_function("is_gone", 1, ids.__contains__)
                database.execute("DELETE FROM candidates WHERE is_gone(memory_id)")
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.Error as error:
            raise AfterwordError(
                f"{self.path} can't be cleared ({error}). Delete it, and run this again."
            ) from None
        finally:
            self.close()

    def copy_to(self, path: Path) -> None:
        """As it is at one moment. One that can't be read is left out."""
        if self.path.exists():
            with suppress(sqlite3.Error):
                self._open().execute("VACUUM INTO ?", [str(path)])

    def fault(self) -> str | None:
        """What keeps it from being written, if anything does."""
        try:
            verdict = self._open().execute("PRAGMA quick_check").fetchone()[0] if self.path.exists() else "ok"
        except (sqlite3.Error, OSError) as error:
            self.close()
            return str(error)
        return None if verdict == "ok" else "it is damaged"


def _json(features: dict[str, float]) -> str:
    return msgspec.json.encode(features).decode()
