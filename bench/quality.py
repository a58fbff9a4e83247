"""What `search` finds and when `recall` speaks, with vectors and without."""

import os
import random
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from afterword import Memory
from afterword.recall.measures import measure
from bench.report import headline, table
from bench.sets import Labelled, write_lines
from bench.silence import HELD_OUT_CHORES, unanswerable

_RANKERS = {"with vectors": {}, "words alone": {"AFTERWORD_EMBEDDER": "off"}}
_PROMPTS = 1000
_REMOVED_AT_ONCE = 20


def search(memory: Memory, labelled: Labelled) -> list[tuple[Labelled, dict[str, float]]]:
    found = []
    for question in labelled.questions:
        hits = memory.search(question["query"], group_by="session" if labelled.by_session else None).hits
        found.append(
            (labelled, measure([[labelled.name_of(hit)] for hit in hits], labelled.relevant(question)))
        )
    return found


def _recall(memory: Memory, labelled: Labelled, sets: Sequence[Labelled]) -> dict[str, list[bool]]:
    packs = [(memory.recall(each["query"]).items, labelled.relevant(each)) for each in labelled.questions]
    outcomes = {
        "right item packed": [any(labelled.name_of(h) in right for h in hits) for hits, right in packs]
    }
    groups = unanswerable(labelled, sets, _PROMPTS) | {"chores": HELD_OUT_CHORES}
    return outcomes | {name: [bool(memory.recall(p).text) for p in some] for name, some in groups.items()}


def _without_the_answer(labelled: Labelled) -> dict[str, float]:
    """How often it speaks once the answering session is gone. Each sample has a store of its own."""
    questions = random.Random(0).sample(
        labelled.questions, min(3 * _REMOVED_AT_ONCE, len(labelled.questions))
    )
    spoke = defaultdict(list)
    for start in range(0, len(questions), _REMOVED_AT_ONCE):
        some = questions[start : start + _REMOVED_AT_ONCE]
        gone = {session for question in some for session in labelled.relevant(question)}
        with tempfile.TemporaryDirectory() as folder:
            items = write_lines(
                Path(folder, "items.jsonl"), (i for i in labelled.items if i["session"] not in gone)
            )
            with Memory(project := f"{labelled.name}-without-{start}") as memory:
                memory.import_events(items)
                memory.index()
        for ranker, env in _RANKERS.items():
            with patch.dict(os.environ, env), Memory(project) as memory:
                spoke[ranker] += [bool(memory.recall(question["query"]).text) for question in some]
    return {ranker: fmean(outcomes) for ranker, outcomes in spoke.items()}


def run(sets: Sequence[Labelled]) -> None:
    for labelled in sets:
        labelled.open().close()
    searches, recalls = defaultdict(list), defaultdict(lambda: defaultdict(list))
    for ranker, env in _RANKERS.items():
        for labelled in sets:
            with patch.dict(os.environ, env), Memory(labelled.name) as memory:
                searches[ranker] += search(memory, labelled)
                for group, outcomes in _recall(memory, labelled, sets).items():
                    recalls[f"{labelled.kind}, {ranker}"][group] += outcomes
    table("Search", {ranker: headline(measured) for ranker, measured in searches.items()})
    table(
        "Recall", {row: {group: fmean(v) for group, v in groups.items()} for row, groups in recalls.items()}
    )
    if removed := {each.name: _without_the_answer(each) for each in sets if each.by_session}:
        table("Speaks with the answering session removed", removed)
