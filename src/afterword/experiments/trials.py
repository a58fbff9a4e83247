"""The usage readout, and the experiments."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from sqlite3 import Connection

import msgspec
from msgspec.structs import replace

from afterword.core.errors import AfterwordError, UsageError
from afterword.core.measurements import Fit, Usage, Variants
from afterword.core.settings import CONTROL, Variant, load_settings
from afterword.core.times import now
from afterword.experiments import examples, ledger_upkeep, usage
from afterword.home import ledger_writes
from afterword.home.call import Workspace
from afterword.ledger import sessions
from afterword.memories import items
from afterword.recall import variants
from afterword.vault import config

_OFF = "`telemetry` is off, so nothing new is recorded."
_UPKEEP_SECONDS = 0.2


@contextmanager
def ledger(workspace: Workspace, *, all_projects: bool = False) -> Iterator[tuple[Connection, list[str]]]:
    """Up to date, as at one moment, and with the keys of the projects to read."""
    home = workspace.home
    ledger_upkeep.catch_up(home, float("inf"))
    ledger_upkeep.expire(home, time.monotonic() + _UPKEEP_SECONDS)
    own = [] if all_projects else ledger_writes.keys(workspace, workspace.find_project())
    with home.ledger.insisting() as database, database:
        database.execute("BEGIN")
        yield database, own or sessions.every_project(database)


def warnings(workspace: Workspace) -> list[str]:
    return [_OFF] if workspace.home.settings.telemetry == "off" else []


def readout(workspace: Workspace, days: int) -> Usage:
    standing = workspace.gates()[0].standing()

    def titles_of(ids: list[str]) -> dict[str, str]:
        mentions = items.mentions(workspace, ids)
        return {id: each.title for id, each in mentions.items() if each.state == "live"}

    with ledger(workspace) as (database, projects):
        found = usage.readout(database, projects, days, now().timestamp(), titles_of)
    asked = [each for each in found.unanswered if not standing.is_barred(each.query)]
    return replace(found, unanswered=asked, warnings=warnings(workspace))


def configure(workspace: Workspace, action: str, values: Mapping[str, object]) -> None:
    home = workspace.home
    workspace.caller.refuse_agent(action)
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
    from afterword.experiments import weight_fit

    settings = workspace.home.settings
    primary = variants.named(settings, settings.primary)
    with ledger(workspace, all_projects=True) as (database, projects):
        evidence = examples.with_outcomes(database, projects, settings.outcome_minutes * 60)
        found = weight_fit.fit(evidence, primary)
    if not adopt or found.status != "gain":
        return found
    names = (f"fitted-{number}" for number in count(1))
    name = next(name for name in names if name not in settings.variants)
    sums = {each: round(primary.weights.get(each, 0) + more, 3) for each, more in found.weights.items()}
    variant = msgspec.to_builtins(Variant(primary.weights | sums, primary.idle, settings.primary))
    configure(workspace, "change the ranking", {"primary": name, "variants": {name: variant}})
    return replace(found, status="promoted", variant=name)
