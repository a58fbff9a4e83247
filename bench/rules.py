"""Rules that were settled over several turns: whether a later task is handed them whole, as amended."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path
from typing import Any

from afterword import Memory
from afterword.core.ids import random_id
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


def cases_of(name: str) -> dict[str, Any]:
    return json.loads((FOLDER / f"{name}.json").read_bytes())


@contextmanager
def store_of(name: str) -> Iterator[Memory]:
    """Yield a new project that holds the conversations."""
    with tempfile.TemporaryDirectory() as folder, Memory(random_id("rules-")) as memory:
        turns = _events(cases_of(name)["conversations"])
        memory.import_events(write_lines(Path(folder) / "turns.jsonl", turns))
        memory.index()
        yield memory


def outcomes(name: str, wording: str) -> Iterator[tuple[dict[str, Any], str, dict[str, bool]]]:
    """Yield each task, its pack, and what the pack holds."""
    with store_of(name) as memory:
        for task in cases_of(name)["tasks"]:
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
