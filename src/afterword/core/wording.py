"""Phrases that the command line and the web page share."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from afterword.core.measurements import Effect, Estimate
    from afterword.core.results import Receipt

_OUTCOMES = {
    "stored": "Stored",
    "duplicate": "Already known as",
    "forgotten": "Forgot",
    "held": "Held for review:",
    "rejected": "Rejected",
    "erased": "Erased",
    "lifted": "Lifted the tombstone of",
    "declined": "Dropped the proposal about",
}


def counted(count: int, one: str, many: str = "") -> str:
    """Return a count with its noun, such as "1 event" or "2 events"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def outcome(receipt: "Receipt") -> str:
    """Return the phrase for a receipt, which must not be a refusal."""
    return f"{_OUTCOMES[receipt.status]} {receipt.id or 'that text'}"


def with_interval(found: "Estimate", form: str = ".3f") -> str:
    return f"{found.value:{form}} [{found.low:{form}}, {found.high:{form}}]"


def conclusion(effect: "Effect") -> str:
    """Return in a few words what a holdout has shown about one measure."""
    if not effect.difference:
        return f"needs {effect.more_needed:,} more, at least" if effect.more_needed else "none seen yet"
    if effect.verdict != "undecided":
        return f"{effect.verdict} with memory"
    return f"needs about {effect.more_needed:,} more" if effect.more_needed else "no large change"
