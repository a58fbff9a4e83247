"""Pages that show and correct memories."""

from afterword.browse import overview
from afterword.browse.overview import Changed, Wording
from afterword.core.errors import UsageError
from afterword.core.text import difference
from afterword.memories.review import waiting
from afterword.web.visits import Done, PageRequest, WebPage, told

_REVIEWED = 30
_APPROVALS = {"keep": ("approve", "both", "edited"), "erase": ()}
"""An erasure is approved on its own page, which shows its reach."""


def catalogue(visit: PageRequest) -> WebPage:
    found = overview.catalogue(
        visit.call, visit["kind"], visit.count("start"), forgotten=bool(visit["forgotten"])
    )
    return WebPage("memories", {"memories": found, "kinds": list(visit.memory.kinds())})


def remember(visit: PageRequest) -> Done:
    receipt = visit.memory.remember(
        visit["text"], kind=visit["kind"] or "note", title=visit["title"], links=visit["link"].split()
    )
    return Done(told(receipt), "memory", {"id": receipt.id or ""})


def show(visit: PageRequest) -> WebPage:
    return WebPage("memory", {"found": overview.dossier(visit.call, visit["id"])})


def edit(visit: PageRequest) -> Done | WebPage:
    mine = Wording(visit["title"], visit["text"].strip("\n").rstrip())
    try:
        with visit.memory._rule() as call:
            receipt = overview.reword(call, visit["id"], mine, visit["mark"])
    except Changed:
        found = overview.dossier(visit.call, visit["id"])
        diff = difference(found.wording.text if found.wording else "", mine.text)
        return WebPage("conflict", {"found": found, "mine": mine, "diff": diff}, 409)
    notice = "Nothing was changed." if receipt.status == "duplicate" else told(receipt)
    return Done(notice, "memory", {"id": receipt.id or visit["id"]})


def pin(visit: PageRequest) -> Done:
    told(visit.memory.edit(visit["id"], pin=bool(visit["on"])))
    notice = "Pinned: every session gets it at its start." if visit["on"] else "Unpinned."
    return Done(notice, "memory", {"id": visit["id"]})


def forget(visit: PageRequest) -> Done:
    return Done(
        told(visit.memory.forget(visit["id"], undo=bool(visit["undo"]))), "memory", {"id": visit["id"]}
    )


def reject(visit: PageRequest) -> Done | WebPage:
    if not visit["sure"]:
        return WebPage("reject", {"item": visit.memory._look(visit["id"])})
    return Done(told(visit.memory.reject(visit["id"])), "memory", {"id": visit["id"]})


def erase(visit: PageRequest) -> WebPage:
    id, session = visit["id"] or None, visit["session"] or None
    done = visit.memory.erase(id, session=session, dry_run=not visit["sure"])
    item = visit.memory._look(id) if id and done.dry_run else None
    return WebPage("erase", {"erasure": done, "item": item, "mentions": overview.mentions(visit.call, done)})


def review(visit: PageRequest) -> WebPage:
    found = waiting(visit.call, _REVIEWED)
    return WebPage("review", {"queue": [(each, overview.mark_of(each)) for each in found]})


def rule(visit: PageRequest) -> Done:
    memory, id, verdict = visit.memory, visit["id"], visit["verdict"]
    shown = overview.as_shown(visit.call, id, visit["mark"])
    if verdict not in ("decline", *_APPROVALS.get(shown.action, ("approve",))):
        raise UsageError("nothing was ruled. Press one of the buttons.")
    if verdict == "decline":
        return Done(told(memory.decline(id)), "review", {"at": visit["at"]})
    receipt = memory.approve(id, visit["text"] if verdict == "edited" else None, keep_both=verdict == "both")
    notice = f"Approved {receipt.id}." if receipt.status in ("stored", "duplicate") else told(receipt)
    return Done(notice, "review", {"at": visit["at"]})
