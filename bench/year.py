"""Hooks and commands on a year's store, and on one with ten times the sessions."""

import json
import os
import random
import shutil
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles
from unittest.mock import patch

from afterword import Memory, misses
from afterword.admin import jobs
from afterword.core.records import Event
from afterword.episodes.boundaries import is_prompt
from bench import corpus, speed, year_store
from bench.report import table

Measure = Callable[[], tuple[float, bool]]
"""Runs one process, and returns its seconds and whether it did its work in time."""
_PASTE_BYTES = 200_000
_HELD_OUT = 8
"""One real session in this many is left out of the store, and gives the prompts."""
_SHORT_SESSION = 25
"""The events in each session beyond the year's, which brings the store to about a million passages."""


def _row(measure: Measure, count: int, before: Callable[[], object] = lambda: None) -> dict[str, float]:
    bare, times = [], []
    for _ in range(count):
        before()
        bare.append(speed.timed([sys.executable, "-c", "pass"])[0])
        seconds, is_done = measure()
        times += [seconds] * is_done
    times = times or [float("nan")]
    return {
        "median, ms": median(times) * 1000,
        "median / Python": median(times) / median(bare),
        "p99 / Python": quantiles(times * 2, n=100, method="inclusive")[-1] / median(bare),
        "missed": (count - len(times)) / count,
    }


def _hook(event: str, daemon: str, **fields: object) -> tuple[float, bool]:
    """A start counts only if its pack came. A prompt may rightly get none, but must not have given up."""
    home = os.environ["AFTERWORD_HOME"]
    before = len(misses.recent(home))
    shutil.rmtree(Path(home, "state", "warned"), ignore_errors=True)  # or a warning would show only once
    seconds, reply = speed.call(event, str(uuid.uuid4()), daemon, cwd=os.getcwd(), **fields)
    is_done = len(misses.recent(home)) == before and not speed.has_warning(reply)
    if not is_done:
        print(event, reply[-200:].decode(errors="replace"), file=sys.stderr)
    return seconds, is_done and (event != "SessionStart" or b"additionalContext" in reply)


def _command(daemon: str, *words: str) -> tuple[float, bool]:
    return speed.timed([speed.BIN / "afterword", *words], AFTERWORD_DAEMON=daemon)[0], True


def _say(session: str, text: str) -> None:
    speed.write_turn(session, text)
    speed.call("Stop", session, cwd=os.getcwd())


@contextmanager
def _pasting(said: Iterator[str]) -> Iterator[None]:
    """Have another session paste and end its turn every two seconds."""
    done = threading.Event()

    def paste() -> None:
        while not done.is_set():
            session, text = str(uuid.uuid4()), ""
            while len(text) < _PASTE_BYTES:
                text += f"{next(said)} key={uuid.uuid4().hex[:6]}\n"
            speed.call("UserPromptSubmit", session, cwd=os.getcwd(), prompt=text)
            _say(session, text)
            done.wait(2)

    (thread := threading.Thread(target=paste)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _await_jobs() -> None:
    """Wait until the background has nothing left to do, as it has not for most of a day."""
    home, quiet = Path(os.environ["AFTERWORD_HOME"]), 0
    while quiet < 4:
        is_busy = len(speed.daemon_processes(jobs=True)) or any(home.glob("state/chores/*"))
        quiet = 0 if is_busy else quiet + 1
        time.sleep(0.3)


def measure(real: Sequence[list[Event]], calls: int) -> tuple[dict[str, dict[str, float]], float]:
    """Return a row for each kind of call, and the daemon's memory."""
    typed = [
        each.text for events in real for each in events if is_prompt(each) and 40 < len(each.text) < 2000
    ]
    prompts, said = cycle(random.Random(0).sample(typed, len(typed))), year_store.sentences(real)

    def prompt(daemon: str = "on") -> tuple[float, bool]:
        return _hook("UserPromptSubmit", daemon, prompt=next(prompts))

    def end_a_turn() -> None:
        _say(str(uuid.uuid4()), f"{next(prompts)} {uuid.uuid4()}")
        time.sleep(1.5)  # as a person reads the answer

    def write() -> None:
        memory.remember(f"Note {uuid.uuid4()}: {next(prompts)[:200]}")

    few = calls // 10
    rows = {
        "no daemon, prompt": _row(lambda: prompt("off"), few, _await_jobs),
        "no daemon, start": _row(lambda: _hook("SessionStart", "off"), few, _await_jobs),
        "no daemon, search": _row(lambda: _command("off", "search", "--", next(prompts)[:200]), few // 2),
    }
    with speed.daemon(), Memory() as memory:
        _await_jobs()
        _row(prompt, few)
        rows["prompt"] = _row(prompt, calls)
        rows["search"] = _row(lambda: _command("on", "search", "--", next(prompts)[:200]), few)
        rows["list, one kind"] = _row(lambda: _command("on", "list", "--kind", "rule"), few)
        rows["start, after a write"] = _row(lambda: _hook("SessionStart", "on"), 2 * few, write)
        megabytes = speed.daemon_megabytes()
        rows["prompt, after a new turn"] = _row(prompt, few, end_a_turn)
        with _pasting(said):
            rows["prompt, beside a paste"] = _row(prompt, calls)
        _await_jobs()
        rows["list, all"] = _row(lambda: _command("on", "list"), few // 2)
    return rows, megabytes


def _index() -> None:
    subprocess.run(
        [speed.BIN / "afterword", "index"], env=os.environ | {"AFTERWORD_EMBEDDER": "off"}, check=True
    )
    corpus.fill_vectors(None)
    with Memory() as memory:
        memory.index()
        jobs.run(memory._call.home, "prepare", memory.status().project or "", os.getcwd())
    os.sync()


@contextmanager
def opened(histories: Sequence[Path], work: Path, times: int = 1) -> Iterator[list[list[Event]]]:
    """Enter the year's store, which is built the first time. Yield the real sessions that it lacks."""
    real = year_store.originals(histories, work / "originals")
    home, checkout = work / f"year-{times}", work / "user" / "shop"
    if not checkout.exists():
        subprocess.run(["git", "init", "-q", "-b", "main", checkout], check=True)
        who = "-c", "user.name=bench", "-c", "user.email=bench@example.com"
        subprocess.run(
            ["git", "-C", checkout, *who, "commit", "-q", "--allow-empty", "-m", "Begin"], check=True
        )
    with patch.dict(os.environ, AFTERWORD_HOME=str(home)), chdir(checkout):
        if not home.exists():
            stored = [events for number, events in enumerate(real) if number % _HELD_OUT]
            year_store.build(stored)
            year_store.grow(stored, times, _SHORT_SESSION)
        _index()
        yield real[::_HELD_OUT]


def run(histories: Sequence[Path], work: Path, sizes: Sequence[int], calls: int = 200) -> None:
    """`sizes` are multiples of the year's sessions."""
    for times in sizes:
        with opened(histories, work, times) as real:
            rows, megabytes = measure(real, calls)
            status = json.loads(speed.timed([speed.BIN / "afterword", "status", "--json"])[1])
        title = f"{times * year_store.SESSIONS:,} sessions, {status['passages']:,} passages"
        table(f"{title}; the daemon takes {megabytes:.0f} MB", rows)
