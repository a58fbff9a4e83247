"""Wishes, on messages that a model wrote without seeing the code. Real histories hold too few."""

import json
from collections.abc import Sequence
from pathlib import Path

from afterword.core.deadline import NO_DEADLINE
from afterword.core.records import Event
from afterword.home.call import open_call
from afterword.playbook import derivation, sentences, wishes
from afterword.playbook.records import Observed
from bench.report import table

CASES = Path(__file__).with_name("wish-cases")


def outcomes(file: Path) -> dict[str, list[tuple[object, bool]]]:
    """Return each case with whether it came out right. Each message is a session of its own."""
    cases, embedder = json.loads(file.read_text("utf-8")), open_call("python", None).embedder()

    def learnt(texts: Sequence[str]) -> list[str]:
        events = (Event(id=f"e{n}", host="", session="", speaker="user", text=t) for n, t in enumerate(texts))
        observed = [Observed("", None, list(sentences.sightings([event]))) for event in events]
        derivation.embed(observed, embedder, NO_DEADLINE)
        return [each.entry.quotes[0].id for each in wishes.entries(observed, ()) if each.entry.kind == "wish"]

    return {
        "rules found": [(each, bool(learnt([each]))) for each in cases["rules"]],
        "others left alone": [(each, not learnt([each])) for each in cases["not_rules"]],
        "corrections joined": [(each, bool(learnt(each))) for each in cases["corrections"]],
        "contraries replaced": [(each, set(learnt(each)) == {"e1"}) for each in cases["contraries"]],
        "look-alikes both kept": [(each, set(learnt(each)) == {"e0", "e1"}) for each in cases["compatible"]],
    }


def run() -> None:
    rows = {
        file.stem: {
            name: f"{sum(ok for _, ok in some)} of {len(some)}" for name, some in outcomes(file).items()
        }
        for file in sorted(CASES.glob("*.json"))
    }
    table("Wishes", rows)
