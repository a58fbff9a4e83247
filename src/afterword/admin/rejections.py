"""Rejecting a value, and finding first all that this would withhold."""

from msgspec.structs import asdict, replace

from afterword.capture import intake
from afterword.core.reports import Rejection
from afterword.core.values import Values, clue_to, has_clue, value_of
from afterword.gate.samples import Samples
from afterword.home.call import Call
from afterword.index.standing import REMOVED
from afterword.memories import review
from afterword.playbook import choices
from afterword.vault import sessions
from afterword.vault.scope import parse


def reject(call: Call, id: str, text: str | None, *, dry_run: bool) -> Rejection:
    """Reject an item, an entry of the playbook or a text, and report what states its value."""
    review.require_id_or_text(id, text)
    reach = _reach(call, id, text or (found := choices.look(call, id)).text or found.title)
    if dry_run:
        return reach
    return replace(reach, samples=(), dry_run=False, **asdict(choices.reject(call, id, text)))


def _reach(call: Call, id: str, text: str) -> Rejection:
    """Return the memories and events that this project reads, and that a tombstone on `text` would match."""
    value, clues, samples = Values[bool](), [clue_to(text)], Samples([text])
    if (known := value_of(text)).length:
        value.add(known, True, deniable=True)

    def states_it(said: str) -> bool:
        return has_clue(said, clues) and bool(value.find(said))

    intake.drain(call)
    gates, memories, events = call.gates(), [], 0
    for scope in (gate.scope for gate in gates):
        for each in sorted(scope.heads):
            note = parse(version) if (version := scope.live_version(each)) else None
            if note and (each == id or states_it(note.said)):
                memories.append(each)
                samples.add_memory(each, note)
    standing = gates[0].standing()
    for event in sessions.events_in(sessions.paths(gates[0].scope)):
        if states_it(event.shown) and standing.of_event(event.id, event.shown)[0] not in REMOVED:
            events += 1
            samples.add_event(event)
    return Rejection(
        id or None,
        "rejected",
        memories=tuple(memories),
        events=events,
        samples=tuple(samples.all()),
        dry_run=True,
    )
