"""The playbook that each history leads to, and how many repeats it already had an entry for."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from afterword import Memory
from afterword.core.deadline import NO_DEADLINE
from afterword.playbook import derivation
from afterword.playbook.records import Learnt, Observed
from afterword.vault import sessions
from bench.histories import Moment
from bench.report import table


def _observed(folder: Path) -> list[Observed]:
    with Memory(f"playbook-{folder.name}") as memory:
        memory.import_transcripts(folder)
        call = memory._call
        scope = call.gates()[0].scope
        found = [derivation.observe(path, "") for path in sessions.paths(scope)]
        derivation.embed(found, call.embedder(), NO_DEADLINE)
    return sorted((each for each in found if each.at), key=lambda each: each.at)


def _repeats(every: Sequence[Observed], start: int, last: Sequence[Learnt]) -> dict[str, int]:
    """Count what came again from session `start` on, and how much of it had an entry by then.

    A correction counts as repeated only if it belongs to a wish in the end, as nothing else says which are
    the same. Forms that fail are counted with the errors.
    """
    counts, met = Counter[str](), set()
    for number, one in enumerate(every):
        errors = {each.key for each in one.sightings if each.sort == "error"}
        if number >= start:
            known = derivation.entries(every[:number])
            triggers = {trigger for each in known for trigger in each.triggers}
            warned = {each.event for each in one.sightings if each.sort == "broke" and each.key in triggers}
            again = [each for each in one.sightings if each.sort == "error" and each.key in met]
            counts["errors again"] += len(again)
            counts["with an entry"] += sum(each.key in triggers or each.event in warned for each in again)
            wishes = [e for e in last if e.entry.kind == "wish" and number in e.came_in[1:]]
            counts["corrections again"] += len(wishes)
            counts["with a wish"] += sum(e.entry.id in {k.entry.id for k in known} for e in wishes)
        met |= errors
    return counts


def _moment(learnt: Learnt) -> Moment:
    entry = learnt.entry
    quotes = "\n".join(f"{quote.at:%Y-%m-%d}: {quote.text}" for quote in entry.quotes)
    return Moment("", "entry", "", quotes, f"{entry.kind}, in {entry.sessions} sessions:\n{entry.text}")


def run(folders: Sequence[Path], part: str) -> dict[str, list[Moment]]:
    """Return each history's entries at the end of the part, for a judge."""
    found, rows = {}, {}
    for folder in folders:
        every = _observed(folder)
        early = len(every) * 2 // 3
        every = every[:early] if part == "open" else every
        last = derivation.entries(every)
        found[folder.name] = [*map(_moment, last)]
        rows[folder.name] = {"entries": len(last), **_repeats(every, 0 if part == "open" else early, last)}
    if rows:
        table(f"Playbook, {part} part", rows)
    return found
