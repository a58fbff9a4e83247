"""Distilling by the calling agent: it says what a session has shown, and code checks each claim."""

from collections.abc import Mapping, Sequence

from afterword.gate import memories
from afterword.gate.gate import Gate
from afterword.gate.memories import Draft
from afterword.gate.redaction import redact
from afterword.index.manifest import CHECKED
from afterword.learn import commands, material, quotes
from afterword.model.errors import Refused
from afterword.model.learning import Claim, Dropped, Learned
from afterword.model.records import Caller, Event
from afterword.model.text import canonical, one_line

_SUCCESS = material.telling_terms(
    "command succeeded succeeds passes passed works worked ran runs successfully"
)


def _objection(claim: Claim, turn: Event | None) -> str | None:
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
    return (
        None if canonical(claim.command) in canonical(claim.text) else "the claim does not name the command"
    )


def _drafts(claim: Claim, turn: Event) -> list[Draft]:
    """Code can vouch that the command succeeded. Whatever else the claim says remains the agent's word."""
    drafts = []
    if claim.command:
        where = f" in {turn.folder}" if turn.folder else ""
        drafts.append(
            Draft(
                f"`{turn.text}` succeeded{where}.",
                "fact",
                "",
                {"sources": [turn.id], CHECKED: "code"},
                "verified",
            )
        )
    if (
        not claim.command
        or material.telling_terms(claim.text) - material.telling_terms(claim.command) - _SUCCESS
    ):
        quote = one_line(claim.command or claim.quote, 400)
        drafts.append(Draft(claim.text, claim.kind, "", {"sources": [turn.id], "quote": quote}))
    return drafts


def keep(gate: Gate, caller: Caller, claims: Sequence[Claim], turns: Mapping[str, Event]) -> Learned:
    found, standing = Learned(), {turn.id: turn for turn in material.standing_events(gate, turns.values())}
    for claim in claims:
        if not (reason := _objection(claim, standing.get(claim.turn))):
            try:
                receipts = [
                    memories.remember(gate, caller, draft) for draft in _drafts(claim, standing[claim.turn])
                ]
                found.add(Learned([receipt.id for receipt in receipts if receipt.id]))
            except Refused as refusal:
                reason = str(refusal)
        if reason:
            found.dropped.append(Dropped(one_line(redact(claim.text), 200), reason))
    return found
