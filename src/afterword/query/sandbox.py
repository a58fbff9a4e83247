"""The child process that runs a query.

SQLite can't be interrupted inside one SQL function, but a process can end. The process is sent a database and
a query, may ask for searches, and answers once. It imports almost nothing.
"""

import marshal
import os
import sqlite3
import sys
import threading
from functools import cache
from math import isfinite
from typing import IO, Any

_ALLOWED = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_HEAP_BYTES = 256_000_000
_VALUE_BYTES = 10_000_000
LATE = 3
"""The exit status when time is up."""


def send(pipe: IO[bytes], *message: Any) -> None:
    data = marshal.dumps(message)
    pipe.write(len(data).to_bytes(8))
    pipe.write(data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    return marshal.loads(pipe.read(int.from_bytes(pipe.read(8))))


def verdict_on(action: int, *_: str | None) -> int:
    """Tell SQLite whether an action is allowed. Only reading is."""
    return sqlite3.SQLITE_OK if action in _ALLOWED else sqlite3.SQLITE_DENY


def restrict(database: sqlite3.Connection) -> None:
    """Make a connection read-only, and limit the size of its values."""
    database.execute("SELECT 1 FROM json_each('[]'), json_tree('[]')")  # their first use counts as a write
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _VALUE_BYTES)
    database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    database.set_authorizer(verdict_on)


def _datum(value: object) -> object:
    """Return a value in a form that JSON can hold."""
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, float) and not isfinite(value) else value


@cache
def _scores(words: str) -> Any:
    """Ask the parent process to search for some words, and return the hits' scores by id."""
    send(sys.stdout.buffer, "search", words)
    return receive(sys.stdin.buffer)[0]


def _answer(stored: bytes, sql: str, parameters: dict[str, Any], rows: int, chars: int) -> tuple[Any, ...]:
    database = sqlite3.connect(":memory:")
    database.deserialize(stored)
    database.executescript(
        f"PRAGMA temp_store = MEMORY; PRAGMA hard_heap_limit = {_HEAP_BYTES + 3 * len(stored)}"
    )
    database.create_function(
        "relevance", 2, lambda words, id: _scores(str(words)).get(str(id)), deterministic=True
    )
    restrict(database)
    cursor, found, is_cut = database.execute(sql, parameters), list[object](), False
    columns = [each[0] for each in cursor.description or ()]
    for row in cursor:
        chars -= sum(len(each) for each in row if isinstance(each, str | bytes))
        if is_cut := len(found) == rows or chars < 0:
            break
        found.append([*map(_datum, row)])
    return "table", columns, found, is_cut


if __name__ == "__main__":
    seconds, *asked = receive(sys.stdin.buffer)
    threading.Timer(seconds, os._exit, [LATE]).start()
    try:
        send(sys.stdout.buffer, *_answer(*asked))
    except (sqlite3.Error, MemoryError) as error:
        send(sys.stdout.buffer, "error", str(error) or "out of memory")
    finally:
        os._exit(0)
