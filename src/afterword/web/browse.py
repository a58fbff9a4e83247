"""The pages that change nothing: home, search, trying a prompt, sessions and the map of links."""

from afterword.browse import link_maps, overview, timelines
from afterword.core.records import EVENT_KINDS
from afterword.core.text import count_tokens
from afterword.memories.lookup import Lookup
from afterword.web.pages import PageRequest, WebPage

_SPANS = (7, 30, 90)
"""The periods, in days, that the home page offers for its charts."""


def home(request: PageRequest) -> WebPage:
    memory, days = request.memory, min(request.count("days") or _SPANS[1], _SPANS[-1])
    status, usage = memory.status(), memory.usage(days=days)
    faults = overview.faults(request.call, usage.since)
    values = {"status": status, "usage": usage, "holdout": memory.holdout(), "faults": faults}
    return WebPage("home", {**values, "spans": _SPANS})


def search(request: PageRequest) -> WebPage:
    query, kind, history = request["q"], request["kind"], bool(request["history"])
    results = overview.search(request.call, query, kind, history=history) if query.strip() else None
    shares = (share for hit in (results.hits if results else ()) for share in (hit.features or {}).values())
    largest = max(map(abs, shares), default=0) or 1
    kinds = [*EVENT_KINDS, *request.memory.kinds()]
    return WebPage("search", {"results": results, "largest": largest, "kinds": kinds})


def prompt(request: PageRequest) -> WebPage:
    pack = Lookup(request.call).recall_as_hook(request["prompt"]) if request["prompt"].strip() else None
    values = {"pack": pack, "tokens": count_tokens(pack.text) if pack else 0}
    return WebPage("prompt", {**values, "is_on": request.memory.auto().is_on("recall")})


def sessions(request: PageRequest) -> WebPage:
    return WebPage("sessions", {"sessions": timelines.latest(request.call, request.count("start"))})


def session(request: PageRequest) -> WebPage:
    call, start = request.call, request.count("start")
    found = timelines.timeline(call, request["id"], request["host"], start, request["around"])
    return WebPage("session", {"timeline": found, "days": call.home.settings.observation_days})


def link_map(request: PageRequest) -> WebPage:
    groups = link_maps.groups(request.call, request["around"], request.count("start"))
    return WebPage("map", {"groups": groups})
