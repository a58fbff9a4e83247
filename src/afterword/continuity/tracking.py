"""Rules, goals and KPIs: memories with a few fields that say how they stand."""

import math
from contextlib import suppress
from datetime import datetime

from afterword.gate.gate import Gate
from afterword.index.standing import Filed
from afterword.model.errors import UsageError
from afterword.model.records import Note
from afterword.model.reports import Tracked
from afterword.model.times import iso, parse_time
from afterword.vault.frontmatter import Value
from afterword.vault.scope import parse

STATUSES = {"rule": ("active", "done"), "goal": ("open", "in-progress", "closed"), "kpi": ("",)}


def status_named(kind: str, name: str) -> str:
    if (status := "-".join(name.lower().replace("_", " ").split())) not in STATUSES[kind]:
        raise UsageError(f"a {kind} can't be {name[:40]!r}. Use one of: {', '.join(STATUSES[kind])}.")
    return status


def _number(text: str | None) -> float | None:
    with suppress(ValueError):
        return number if text and math.isfinite(number := float(text)) else None
    return None


def _readings(note: Note) -> list[tuple[datetime, str]]:
    found = []
    for reading in dict(note.properties).get("history", "").split(", "):
        with suppress(UsageError):
            found.append((parse_time(reading.partition(" ")[0]), reading.partition(" ")[2]))
    return found


def with_reading(note: Note, value: float, at: datetime) -> dict[str, Value]:
    """A KPI keeps its history in its own file, so that a compaction loses none of it."""
    readings = [*_readings(note), (at.replace(microsecond=0), f"{value:.15g}")]
    return {"current": f"{value:.15g}", "history": [f"{iso(moment)} {each}" for moment, each in readings]}


def tracked(gate: Gate, filed: Filed) -> Tracked | None:
    scope, card = gate.scope, filed.card
    if not (version := scope.version(filed.head.put)):
        return None
    note, wordings = parse(version), list[tuple[datetime, str]]()
    puts = [
        each for each in scope.journal.entries if each.id == card.id and each.op == "put" and not each.branch
    ]
    for put in puts if card.kind == "rule" else ():
        text = parse(old).text if (old := scope.version(put)) else "(compacted)"
        if not wordings or text != wordings[-1][1]:
            wordings.append((put.at, text))
    return Tracked(
        id=card.id,
        text=note.text,
        status=card.fields.get("status", STATUSES[card.kind][0]),
        version=max(1, len(wordings)),
        owner=card.fields.get("owner", ""),
        target=_number(card.fields.get("target")),
        current=_number(card.fields.get("current")),
        unit=card.fields.get("unit", ""),
        history=wordings or _readings(note),
    )
