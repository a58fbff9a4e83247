"""The editors of queries and notebooks. Opening one runs nothing."""

from afterword.core import limits
from afterword.core.errors import AfterwordError
from afterword.core.tables import Datum, as_markdown, csv_lines, parameters_of
from afterword.query import engine, notebooks, queries
from afterword.web.visits import Done, Download, PageRequest, WebPage, told


def _parameters(visit: PageRequest) -> dict[str, Datum]:
    return parameters_of(filter(str.strip, visit["parameters"].split("\n")))


def _query_page(visit: PageRequest, sql: str, status: int = 200, **values: object) -> WebPage:
    return WebPage(
        "query",
        {"sql": sql, "saved": queries.saved(visit.call), "views": engine.VIEWS, **values},
        status,
    )


def query(visit: PageRequest) -> WebPage:
    return _query_page(visit, queries.named(visit.call, visit["name"]) if visit["name"] else visit["sql"])


def run_query(visit: PageRequest) -> WebPage | Done | Download:
    memory, sql, action = visit.memory, visit["sql"], visit["do"]
    try:
        if action == "save":
            return Done(told(memory.save_query(visit["name"], sql)), "query", {"name": visit["name"]})
        if action == "into" and not visit["name"].strip():
            raise AfterwordError("the result needs a title. Give it a name.")
        table = memory.query(
            sql,
            _parameters(visit),
            into=visit["name"] if action == "into" else "",
            limit=limits.ROWS if action == "csv" else limits.USUAL_ROWS,
        )
        if table.saved:
            return Done(told(table.saved), "memory", {"id": table.saved.id or ""})
    except AfterwordError as error:
        return _query_page(visit, sql, 400, error=str(error))
    if action == "csv":
        if table.warnings:
            return _query_page(visit, sql, 400, error=table.warnings[0])
        return Download("query.csv", "text/csv", "".join(f"{line}\r\n" for line in csv_lines(table)))
    return _query_page(visit, sql, table=table)


def _notebook_page(visit: PageRequest, markdown: str, status: int = 200, **values: object) -> WebPage:
    return WebPage("notebook", {"source": markdown, "published": visit.memory.notebooks(), **values}, status)


def notebook(visit: PageRequest) -> WebPage:
    if not visit["id"]:
        return _notebook_page(visit, "")
    found = notebooks.load(visit.call, visit["id"])
    return _notebook_page(visit, "\n".join(map(as_markdown, found.cells)), notebook=found)


def run_notebook(visit: PageRequest) -> WebPage | Done:
    try:
        found = notebooks.read(visit["markdown"])
        if visit["do"] == "publish":
            notebooks.publish(visit.call, found)
            return Done(f"Published {found.id}.", "notebook", {"id": found.id})
        found = notebooks.run(visit.call, found, _parameters(visit))
    except AfterwordError as error:
        return _notebook_page(visit, visit["markdown"], 400, error=str(error))
    return _notebook_page(visit, visit["markdown"], notebook=found)
