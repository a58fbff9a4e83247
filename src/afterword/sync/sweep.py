"""Removing from the destination whatever is erased, whichever machine wrote it there.

A parcel that holds any of it is written again without it, in our own subfolder, and the old file is deleted.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache

from msgspec.structs import replace

from afterword.core.errors import BadInput
from afterword.core.ids import stable_id
from afterword.core.records import Event
from afterword.gate.erased_files import readable_refs
from afterword.gate.events import is_barred, trimmed
from afterword.gate.gate import Gate
from afterword.home.home import Home
from afterword.sync.parcels import Parcel, Shelf, id_in
from afterword.sync.progress import Progress
from afterword.vault import sessions
from afterword.vault.rulings import by_ids
from afterword.vault.scope import GLOBAL


class Erased:
    """All that has ever been erased from a scope. Lifting an erasure does not bring the old bytes back."""

    def __init__(self, gate: Gate) -> None:
        gate.refresh()
        erasures = [entry for each in gate.visible for entry in each.scope.rulings.erasures]
        self.digest = stable_id("", *(entry.hash for entry in erasures)) if erasures else ""
        self._gate, self._ever = gate, by_ids(erasures)
        self._stored: Callable[[str, str], dict[str, Event]] = lru_cache(64)(self._read_session)

    def _read_session(self, host: str, session: str) -> dict[str, Event]:
        path = self._gate.scope.file(sessions.name_of(host, session))
        return {event.id: event for event in sessions.events_in([path])}

    def _left_of(self, event: Event) -> Event | None:
        """Return None for an erased event. Our copy replaces one that it corrects, as by dropping a name."""
        event = self._gate.scope.rulings.masked(event)
        if ours := self._stored(event.host, event.session).get(event.id):
            return trimmed(self._gate, ours if ours.revision > event.revision else event)
        return None if is_barred(self._gate, event) or self._ever.bars(event) else trimmed(self._gate, event)

    def taken_from(self, parcel: Parcel) -> Parcel:
        if not self.digest:
            return parcel
        ids, folder = self._ever.erased_ids, self._gate.scope.objects
        named = {each.object for each in parcel.entries if not ids.isdisjoint((each.id, each.object))}
        gone = {name for name in named & parcel.objects.keys() if not (folder / name).exists()}
        unnamed = {ref.id for ref in readable_refs(self._gate.scope) if ref.name == ref.id}
        unnamed |= {ref.id for ref in parcel.refs if self._gate.has_erased(ref.name)}
        return replace(
            parcel,
            refs=[replace(ref, name=ref.id) if ref.id in unnamed else ref for ref in parcel.refs],
            objects={name: data for name, data in parcel.objects.items() if name not in gone},
            events=[*filter(None, map(self._left_of, parcel.events))],
        )


def erased_by_scope(home: Home) -> dict[str, Erased]:
    """Return what is erased from each scope, by every id that the scope has on any machine."""
    found = {GLOBAL: Erased(home.gate(None))}
    for project in home.projects.all():
        found |= dict.fromkeys(project.ids, Erased(home.gate(project)))
    return found


def clear(
    shelf: Shelf, progress: Progress, parcels: Mapping[str, Parcel], erased: Mapping[str, Erased]
) -> int:
    """Replace those of these files that hold something erased, and return how many did."""
    count = 0
    for name, parcel in parcels.items():
        if not (scope := erased.get(parcel.scope)):
            continue
        left = scope.taken_from(parcel)
        if left != parcel:
            old, name = name, shelf.write(left)
            shelf.remove(old)
            count += 1
        progress.checked[name] = parcel.scope, scope.digest
    return count


def sweep(shelf: Shelf, progress: Progress, erased: Mapping[str, Erased], faults: dict[str, str]) -> int:
    """Clear every file that has not been checked since the last erasure, and return how many were replaced.

    A parcel that is still waiting is left alone, since an earlier one may lift the erasure.
    """
    count, unreadable, have = 0, {}, progress.applied | progress.covered
    for name in shelf.names:
        scope, digest = progress.checked.get(name, ("", ""))
        is_current = scope in erased and erased[scope].digest == digest and shelf.has_its_size(name)
        if not is_current and id_in(name) in have:
            progress.checked.pop(name, None)
            try:
                count += clear(shelf, progress, {name: shelf.read(name)}, erased)
            except BadInput as error:
                unreadable[name] = f"{name}: {error}"
    progress.checked = {name: each for name, each in progress.checked.items() if name in shelf.sizes}
    whole = {id_in(name): name for name in progress.checked}
    has_erased = any(each.digest for each in erased.values())
    for name, fault in unreadable.items():
        if (id := id_in(name)) not in progress.covered and id not in whole:
            faults[id] = fault
        elif has_erased or shelf.is_own(name):
            try:
                if id not in progress.covered:
                    whole[id] = _renew(shelf, progress, whole[id])
                shelf.remove(name)
            except BadInput:
                faults[id] = fault
    shelf.remove_partials(everyones=has_erased)
    return count


def _renew(shelf: Shelf, progress: Progress, name: str) -> str:
    """Write a whole copy of a parcel again, and return its new name.

    Two machines may each find the other's copy half arrived, and delete it. The new copies outlive that.
    """
    new = shelf.write(shelf.read(name))
    progress.checked[new] = progress.checked.pop(name)
    shelf.remove(name)
    return new
