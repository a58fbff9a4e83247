"""Accepting a held memory without a person: only if its quote checks out, and it contests nothing."""

from collections.abc import Callable

from afterword.core.records import Caller, Event
from afterword.core.text import canonical
from afterword.core.values import DISTINCT
from afterword.gate import contests, memories
from afterword.gate.gate import Gate
from afterword.index.cards import Card


def _is_quoted(gate: Gate, card: Card, event_of: Callable[[str], Event | None]) -> bool:
    """Return whether a turn that the memory cites has its quote: its `quote` field, or else its own text."""
    quote = canonical(card.fields.get("quote") or card.text or "").casefold()
    turns = (turn for turn in map(event_of, card.sources) if turn and turn.is_evidence)
    live = (turn for turn in turns if gate.standing().of_event(turn.id, turn.shown)[0] == "live")
    return len(quote) >= DISTINCT and any(quote in canonical(turn.shown).casefold() for turn in live)


def accept_quoted(gate: Gate, caller: Caller, event_of: Callable[[str], Event | None]) -> int:
    """Accept the held memories whose quotes check out, as asserted and never verified. Return how many."""
    gate.sync()
    held = [(head, card) for head, card in gate.manifest.all() if head.live and head.put.trust == "candidate"]
    accepted = 0
    for head, card in held:
        if not _is_quoted(gate, card, event_of):
            continue
        with gate.open(caller) as writer:
            gate.take_edits(writer)
            if gate.scope.heads.get(card.id) != head or card.supersedes or head.put.check == "source erased":
                continue
            if not contests.rivals_of(gate, gate.scope.note(head.put, memories.current(gate, card.id))):
                markdown = memories.as_written(gate, card.id)
                memories.rewrite(gate, writer, card.id, markdown, "asserted", "quote")
                accepted += 1
    return accepted
