"""Importing ai-memory's database, or its JSON export."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from afterword.core import inputs
from afterword.core.errors import BadInput, Problem
from afterword.core.settings import user_home
from afterword.hosts.records import Record, items, table
from afterword.importers import database, foreign
from afterword.importers.foreign import ForeignMemory, id_of, strings, time_of
from afterword.importers.request import ImportRequest
from afterword.vault.frontmatter import Value

NAME = "ai-memory"
_FILE = "ai-memory.db"
_KINDS = {"decision": "decision", "claim": "fact", "reflection": "summary"}
_RELATIONS = {"supersedes": "supersedes", "derived_from": "sources", "derives_from": "sources"}


def find(env: Mapping[str, str], cwd: str) -> list[Path]:
    places = Path(env.get("AI_MEMORY_DB", "")), Path(cwd, _FILE), user_home(env) / ".claude" / _FILE
    return [path for path in places if path.is_file()][:1]


def _read(path: Path) -> tuple[list[Record], list[Record], set[str]]:
    """Return the memories, their links, and the ids of the memories that are a namespace's "standard"."""
    if path.suffix.lower() != ".json":
        with database.opened(path, NAME) as db:
            if not {"id", "content"} <= db.columns("memories"):
                raise BadInput(
                    f"{path} has no schema of {NAME} that is known: `memories.content` is missing."
                )
            archived = [row | {"expires_at": row.get("archived_at")} for row in db.rows("archived_memories")]
            pinned = {str(row.get("standard_id")) for row in db.rows("namespace_meta")} - {"None"}
            return db.rows("memories") + archived, db.rows("memory_links"), pinned
    export = table(inputs.read_json(path))
    if not isinstance(export.get("memories"), list):
        raise BadInput(f"{path} is no export of {NAME}: it has no list of `memories`. Export it again.")
    return items(export["memories"]), items(export.get("links")), set()


def run(request: ImportRequest) -> None:
    for path in (each / _FILE if each.is_dir() else each for each in request.paths):
        rows, links, pinned = _read(path)
        spaces = {str(row.get("id")): str(row.get("namespace") or "global") for row in rows}
        ties: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for link in links:
            source, target = str(link.get("source_id")), str(link.get("target_id"))
            if spaces.get(source) == spaces.get(target):
                ties[source][_RELATIONS.get(str(link.get("relation")), "links")].append(id_of(NAME, target))
        found = []
        for row in rows:
            id = str(row.get("id"))
            if row.get("encrypted_envelope"):
                reason = f"{id} is encrypted. Import {NAME}'s own export."
                request.report.skip(Problem(str(path), None, reason))
            else:
                found.append(_memory(path, row, ties[id], pinned=id in pinned))
        foreign.keep(request, found)


def _memory(path: Path, row: Record, ties: Mapping[str, Value], *, pinned: bool) -> ForeignMemory:
    """Return a row as a memory. `global` is only ai-memory's default namespace, so it means this project."""
    namespace = str(row.get("namespace") or "global")
    fields: dict[str, Value] = {
        "recorded": time_of(row.get("created_at")),
        "valid_until": time_of(row.get("expires_at")),
        "tags": [NAME, *strings(row.get("tags"))],
        "pinned": pinned,
        **ties,
    }
    kind = _KINDS.get(str(row.get("memory_kind")), "note")
    text, title = str(row.get("content") or ""), str(row.get("title") or "")
    id = id_of(NAME, text if row.get("id") is None else row["id"])
    return ForeignMemory(path, id, "" if namespace == "global" else namespace, text, kind, title, fields)
