"""Listing and changing rules, goals and KPIs: memories with a few fields that say how they stand."""

import math
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from afterword.core.errors import NotFound, UsageError
from afterword.core.ids import stable_id
from afterword.core.records import Note
from afterword.core.reports import Tracked
from afterword.core.results import Receipt
from afterword.core.times import iso, now, parse_time
from afterword.gate.gate import Gate
from afterword.gate.memories import Draft
from afterword.home.call import Call
from afterword.index.cards import Card, Filed
from afterword.memories import changes, items
from afterword.vault import frontmatter, notes
from afterword.vault.frontmatter import Value
from afterword.vault.scope import Scope, parse

_STATUSES = {"rule": ("active", "done"), "goal": ("open", "in-progress", "closed"), "kpi": ("",)}
"""The statuses that each kind may have. The first is the default."""


def _status_named(kind: str, name: str) -> str:
    status = "-".join(name.lower().replace("_", " ").split())
    if status not in _STATUSES[kind]:
        raise UsageError(f"a {kind} can't be {name[:40]!r}. Use one of: {', '.join(_STATUSES[kind])}.")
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


def _with_reading(note: Note, value: float, at: datetime) -> dict[str, Value]:
    """Return a KPI's fields with a new reading added.

    A KPI keeps its history in its own file, so that a compaction loses none of it.
    """
    readings = [*_readings(note), (at.replace(microsecond=0), f"{value:.15g}")]
    return {"current": f"{value:.15g}", "history": [f"{iso(moment)} {each}" for moment, each in readings]}


def _wordings(scope: Scope, id: str) -> list[tuple[datetime, str]]:
    """Return each text that a memory has had on main, with the time from which it had it."""
    found: list[tuple[datetime, str]] = []
    for entry in scope.journal.entries:
        if entry.id == id and entry.op == "put" and not entry.branch:
            version = scope.version(entry)
            text = parse(version).text if version else "(compacted)"
            if not found or text != found[-1][1]:
                found.append((entry.at, text))
    return found


def _tracked(gate: Gate, filed: Filed) -> Tracked | None:
    card = filed.card
    if not (version := gate.scope.version(filed.head.put)):
        return None
    note = parse(version)
    wordings = _wordings(gate.scope, card.id) if card.kind == "rule" else []
    return Tracked(
        id=card.id,
        text=note.text,
        status=card.fields.get("status", _STATUSES[card.kind][0]),
        version=max(1, len(wordings)),
        owner=card.fields.get("owner", ""),
        target=_number(card.fields.get("target", "")),
        current=_number(card.fields.get("current", "")),
        unit=card.fields.get("unit", ""),
        history=wordings or _readings(note),
    )


def listing(call: Call, kind: str, *, done: bool) -> list[Tracked]:
    """Return the memories of one kind that hold, newest first. `done` includes the finished ones."""
    gates = call.gates()
    standing = gates[0].standing()

    def is_wanted(card: Card) -> bool:
        return card.kind == kind and card.id not in standing.states and (done or not card.is_done)

    filed = [(gate, each) for gate in gates for id in gate.scope.heads if (each := standing.filed.get(id))]
    wanted = [(gate, each) for gate, each in filed if is_wanted(each.card)]
    wanted.sort(key=lambda pair: (pair[1].start, pair[1].head.put.clock), reverse=True)
    return list(filter(None, (_tracked(gate, each) for gate, each in wanted)))


def update(
    call: Call, kind: str, id: str, text: str | None, status: str | None, owner: str | None
) -> Receipt:
    """Change a rule's or goal's text, status or owner. A value of None leaves that part as it is."""
    if items.show(call, id).kind != kind:
        raise NotFound(f"{id} is no {kind}. `afterword {kind}` lists them.")
    fields = {"status": status and _status_named(kind, status), "owner": owner}
    given: dict[str, Value] = {name: value for name, value in fields.items() if value is not None}
    return changes.edit(call, id, text, "", given)


def _new_kpi(call: Call, name: str) -> Receipt:
    fields: dict[str, Value] = {"origin": stable_id("o", "kpi", name)}
    # The id comes from the name, so two teammates who each create the KPI get the same memory.
    id = stable_id("m", "kpi", name.casefold())
    scope = call.gates()[0].scope
    if id not in scope.heads and id not in scope.rulings.erased_ids:
        fields["id"] = id
    return changes.remember(call, Draft(name, "kpi", "", fields), (), everywhere=False)


def measure(call: Call, name: str, current: float | None, target: float | None, unit: str | None) -> Receipt:
    """Record a KPI's current value, target or unit, and create the KPI if it is new."""
    if not all(math.isfinite(number) for number in (current, target) if number is not None):
        raise UsageError("a KPI's values must be ordinary numbers.")
    fields = changes.own_fields({"unit": unit} if unit is not None else {})
    if target is not None:
        fields["target"] = f"{target:.15g}"
    known = listing(call, "kpi", done=True)
    id = next((each.id for each in known if name.casefold() in (each.id, each.text.casefold())), None)
    if not id:
        made = _new_kpi(call, name)
        if not made.id:
            return made
        id = made.id

    def change(markdown: str) -> str:
        reading = {} if current is None else _with_reading(notes.parse(markdown, "kpi"), current, now())
        return frontmatter.with_fields(markdown, fields | reading)

    return replace(changes.revise(call, id, change), status="stored")
