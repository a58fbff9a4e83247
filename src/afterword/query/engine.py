"""Running one SELECT in a database of its own, in memory, which holds only the views that it reads."""

import re
import sqlite3
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from math import isfinite

from afterword.model import limits
from afterword.model.errors import AfterwordError, UsageError
from afterword.model.tables import Datum, Table

VIEWS = {
    "memories": "id kind title text trust state author at pinned tags paths fields global",
    "events": "id session host kind speaker at branch tool text failed error files",
    "sessions": "id host started ended turns tools failures",
    "links": "source target kind",
    "recalls": "id at session kind verdict tokens memory rank score delivered opened cited",
    "journal": "entry operation at op ids author channel trust reason branch",
}
Rows = Callable[[str], Iterable[Sequence[object]]]
"""Of a view."""
Scores = Callable[[str], Mapping[str, float]]
"""Of the hits for some words, by id."""
_ALLOWED = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_CULPRIT = re.compile(
    r'near "(.*)":|unrecognized token: "(.*)"|(?:no such \w+|ambiguous column name): (.*)', re.S
)
_SEARCHES = 20


def _place(database: sqlite3.Connection, sql: str, message: str) -> str:
    """SQLite names only the word. A syntax error is at the first place where a cut gives the same error."""
    word = "".join(filter(None, found.groups())) if (found := _CULPRIT.match(message)) else ""
    pattern = r"(?<!\w)" * word[:1].isalnum() + re.escape(word) + r"(?!\w)" * word[-1:].isalnum()
    for each in re.finditer(pattern, sql, re.I) if word else ():
        try:
            if message.startswith("near"):
                database.execute(f"EXPLAIN {sql[: each.end()]}")
                continue
        except sqlite3.Error as error:
            if str(error) != message:
                continue
        before = sql[: each.start()].split("\n")
        return f"line {len(before)}, column {len(before[-1]) + 1}: "
    return ""


def _wrong(database: sqlite3.Connection, sql: str, error: Exception) -> UsageError:
    if "authoriz" in (message := str(error)) or "may not be modified" in message:
        return UsageError("a query can only read. Give one SELECT.")
    named = [view for view in VIEWS if re.search(rf"\b{view}\b", sql, re.I)]
    known = [f"{view} has {VIEWS[view].replace(' ', ', ')}" for view in named if "column" in message]
    names = "; ".join(known) or f"the views are {', '.join(VIEWS)}"
    return UsageError(
        f"{_place(database, sql, message)}{message.rstrip('.')[:200]}. In this project, {names}."
    )


def _datum(value: object) -> Datum:
    if isinstance(value, bytes):
        return value.hex()
    return (
        value
        if isinstance(value, str | int | None) or (isinstance(value, float) and isfinite(value))
        else str(value)
    )


class _Relevance:
    """SQLite would swallow a search's fault, so it is kept here."""

    def __init__(self, scores: Scores) -> None:
        self._scores, self._known = scores, dict[str, Mapping[str, float]]()
        self.fault: AfterwordError | None = None

    def __call__(self, words: object, id: object) -> float | None:
        try:
            if str(words) not in self._known:
                if len(self._known) == _SEARCHES:
                    raise UsageError(f"a query may search for {_SEARCHES} different texts. Ask for fewer.")
                self._known[str(words)] = self._scores(str(words))
        except AfterwordError as error:
            self.fault = error
            raise
        return self._known[str(words)].get(str(id))


def run(
    sql: str, parameters: Mapping[str, Datum], rows: Rows, scores: Scores, limit: int, seconds: float
) -> Table:
    if not sql.strip() or len(sql) > limits.QUERY_CHARS:
        raise UsageError(f"give a SELECT of up to {limits.QUERY_CHARS:,} characters.")
    if not 1 <= limit <= limits.ROWS:
        raise UsageError(f"the limit can't be {limit}. Ask for 1 to {limits.ROWS:,} rows.")
    read, relevance = set[str](), _Relevance(scores)

    def authorize(action: int, table: str | None, *_: str | None) -> int:
        read.add((table or "").lower())
        return sqlite3.SQLITE_OK if action in _ALLOWED else sqlite3.SQLITE_DENY

    with closing(sqlite3.connect(":memory:", isolation_level=None, cached_statements=0)) as database:
        for view, columns in VIEWS.items():
            database.execute(f"CREATE TABLE {view} ({columns.replace(' ', ', ')})")
        database.execute(
            "SELECT 1 FROM json_each('[]'), json_tree('[]')"
        )  # their first use counts as a write
        database.create_function("relevance", 2, relevance, deterministic=True)
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 10 * limits.MEMORY_BYTES)
        database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        try:
            database.set_authorizer(authorize)
            database.execute(f"EXPLAIN {sql}", parameters).close()
            database.set_authorizer(None)
            for view in VIEWS.keys() & read:
                places = ",".join("?" * len(VIEWS[view].split()))
                database.executemany(f"INSERT INTO {view} VALUES ({places})", rows(view))
            database.set_authorizer(authorize)
            until = time.monotonic() + seconds
            database.set_progress_handler(lambda: time.monotonic() > until, 100)
            return _fetch(database.execute(sql, parameters), limit)
        except (sqlite3.Error, sqlite3.Warning, OverflowError) as error:
            if str(error) == "interrupted":
                raise AfterwordError(f"the query was stopped after {seconds:g} seconds. Narrow it.") from None
            raise relevance.fault or _wrong(database, sql, error) from None


def _fetch(cursor: sqlite3.Cursor, limit: int) -> Table:
    if not cursor.description:
        raise UsageError("a query can only read. Give one SELECT.")
    table, size = Table([each[0] for each in cursor.description], []), 0
    for row in cursor:
        if len(table.rows) == limit or size > limits.RESULT_CHARS:
            table.warnings.append(f"it was cut after {len(table.rows):,} rows. Narrow it, or raise --limit.")
            break
        table.rows.append(values := [*map(_datum, row)])
        size += sum(len(each) for each in values if isinstance(each, str))
    return table
