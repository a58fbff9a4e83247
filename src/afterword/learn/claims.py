"""Checking and storing the claims that the calling agent draws from a session."""

from collections.abc import Mapping, Sequence

from afterword.core.errors import Refused
from afterword.core.learned import Claim, Dropped, Learned
from afterword.core.records import Caller, Event
from afterword.core.text import canonical, one_line
from afterword.gate import memories
from afterword.gate.gate import Gate
from afterword.gate.memories import Draft
from afterword.gate.redaction import redact
from afterword.index.cards import CHECKED
from afterword.learn import commands, quotes
from afterword.memories import material
from afterword.memories.material import telling_terms
from afterword.vault.frontmatter import Value

_SUCCESS = telling_terms("command succeeded succeeds passes passed works worked ran runs successfully")


def _objection(claim: Claim, turn: Event | None) -> str | None:
    """Return why a claim can't be stored, or None if the turn that it cites supports it."""
    if claim.kind not in quotes.KINDS:
        return f"its kind should be one of: {', '.join(quotes.KINDS)}"
    if not turn:
        return "it cites no turn of this project that stands"
    if not claim.command:
        return quotes.objection(claim.text, claim.quote, turn.shown)
    if not turn.is_command or canonical(turn.text) != canonical(claim.command):
        return "that turn did not run this very command"
    if turn.failed:
        return "the command failed in that turn"
    if not commands.shows_status(turn.text):
        return "a pipe, a later command or the background may hide how it ended; run it by itself"
    if canonical(claim.command) not in canonical(claim.text):
        return "the claim does not name the command"
    return None


def _drafts(claim: Claim, turn: Event) -> list[Draft]:
    """Return the memories that a claim gives.

    Code can vouch that a command succeeded, so that much is verified. Whatever else the claim says remains
    the agent's word.
    """
    quote = one_line(claim.command or claim.quote, 400)
    asserted = Draft(claim.text, claim.kind, "", {"sources": [turn.id], "quote": quote})
    if not claim.command:
        return [asserted]
    where = f" in {turn.folder}" if turn.folder else ""
    fields: dict[str, Value] = {"sources": [turn.id], CHECKED: "code"}
    verified = Draft(f"`{turn.text}` succeeded{where}.", "fact", "", fields, "verified")
    says_more = telling_terms(claim.text) - telling_terms(claim.command) - _SUCCESS
    return [verified, asserted] if says_more else [verified]


def keep(gate: Gate, caller: Caller, claims: Sequence[Claim], turns: Mapping[str, Event]) -> Learned:
    """Store the claims that check out, and report the rest as dropped. `turns` has the cited turns, by id."""
    standing = {turn.id: turn for turn in material.standing_events(gate, turns.values())}
    found = Learned()
    for claim in claims:
        reason = _objection(claim, standing.get(claim.turn))
        if not reason:
            try:
                drafts = _drafts(claim, standing[claim.turn])
                receipts = [memories.remember(gate, caller, draft) for draft in drafts]
                found.add(Learned([receipt.id for receipt in receipts if receipt.id]))
            except Refused as refusal:
                reason = str(refusal)
        if reason:
            found.dropped.append(Dropped(one_line(redact(claim.text), 200), reason))
    return found
