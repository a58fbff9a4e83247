"""Pages that show and correct memories."""

from afterword.browse import overview
from afterword.browse.overview import Changed, Wording
from afterword.core.errors import UsageError
from afterword.core.text import difference
from afterword.memories import review as reviewing
from afterword.web.visits import Done, Page, Visit, told

_REVIEWED = 30
_APPROVALS = {"keep": ("approve", "both", "edited"), "erase": ()}
"""An erasure is approved on its own page, which shows its reach."""


def catalogue(visit: Visit) -> Page:
    found = overview.catalogue(
        visit.workspace, visit["kind"], visit.count("start"), forgotten=bool(visit["forgotten"])
    )
    return Page("memories", {"memories": found, "kinds": list(visit.memory.kinds())})


def remember(visit: Visit) -> Done:
    receipt = visit.memory.remember(
        visit["text"], kind=visit["kind"] or "note", title=visit["title"], links=visit["link"].split()
    )
    return Done(told(receipt), "memory", {"id": receipt.id or ""})


def show(visit: Visit) -> Page:
    return Page("memory", {"found": overview.dossier(visit.workspace, visit["id"])})


def edit(visit: Visit) -> Done | Page:
    mine = Wording(visit["title"], visit["text"].strip("\n").rstrip())
    try:
        with visit.memory._rule() as workspace:
            receipt = overview.reword(workspace, visit["id"], mine, visit["mark"])
    except Changed:
        found = overview.dossier(visit.workspace, visit["id"])
        diff = difference(found.wording.text if found.wording else "", mine.text)
        return Page("conflict", {"found": found, "mine": mine, "diff": diff}, 409)
    notice = "Nothing was changed." if receipt.status == "duplicate" else told(receipt)
    return Done(notice, "memory", {"id": receipt.id or visit["id"]})


def pin(visit: Visit) -> Done:
    told(visit.memory.edit(visit["id"], pin=bool(visit["on"])))
    notice = "Pinned: every session gets it at its start." if visit["on"] else "Unpinned."
    return Done(notice, "memory", {"id": visit["id"]})


def forget(visit: Visit) -> Done:
    return Done(
        told(visit.memory.forget(visit["id"], undo=bool(visit["undo"]))), "memory", {"id": visit["id"]}
    )


def reject(visit: Visit) -> Done | Page:
    if not visit["sure"]:
        return Page("reject", {"item": visit.memory._look(visit["id"])})
    return Done(told(visit.memory.reject(visit["id"])), "memory", {"id": visit["id"]})


def erase(visit: Visit) -> Page:
    id, session = visit["id"] or None, visit["session"] or None
    done = visit.memory.erase(id, session=session, dry_run=not visit["sure"])
    item = visit.memory._look(id) if id and done.dry_run else None
    return Page(
        "erase", {"erasure": done, "item": item, "mentions": overview.mentions(visit.workspace, done)}
    )


def review(visit: Visit) -> Page:
    found = reviewing.waiting(visit.workspace, _REVIEWED)
    return Page("review", {"queue": [(each, overview.mark_of(each)) for each in found]})


def rule(visit: Visit) -> Done:
    memory, id, verdict = visit.memory, visit["id"], visit["verdict"]
    shown = overview.as_shown(visit.workspace, id, visit["mark"])
    if verdict not in ("decline", *_APPROVALS.get(shown.action, ("approve",))):
        raise UsageError("nothing was ruled. Press one of the buttons.")
    if verdict == "decline":
        return Done(told(memory.decline(id)), "review", {"at": visit["at"]})
    receipt = memory.approve(id, visit["text"] if verdict == "edited" else None, keep_both=verdict == "both")
    notice = f"Approved {receipt.id}." if receipt.status in ("stored", "duplicate") else told(receipt)
    return Done(notice, "review", {"at": visit["at"]})
