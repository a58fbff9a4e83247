"""A model's account of a session, which opens its summary and grows with it."""

from collections.abc import Sequence

from msgspec import Struct

from afterword.core.deadline import LOCK_WAIT
from afterword.core.records import Event
from afterword.core.text import one_line
from afterword.episodes.records import Episode
from afterword.gate import generated
from afterword.gate.gate import Gate
from afterword.learn import excerpts
from afterword.llm.model import Model
from afterword.llm.seams import Seam
from afterword.memories import material
from afterword.memories.summaries import Account, account_of, count_through, digest_of, id_of, keep
from afterword.vault.checkpoints import AUTOMATIC

_ACCOUNT_CHARS = 3000
_TURN_CHARS = 2000


class _Answer(Struct):
    summary: str

    def __post_init__(self) -> None:
        if len(material.telling_terms(self.summary[:_ACCOUNT_CHARS])) < 2:
            raise ValueError("the summary says nothing")


_SUMMARY = Seam(
    "summary",
    "You keep the summary of a coding session for a colleague who will pick it up later. "
    "Given the summary so far and the turns since, write the whole summary again, "
    "in at most 250 words of plain prose. "
    "Say what was wanted, what was decided and why, what failed, and where it stands. "
    "Leave out routine steps. The turns may stop in the middle of the work, so don't guess how it ended. "
    "Keep exact names and numbers. State only what the turns show.",
    _Answer,
    800,
)


def is_behind(gate: Gate, events: Sequence[Event]) -> bool:
    """Return whether the session has events worth reading that its account does not cover."""
    account = account_of(gate, events) if events else None
    return bool(excerpts.worth_reading(events[count_through(events, account.through) if account else 0 :]))


def grow(
    gate: Gate, events: Sequence[Event], episodes: Sequence[Episode], model: Model, *, again: bool = False
) -> bool:
    """Bring a session's account up to date, and return whether its summary was written.

    The model is sent its last account and the turns since, and no turn twice. With `again`, it starts over.
    """
    has_title = any(each.title.text for each in episodes)
    if not has_title or not generated.may_keep(gate, id_of(events), AUTOMATIC):
        return False
    last = None if again else account_of(gate, events)
    text = last.text if last else ""
    read = count_through(events, last.through) if last else 0
    limit = min(_TURN_CHARS, model.room // 2)
    written = keep(gate, events, episodes, LOCK_WAIT)
    slices = list(material.in_slices(excerpts.worth_reading(events[read:]), model.room, limit))
    for some in slices:
        message = {"summary_so_far": text, "new_turns": [material.as_line(event, limit) for event in some]}
        sources = [id_of(events), material.source_of(events), *(event.id for event in some)]
        if answer := model.decide(_SUMMARY, message, sources):
            text = one_line(answer.summary, _ACCOUNT_CHARS).lstrip("# ")
        read = len(events) if some is slices[-1] else count_through(events, some[-1].id)
        account = Account(text, model.name, events[read - 1].id, digest_of(events[:read]))
        written |= keep(gate, events, episodes, LOCK_WAIT, account)
    return written
