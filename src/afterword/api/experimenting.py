"""The usage readout, and the experiments."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from sqlite3 import Connection

import msgspec
from msgspec.structs import replace

from afterword.api import ledger_upkeep, memories, recording
from afterword.api.workspace import Workspace
from afterword.experiments import examples, export, usage, variants
from afterword.ledger import sessions
from afterword.model.errors import AfterwordError, UsageError
from afterword.model.measurements import Exported, Fit, Usage, Variants
from afterword.model.settings import CONTROL, Variant, load_settings
from afterword.model.times import now
from afterword.vault import config, files

OFF = "`telemetry` is off, so nothing new is recorded."
_UPKEEP_SECONDS = 0.2


@contextmanager
def ledger(workspace: Workspace, *, all_projects: bool = False) -> Iterator[tuple[Connection, list[str]]]:
    """Up to date, as at one moment, and with the keys of the projects to read."""
    home = workspace.home
    ledger_upkeep.catch_up(home, float("inf"))
    ledger_upkeep.expire(home, time.monotonic() + _UPKEEP_SECONDS)
    own = [] if all_projects else recording.keys(workspace, workspace.find_project())
    with home.ledger.insisting() as database, database:
        database.execute("BEGIN")
        yield database, own or sessions.every_project(database)


def warnings(workspace: Workspace) -> list[str]:
    return [OFF] * (workspace.home.settings.telemetry == "off")


def readout(workspace: Workspace, days: int) -> Usage:
    standing = workspace.gates()[0].standing()

    def titles_of(ids: list[str]) -> dict[str, str]:
        return {
            id: each.title for id, each in memories.mentions(workspace, ids).items() if each.state == "live"
        }

    with ledger(workspace) as (database, projects):
        found = usage.readout(database, projects, days, now().timestamp(), titles_of)
    asked = [each for each in found.unanswered if not standing.is_barred(each.query)]
    return replace(found, unanswered=asked, warnings=warnings(workspace))


def configure(workspace: Workspace, action: str, values: Mapping[str, object]) -> None:
    home = workspace.home
    if workspace.caller.role == "agent":
        workspace.caller.require_person(action)
    config.change(home.settings, home.env, values)
    home.settings = load_settings(home.env, home.settings.home)


def require_ledger(workspace: Workspace, what: str) -> None:
    if workspace.home.settings.telemetry == "off":
        raise AfterwordError(f"`telemetry` is off, so there can be no {what}. Set it to anonymous or full.")


def in_play(workspace: Workspace) -> Variants:
    settings = workspace.home.settings
    primary, *shadows = variants.in_play(settings)
    return Variants(primary, shadows, variants.rival_of(settings) or None)


def interleave(workspace: Workspace, rival: str | None) -> Variants:
    settings = workspace.home.settings
    if rival:
        require_ledger(workspace, "interleaving")
        variants.named(settings, rival)
        if rival == settings.primary:
            raise UsageError(f"{rival} is the primary. Name another variant to set against it.")
    configure(workspace, "change the ranking", {"interleave": rival})
    return in_play(workspace)


def promote(workspace: Workspace, name: str) -> Variants:
    variants.named(workspace.home.settings, name)
    configure(workspace, "change the ranking", {"primary": name})
    return in_play(workspace)


def roll_back(workspace: Workspace) -> Variants:
    settings = workspace.home.settings
    if settings.primary == CONTROL:
        raise AfterwordError("the shipped ranking is in use, so there is nothing to roll back.")
    earlier = settings.variants.get(settings.primary, Variant()).replaces
    return promote(workspace, earlier if earlier in settings.variants | variants.BUILT_IN else CONTROL)


def fit(workspace: Workspace, *, adopt: bool) -> Fit:
    """From every project's evidence, as one ranking serves them all."""
    from afterword.experiments import fitting

    settings = workspace.home.settings
    primary = variants.named(settings, settings.primary)
    with ledger(workspace, all_projects=True) as (database, projects):
        found = fitting.fit(
            examples.with_outcomes(database, projects, settings.outcome_minutes * 60), primary
        )
    if not adopt or found.status != "gain":
        return found
    name = next(name for number in count(1) if (name := f"fitted-{number}") not in settings.variants)
    sums = {each: round(primary.weights.get(each, 0) + more, 3) for each, more in found.weights.items()}
    variant = msgspec.to_builtins(Variant(primary.weights | sums, primary.idle, settings.primary))
    configure(workspace, "change the ranking", {"primary": name, "variants": {name: variant}})
    return replace(found, status="promoted", variant=name)


def _rollup(workspace: Workspace, database: Connection, projects: list[str]) -> export.Record:
    home = workspace.home
    own = [project for project in home.projects.all() if project.id in projects]
    kinds = [card.kind for each in own for head, card in home.gate(each).manifest.all() if head.live]
    model = home.embedder()
    known = home.store(own[0]).calibration(model) if model and len(own) == 1 else None
    return export.rollup(database, projects, home.settings, kinds, known.floors if known else {})


def exported(
    workspace: Workspace,
    path: Path | None,
    tier: str | None,
    *,
    rollup: bool,
    preview: bool,
    all_projects: bool,
) -> Exported:
    require_ledger(workspace, "export")
    if (tier := tier or workspace.home.settings.telemetry) not in ("anonymous", "full"):
        raise UsageError(f"there is no tier {tier[:40]!r}. Use anonymous or full.")
    if all_projects and tier == "full" and not rollup and workspace.caller.role == "agent":
        workspace.caller.require_person("export every project in full")
    if path and path.exists() and not preview:
        raise AfterwordError(f"{path} exists, and is never overwritten. Choose another name.")
    counts, fields, kept = Counter[str](), dict[str, dict[str, None]](), list[export.Record]()
    with ledger(workspace, all_projects=all_projects) as (database, projects), ExitStack() as held:
        file = held.enter_context(files.replacing(path)) if path and not preview else None
        settings = workspace.home.settings
        for record in (
            [_rollup(workspace, database, projects)]
            if rollup
            else export.records(database, projects, settings, tier)
        ):
            counts[kind := record["kind"]] += 1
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
