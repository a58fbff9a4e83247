"""Queries: running them, saving them and their results; and notebooks."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from afterword.capture import intake
from afterword.core import inputs, limits
from afterword.core.errors import AfterwordError, BadInput, NotFound, Problem, UsageError
from afterword.core.ids import stable_id
from afterword.core.results import Detail, Receipt
from afterword.core.tables import Cell, Datum, Notebook, Table
from afterword.core.text import one_line
from afterword.gate.checks import check_size
from afterword.gate.memories import Draft
from afterword.gate.redaction import redact
from afterword.home.call import Call
from afterword.memories import changes, items
from afterword.memories.lookup import Lookup
from afterword.query import engine, notebooks, results
from afterword.query.views import Views
from afterword.recall.filters import Search
from afterword.vault import notes
from afterword.vault.frontmatter import Value

VIEWS = engine.VIEWS
_HITS = 200
_SECONDS = 10


def run(call: Call, sql: str, parameters: Mapping[str, Datum], limit: int, into: str = "") -> Table:
    intake.drain(call)
    views, warnings = Views(call, _name(into)), list[str]()

    def scores(words: str) -> dict[str, float]:
        found = Lookup(call).search(words, Search(_HITS))
        warnings.extend(each for each in found.warnings if each not in warnings)
        return {hit.id: hit.score for hit in found.hits}

    table, saved = engine.run(sql, parameters, views.rows, scores, limit, _SECONDS), None
    if into:
        if table.warnings or not table.rows:
            cause = table.warnings[0] if table.warnings else "the query gives no rows."
            raise AfterwordError(f"the result was not saved, as {cause}")
        given = json.dumps(parameters, sort_keys=True, ensure_ascii=False) if parameters else None
        sources = results.sources(table, views.texts(engine.check(sql)))
        saved = _keep(call, _name(into), table, {"query": sql, "parameters": given, "sources": sources})
    return replace(table, warnings=table.warnings + warnings, saved=saved)


def _name(given: str) -> str:
    """As a title is stored."""
    return one_line(redact(given), 80)


def _live(call: Call, kind: str, title: str = "") -> list[Detail]:
    found = (each for each in items.listing(call, kind, forgotten=False) if each.state == "live")
    return [each for each in found if not title or each.title.casefold() == _name(title).casefold()]


def _replacing(call: Call, older: list[Detail], draft: Draft) -> Receipt:
    """The same text again adds nothing. Another takes the place of the last."""
    if same := next((each for each in older if each.text == draft.text), None):
        return Receipt(same.id, "duplicate", same.path)
    replaced = [each.id for each in older]
    own: dict[str, Value] = {
        "supersedes": replaced,
        "origin": stable_id("o", draft.kind, draft.title, draft.text, *replaced),
    }
    return changes.remember(
        call, dataclasses.replace(draft, fields={**draft.fields, **own}), (), everywhere=False
    )


def _keep(call: Call, title: str, table: Table, provenance: dict[str, Value]) -> Receipt:
    """It quotes others, so nobody vouches for it. It may quote what is not shared, so it is private."""
    fields: dict[str, Value] = {**provenance, notes.MADE_BY: "query", "tags": ["private"]}
    older = [each for each in _live(call, "doc", title) if notes.is_query_result(each.fields)]
    return _replacing(call, older, Draft(redact(results.as_text(table)), "doc", title, fields, "asserted"))


def save(call: Call, name: str, sql: str) -> Receipt:
    if not name.strip():
        raise UsageError("give the query a name.")
    engine.check(sql)
    if redact(sql) != sql:
        raise UsageError(
            "part of the query looks secret or private, and would not be kept. Make it a parameter."
        )
    return _replacing(call, _live(call, "query", name), Draft(sql.strip(), "query", _name(name), {}))


def named(call: Call, name: str) -> str:
    if name.strip() and (found := _live(call, "query", name.strip())):
        return found[0].text
    names = ", ".join(saved(call)) or "none yet"
    raise NotFound(f"there is no saved query {name[:80]!r}. These are saved: {names}.")


def saved(call: Call) -> dict[str, str]:
    """Each query by its name."""
    return {each.title: each.text for each in _live(call, "query")}


def drafted(markdown: str) -> Notebook:
    check_size("the notebook", markdown, limits.MEMORY_BYTES)
    return notebooks.read(markdown)


def stored(call: Call, id: str) -> Notebook:
    return notebooks.load(call.gates()[0], id)


def notebook(call: Call, name: str) -> Notebook:
    """From a file, or as it was published. It runs nothing."""
    if not (path := Path(name)).is_file():
        return stored(call, name)
    try:
        return drafted(inputs.read_text(path, limits.MEMORY_BYTES))
    except BadInput as error:
        raise BadInput(str(Problem.of(path, error))) from None


def publish(call: Call, found: Notebook) -> Notebook:
    notebooks.publish(call.gate(call.project()), call.caller, found)
    return found


def published(call: Call) -> dict[str, str]:
    return notebooks.titles(call.gates()[0])


def _output(call: Call, cell: Cell, parameters: Mapping[str, Datum]) -> Table | None:
    if cell.kind == "search":
        found = Lookup(call).search(cell.text, Search())
        return Table(
            ["id", "kind", "text"], [[hit.id, hit.kind, hit.text] for hit in found.hits], found.warnings
        )
    return run(call, cell.text, parameters, limits.USUAL_ROWS) if cell.kind == "sql" else None


def run_notebook(call: Call, found: Notebook, parameters: Mapping[str, Datum]) -> Notebook:
    cells = []
    for number, cell in enumerate(found.cells, 1):
        try:
            cells.append(replace(cell, output=_output(call, cell, parameters)))
        except AfterwordError as error:
            raise AfterwordError(f"cell {number}: {error}") from None
    return replace(found, cells=cells)
