"""One sync with one destination: take in its news, clear it of what is erased, and send ours."""

from collections.abc import Sequence
from pathlib import Path

from afterword.core.sync import Exchange
from afterword.home import background
from afterword.home.call import Call
from afterword.sync import arrivals, departures, progress, sweep
from afterword.sync.destinations import Destination
from afterword.sync.parcels import FORMAT, Parcel, Shelf, id_in
from afterword.sync.progress import Progress, ScopeProgress
from afterword.vault.projects import Project


def projects_for(call: Call, destination: Destination, known: Progress) -> list[Project]:
    """Return the projects that a destination gets: all, or those that were named and those that it has."""
    named = filter(None, map(call.home.projects.named, destination.only))
    wanted = {*(each.id for each in named), *known.scopes}
    return [p for p in call.home.projects.all() if not destination.only or not wanted.isdisjoint(p.ids)]


def preview(call: Call, destination: Destination, known: Progress, report: Exchange) -> None:
    """Count in `report` what would be sent."""
    for project in (None, *projects_for(call, destination, known)):
        (gate := call.home.gate(project)).sync()
        for _ in departures.parcels(call.home, project, known.of(gate.scope.id), report.sent):
            pass


def run(
    call: Call, destination: Destination, shelf: Shelf, records: Path, report: Exchange, *, resend: bool
) -> list[str]:
    """Do the sync, fill in `report`, and return any warnings."""
    home, known, faults, warnings = call.home, progress.load(records), dict[str, str](), list[str]()
    shelf.start_after(known.applied)
    for delivery in arrivals.deliveries(shelf, known, faults):
        warnings += arrivals.take(home, call.caller, [*delivery.values()], known, report)
        report.cleared += sweep.clear(shelf, known, delivery, sweep.erased_by_scope(home))
        progress.save(records, known)
    projects = projects_for(call, destination, known)
    for project in (None, *projects):
        home.gate(project).sync()
    erased = sweep.erased_by_scope(home)  # before anything is read, so that a later erasure is not missed
    report.cleared += sweep.sweep(shelf, known, erased, faults)
    progress.save(records, known)
    earlier = sorted(known.applied | known.covered)
    if resend:
        known.scopes = {id: ScopeProgress(since=each.since) for id, each in known.scopes.items()}
    for project in (None, *projects):
        scope = known.of(home.gate(project).scope.id)
        for parcel in departures.parcels(home, project, scope, report.sent):
            parcel.after = tuple(sorted(scope.parcels))
            known.checked[shelf.write(parcel)] = parcel.scope, erased[parcel.scope].digest
            known.applied.add(parcel.id)
            scope.add_parcel(parcel.id, parcel.after)
    if resend and earlier:
        _cover(shelf, known, earlier)
    if shelf.key and not shelf.names:  # the next machine must find the folder encrypted, and not empty
        shelf.write(parcel := Parcel(format=FORMAT))
        known.applied.add(parcel.id)
    progress.save(records, known)
    for id in known.applied - set(map(id_in, shelf.names)):
        faults[id] = f"{id}: it is missing"
    report.waiting = [fault for id, fault in sorted(faults.items()) if id not in known.covered]
    if report.received.changes or report.received.events:
        for each in projects:
            background.request_index(call, each)
        background.start_indexer(call)
    return warnings


def _cover(shelf: Shelf, known: Progress, earlier: Sequence[str]) -> None:
    """Tell the other machines that they need not wait for the earlier parcels, and remove ours."""
    latest = sorted(id for scope in known.scopes.values() for id in scope.parcels)
    shelf.write(parcel := Parcel(format=FORMAT, after=tuple(latest), covers=tuple(earlier)))
    known.applied.add(parcel.id)
    known.covered.update(earlier)
    for name in shelf.names:
        if shelf.is_own(name) and id_in(name) in known.covered:
            shelf.remove(name)
