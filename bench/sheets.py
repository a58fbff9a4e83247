"""Shuffled, unsigned sheets of injections for a judge to label, and the scores from those labels."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean

from afterword.episodes.records import is_trunk
from afterword.recall.briefing import PLAYBOOK
from afterword.recall.question import clip
from bench.histories import Moment, playbook_of
from bench.report import table

_PROMPT_PACKS = 60
"""For each history and version."""
_START_PACKS = 30
"""For each version, on branches with earlier work; and as many again on others."""
_TOOL_NOTES = 40
_PLAYBOOK_STARTS = 20
"""For each history and version."""
_PAGE = 50
_KEY = "key.json"
_INSTRUCTIONS = """\
For each injection, write one line to `{labels}`: its number, then `useful`, `useless` or `misleading`,
then `narration` if it quotes any. For example: `17 useless narration`.
For a start, that label is for its recent work. If it has the section "{playbook}", which is its playbook, add
`playbook-useful`, `playbook-useless` or `playbook-misleading`. For an entry, `useful` means worth keeping.
"""
_ID = re.compile(r'(?<=recall=")\w+|(?<=\[)[em][0-9a-z]{12}(?=\])')
Played = Mapping[str, list[Moment]]


def _groups(played: Played) -> Iterator[tuple[str, list[Moment], int]]:
    """Yield each group's name, the calls in it, and how many of them are judged."""
    every = [moment for some in played.values() for moment in some]
    for history, some in played.items():
        yield f"prompts, {history}", [each for each in some if each.occasion == "prompt"], _PROMPT_PACKS
    starts = [each for each in every if each.occasion == "start" and each.trigger and not each.before]
    yield (
        "starts with earlier work",
        [each for each in starts if each.resumes and not is_trunk(each.branch)],
        _START_PACKS,
    )
    yield "other starts", [each for each in starts if not each.resumes or is_trunk(each.branch)], _START_PACKS
    for history, some in played.items():
        own = {id(each) for each in some}
        with_playbook = [each for each in starts if id(each) in own and playbook_of(each)]
        yield f"starts with a playbook, {history}", with_playbook, _PLAYBOOK_STARTS
        yield f"tool calls, {history}", [each for each in some if each.occasion == "tool"], _TOOL_NOTES
        yield f"entries, {history}", [each for each in some if each.occasion == "entry"], len(some)


def entry(moment: Moment, injections: Mapping[int, str]) -> str:
    """Return what a judge is shown of one call, with each injection under its number."""
    what = {
        "start": "The session's first requests",
        "prompt": "The prompt",
        "tool": "The tool call",
        "entry": "The entry's quotes",
    }
    parts = {
        "The agent's last words": clip(moment.before, 900),
        what[moment.occasion]: clip(moment.trigger, 3000),
        **{f"INJECTION {number}": _ID.sub("…", text) for number, text in injections.items()},
        "How the turn ended without it": clip(moment.ending, 1200),
    }
    body = "".join(f"\n### {title}\n\n{text or '(nothing)'}\n" for title, text in parts.items())
    return f"\n\n======== At a {moment.occasion}, on branch {moment.branch or '?'}\n{body}"


def labels_in(folder: Path) -> dict[int, list[str]]:
    lines = (line.split() for file in folder.glob("pages/*.labels") for line in file.read_text().splitlines())
    return {int(words[0]): words[1:] for words in lines if words}


def write(folder: Path, versions: Mapping[str, Played]) -> None:
    """Write the pages for the judges, and beside them the key, which they must not see."""
    chance, chosen = random.Random(0), []
    for version, played in versions.items():
        for group, calls, most in _groups(played):
            spoken = [moment for moment in calls if moment.text]
            about = {"row": f"{group}: {version}", "calls": len(calls), "spoke": len(spoken)}
            chosen += [(about, moment) for moment in chance.sample(spoken, min(most, len(spoken)))]
    chance.shuffle(chosen)
    (pages := folder / "pages").mkdir(parents=True, exist_ok=True)
    for page, start in enumerate(range(0, len(chosen), _PAGE), 1):
        numbered = enumerate(chosen[start : start + _PAGE], start + 1)
        entries = "".join(entry(moment, {number: moment.text}) for number, (_, moment) in numbered)
        (pages / f"{page}.md").write_text(
            _INSTRUCTIONS.format(labels=f"{page}.labels", playbook=PLAYBOOK) + entries, "utf-8"
        )
    (folder / _KEY).write_text(json.dumps([about for about, _ in chosen]))


def score(folder: Path) -> None:
    key = json.loads((folder / _KEY).read_text())
    labels = labels_in(folder)
    if missing := [number for number in range(1, len(key) + 1) if number not in labels]:
        raise SystemExit(f"error: {len(missing)} injections have no label, from number {missing[0]} on.")
    by_row = defaultdict(list)
    for number, about in enumerate(key, 1):
        by_row[about["row"], about["calls"], about["spoke"]].append(labels[number])
    rows = {}
    for (row, calls, spoke), judged in sorted(by_row.items()):
        shares = {
            name: fmean(name in each for each in judged)
            for name in ("useful", "misleading", "narration", "playbook-useful", "playbook-misleading")
        }
        counts = {"calls": calls, "spoke": spoke, "judged": len(judged)}
        rows[row] = counts | shares | {"useful in all": shares["useful"] * spoke}
    table("Judged", rows)
