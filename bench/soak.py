"""Ten thousand calls of the real hook, as sessions make them; and how long help takes."""

import os
import random
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from unittest.mock import patch

from bench import speed
from bench.report import table
from bench.sets import Labelled
from bench.speed import BIN, PROJECT, call, timed

_CALLS = 10_000
_TURNS = 24
_PARTS = 5
_DEADLINE = 0.9


def _ours() -> list[str]:
    """The processes that have this home. Linux only."""
    home, found = f"AFTERWORD_HOME={os.environ['AFTERWORD_HOME']}\0".encode(), []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if home in (process / "environ").read_bytes():
                found.append(process.name)
    return found


def _session(name: str, prompts: Sequence[str]) -> Iterator[float]:
    """The times of its fifty calls."""
    yield call("SessionStart", name)[0]
    for prompt in prompts:
        yield call("UserPromptSubmit", name, prompt=prompt)[0]
        speed.write_turn(name, prompt)
        yield call("Stop", name)[0]
    yield call("SessionEnd", name)[0]


def _soak(sets: Sequence[Labelled]) -> None:
    chance, prompts, rows = random.Random(0), speed.prompts_of(sets), {}
    sessions = _CALLS // (2 * _TURNS + 2) // _PARTS
    with speed.daemon() as pid:
        for part in range(1, _PARTS + 1):
            seconds = []
            for number in range(sessions):
                seconds += _session(f"s{part}-{number}", chance.choices(prompts, k=_TURNS))
            rows[f"{part * _CALLS // _PARTS:,} calls"] = {
                "daemon, MB": speed.resident_megabytes(pid),
                "its open files": len(os.listdir(f"/proc/{pid}/fd")),
                "its threads": len(os.listdir(f"/proc/{pid}/task")),
                "median, ms": median(seconds) * 1000,
                "at the deadline": sum(each >= _DEADLINE for each in seconds),
                "processes": len(_ours()),
            }
    time.sleep(10)
    table("Soak", rows | {"10 s after it is stopped": {"processes": len(_ours())}})


def _help() -> None:
    rows = {}
    for command in ("--help", "--version", "search --help"):
        pairs = [
            (timed([BIN / "afterword", *command.split()])[0], timed([sys.executable, "-c", "pass"])[0])
            for _ in range(20)
        ]
        rows[command] = {
            "median / Python": median(ours for ours, _ in pairs) / median(bare for _, bare in pairs)
        }
    table("Help", rows)


def run(sets: Sequence[Labelled], work: Path) -> None:
    _help()
    shutil.rmtree(work / "soak", ignore_errors=True)
    with patch.dict(os.environ, AFTERWORD_HOME=str(work / "soak"), AFTERWORD_PROJECT=PROJECT):
        _soak(sets)
