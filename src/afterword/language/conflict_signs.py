"""What the wording of two texts says for and against a conflict, as numbers for the conflict model."""

from afterword.language.conflicts import SURE, UNSURE, conflict, measure_apart
from afterword.language.differences import MEASURING, Difference
from afterword.language.statements import SENTENCE, Statement, are_numbered_apart, statements_in


def closeness(some: list[Statement], others: list[Statement]) -> float:
    """Return the largest share of their words that two of the statements have in common."""
    ours, theirs = ([set(each.content) for each in side] for side in (some, others))
    return max((len(one & other) / len(one | other) for one in ours for other in theirs), default=0)


def closest_sentences(older: str, newer: str) -> tuple[str, str]:
    """Return the sentence of each text that is most like one of the other. The model reads only those."""
    old, new = ({each: statements_in(each) for each in SENTENCE.split(text)} for text in (older, newer))
    pairs = ((one, other) for one in old for other in new)
    return max(pairs, key=lambda pair: closeness(old[pair[0]], new[pair[1]]))


def signs(older: str, newer: str) -> dict[str, float]:
    """Return the signs of a conflict between two sentences, or none if they share no telling word."""
    old, new = statements_in(older), statements_in(newer)
    every = (Difference(one, other) for one in old for other in new if not are_numbered_apart(one, other))
    diff = max(every, key=lambda each: len(each.shared), default=None)
    if not diff or not (shared := diff.shared - MEASURING):
        return {}
    strength, (fewer, more) = conflict(old, new), sorted(diff.unexplained)
    return {
        "sure": strength == SURE,
        "unsure": strength == UNSURE,
        "overlap": diff.overlap,
        "one shared word": len(diff.shared) == 1,
        "shared name": bool(shared & (diff.old.names | diff.new.names)),
        "shared opening": diff.was[0] in diff.shared,
        "fewer own words": min(fewer, 3),
        "more own words": min(more, 4),
        "other thing": diff.is_other_thing and len(diff.swaps) > 1,
        "one swap": diff.is_same_frame and len(diff.swaps) == 1,
        "several swaps": diff.is_same_frame and len(diff.swaps) > 1,
        "rival names": bool(diff.old.names & set(diff.gone) and diff.new.names & set(diff.come)),
        "rival amounts": bool(diff.rival_amounts),
        "amounts apart": bool(diff.rival_amounts) and measure_apart(diff),
        "lone amount": diff.has_lone_amount,
        "one lists": "lists" in diff.cues,
        "both list": "lists" in diff.old.cues & diff.new.cues,
        "event": "event" in diff.old.cues,
        "sole": "sole" in diff.cues,
        "change": diff.new.is_change,
    }
