"""Fitting the chance that an episode's result helps with a prompt, to labels that a model gave by the rubric.

The labels are kept by a digest of the prompt and the episode, so they hold no text of the histories.
"""

import json
import math
import random
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from msgspec.structs import replace

from afterword.capture.playback import Step
from afterword.core.ids import stable_id
from afterword.episodes.records import Episode
from afterword.index.arrays import Array
from afterword.recall import handover, pack, usefulness, weights
from afterword.recall.usefulness import Occasion
from bench import fit, histories, rules, sheets
from bench.fit_verdict import regress
from bench.histories import Moment
from bench.report import table
from bench.sets import SAMPLE, Labelled

LABELS = Path(__file__).with_name("usefulness-labels.txt")
SPEAKS_FROM = 1 / 10
"""The chance of helping from which a result is handed over. A higher bar loses too many useful packs."""
_MISLEADING = 3
"""A misleading result counts as this many useless ones."""
_SETTLED = ("bias", "keys", "margin", "episode_shared", "episode_size", "likeness")
_OTHERS = 150
_RIDGE = 3
_FOLDS = 8
_PAGE = 60
_ASKED = 300
"""A sheet has this many prompts, each with its two likeliest results that have no label yet."""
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
    is_follow_up: bool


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
            text = pack.render_item(result.hit)
            seen.append(Offered(result.match.episode, text, signs, occasion.is_follow_up))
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
    rows: Sequence[Mapping[str, float]], right: Array, shares: Array, names: Sequence[str]
) -> dict[str, float]:
    values = np.array([[row[name] for name in names] for row in rows])
    fitted = regress(values, right, shares, _RIDGE * np.array([name != "bias" for name in names]) + 1e-6)
    return {name: round(weight, 3) for name, weight in zip(names, fitted.tolist(), strict=True)}


def _helps(pairs: Sequence[Pair], known: Mapping[str, str], names: Sequence[str]) -> dict[str, float]:
    """Return weights whose even odds lie where the chance of helping is SPEAKS_FROM."""
    given = np.array([known[pair.key] for pair in pairs])
    shares = np.where(given == "misleading", _MISLEADING, 1)
    fitted = logistic([pair.offered.signs for pair in pairs], given == "useful", shares, names)
    return fitted | {"bias": round(fitted["bias"] - math.log(SPEAKS_FROM / (1 - SPEAKS_FROM)), 3)}


def _held_out(pairs: Sequence[Pair], known: Mapping[str, str], names: Sequence[str]) -> None:
    """Print how the labelled results fare that weights fitted on other sessions would speak for."""
    folds = [zlib.crc32(pair.moment.session.encode()) % _FOLDS for pair in pairs]
    spoken = []
    for fold in range(_FOLDS):
        fitted = _helps([p for p, f in zip(pairs, folds, strict=True) if f != fold], known, names)
        own = (pair for pair, each in zip(pairs, folds, strict=True) if each == fold)
        spoken += [pair for pair in own if usefulness.chance(pair.offered.signs, fitted) >= 0.5]
    rows = {}
    for history in sorted({pair.history for pair in pairs}):
        given = [known[pair.key] for pair in spoken if pair.history == history]
        rows[history] = {name: given.count(name) for name in ("useful", "useless", "misleading")}
    table("Results spoken for, with their sessions left out of the fit", rows)


def _settled(pairs: Sequence[Pair], known: Mapping[str, str]) -> dict[str, float]:
    """Fit on the open rule cases, on other subjects asked of them, and on the histories' negotiations."""
    real = [pair for pair in pairs if pair.offered.episode.is_negotiation]
    rows = [pair.offered.signs for pair in real]
    right = [known.get(pair.key) == "useful" for pair in real]
    asked = {task["prompt"]: task["conversation"] for task in rules.cases_of("open")["tasks"]}
    others = [question["query"] for question in Labelled(SAMPLE).questions]
    others += [pair.moment.trigger for pair in pairs[:: len(pairs) // _OTHERS + 1]]
    with rules.store_of("open") as memory, watching() as seen:
        for prompt in (*asked, *others):
            memory.recall(prompt)
            rows += [each.signs for each in seen]
            right += [each.episode.session == asked.get(prompt) for each in seen]
            seen.clear()
    return logistic(rows, np.array(right), np.where(right, 12, 3), _SETTLED)


def _unlabelled(pairs: Sequence[Pair], known: Mapping[str, str], fitted: Mapping[str, float]) -> list[Pair]:
    def doubt(pair: Pair) -> float:
        return -usefulness.chance(pair.offered.signs, fitted)

    fresh = groupby((pair for pair in pairs if pair.key not in known), lambda pair: id(pair.moment))
    groups = sorted((sorted(some, key=doubt)[:2] for _, some in fresh), key=lambda some: doubt(some[0]))
    return [pair for some in groups[:_ASKED] for pair in some]


def run(pairs: Sequence[Pair], sheet: Path | None, *, save: bool) -> None:
    """Fit the weights. Given a folder, also write a sheet of the results that most need a label."""
    known, start = labels(), weights.shipped()
    offered = [pair for pair in pairs if not pair.offered.is_follow_up]
    if not (labelled := [pair for pair in offered if pair.key in known]):
        raise SystemExit(
            "error: none of these histories is labelled. docs/benchmarks.md names those that are."
        )
    names = [name for name in labelled[0].offered.signs if not name.startswith("episode_")]
    _held_out(labelled, known, names)
    fitted = replace(
        start,
        hybrid=replace(start.hybrid, usefulness=_helps(labelled, known, names)),
        text=replace(start.text, usefulness=_helps(labelled, known, [n for n in names if n != "cosine"])),
        settled=_settled(offered, known),
    )
    if save:
        fit.save_weights(fitted)
    if sheet:
        write_sheet(sheet, _unlabelled(offered, known, fitted.hybrid.usefulness))
