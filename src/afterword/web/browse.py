"""Pages that only look: home, search, sessions and the map."""

from afterword.browse import link_maps, overview, timelines
from afterword.core.records import EVENT_KINDS
from afterword.core.text import count_tokens
from afterword.memories.lookup import Lookup
from afterword.web.visits import PageRequest, WebPage

_SPANS = (7, 30, 90)


def home(visit: PageRequest) -> WebPage:
    memory, days = visit.memory, min(visit.count("days") or _SPANS[1], _SPANS[-1])
    status, usage = memory.status(), memory.usage(days=days)
    faults = overview.faults(visit.call, usage.since)
    return WebPage(
        "home",
        {"status": status, "usage": usage, "holdout": memory.holdout(), "faults": faults, "spans": _SPANS},
    )


def search(visit: PageRequest) -> WebPage:
    results = None
    if visit["q"].strip():
        results = overview.search(visit.call, visit["q"], visit["kind"], history=bool(visit["history"]))
    shares = (share for hit in (results.hits if results else ()) for share in (hit.features or {}).values())
    return WebPage(
        "search",
        {
            "results": results,
            "largest": max(map(abs, shares), default=0) or 1,
            "kinds": [*EVENT_KINDS, *visit.memory.kinds()],
        },
    )


def prompt(visit: PageRequest) -> WebPage:
    pack = Lookup(visit.call).recall_as_hook(visit["prompt"]) if visit["prompt"].strip() else None
    values = {"pack": pack, "tokens": count_tokens(pack.text) if pack else 0}
    return WebPage("prompt", {**values, "is_on": visit.memory.auto().is_on("recall")})


def sessions(visit: PageRequest) -> WebPage:
    return WebPage("sessions", {"sessions": timelines.latest(visit.call, visit.count("start"))})


def session(visit: PageRequest) -> WebPage:
    found = timelines.timeline(visit.call, visit["id"], visit["host"], visit.count("start"), visit["around"])
    return WebPage("session", {"timeline": found, "days": visit.call.home.settings.observation_days})


def link_map(visit: PageRequest) -> WebPage:
    return WebPage("map", {"groups": link_maps.groups(visit.call, visit["around"], visit.count("start"))})
