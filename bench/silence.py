"""Prompts that a store can't answer."""

import random
from collections.abc import Sequence
from pathlib import Path

from afterword.hosts.boilerplate import spoken
from bench.sets import Labelled

CHORES = Path(__file__).with_name("chores.txt").read_text().splitlines()
HELD_OUT_CHORES = Path(__file__).with_name("chores-held-out.txt").read_text().splitlines()
"""Written after the vocabulary and the verdict were settled, and never fitted on."""


def typed_prompts(labelled: Labelled) -> list[str]:
    """What people typed to their agent, if it is a set of coding sessions."""
    said = (spoken(item["text"]) for item in labelled.items if item.get("speaker") == "user")
    return [text for text in said if 30 <= len(text) <= 2000]


def unanswerable(store: Labelled, sets: Sequence[Labelled], most: int) -> dict[str, list[str]]:
    others = [other for other in sets if other != store]
    queries = {other: [question["query"] for question in other.questions] for other in others}
    kin = [other for other in others if other.kind == store.kind]
    groups = {
        "questions of its kind": [q for other in kin for q in queries[other]],
        "questions of other kinds": [q for other in others if other not in kin for q in queries[other]],
        "coding prompts": [prompt for other in others for prompt in typed_prompts(other)],
        "chores": CHORES,
    }
    if not groups["coding prompts"]:  # the only set of sessions is the store, so commits stand in
        groups["coding prompts"] = [q for other in others if other.kind == "commits" for q in queries[other]]
    sample = random.Random(store.name).sample
    return {name: sample(some, min(most, len(some))) for name, some in groups.items() if some}
