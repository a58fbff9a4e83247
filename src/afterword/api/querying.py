"""Queries: running them, saving them and their results; and notebooks."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from afterword.api import capturing, memories
from afterword.api.searching import Reading
from afterword.api.views import QUERY, Views
from afterword.api.workspace import Workspace
from afterword.gate.checks import check_size
from afterword.gate.gate import WAIT
from afterword.gate.memories import Draft
from afterword.gate.redaction import redact
from afterword.model import limits
from afterword.model.errors import AfterwordError, BadInput, NotFound, Problem, UsageError
from afterword.model.ids import stable_id
from afterword.model.results import Detail, Receipt
from afterword.model.tables import Cell, Datum, Notebook, Table
from afterword.query import engine, notebooks
from afterword.recall.retrieval import Search
from afterword.vault import reading
from afterword.vault.frontmatter import Value
from afterword.vault.rulings import is_event

VIEWS = engine.VIEWS
_HITS = 200
_SECONDS = 10


def run(workspace: Workspace, sql: str, parameters: Mapping[str, Datum], limit: int, into: str = "") -> Table:
    capturing.drain(workspace.home, WAIT, float("inf"))
    asked, warnings = (
        " ".join([*sql.split(), *[json.dumps(parameters, sort_keys=True)] * bool(parameters)]),
        list[str](),
    )

    def scores(words: str) -> dict[str, float]:
        found = Reading(workspace).search(words, Search(_HITS))
        warnings.extend(each for each in found.warnings if each not in warnings)
        return {hit.id: hit.score for hit in found.hits}

    table = engine.run(sql, parameters, Views(workspace, asked * bool(into)).rows, scores, limit, _SECONDS)
    if into and table.warnings:
        raise AfterwordError(f"the result was not saved, as {table.warnings[0]}")
    return replace(
        table,
        warnings=table.warnings + warnings,
        saved=_keep(workspace, into, asked, table) if into else None,
    )


def _live(workspace: Workspace, kind: str, title: str = "") -> list[Detail]:
    found = (each for each in memories.listing(workspace, kind, forgotten=False) if each.state == "live")
    return [each for each in found if not title or each.title.casefold() == title.casefold()]


def _replacing(workspace: Workspace, older: list[Detail], draft: Draft) -> Receipt:
    """The same text again adds nothing. Another takes the place of the last."""
    if same := next((each for each in older if each.text == draft.text), None):
        return Receipt(same.id, "duplicate", same.path)
    replaced = [each.id for each in older]
    own: dict[str, Value] = {
        "supersedes": replaced,
        "origin": stable_id("o", draft.kind, draft.title, draft.text, *replaced),
    }
    return memories.remember(
        workspace, Draft(draft.text, draft.kind, draft.title, {**draft.fields, **own}), (), everywhere=False
    )


def _keep(workspace: Workspace, title: str, asked: str, table: Table) -> Receipt:
    """It is private, as it may quote what would not be shared by itself."""
    if not table.rows:
        raise AfterwordError("the query gives no rows, so there is nothing to save.")
    (rows := table.with_head).insert(1, ["---"] * len(table.columns))
    cells = (
        (" ".join(str("" if each is None else each).split()).replace("|", "\\|") for each in row)
        for row in rows
    )
    values = dict.fromkeys(
        each for row in table.rows for each in row if isinstance(each, str) and len(each) == 13
    )
    known = workspace.gates()[0].standing().filed.keys() | memories.find_events(
        workspace, [*filter(is_event, values)]
    )
    fields: dict[str, Value] = {
        QUERY: asked,
        "sources": [each for each in values if each in known],
        "tags": ["private"],
    }
    older = [each for each in _live(workspace, "doc", title) if QUERY in each.fields]
    return _replacing(
        workspace,
        older,
        Draft(redact("\n".join(f"| {' | '.join(row)} |" for row in cells)), "doc", title, fields),
    )


def save(workspace: Workspace, name: str, sql: str) -> Receipt:
    """It is checked first, on views with no rows."""
    if not name.strip():
        raise UsageError("give the query a name.")
    engine.run(sql, defaultdict(int), lambda _: (), lambda _: {}, 1, _SECONDS)
    return _replacing(
        workspace, _live(workspace, "query", name.strip()), Draft(sql.strip(), "query", name.strip(), {})
    )


def named(workspace: Workspace, name: str) -> str:
    if name.strip() and (found := _live(workspace, "query", name.strip())):
        return found[0].text
    names = ", ".join(saved(workspace)) or "none yet"
    raise NotFound(f"there is no saved query {name[:80]!r}. These are saved: {names}.")


def saved(workspace: Workspace) -> dict[str, str]:
    """Each query by its name."""
    return {each.title: each.text for each in _live(workspace, "query")}


def drafted(markdown: str) -> Notebook:
    check_size("the notebook", markdown, limits.MEMORY_BYTES)
    return notebooks.read(markdown)


def stored(workspace: Workspace, id: str) -> Notebook:
    return notebooks.load(workspace.gates()[0], id)


def notebook(workspace: Workspace, name: str) -> Notebook:
    """From a file, or as it was published. It runs nothing."""
    if not (path := Path(name)).is_file():
        return stored(workspace, name)
    try:
        return drafted(reading.read_text(path, limits.MEMORY_BYTES))
    except BadInput as error:
        raise BadInput(str(Problem.of(path, error))) from None


def publish(workspace: Workspace, found: Notebook) -> Notebook:
    notebooks.publish(workspace.gate(workspace.project()), workspace.caller, found)
    return found


def published(workspace: Workspace) -> dict[str, str]:
    return notebooks.titles(workspace.gates()[0])


def _output(workspace: Workspace, cell: Cell, parameters: Mapping[str, Datum]) -> Table | None:
    if cell.kind == "search":
        found = Reading(workspace).search(cell.text, Search())
        return Table(
            ["id", "kind", "text"], [[hit.id, hit.kind, hit.text] for hit in found.hits], found.warnings
        )
    return run(workspace, cell.text, parameters, limits.USUAL_ROWS) if cell.kind == "sql" else None


def run_notebook(workspace: Workspace, found: Notebook, parameters: Mapping[str, Datum]) -> Notebook:
    cells = []
    for number, cell in enumerate(found.cells, 1):
        try:
            cells.append(replace(cell, output=_output(workspace, cell, parameters)))
        except AfterwordError as error:
            raise AfterwordError(f"cell {number}: {error}") from None
    return replace(found, cells=cells)
