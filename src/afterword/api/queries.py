"""SQL over the project, and notebooks."""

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
        """Run a SELECT, or the one saved under `name`. With `into`, save the result under that title."""
        from afterword.query import queries

        if sql and name:
            raise UsageError("give either a query or a saved one's name.")
        with self.at(None)._use() as call:
            sql = queries.named(call, name) if name else sql
        with self._use() as call:
            return queries.run(call, sql, dict(parameters or {}), limit, into)

    def save_query(self, name: str, sql: str) -> Receipt:
        """It may have parameters, written `:name`. It replaces any other of that name."""
        from afterword.query import queries

        with self._use() as call:
            return queries.save(call, name, sql)

    def notebooks(self) -> dict[str, str]:
        """The titles of those that are published, by id."""
        from afterword.query import notebooks

        with self._use() as call:
            return notebooks.titles(call)

    def notebook(self, name: PathName) -> Notebook:
        """Open a file, or a published one by its id. Nothing is run."""
        from afterword.query import notebooks

        with self._use() as call:
            return notebooks.named(call, os.fspath(name))

    def publish_notebook(self, file: PathName) -> Notebook:
        from afterword.query import notebooks

        with self._use() as call:
            return notebooks.publish(call, notebooks.named(call, os.fspath(file)))

    def run_notebook(self, name: PathName, parameters: Parameters = None) -> Notebook:
        from afterword.query import notebooks

        found = self.at(None).notebook(name)
        with self._use() as call:
            return notebooks.run(call, found, dict(parameters or {}))
