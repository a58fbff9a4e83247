"""Rules that were settled over several turns: whether a later task is handed them whole, as amended."""

import json
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path
from typing import Any

from afterword import Memory
from bench.report import table
from bench.sets import write_lines

FOLDER = Path(__file__).parent / "rule-cases"
"""A model wrote both files. Tune on `open`; nobody who changes the product may read `unseen`.

A task's `prompt` names the rule's subject. From its `implied` wording, only inference leads there.
"""


def _events(conversations: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    first = datetime.now(UTC) - timedelta(1 + max(each["day"] for each in conversations))
    for number, each in enumerate(conversations):
        for place, (speaker, text) in enumerate(each["turns"]):
            at = first + timedelta(each["day"], minutes=20 * number + place)
            yield {"session": each["id"], "speaker": speaker, "text": text, "at": at.isoformat()}


def outcomes(name: str, wording: str) -> Iterator[tuple[dict[str, Any], str, dict[str, bool]]]:
    """Yield each task, its pack, and what the pack holds."""
    cases = json.loads((FOLDER / f"{name}.json").read_bytes())
    with tempfile.TemporaryDirectory() as folder, Memory(f"rules-{Path(folder).name[-8:]}x") as memory:
        memory.import_events(write_lines(Path(folder) / "turns.jsonl", _events(cases["conversations"])))
        memory.index()
        for task in cases["tasks"]:
            pack = memory.recall(task[wording])
            held = {"conversation": any(hit.session == task["conversation"] for hit in pack.items)}
            for part in ("rule", "amendment"):
                if task[part]:
                    held[part] = all(phrase in pack.text for phrase in task[part])
            yield task, pack.text, held


def run() -> None:
    rows = {}
    for name, wording in product(("open", "unseen"), ("prompt", "implied")):
        held = [each for _, _, each in outcomes(name, wording)]
        rows[f"{name}, {wording}"] = {
            "tasks": len(held),
            "right conversation": sum(each["conversation"] for each in held),
            "whole rule": sum(each["rule"] for each in held),
            "amended": sum("amendment" in each for each in held),
            "amendment": sum(each.get("amendment", False) for each in held),
        }
    table("Rules settled over several turns", rows)
