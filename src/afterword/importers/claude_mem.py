"""Importing claude-mem's database, of any schema from release 3 on."""

import ntpath
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from afterword.core import inputs
from afterword.core.errors import BadInput
from afterword.core.records import Event
from afterword.core.settings import user_home
from afterword.core.times import parse_time
from afterword.hosts.records import Record, table
from afterword.importers import database, foreign
from afterword.importers.database import ForeignDatabase
from afterword.importers.foreign import ForeignMemory, id_of, strings, time_of
from afterword.importers.request import ImportRequest
from afterword.vault.checkout import inspect
from afterword.vault.frontmatter import Value

NAME = "claude-mem"
_FILE = "claude-mem.db"
_SETTING = "CLAUDE_MEM_DATA_DIR"
_BODIES = {"observations": {"text", "narrative"}, "memories": {"text"}, "session_summaries": {"request"}}
"""For each table that marks a known schema, the columns of which it must have at least one."""
_NOTE_TABLES = ("observations", "memories")
_SUMMARY_TABLES = ("session_summaries", "overviews")
_SUMMARY = ("request", "investigated", "learned", "completed", "next_steps", "notes", "content")
_OWN_SESSIONS = "observer-sessions"
"""The project under which claude-mem records its own background sessions, which are not imported."""


def find(env: Mapping[str, str], cwd: str) -> list[Path]:
    home, folder = user_home(env), env.get(_SETTING)
    with suppress(OSError, BadInput):
        settings = table(inputs.read_json(home / ".claude-mem/settings.json"))
        folder = folder or settings.get(_SETTING) or table(settings.get("env")).get(_SETTING)
    path = home / str(folder or ".claude-mem").removeprefix("~/") / _FILE
    return [path] if path.is_file() else []


def _project(row: Record) -> str:
    """Return the name of a row's project. claude-mem names a worktree `parent/worktree`."""
    return str(row.get("merged_into_project") or row.get("project") or "unknown-project").partition("/")[0]


def _when(row: Record) -> str | None:
    return time_of(row.get("created_at_epoch")) or time_of(row.get("created_at"))


def _relative(path: str, project: str, cwd: str) -> str:
    inside = inspect(cwd).relative(path).replace("\\", "/")
    return inside.rpartition(f"/{project}/")[2] if ntpath.isabs(inside) or inside.startswith("/") else inside


def _observation(source: Path, table_name: str, row: Record, cwd: str) -> ForeignMemory:
    sort, project = str(row.get("type") or ""), _project(row)
    subtitle = "" if row.get("subtitle") == "Manual memory" else row.get("subtitle")
    facts = "\n".join(f"- {fact}" for fact in strings(row.get("facts")))
    parts = (subtitle, row.get("narrative") or row.get("text"), facts)
    text = "\n\n".join(str(part) for part in parts if part)
    concepts = [concept.partition(":")[0] for concept in strings(row.get("concepts"))]
    is_private = sort == "sensitive" or sort.startswith("security")
    files = strings(row.get("files_modified")) + strings(row.get("files_touched"))
    fields: dict[str, Value] = {
        "recorded": _when(row),
        "tags": list(filter(None, [NAME, sort, *concepts, "private" if is_private else ""])),
        "paths": [_relative(file, project, cwd) for file in files],
    }
    kind, title = "decision" if sort == "decision" else "note", str(row.get("title") or "")
    id = id_of(NAME, table_name, _when(row), title, text)
    return ForeignMemory(source, id, project, text, kind, title, fields)


def _summary(source: Path, row: Record) -> ForeignMemory:
    text = "\n\n".join(
        f"## {name.replace('_', ' ').capitalize()}\n\n{row[name]}" for name in _SUMMARY if row.get(name)
    )
    title = str(row.get("request") or row.get("content") or "")
    fields: dict[str, Value] = {"recorded": _when(row), "tags": [NAME]}
    id = id_of(NAME, "summary", _when(row), text)
    return ForeignMemory(source, id, _project(row), text, "summary", title, fields)


def _session_of(row: Record) -> str:
    return str(row.get("content_session_id") or row.get("claude_session_id") or "")


def _prompts(db: ForeignDatabase) -> Iterator[tuple[str, Event]]:
    sessions = db.rows("sdk_sessions")
    by_row, by_name = {row.get("id"): row for row in sessions}, {_session_of(row): row for row in sessions}
    for row in db.rows("user_prompts"):
        session = by_row.get(row.get("session_db_id") or ()) or by_name.get(_session_of(row), {})
        if (text := str(row.get("prompt_text") or "")).strip() not in ("", "[media prompt]"):
            at = parse_time(when) if (when := _when(row)) else None
            event = Event(host=NAME, session=_session_of(row), at=at, speaker="user", text=text)
            yield _project(session), event


def run(request: ImportRequest) -> None:
    for path in (each / _FILE if each.is_dir() else each for each in request.paths):
        with database.opened(path, NAME) as db:
            known = [name for name in _BODIES if name in db.tables]
            if not known or any(not _BODIES[name] & db.columns(name) for name in known):
                tables = ", ".join(sorted(db.tables)[:8]) or "none"
                raise BadInput(
                    f"{path} has no schema of {NAME} that is known (its tables: {tables}). Check the path."
                )
            cwd = request.call.cwd
            found = [_observation(path, name, row, cwd) for name in _NOTE_TABLES for row in db.rows(name)]
            found += [_summary(path, row) for name in _SUMMARY_TABLES for row in db.rows(name)]
            prompts = defaultdict(list)
            for project, event in _prompts(db):
                prompts[project].append(event)
        foreign.keep(request, (each for each in found if each.project != _OWN_SESSIONS))
        for project, events in prompts.items():
            if project != _OWN_SESSIONS and (gate := request.gate_named(project)):
                foreign.keep_events(request, path, gate, events)
