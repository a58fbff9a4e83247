"""Whole histories, played through the hooks: how often they speak, and what that costs."""

import tarfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword.admin import replay
from afterword.capture import playback
from afterword.capture.playback import Step
from afterword.core.results import no_progress
from afterword.core.text import count_tokens
from afterword.episodes.records import is_trunk
from afterword.home.call import open_call
from afterword.hosts.failures import error_lines
from afterword.recall.briefing import PLAYBOOK
from bench.report import table

PARTS = ("open", "held-out")
"""The first two thirds of a history's sessions, which may be tuned on, and the last third."""
_FIRST_REQUESTS = 3


class Moment(Struct):
    """A call of a hook, with all that a judge needs to know about it."""

    session: str
    occasion: str
    branch: str
    trigger: str
    """The prompt, file or command. For a start, the requests that came next."""
    text: str
    before: str = ""
    """The agent's last words."""
    ending: str = ""
    """How the turn really ended."""
    resumes: bool = False
    """Whether an earlier session had worked on this branch. All work is on a trunk, so that never counts."""


def unpacked(data: Path, work: Path) -> list[Path]:
    """Return a folder for each archive in `data/histories`."""
    folders = []
    for archive in sorted(data.glob("histories/*.tar.xz")):
        folders.append(folder := work / "histories" / archive.name.removesuffix(".tar.xz"))
        if not folder.exists():
            with tarfile.open(archive) as opened:
                opened.extractall(folder, filter="data")
    return folders


def moments(played: Iterable[tuple[Step, str]]) -> list[Moment]:
    found: list[Moment] = []
    last_words: dict[str, str] = defaultdict(str)
    in_turn: dict[str, list[Moment]] = defaultdict(list)
    starts: dict[str, tuple[Moment, list[str]]] = {}
    worked_on: set[str] = set()
    for step, text in played:
        if step.recorded.context.agent:
            continue
        session = step.recorded.context.session
        for event in step.events:
            if event.speaker == "assistant" and event.kind == "turn":
                last_words[session] = event.text
            if not is_trunk(event.branch) and (event.is_edit or event.form == "commit"):
                worked_on.add(event.branch)
        if step.name == "Stop":
            for moment in in_turn.pop(session, []):
                moment.ending = last_words[session]
        if not (occasion := replay.OCCASIONS.get(step.name)):
            continue
        trigger, resumes = replay.trigger_of(step), step.branch in worked_on
        if error := step.payload.get("error"):
            trigger = f"{trigger[:600]}\n--- which failed with ---\n{error_lines(error)}"
        found.append(Moment(session, occasion, step.branch, trigger, text, last_words[session], "", resumes))
        in_turn[session].append(found[-1])
        if occasion == "start":
            starts[session] = found[-1], []
        elif occasion == "prompt" and len(requests := starts[session][1]) < _FIRST_REQUESTS:
            requests.append(trigger[:1500])
            starts[session][0].trigger = "\n--- and then ---\n".join(requests)
    return found


def steps_of(folder: Path, part: str) -> tuple[Iterator[tuple[Step, str]], set[str]]:
    """Return the playing of a history, and its open sessions. The open part is played without the rest."""
    call = open_call("python", None)
    firsts = (next(playback.steps(each, set()), None) for each in replay.find(call, [folder], []))
    recorded = [step.recorded for step in sorted(filter(None, firsts), key=lambda step: step.at)]
    early = recorded[: len(recorded) * 2 // 3]
    played = replay.play(call.home, early if part == "open" else recorded, no_progress)
    return played, {each.context.session for each in early}


def play(folder: Path, part: str) -> list[Moment]:
    played, tuned_on = steps_of(folder, part)
    return [moment for moment in moments(played) if (moment.session in tuned_on) == (part == "open")]


def playbook_of(moment: Moment) -> str:
    return "".join(moment.text.partition(f"## {PLAYBOOK}\n")[1:]).partition("\n## ")[0]


def _totals(some: list[Moment]) -> dict[str, float]:
    sessions = len({moment.session for moment in some})
    row: dict[str, float] = {"sessions": sessions}
    for occasion in ("start", "prompt", "tool"):
        calls = [moment for moment in some if moment.occasion == occasion]
        row[f"{occasion} calls"] = len(calls)
        row[f"{occasion} packs a session"] = sum(bool(moment.text) for moment in calls) / sessions
    row["tokens a session"] = sum(count_tokens(moment.text) for moment in some if moment.text) / sessions
    row["most playbook tokens"] = max(count_tokens(playbook_of(moment)) for moment in some)
    return row


def _file(work: Path, part: str) -> Path:
    return work / f"histories-{part}.json"


def load(work: Path, part: str) -> dict[str, list[Moment]]:
    return msgspec.json.decode(_file(work, part).read_bytes(), type=dict[str, list[Moment]])


def run(data: Path, work: Path, part: str) -> dict[str, list[Moment]]:
    """Play each history, and keep its moments in `work`, where a later version can mix them into a sheet."""
    played = {folder.name: play(folder, part) for folder in unpacked(data, work)}
    if played:
        _file(work, part).write_bytes(msgspec.json.encode(played))
        table(f"Replay, {part} part", {name: _totals(some) for name, some in played.items()})
    return played
