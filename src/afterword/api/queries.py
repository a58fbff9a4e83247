"""`Memory`'s methods for SQL queries and notebooks."""

import os
from collections.abc import Mapping

from afterword.api.handle import Handle, PathName
from afterword.core import limits
from afterword.core.errors import UsageError
from afterword.core.results import Receipt
from afterword.core.tables import Datum, Notebook, Table

Parameters = Mapping[str, Datum] | None


class QueryMethods(Handle):
    def query(
        self,
        sql: str = "",
        parameters: Parameters = None,
        *,
        name: str = "",
        into: str = "",
        limit: int = limits.USUAL_ROWS,
    ) -> Table:
        """Run a SELECT, or the query saved under `name`, and return the resulting table.

        With `into`, the table is also saved as a memory with that title.
        """
        from afterword.query import queries

        if sql and name:
            raise UsageError("give either a query or a saved one's name.")
        with self.at(None)._use() as call:
            sql = queries.named(call, name) if name else sql
        with self._use() as call:
            return queries.run(call, sql, dict(parameters or {}), limit, into)

    def save_query(self, name: str, sql: str) -> Receipt:
        """Save a query under a name, replacing any other of that name, and return the receipt.

        The query may have parameters, written `:name`.
        """
        from afterword.query import queries

        with self._use() as call:
            return queries.save(call, name, sql)

    def notebooks(self) -> dict[str, str]:
        """Return the titles of the published notebooks, by id."""
        from afterword.query import notebooks

        with self._use() as call:
            return notebooks.titles(call)

    def notebook(self, name: PathName) -> Notebook:
        """Return the notebook in a file, or the published notebook with this id. Nothing is run."""
        from afterword.query import notebooks

        with self._use() as call:
            return notebooks.named(call, os.fspath(name))

    def publish_notebook(self, file: PathName) -> Notebook:
        """Store a notebook file's cells in the project, without their outputs, and return the notebook."""
        from afterword.query import notebooks

        with self._use() as call:
            return notebooks.publish(call, notebooks.named(call, os.fspath(file)))

    def run_notebook(self, name: PathName, parameters: Parameters = None) -> Notebook:
        """Run a notebook file, or a published notebook by its id, and return it with its outputs."""
        from afterword.query import notebooks

        found = self.at(None).notebook(name)
        with self._use() as call:
            return notebooks.run(call, found, dict(parameters or {}))
