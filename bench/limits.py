"""Time and peak memory of taking in a long session, and one ten times as long. Mostly it is tools' output."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

from bench.report import table
from bench.sets import Labelled
from bench.speed import BIN

MEGABYTES = (50, 500)
_SESSION = "long"
_CALLS_A_TURN = 8
# A process inherits the peak memory of the one that starts it, so that has to be a small one.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


class Step(NamedTuple):
    """A prompt and its answer or, if there is an output, a command."""

    number: int
    text: str
    output: str = ""
    failed: bool = False

    @property
    def at(self) -> int:
        return 1_780_000_000_000 + self.number * 1000


def _steps(megabytes: int) -> Iterator[Step]:
    chance = random.Random(0)
    vocabulary = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(5000)]
    lines = [" ".join(chance.choices(vocabulary, k=12)) for _ in range(5000)]
    size = 0
    for number in count():
        if number % (_CALLS_A_TURN + 1) == 0:
            if size > megabytes * 1e6:
                return
            yield Step(number, ". ".join(chance.choices(lines, k=4)))
            continue
        output = "\n".join(chance.choices(lines, k=chance.randint(1, 300)))
        size += len(output)
        yield Step(number, f"make {chance.choice(vocabulary)}", output, chance.random() < 0.05)


def _claude_code(steps: Iterator[Step], cwd: str) -> Iterator[object]:
    for step in steps:
        id = str(step.number)
        call = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": step.text}}
        result = {"type": "tool_result", "tool_use_id": id, "content": step.output, "is_error": step.failed}
        said = (
            {"assistant": [call], "user": [result]}
            if step.output
            else {"user": step.text, "assistant": step.text}
        )
        for role, content in said.items():
            place = {"sessionId": _SESSION, "cwd": cwd, "uuid": role + id, "timestamp": step.at}
            yield {"type": role, **place, "message": {"role": role, "content": content}}


def _codex(steps: Iterator[Step], cwd: str) -> Iterator[object]:
    yield {"type": "session_meta", "payload": {"id": _SESSION, "cwd": cwd}}
    for step in steps:
        place = {"type": "event_msg", "ordinal": step.number, "timestamp": step.at}
        if step.output:
            ran = {"command": step.text, "aggregated_output": step.output, "exit_code": int(step.failed)}
            items = [{"type": "CommandExecution", **ran}]
        else:
            yield place | {"payload": {"type": "task_started"}}
            items = [{"type": kind, "content": step.text} for kind in ("UserMessage", "AgentMessage")]
        yield from (place | {"payload": {"type": "item_completed", "item": item}} for item in items)


def _opencode_messages(steps: Iterator[Step]) -> Iterator[dict]:
    for step in steps:
        state = {"status": "completed", "input": {"command": step.text}, "output": step.output}
        call = {"type": "tool", "tool": "bash", "state": state | {"metadata": {"exit": int(step.failed)}}}
        role, part = ("assistant", call) if step.output else ("user", {"type": "text", "text": step.text})
        yield {"info": {"id": str(step.at), "role": role, "time": {"created": step.at}}, "parts": [part]}


def _hermes_messages(steps: Iterator[Step]) -> Iterator[tuple]:
    for step in steps:
        if not step.output:
            yield "user", step.text, None, None, step.at
            continue
        function = {"name": "terminal", "arguments": json.dumps({"command": step.text})}
        yield "assistant", "", json.dumps([{"id": "c", "function": function}]), None, step.at
        yield "tool", json.dumps({"output": step.output, "exit_code": int(step.failed)}), None, "c", step.at


def _lines(records: Callable[..., Iterator[object]], steps: Iterator[Step], user: Path) -> tuple[Path, dict]:
    """Like the three below, it writes the history and returns its file, and the payload that ends a turn."""
    with open(path := user / "session.jsonl", "w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records(steps, str(user)))
    return path, {"hook_event_name": "Stop", "session_id": _SESSION, "transcript_path": str(path)}


def _opencode_export(steps: Iterator[Step], user: Path) -> tuple[Path, dict]:
    with open(path := user / "export.json", "w", encoding="utf-8") as file:
        file.write(f'{{"info": {json.dumps({"id": _SESSION, "directory": str(user)})},\n"messages": [{{}}')
        file.writelines(f",\n{json.dumps(message)}" for message in _opencode_messages(steps))
        file.write("]}")
    return path, {}


def _opencode(steps: Iterator[Step], user: Path) -> tuple[Path, dict]:
    (path := user / ".local/share/opencode/opencode.db").parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            """CREATE TABLE session (id PRIMARY KEY, directory, parent_id, time_created);
               CREATE TABLE message (id PRIMARY KEY, session_id, time_created, data);
               CREATE TABLE part (id PRIMARY KEY, message_id, data);
               CREATE INDEX in_order ON message (session_id, time_created, id);
               CREATE INDEX of_message ON part (message_id, id);"""
        )
        database.execute("INSERT INTO session VALUES (?, ?, NULL, 1)", [_SESSION, str(user)])
        for message in _opencode_messages(steps):
            info, (part,) = message["info"], message["parts"]
            row = info["id"], _SESSION, info["time"]["created"], json.dumps(info)
            database.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row)
            database.execute("INSERT INTO part VALUES (?, ?, ?)", [info["id"], info["id"], json.dumps(part)])
    return path, {"hook_event_name": "session.idle", "input": {"sessionID": _SESSION}}


def _hermes(steps: Iterator[Step], user: Path) -> tuple[Path, dict]:
    (path := user / ".hermes/state.db").parent.mkdir()
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            """CREATE TABLE sessions (id PRIMARY KEY, source, cwd, parent_session_id, started_at);
               CREATE TABLE messages (
                   id INTEGER PRIMARY KEY, session_id, role, content, tool_calls, tool_call_id, timestamp);"""
        )
        database.execute("INSERT INTO sessions VALUES (?, 'cli', ?, NULL, 1)", [_SESSION, str(user)])
        rows = ((_SESSION, *message) for message in _hermes_messages(steps))
        database.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)
    return path, {"hook_event_name": "on_session_end", "session_id": _SESSION}


HISTORIES = {
    "claude-code": partial(_lines, _claude_code),
    "codex": partial(_lines, _codex),
    "opencode": _opencode,
    "hermes": _hermes,
    "opencode export": _opencode_export,
}


def _measured(argv: list[object], user: Path, given: bytes = b"") -> dict[str, float]:
    """In a new home. The hook is given time to finish: with its usual second, later hooks would go on."""
    shutil.rmtree(home := user / ".afterword", ignore_errors=True)
    env = {"HOME": str(user), "AFTERWORD_HOME": str(home), "PATH": os.defpath}
    env |= {"AFTERWORD_DAEMON": "off", "AFTERWORD_EMBEDDER": "off", "AFTERWORD_HOOK_SECONDS": "600"}
    started = time.perf_counter()
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *argv]
    cpu, peak = subprocess.check_output(launch, input=given, cwd=user, env=env).split()
    seconds = time.perf_counter() - started
    events = sum(path.read_bytes().count(b"\n") for path in home.glob("vault/projects/*/sessions/*/*"))
    return {"seconds": seconds, "CPU seconds": float(cpu), "peak MB": float(peak), "events": events}


def measure(name: str, megabytes: int, user: Path) -> dict[str, dict[str, float]]:
    shutil.rmtree(user, ignore_errors=True)
    user.mkdir(parents=True)
    try:
        path, ending = HISTORIES[name](_steps(megabytes), user)
        rows = {"import": _measured([BIN / "afterword", "import", "transcripts", path], user)}
        if ending:
            payload = json.dumps(ending | {"cwd": str(user)}).encode()
            rows["hook"] = _measured([BIN / "afterword-hook", name], user, payload)
    finally:
        shutil.rmtree(user)
    return {f"{name}, {megabytes} MB, {way}": row for way, row in rows.items()}


def run(sets: Sequence[Labelled], work: Path) -> None:
    rows = {}
    for name in HISTORIES:
        for megabytes in MEGABYTES:
            rows |= measure(name, megabytes, work / "limits")
    table("One long session", rows)
