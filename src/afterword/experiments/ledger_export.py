"""Exporting the ledger."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from sqlite3 import Connection

import msgspec

from afterword.core import files
from afterword.core.errors import AfterwordError, UsageError
from afterword.core.measurements import Exported
from afterword.experiments import export
from afterword.experiments.anonymity import Record
from afterword.experiments.trials import ledger, require_ledger
from afterword.home.call import Call


def _rollup(call: Call, database: Connection, projects: list[str]) -> Record:
    home = call.home
    own = [project for project in home.projects.all() if project.id in projects]
    kinds = [card.kind for each in own for head, card in home.gate(each).manifest.all() if head.live]
    model = home.embedder()
    known = home.index(own[0]).calibration(model) if model and len(own) == 1 else None
    return export.rollup(database, projects, home.settings, kinds, known.floors if known else {})


def exported(
    call: Call,
    path: Path | None,
    tier: str | None,
    *,
    rollup: bool,
    preview: bool,
    all_projects: bool,
) -> Exported:
    require_ledger(call, "export")
    settings = call.home.settings
    tier = tier or settings.telemetry
    if tier not in ("anonymous", "full"):
        raise UsageError(f"there is no tier {tier[:40]!r}. Use anonymous or full.")
    if all_projects and tier == "full" and not rollup and call.caller.role == "agent":
        call.caller.require_person("export every project in full")
    if path and path.exists() and not preview:
        raise AfterwordError(f"{path} exists, and is never overwritten. Choose another name.")
    counts: Counter[str] = Counter()
    fields: dict[str, dict[str, None]] = {}
    kept: list[Record] = []
    with ledger(call, all_projects=all_projects) as (database, projects), ExitStack() as held:
        file = held.enter_context(files.replacing(path)) if path and not preview else None
        if rollup:
            records: Iterable[Record] = [_rollup(call, database, projects)]
        else:
            records = export.records(database, projects, settings, tier)
        for record in records:
            kind = record["kind"]
            counts[kind] += 1
            fields.setdefault(kind, {}).update(dict.fromkeys(export.fields_of(record)))
            if file:
                file.write(msgspec.json.encode(record) + b"\n")
            elif not preview or counts[kind] == 1:
                kept.append(record)
    return Exported(
        tier="anonymous" if rollup else tier,
        counts=dict(counts),
        fields={kind: list(names) for kind, names in fields.items()},
        path=str(path.absolute()) if path and file else None,
        records=kept,
    )
