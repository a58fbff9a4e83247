"""Fitting the chance that an episode's result helps with a prompt, to labels that a model gave by the rubric.

The labels are kept by a digest of the prompt and the episode, so they hold no text of the histories.
"""

import json
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from afterword.episodes.records import Episode
from afterword.hosts.playback import Step
from afterword.index.arrays import Array
from afterword.model.ids import stable_id
from afterword.recall import handover, pack, usefulness
from afterword.recall.usefulness import Occasion
from bench import histories, sheets
from bench.histories import Moment

LABELS = Path(__file__).with_name("usefulness-labels.txt")
_PAGE = 60
_INSTRUCTIONS = """\
Under each prompt stand one or more injections. Judge each by itself, as if it were the only one.
For each, write one line to `{labels}`: its number, then `useful`, `useless` or `misleading`.
"""


@dataclass(frozen=True, slots=True)
class Offered:
    """The result of one episode that a prompt found."""

    episode: Episode
    text: str
    signs: dict[str, float]


@dataclass(frozen=True, slots=True)
class Pair:
    history: str
    moment: Moment
    offered: Offered

    @property
    def key(self) -> str:
        return stable_id("", self.moment.session, self.moment.trigger[:500], self.offered.episode.id)


@contextmanager
def watching() -> Iterator[list[Offered]]:
    """Yield a list that gains each result that is weighed."""
    seen: list[Offered] = []
    real = handover.result_of

    def watched(occasion: Occasion, *more: Any) -> handover.Result | None:
        if result := real(occasion, *more):
            signs = {name: float(value) for name, value in usefulness.signs(occasion, result.match).items()}
            seen.append(Offered(result.match.episode, pack.render_item(result.hit), signs))
        return result

    with patch.object(handover, "result_of", watched):
        yield seen


def play(folder: Path) -> tuple[list[Moment], list[Pair]]:
    """Play the open part of a history."""
    by_prompt: list[list[Offered]] = []

    def noting(seen: list[Offered]) -> Iterator[tuple[Step, str]]:
        for step, text in histories.steps_of(folder, "open")[0]:
            if step.name == "UserPromptSubmit":
                by_prompt.append(seen[:])
            seen.clear()
            yield step, text

    with watching() as seen:
        moments = histories.moments(noting(seen))
    prompts = zip((each for each in moments if each.occasion == "prompt"), by_prompt, strict=True)
    return moments, [Pair(folder.name, moment, each) for moment, some in prompts for each in some]


def labels() -> dict[str, str]:
    return dict(line.split() for line in LABELS.read_text().splitlines()) if LABELS.exists() else {}


def write_sheet(folder: Path, pairs: Sequence[Pair]) -> None:
    """The pairs of one prompt must stand together."""
    groups = [list(some) for _, some in groupby(pairs, lambda pair: id(pair.moment))]
    random.Random(0).shuffle(groups)
    (pages := folder / "pages").mkdir(parents=True, exist_ok=True)
    keys: list[str] = []
    for page, start in enumerate(range(0, len(groups), _PAGE), 1):
        text = _INSTRUCTIONS.format(labels=f"{page}.labels")
        for group in groups[start : start + _PAGE]:
            numbered = {len(keys) + place: pair.offered.text for place, pair in enumerate(group, 1)}
            text += sheets.entry(group[0].moment, numbered)
            keys += [pair.key for pair in group]
        (pages / f"{page}.md").write_text(text, "utf-8")
    (folder / "pairs.json").write_text(json.dumps(keys))


def take_labels(folder: Path) -> None:
    keys = json.loads((folder / "pairs.json").read_text())
    known = labels() | {keys[number - 1]: words[0] for number, words in sheets.labels_in(folder).items()}
    LABELS.write_text("".join(f"{key} {label}\n" for key, label in sorted(known.items())))


def logistic(
    rows: Sequence[Mapping[str, float]], right: Array, names: Sequence[str], ridge: float
) -> dict[str, float]:
    values = np.array([[row[name] for name in names] for row in rows])
    weights, penalty = np.zeros(len(names)), ridge * np.array([name != "bias" for name in names]) + 1e-6
    for _ in range(25):
        chances = 1 / (1 + np.exp(-values @ weights))
        curvature = values.T * (chances * (1 - chances)) @ values + np.diag(penalty)
        weights -= np.linalg.solve(curvature, values.T @ (chances - right) + penalty * weights)
    return {name: round(weight, 3) for name, weight in zip(names, weights.tolist(), strict=True)}
