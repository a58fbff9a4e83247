"""Labelled sets: a folder with items.jsonl and questions.jsonl."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from afterword import Memory

SAMPLE = Path(__file__).parent / "sample-shop"
"""A small set that a model wrote and labelled for this project."""
Records = Iterable[dict[str, Any]]


def write_lines(path: Path, records: Records) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


@dataclass(frozen=True)
class Labelled:
    folder: Path

    @classmethod
    def written(cls, folder: Path, items: Records, questions: Records) -> "Labelled":
        write_lines(folder / "items.jsonl", items)
        write_lines(folder / "questions.jsonl", questions)
        return cls(folder)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def kind(self) -> str:
        """Sets of one kind share the first word of their names."""
        return self.name.partition("-")[0]

    @cached_property
    def items(self) -> list[dict[str, Any]]:
        return read_lines(self.folder / "items.jsonl")

    @cached_property
    def questions(self) -> list[dict[str, Any]]:
        return read_lines(self.folder / "questions.jsonl")

    @property
    def by_session(self) -> bool:
        return "relevant_sessions" in self.questions[0]

    def relevant(self, question: dict[str, Any]) -> set[str]:
        return set(question["relevant_sessions" if self.by_session else "relevant"])

    def name_of(self, hit: Any) -> str:
        return hit.session if self.by_session else hit.source_id

    def open(self) -> Memory:
        """A project of its own, wholly indexed."""
        memory = Memory(self.name)
        memory.import_events(self.folder / "items.jsonl")
        memory.index()
        return memory


def find_sets(folder: Path) -> list[Labelled]:
    if found := [Labelled(path.parent) for path in sorted(folder.glob("**/questions.jsonl"))]:
        return found
    raise SystemExit(f"error: {folder} holds no questions.jsonl. docs/benchmarks.md describes the sets.")


TALKS = [Labelled(folder) for folder in sorted(SAMPLE.with_name("talk-cases").glob("talks-*"))]
"""Short histories that a model wrote and labelled. The verdict is fitted on them, beside the public sets."""
