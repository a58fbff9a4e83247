"""Whether a prompt's pack has the right items and no others, on cases that a model wrote without the code."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from afterword import Memory
from bench.report import table
from bench.sets import TALKS, Labelled

_HERE = Path(__file__).parent
_RANKERS = {"with vectors": {}, "words alone": {"AFTERWORD_EMBEDDER": "off"}}


class Outcome(NamedTuple):
    column: str
    is_right: bool
    prompt: str
    handed: list[str]


def _handed(project: str, prompts: Iterable[str]) -> list[list[Any]]:
    with Memory(project) as memory:
        return [memory.recall(prompt).items for prompt in prompts]


def _saved(project: str, notes: list[dict[str, Any]]) -> list[str]:
    with Memory(project) as memory:
        ids = []
        for note in notes:
            fields = {"aliases": ", ".join(note["aliases"])} if "aliases" in note else {}
            about = {name: note[name] for name in ("title", "kind") if name in note}
            ids.append(memory.remember(note["text"], fields=fields, **about).id)
        memory.index()
    return ids


def named(part: str) -> Iterator[Outcome]:
    """Ask stores of 32 saved memories for those that a prompt names."""
    for number, store in enumerate(json.loads((_HERE / "named-cases" / f"{part}.json").read_bytes())):
        project = f"named-{part}-{number}"
        names = dict(zip(_saved(project, store["notes"]), (n["id"] for n in store["notes"]), strict=True))
        packs = _handed(project, (case["prompt"] for case in store["prompts"]))
        for case, hits in zip(store["prompts"], packs, strict=True):
            given, wanted = {names[hit.id] for hit in hits}, set(case["relevant"])
            is_exact = wanted <= given <= wanted | set(case.get("allowed", ()))
            yield Outcome("the right ones and no others", is_exact, case["prompt"], [h.text for h in hits])


def talks(sets: Iterable[Labelled]) -> Iterator[Outcome]:
    """Ask histories of 36 short sessions what their developer might ask some weeks later."""
    for labelled in sets:
        labelled.open().close()
        packs = _handed(labelled.name, (case["query"] for case in labelled.questions))
        for case, hits in zip(labelled.questions, packs, strict=True):
            texts, wanted = [hit.text for hit in hits], labelled.relevant(case)
            if not wanted:
                yield Outcome("silent with no answer", not hits, case["query"], texts)
                continue
            yield Outcome(
                "the answering session", any(h.session in wanted for h in hits), case["query"], texts
            )
            if "answer" in case:
                yield Outcome("the latest value", case["answer"] in " ".join(texts), case["query"], texts)


def languages(part: str) -> Iterator[Outcome]:
    """Ask six notes in each of many languages. The unrelated prompts share only grammar with them."""
    for language, cases in json.loads((_HERE / "language-cases" / f"{part}.json").read_bytes()).items():
        _saved(project := f"language-{part}-{language}", [{"text": text} for text in cases["notes"]])
        notes = dict(zip(cases["related"], cases["notes"], strict=True))
        prompts = [*notes, *cases["unrelated"]]
        for prompt, hits in zip(prompts, _handed(project, prompts), strict=True):
            texts = [hit.text for hit in hits]
            if prompt in notes:
                yield Outcome("the note on its subject", notes[prompt] in texts, prompt, texts)
            else:
                yield Outcome("silent on shared grammar", not texts, prompt, texts)


def run() -> None:
    parts = {
        "Named memories, open": lambda: named("open"),
        "Named memories, unseen": lambda: named("unseen"),
        "Short sessions, open": lambda: talks(TALKS),
        "Short sessions, unseen": lambda: talks([Labelled(_HERE / "talk-cases" / "unseen")]),
        "Other languages, open": lambda: languages("open"),
        "Other languages, unseen": lambda: languages("unseen"),
    }
    rows: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for ranker, env in _RANKERS.items():
        for title, outcomes in parts.items():
            with patch.dict(os.environ, env):
                for outcome in outcomes():
                    rows[f"{title}: {outcome.column}"][ranker].append(outcome.is_right)
    table(
        "Answers",
        {row: {r: f"{sum(v)} of {len(v)}" for r, v in cells.items()} for row, cells in rows.items()},
    )
