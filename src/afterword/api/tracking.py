"""Listing and changing rules, goals and KPIs."""

import math

from msgspec.structs import replace

from afterword.api import memories
from afterword.api.workspace import Workspace
from afterword.continuity import tracking
from afterword.gate.memories import Draft
from afterword.model.errors import NotFound, UsageError
from afterword.model.ids import stable_id
from afterword.model.reports import Tracked
from afterword.model.results import Receipt
from afterword.model.times import now
from afterword.vault import frontmatter, notes
from afterword.vault.frontmatter import Value


def listing(workspace: Workspace, kind: str, *, done: bool) -> list[Tracked]:
    """Newest first."""
    gates = workspace.gates()
    standing = gates[0].standing()
    filed = [(gate, each) for gate in gates for id in gate.scope.heads if (each := standing.filed.get(id))]
    filed = [
        (gate, each) for gate, each in filed if each.card.kind == kind and (done or not each.card.is_done)
    ]
    filed.sort(key=lambda pair: (pair[1].start, pair[1].head.put.clock), reverse=True)
    holding = (tracking.tracked(gate, each) for gate, each in filed if each.card.id not in standing.states)
    return list(filter(None, holding))


def update(
    workspace: Workspace, kind: str, id: str, text: str | None, status: str | None, owner: str | None
) -> Receipt:
    if memories.show(workspace, id).kind != kind:
        raise NotFound(f"{id} is no {kind}. `afterword {kind}` lists them.")
    fields = {"status": status and tracking.status_named(kind, status), "owner": owner}
    return memories.edit(
        workspace, id, text, "", {name: value for name, value in fields.items() if value is not None}
    )


def measure(
    workspace: Workspace, name: str, current: float | None, target: float | None, unit: str | None
) -> Receipt:
    if not all(math.isfinite(number) for number in (current, target) if number is not None):
        raise UsageError("a KPI's values must be ordinary numbers.")
    fields = memories.own_fields({"unit": unit} if unit is not None else {})
    fields |= {"target": f"{target:.15g}"} if target is not None else {}
    known = (
        each.id
        for each in listing(workspace, "kpi", done=True)
        if name.casefold() in (each.id, each.text.casefold())
    )
    if not (id := next(known, None)):
        own: dict[str, Value] = {"origin": stable_id("o", "kpi", name)}
        # Named by its name, so that two teammates who each make it have made the same one.
        scope, shared = workspace.gates()[0].scope, stable_id("m", "kpi", name.casefold())
        own |= {} if shared in scope.heads or shared in scope.rulings.erased_ids else {"id": shared}
        made = memories.remember(workspace, Draft(name, "kpi", "", own), (), everywhere=False)
        if not (id := made.id):
            return made

    def change(markdown: str) -> str:
        reading: dict[str, Value] = {}
        if current is not None:
            reading = tracking.with_reading(notes.parse(markdown, "kpi"), current, now())
        return frontmatter.with_fields(markdown, fields | reading)

    return replace(memories.revise(workspace, id, change), status="stored")
