"""Rules, goals and KPIs: memories with a few fields that say how they stand."""

import math
from contextlib import suppress
from datetime import datetime

from afterword.core.errors import UsageError
from afterword.core.records import Note
from afterword.core.reports import Tracked
from afterword.core.times import iso, parse_time
from afterword.gate.gate import Gate
from afterword.index.standing import Filed
from afterword.vault.frontmatter import Value
from afterword.vault.scope import Scope, parse

STATUSES = {"rule": ("active", "done"), "goal": ("open", "in-progress", "closed"), "kpi": ("",)}


def status_named(kind: str, name: str) -> str:
    status = "-".join(name.lower().replace("_", " ").split())
    if status not in STATUSES[kind]:
        raise UsageError(f"a {kind} can't be {name[:40]!r}. Use one of: {', '.join(STATUSES[kind])}.")
    return status


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _readings(note: Note) -> list[tuple[datetime, str]]:
    found = []
    for reading in dict(note.properties).get("history", "").split(", "):
        at, _, value = reading.partition(" ")
        with suppress(UsageError):
            found.append((parse_time(at), value))
    return found


def with_reading(note: Note, value: float, at: datetime) -> dict[str, Value]:
    """A KPI keeps its history in its own file, so that a compaction loses none of it."""
    readings = [*_readings(note), (at.replace(microsecond=0), f"{value:.15g}")]
    return {"current": f"{value:.15g}", "history": [f"{iso(moment)} {each}" for moment, each in readings]}


def _wordings(scope: Scope, id: str) -> list[tuple[datetime, str]]:
    """Each text that a memory has had on main, and since when."""
    found: list[tuple[datetime, str]] = []
    for entry in scope.journal.entries:
        if entry.id == id and entry.op == "put" and not entry.branch:
            version = scope.version(entry)
            text = parse(version).text if version else "(compacted)"
            if not found or text != found[-1][1]:
                found.append((entry.at, text))
    return found


def tracked(gate: Gate, filed: Filed) -> Tracked | None:
    card = filed.card
    if not (version := gate.scope.version(filed.head.put)):
        return None
    note = parse(version)
    wordings = _wordings(gate.scope, card.id) if card.kind == "rule" else []
    return Tracked(
        id=card.id,
        text=note.text,
        status=card.fields.get("status", STATUSES[card.kind][0]),
        version=max(1, len(wordings)),
        owner=card.fields.get("owner", ""),
        target=_number(card.fields.get("target", "")),
        current=_number(card.fields.get("current", "")),
        unit=card.fields.get("unit", ""),
        history=wordings or _readings(note),
    )
