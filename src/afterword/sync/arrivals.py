"""Taking in the parcels of the other machines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from afterword.core import files
from afterword.core.errors import BadInput
from afterword.core.records import Caller
from afterword.core.sync import Exchange
from afterword.gate import erasure_arrivals, event_arrivals, histories
from afterword.gate.erasure import EVERYWHERE
from afterword.gate.gate import Gate
from afterword.gate.histories import History
from afterword.home.home import Home
from afterword.sync import aliases
from afterword.sync.departures import count_changes
from afterword.sync.parcels import Parcel, Shelf, id_in
from afterword.sync.progress import Progress, ScopeProgress
from afterword.vault import journal, kinds, sessions
from afterword.vault.journal import SYNCED, Entry, Journal
from afterword.vault.projects import Project

_DELIVERY_BYTES = 32_000_000


def deliveries(shelf: Shelf, progress: Progress, faults: dict[str, str]) -> Iterator[dict[str, Parcel]]:
    """Yield the parcels that can be taken in, by file, as many at a time as fit in memory.

    A parcel waits until all that came before it have arrived. `faults` gets what is wrong with each parcel
    that holds things up.
    """
    have, ready, size = progress.applied | progress.covered, dict[str, Parcel](), 0
    look_again = True
    while look_again:
        look_again, lacked = False, set[str]()
        for name in shelf.names:
            if id_in(name) in have:
                continue
            try:
                parcel = shelf.read(name)
            except BadInput as error:
                faults[id_in(name)] = f"{name}: {error}"
                continue
            if not have.issuperset(parcel.after):
                lacked.update(parcel.after)
                continue
            look_again |= bool(parcel.covers and lacked)
            have.update((parcel.id, *parcel.covers))
            ready[name], size = parcel, size + shelf.sizes[name] * (5 if shelf.key else 1)
            if size > _DELIVERY_BYTES:
                yield ready
                ready, size = {}, 0
    for id in lacked - have - set(map(id_in, shelf.names)):
        faults[id] = f"{id}: it is missing"
    for id in have & faults.keys():
        del faults[id]
    if ready:
        yield ready


def take(
    home: Home, caller: Caller, parcels: Sequence[Parcel], progress: Progress, report: Exchange
) -> Iterator[str]:
    """Join a delivery to the vault, note it in `progress` and `report`, and yield any warnings."""
    before = {each.id for each in home.projects.all()}
    for parcel in {(each.project, each.apart): each for each in parcels}.values():
        aliases.counterpart(home, caller, parcel)
    owners = {id: project for project in home.projects.all() for id in project.ids}
    report.new_projects += [each.name for id, each in owners.items() if id == each.id and id not in before]
    by_project = defaultdict[Project | None, list[Parcel]](list)
    for parcel in sorted(parcels, key=lambda each: bool(each.project)):  # global rulings come first
        by_project[owners[parcel.scope] if parcel.project else None].append(parcel)
    for project, some in by_project.items():
        gate = home.gate(project)
        known = progress.of(gate.scope.id)
        yield from _take_history(gate, caller, some, known, report)
        _take_events(gate, caller, some, known, report)
        if not project:
            _erase_everywhere(home, caller, some)
        for parcel in some:
            known.add_parcel(parcel.id, (*parcel.after, *parcel.covers))
            known.aliases |= aliases.digests(parcel.project) if parcel.project else set()
            progress.applied.add(parcel.id)
            progress.covered.update(parcel.covers)


def _erase_everywhere(home: Home, caller: Caller, parcels: Sequence[Parcel]) -> None:
    """Carry out in each project the erasures of the global journal that are meant for all."""
    arrived = erasure_arrivals.in_force(home.gate(None).scope, (e for each in parcels for e in each.entries))
    erasures = erasure_arrivals.for_every_project(arrived)
    ids = {id for entry in arrived if entry.check == EVERYWHERE for id in entry.ids}
    for gate in map(home.gate, home.projects.all() if erasures or ids else ()):
        with gate.open_synced(caller) as writer:
            erasure_arrivals.erase_sessions(gate, writer, ids)
            erasure_arrivals.enforce(gate, writer, erasures)


def _take_history(
    gate: Gate, caller: Caller, parcels: Sequence[Parcel], known: ScopeProgress, report: Exchange
) -> Iterator[str]:
    lines = {e: bytes(line) for each in parcels for e, line in zip(each.entries, each.journal, strict=True)}
    if not lines:
        return
    objects = {name: bytes(data) for parcel in parcels for name, data in parcel.objects.items()}
    refs = [ref for parcel in parcels for ref in parcel.refs]
    with gate.open_synced(caller) as writer:
        ours = gate.scope.journal
        new = {entry: line for entry, line in lines.items() if entry.hash not in ours.chain_of}
        counted = [entry for entry in lines if entry.channel != journal.LINK]
        history = History(counted, _by_chain(ours, new), objects.get, refs, in_step_since=known.since)
        joined = histories.join(gate, writer, history)
        declared = [entry for entry in ours.entries if entry.op == "declare"][-1:]
        for parcel in parcels:
            if parcel.kinds and declared and declared[0] in parcel.entries:
                files.write_record(gate.vault.internals / kinds.FILE, parcel.kinds)
    known.add_entries([*lines], objects)
    report.received.changes += count_changes([*new])
    report.contested += joined.contested
    for path in joined.kept:
        yield f"another machine changed a memory whose file here had text of its own. That is now in {path}."


def _by_chain(ours: Journal, new: dict[Entry, bytes]) -> dict[str, bytes]:
    """Return the lines to append to each journal file. A chain that we don't have gets a new file."""
    ends = {chain.last: name for name, chain in ours.chains.items() if chain.last}
    added = defaultdict[str, list[bytes]](list)
    for entry in sorted(new, key=journal.order):
        name = ends.pop(entry.prev, None)
        if not name:
            name = f"{SYNCED}{entry.hash[:16]}.jsonl"
            added[name] = _lines_through(ours, added, entry.prev) if entry.prev else []
        added[name].append(new[entry] + b"\n")
        ends[entry.hash] = name
    return {name: b"".join(some) for name, some in added.items()}


def _lines_through(ours: Journal, added: dict[str, list[bytes]], hash: str) -> list[bytes]:
    """Return a chain's lines up to an entry. A machine that was put back to an old state forks its chain."""
    for name in ours.chains.keys() | added.keys():
        lines = [*(line for _, line in files.whole_lines(ours.folder / name)), *added.get(name, ())]
        for count, line in enumerate(lines, 1):
            if (entry := journal.decode(line)) and entry.hash == hash:
                return lines[:count]
    return []


def _take_events(
    gate: Gate, caller: Caller, parcels: Sequence[Parcel], known: ScopeProgress, report: Exchange
) -> None:
    by_session = defaultdict(list)
    for event in (event for parcel in parcels for event in parcel.events):
        by_session[event.host, event.session].append(event)
    if not by_session:
        return
    count = 0
    for session, events in by_session.items():
        path = gate.scope.file(name := sessions.name_of(*session))
        with gate.open(caller) as writer:
            had_nothing_to_send = files.stamp(path) in ("", known.mark_of(name).stamp)
            count += event_arrivals.join(gate, writer, events)
            if had_nothing_to_send and (stamp := files.stamp(path)):
                known.mark(name, path, stamp, files.size_in(stamp))
    with gate.open(caller) as writer:  # even for none, as an earlier try may have been cut short before this
        writer.log([writer.entry(event_arrivals.ABSORB, count=count)])
    report.received.events += count
