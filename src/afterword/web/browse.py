"""Pages that only look: home, search, sessions and the map."""

from afterword.browse import link_maps, overview, timelines
from afterword.core.records import EVENT_KINDS
from afterword.core.text import count_tokens
from afterword.web.visits import Page, Visit

_SPANS = (7, 30, 90)


def home(visit: Visit) -> Page:
    memory, days = visit.memory, min(visit.count("days") or _SPANS[1], _SPANS[-1])
    status, usage = memory.status(), memory.usage(days=days)
    faults = overview.faults(visit.workspace, usage.since)
    return Page(
        "home",
        {"status": status, "usage": usage, "holdout": memory.holdout(), "faults": faults, "spans": _SPANS},
    )


def search(visit: Visit) -> Page:
    results = None
    if visit["q"].strip():
        results = overview.search(visit.workspace, visit["q"], visit["kind"], history=bool(visit["history"]))
    shares = (share for hit in (results.hits if results else ()) for share in (hit.features or {}).values())
    return Page(
        "search",
        {
            "results": results,
            "largest": max(map(abs, shares), default=0) or 1,
            "kinds": [*EVENT_KINDS, *visit.memory.kinds()],
        },
    )


def prompt(visit: Visit) -> Page:
    pack = overview.try_prompt(visit.workspace, visit["prompt"]) if visit["prompt"].strip() else None
    values = {"pack": pack, "tokens": count_tokens(pack.text) if pack else 0}
    return Page("prompt", {**values, "is_on": visit.memory.auto().is_on("recall")})


def sessions(visit: Visit) -> Page:
    return Page("sessions", {"sessions": timelines.latest(visit.workspace, visit.count("start"))})


def session(visit: Visit) -> Page:
    found = timelines.timeline(
        visit.workspace, visit["id"], visit["host"], visit.count("start"), visit["around"]
    )
    return Page("session", {"timeline": found, "days": visit.workspace.home.settings.observation_days})


def link_map(visit: Visit) -> Page:
    return Page("map", {"groups": link_maps.groups(visit.workspace, visit["around"], visit.count("start"))})
