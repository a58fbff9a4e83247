"""Listing and changing rules, goals and KPIs."""

import math

from msgspec.structs import replace

from afterword.continuity import tracker_fields
from afterword.core.errors import NotFound, UsageError
from afterword.core.ids import stable_id
from afterword.core.reports import Tracked
from afterword.core.results import Receipt
from afterword.core.times import now
from afterword.gate.memories import Draft
from afterword.home.call import Call
from afterword.index.manifest import Card
from afterword.memories import changes, items
from afterword.vault import frontmatter, notes
from afterword.vault.frontmatter import Value


def listing(call: Call, kind: str, *, done: bool) -> list[Tracked]:
    """Newest first."""
    gates = call.gates()
    standing = gates[0].standing()

    def is_wanted(card: Card) -> bool:
        return card.kind == kind and card.id not in standing.states and (done or not card.is_done)

    filed = [(gate, each) for gate in gates for id in gate.scope.heads if (each := standing.filed.get(id))]
    wanted = [(gate, each) for gate, each in filed if is_wanted(each.card)]
    wanted.sort(key=lambda pair: (pair[1].start, pair[1].head.put.clock), reverse=True)
    return list(filter(None, (tracker_fields.tracked(gate, each) for gate, each in wanted)))


def update(
    call: Call, kind: str, id: str, text: str | None, status: str | None, owner: str | None
) -> Receipt:
    if items.show(call, id).kind != kind:
        raise NotFound(f"{id} is no {kind}. `afterword {kind}` lists them.")
    fields = {"status": status and tracker_fields.status_named(kind, status), "owner": owner}
    given: dict[str, Value] = {name: value for name, value in fields.items() if value is not None}
    return changes.edit(call, id, text, "", given)


def _new_kpi(call: Call, name: str) -> Receipt:
    fields: dict[str, Value] = {"origin": stable_id("o", "kpi", name)}
    # Named by its name, so that two teammates who each make it have made the same one.
    id = stable_id("m", "kpi", name.casefold())
    scope = call.gates()[0].scope
    if id not in scope.heads and id not in scope.rulings.erased_ids:
        fields["id"] = id
    return changes.remember(call, Draft(name, "kpi", "", fields), (), everywhere=False)


def measure(call: Call, name: str, current: float | None, target: float | None, unit: str | None) -> Receipt:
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
        reading: dict[str, Value] = {}
        if current is not None:
            reading = tracker_fields.with_reading(notes.parse(markdown, "kpi"), current, now())
        return frontmatter.with_fields(markdown, fields | reading)

    return replace(changes.revise(call, id, change), status="stored")
