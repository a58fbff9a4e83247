"""Reading another tool's SQLite file, whatever its schema, without touching it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from afterword.core import inputs
from afterword.core.errors import BadInput
from afterword.hosts.records import Record


class ForeignDatabase:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.tables = self._names("SELECT name FROM sqlite_master WHERE type = 'table'")

    def _names(self, query: str, *values: str) -> set[str]:
        return {name for (name,) in self._connection.execute(query, values)}

    def columns(self, table: str) -> set[str]:
        return self._names("SELECT name FROM pragma_table_info(?)", table)

    def rows(self, table: str) -> list[Record]:
        """Return a table's rows with whatever columns it has, or none if there is no such table.

        `table` goes into the SQL unquoted, so it must be a constant of the importer's.
        """
        if table not in self.tables:
            return []
        cursor = self._connection.execute(f"SELECT * FROM {table}")
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]


@contextmanager
def opened(path: Path, tool: str) -> Iterator[ForeignDatabase]:
    """Open another tool's database read-only, as it is at one moment, even while that tool writes to it."""
    inputs.open_regular(path).close()
    # A file with no log beside it is not in use, and opening it with `mode=ro` would leave a log behind.
    in_use = any(Path(f"{path}{suffix}").exists() for suffix in ("-wal", "-journal"))
    address = f"{path.absolute().as_uri()}?{'mode=ro' if in_use else 'immutable=1'}"
    try:
        with closing(sqlite3.connect(address, uri=True, isolation_level=None, timeout=10)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.execute("BEGIN")
            yield ForeignDatabase(connection)
    except sqlite3.Error as error:
        raise BadInput(
            f"{path} can't be read as a database of {tool} ({error}). Check that it is whole, "
            "and not encrypted."
        ) from None
