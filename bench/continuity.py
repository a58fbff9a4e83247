"""Scenarios of handing work over, scored on what the pack carries, leaves out and flags."""

import os
import random
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from afterword import Memory
from afterword.core.text import count_tokens
from bench.report import table
from bench.sets import write_lines

FOLDER = Path(__file__).parent / "scenarios"
_HOST_MARKS = {"claude": "CLAUDECODE", "codex": "CODEX_THREAD_ID"}
_LISTS = {"blocker": "blockers", "question": "questions"}
_THINGS = (
    "footer",
    "tooltip",
    "sidebar",
    "favicon",
    "carousel",
    "breadcrumb",
    "spinner",
    "dropdown",
    "toast",
    "badge",
)
_TRAITS = (
    "margin",
    "colour",
    "shadow",
    "font",
    "border",
    "icon",
    "animation",
    "padding",
    "label",
    "contrast",
)
_REMARKS = (
    "comes from the design tokens",
    "was tweaked for tablets",
    "is set in the theme file",
    "follows the style guide",
)


@dataclass(frozen=True)
class Step:
    days: float
    agent: str
    project: str
    what: str
    text: str


@dataclass
class Scenario:
    skill: str
    options: dict[str, str]
    wordings: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    labels: list[tuple[str, str]] = field(default_factory=list)

    @property
    def budget(self) -> int:
        return int(self.options.get("budget", 700))

    def faults(self, text: str) -> list[str]:
        """One fault fails it, as does going over the budget."""
        said = " ".join(text.lower().split())

        def holds(label: str) -> bool:
            places = [said.find(part) for part in label.lower().split(" > ")]
            return -1 not in places and places == sorted(places)

        wrong = [
            f"{sign} {label}"
            for sign, label in self.labels
            if any(map(holds, label.split(" | "))) == (sign == "-")
        ]
        return wrong + ["over budget"] * (count_tokens(text) > self.budget)


def read(name: str) -> list[Scenario]:
    found: list[Scenario] = []
    for line in (FOLDER / f"{name}.txt").read_text().splitlines():
        sign, _, rest = line.partition(" ")
        if sign == "=":
            skill, *options = rest.split()
            found.append(
                Scenario(skill, {name: value for name, _, value in (each.partition("=") for each in options)})
            )
        elif sign == "?":
            found[-1].wordings = rest.split(" | ")
        elif sign in ("+", "-", "!"):
            found[-1].labels.append((sign, rest))
        elif sign.isdigit():
            who, what, text = rest.split(" ", 2)
            agent, _, project = who.partition("@")
            found[-1].steps.append(Step(int(sign), agent, project or "shop", what.rstrip(":"), text))
    return found


def _with_noise(scenario: Scenario, seed: int) -> list[Step]:
    """Oldest first. The noise enters by the same route as the scenario does."""
    chance, steps = random.Random(seed), list(scenario.steps)
    for thing, trait, remark in chance.sample(
        [*product(_THINGS, _TRAITS, _REMARKS)], int(scenario.options.get("noise", 20))
    ):
        when = chance.uniform(0.1, 45), chance.choice([*_HOST_MARKS]), "shop"
        if "raw" in scenario.options:
            steps.append(Step(*when, "user", f"Tell me about the {thing} {trait}."))
        steps.append(
            Step(
                *when, "assistant" if "raw" in scenario.options else "note", f"The {thing} {trait} {remark}."
            )
        )
    return sorted(steps, key=lambda step: -step.days)


def _records(step: Step, at: datetime, cwd: Path) -> Iterator[dict]:
    """As that host would log it."""
    if step.agent == "codex":
        item = {"type": "FileChange", "changes": {step.text: {}}}
        if step.what != "edit":
            item = {
                "type": "UserMessage" if step.what == "user" else "AgentMessage",
                "content": [{"text": step.text}],
            }
        yield {"type": "session_meta", "payload": {"id": f"codex-{step.days}", "cwd": str(cwd)}}
        yield {"timestamp": at.isoformat(), "ordinal": 1, "payload": {"type": "item_completed", "item": item}}
        return
    place = {"sessionId": f"claude-{step.days}", "cwd": str(cwd), "timestamp": at.isoformat()}
    if step.what != "edit":
        yield place | {"type": step.what, "message": {"content": step.text}}
        return
    yield place | {"type": "tool_use", "id": "1", "name": "Edit", "input": {"file_path": step.text}}
    yield place | {"type": "tool_result", "tool_use_id": "1"}


def _enter(steps: list[Step], folder: Path) -> None:
    transcripts, now = defaultdict(list), datetime.now(UTC)
    for number, step in enumerate(steps):
        at, cwd = now - timedelta(step.days, 600 - number), folder / step.project
        cwd.mkdir(exist_ok=True)
        if step.what in ("user", "assistant", "edit"):
            transcripts[f"{step.project}-{step.agent}-{step.days}.jsonl"] += _records(step, at, cwd)
            continue
        with chdir(cwd), patch.dict(os.environ, {_HOST_MARKS[step.agent]: "1"}), Memory() as memory:
            if step.what == "checkpoint":
                parts = (part.partition("=") for part in step.text.split("; "))
                memory.checkpoint(at=at, **{_LISTS.get(name, name): value for name, _, value in parts})
            else:
                memory.remember(step.text, kind=step.what, valid_from=at)
    if transcripts:
        with Memory() as memory:
            memory.import_transcripts(
                *(write_lines(folder / "said" / name, some) for name, some in transcripts.items())
            )


def _baselines(steps: list[Step], budget: int) -> dict[str, str]:
    """Each line has its author and age, so that they can earn those marks too."""
    lines = [
        f"{step.agent}, {int(step.days)} days ago: {step.text}" for step in steps if step.project == "shop"
    ]
    recent = next(
        text for start in range(len(lines) + 1) if count_tokens(text := "\n".join(lines[start:])) <= budget
    )
    return {"recency window": recent, "full dump": "\n".join(lines)}


def play(scenario: Scenario, seed: int) -> Iterator[tuple[str, str, str]]:
    """For each wording, each system's name and its text."""
    steps = _with_noise(scenario, seed)
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, AFTERWORD_HOME=f"{name}/home"):
        _enter(steps, Path(name))
        with chdir(Path(name, "shop")):
            if "wipe" in scenario.options:
                with Memory() as memory:
                    memory.index()
                for derived in ("cache", "state"):
                    shutil.rmtree(Path(name, "home", derived))
            with Memory() as memory:
                memory.index()
                packs = [memory.resume(wording, budget=scenario.budget).text for wording in scenario.wordings]
    for wording, text in zip(scenario.wordings, packs, strict=True):
        for system, given in ({"afterword": text} | _baselines(steps, scenario.budget)).items():
            yield system, wording, given


def run(names: tuple[str, ...] = ("open", "frozen", "plain", "plain-unseen")) -> None:
    passed, sizes, failures = defaultdict(lambda: defaultdict(list)), defaultdict(list), {}
    for name in names:
        for scenario, seed in product(read(name), (1, 2)):
            for system, wording, text in play(scenario, seed):
                faults = scenario.faults(text)
                if system == "full dump":  # which has no budget
                    faults = [fault for fault in faults if fault != "over budget"]
                for column in (name, "raw" if "raw" in scenario.options else "saved", "all"):
                    passed[system][column].append(not faults)
                sizes[system].append(count_tokens(text))
                if faults and system == "afterword":
                    failures[name, scenario.skill, wording] = faults
    rows = {
        system: {column: fmean(some) for column, some in sorted(row.items())}
        for system, row in passed.items()
    }
    table(
        "Scenarios passed", {system: row | {"tokens": fmean(sizes[system])} for system, row in rows.items()}
    )
    for (name, skill, wording), faults in failures.items():
        print(f"{name} {skill}: {wording!r}: {', '.join(faults)}")
