"""The hook as a whole process, each call timed beside a bare start of Python."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median, quantiles
from unittest.mock import patch

from afterword import Memory
from afterword.admin import health
from bench import corpus
from bench.report import table
from bench.sets import Labelled, write_lines
from bench.silence import typed_prompts

BIN = Path(sys.executable).parent
PROJECT = "bench"
_CALLS = 500
_CHECKPOINTS = 50
_NEWS = re.compile(rb"Afterword: (?:since last time|[\d,]+ things? waits? for you)")
"""The messages that are no warnings."""
_TESTS = {"tool_name": "Bash", "tool_input": {"command": "pytest -q"}}
_TOOL_CALLS = {
    "before a command": ("PreToolUse", _TESTS),
    "after a failure": (
        "PostToolUseFailure",
        _TESTS | {"error": "app.py:3:1: F401 `os` imported but unused"},
    ),
    "before an edit": ("PreToolUse", {"tool_name": "Edit", "tool_input": {"file_path": "app.py"}}),
}


def timed(argv: list[object], data: bytes = b"", **env: str) -> tuple[float, bytes]:
    started = time.perf_counter()
    done = subprocess.run(
        [*map(str, argv)], input=data, capture_output=True, env=os.environ | env, check=True
    )
    return time.perf_counter() - started, done.stdout


def call(event: str, session: str, daemon: str = "on", **fields: object) -> tuple[float, bytes]:
    transcript = Path(os.environ["AFTERWORD_HOME"], "transcripts", session)
    place = {"session_id": session, "cwd": str(Path.home()), "transcript_path": str(transcript)}
    payload = json.dumps({"hook_event_name": event, **place, **fields}).encode()
    return timed([BIN / "afterword-hook", "claude-code"], payload, AFTERWORD_DAEMON=daemon)


def has_warning(reply: bytes) -> bool:
    return b"Afterword:" in _NEWS.sub(b"", reply) or b"ran out of time" in reply


def hook(event: str, session: str, daemon: str = "on", **fields: object) -> tuple[float, bytes]:
    """A call that must have done its work."""
    seconds, reply = call(event, session, daemon, **fields)
    if has_warning(reply):
        raise SystemExit(f"error: the hook did not do its work: {reply.decode()[:300]}")
    return seconds, reply


def write_turn(session: str, text: str) -> None:
    record = {"type": "user", "sessionId": session, "message": {"role": "user", "content": text}}
    write_lines(Path(os.environ["AFTERWORD_HOME"], "transcripts", session), [record])


def say(session: str, text: str) -> None:
    write_turn(session, text)
    hook("Stop", session)


def _ratios(
    prompts: Sequence[str],
    daemon: str,
    before: Callable[[], None] | None = None,
    event: str = "UserPromptSubmit",
    tool: dict[str, object] | None = None,
) -> dict[str, float]:
    bare, hooks, spoke = [], [], 0
    for prompt in prompts:
        if before:
            before()
        bare.append(timed([sys.executable, "-c", "pass"])[0])
        seconds, reply = hook(event, str(uuid.uuid4()), daemon, **(tool or {"prompt": prompt}))
        hooks.append(seconds)
        spoke += bool(reply)
    return {
        "median, ms": median(hooks) * 1000,
        "median / Python": median(hooks) / median(bare),
        "p99 / Python": quantiles(hooks, n=100, method="inclusive")[-1] / median(bare),
        "spoke": spoke / len(prompts),
    }


def build(sets: Sequence[Labelled], size: int, home: Path) -> float:
    """Returns the turns made searchable each second."""
    shutil.rmtree(home, ignore_errors=True)
    source = write_lines(home / "turns.jsonl", corpus.turns(sets, size))
    seconds, _ = timed([BIN / "afterword", "import", "events", source])
    source.unlink()
    corpus.fill_vectors(PROJECT)
    with Memory() as memory:
        said = (turn["text"][:150] for turn in corpus.turns(sets, 5 * _CHECKPOINTS))
        for _ in range(_CHECKPOINTS):
            memory.checkpoint(task=next(said), next=next(said), decided=[next(said)], failed=[next(said)])
            memory.remember(next(said), kind="decision")
        memory.index()
    os.sync()
    return size / seconds


def resident_megabytes(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def daemon_processes(*, jobs: bool = False) -> list[Path]:
    """Return the folders in /proc of the home's daemon, or else of its jobs. This works only on Linux."""
    home, found = f"AFTERWORD_HOME={os.environ['AFTERWORD_HOME']}\0".encode(), []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            _, is_ours, role = (process / "cmdline").read_bytes().partition(b"\0afterword.daemon\0")
            if is_ours and role.startswith(b"serve") != jobs and home in (process / "environ").read_bytes():
                found.append(process)
    return found


def daemon_megabytes() -> float:
    """Return the memory of the daemon's two processes. A page that they share counts once."""
    texts = [(process / "smaps_rollup").read_text() for process in daemon_processes()]
    return sum(int(size) for text in texts for size in re.findall(r"(?m)^Pss: +(\d+)", text)) / 1024


@contextmanager
def daemon() -> Iterator[int]:
    with Memory() as memory:
        try:
            call("SessionStart", "first", cwd=os.getcwd())
            while not (pid := health.daemon_id(memory._call.home)):
                time.sleep(0.1)
            yield pid
        finally:
            memory.stop_daemon()


def measure_hooks(prompts: Sequence[str]) -> tuple[dict[str, dict[str, float]], float]:
    def end_a_turn() -> None:
        say(str(uuid.uuid4()), f"{random.choice(prompts)} {uuid.uuid4()}")
        time.sleep(1.5)  # as a person reads the answer

    rows = {"no daemon": _ratios(prompts[:50], "off")}
    with daemon():
        _ratios(prompts[-20:], "on")
        rows["daemon"] = _ratios(prompts, "on")
        rows["daemon, session start"] = _ratios(prompts[:200], "on", event="SessionStart")
        for name, (event, tool) in _TOOL_CALLS.items():
            rows[f"daemon, {name}"] = _ratios(prompts[:100], "on", event=event, tool=tool)
        rows["daemon, after a new turn"] = _ratios(prompts[:40], "on", end_a_turn)
        name = f"quokka{uuid.uuid4().int % 10**6}"
        say(name, fact := f"The {name} exporter signs its manifests with the ledger's second key")
        _, reply = hook("UserPromptSubmit", f"after-{name}", prompt=f"Is it so that {fact[:40]}?")
        if fact.encode() not in reply:
            raise SystemExit("error: a new turn was not recalled at the next prompt.")
        return rows, daemon_megabytes()


def prompts_of(sets: Sequence[Labelled]) -> list[str]:
    asked = [question["query"] for each in sets for question in each.questions]
    typed = [prompt for each in sets for prompt in typed_prompts(each)] or asked
    chance = random.Random(0)
    return [chance.choice((asked, typed)[number % 2]) for number in range(_CALLS)]


def run(sets: Sequence[Labelled], work: Path, sizes: Sequence[int]) -> None:
    hooks, stores = {}, {}
    for size in sizes:
        home = work / f"speed-{size}"
        with patch.dict(os.environ, AFTERWORD_HOME=str(home), AFTERWORD_PROJECT=PROJECT):
            rate = build(sets, size, home)
            rows, resident = measure_hooks(prompts_of(sets))
        hooks |= {f"{size:,} passages, {name}": row for name, row in rows.items()}
        stores[f"{size:,} passages"] = {"import, turns/s": rate, "daemon, MB": resident}
    table("Prompt hook", hooks)
    table("Store", stores)
