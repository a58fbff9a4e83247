"""Correcting a stored session by a new reading of its transcript.

An event keeps its id, since rulings and memories name it. It also keeps the operation that first stored it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from afterword.core.records import Event
from afterword.gate.checks import content_id
from afterword.vault.sessions import in_order

_WORDING = ("speaker", "text", "tool", "form", "approved", "about", "files", "folder")
_OUTCOME = ("failed", "declined", "error")


@dataclass(slots=True)
class Reading:
    """All that one pass over a transcript found."""

    events: dict[str, Event] = field(default_factory=dict)
    """The events by id, in the transcript's order."""
    dismissed: dict[str, str] = field(default_factory=dict)
    """Why each message that looks like a turn is not one, by the id that it would have."""

    def applied_to(self, stored: Sequence[Event]) -> list[Event]:
        """Return the stored events, corrected and put in order by this reading."""
        dismissed = {id: why for id, why in self.dismissed.items() if id not in self.events}
        mended = [
            replace(each, demoted=each.demoted or dismissed[each.id])
            if each.id in dismissed
            else _mended(each, self.events.get(each.id, each))
            for each in stored
        ]
        return in_order(mended, list(self.events))


def _mended(stored: Event, read: Event) -> Event:
    """Return the stored event, corrected by the one just read. Wording that a person has edited stays."""
    names = ["agent", "derived"]
    if (stored.failed, stored.declined) != (read.failed, read.declined):
        names += _OUTCOME
    if read.change and not stored.change:
        names += ["change", "change_for"]
    if read.tool:
        names.append("ref")
    is_reworded = any(getattr(stored, name) != getattr(read, name) for name in _WORDING)
    if is_reworded and stored.id == content_id(stored):
        names += _WORDING
    corrected = {name: getattr(read, name) for name in names}
    return replace(stored, demoted=stored.demoted or read.demoted, **corrected)
