"""What a large ledger costs: to a hook, and to the reports."""

import os
import random
import shutil
import sqlite3
import sys
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from unittest.mock import patch

from afterword import Memory
from afterword.core.ids import random_id, stable_id
from afterword.core.records import Caller
from afterword.home import ledger_writes
from afterword.ledger import recalls, uses
from afterword.ledger.recalls import Candidate, Recall
from afterword.ledger.sessions import Visit
from afterword.recall.weights import shipped
from bench import speed
from bench.report import table
from bench.sets import Labelled

_ROWS = 1_000_000
_EACH = 10
_PASSAGES = 10_000
_CALLS = 300
_WEEK = 6.5 * 86400


def _recall(chance: random.Random) -> Recall:
    features = {name: round(chance.random(), 3) for name in list(shipped().hybrid.ranking)[:16]}
    ids = (stable_id("e", str(chance.randrange(100_000))) for _ in range(_EACH))
    found = [
        Candidate(id, "text", 9 - rank / 2, 0.6, features, None if rank < 3 else "weak")
        for rank, id in enumerate(ids)
    ]
    return Recall(random_id("r"), "prompt", "delivered", found, [each.memory_id for each in found[:3]], 300)


def _fill(memory: Memory) -> None:
    """A week of conversations of 50 prompts. One recall in 50 leads to an open."""
    call, chance, count = memory._call, random.Random(0), _ROWS // _EACH
    keys, start = ledger_writes.keys(call, call.find_project()), time.time() - _WEEK

    def work(database: sqlite3.Connection) -> bool:
        for number in range(count):
            visit = Visit(
                keys, Caller("agent", "hook", "codex", f"c{number // 50}"), start + _WEEK * number / count
            )
            recalls.record(database, visit, recall := _recall(chance))
            if not number % 50:
                uses.opened(database, visit, recall.candidates[1].memory_id)
        return True

    if not call.home.ledger.attempt(work):
        raise SystemExit("error: the ledger could not be filled.")


def _hooks(prompts: Sequence[str], daemon: str) -> dict[str, float]:
    """Each prompt is sent with and without the ledger, in turn."""
    times: dict[str, list[float]] = {"off": [], "anonymous": []}
    for number, prompt in enumerate(prompts):
        for tier in sorted(times, reverse=bool(number % 2)):
            with patch.dict(os.environ, AFTERWORD_TELEMETRY=tier):
                times[tier].append(
                    speed.hook("UserPromptSubmit", str(uuid.uuid4()), daemon, prompt=prompt)[0]
                )
            time.sleep(0.02)
    added = median(with_it - without for without, with_it in zip(*times.values(), strict=True))
    return {"median, ms": median(times["anonymous"]) * 1000, "added by the ledger, ms": added * 1000}


def run(sets: Sequence[Labelled], work: Path) -> None:
    home, prompts, rows = work / "ledger", speed.prompts_of(sets)[:_CALLS], {}
    with patch.dict(os.environ, AFTERWORD_HOME=str(home), AFTERWORD_PROJECT=speed.PROJECT):
        speed.build(sets, _PASSAGES, home)
        with Memory() as memory:
            _fill(memory)
            writes, chance = [], random.Random(1)
            for _ in range(_CALLS):
                recall, started = _recall(chance), time.perf_counter()
                ledger_writes.record(memory._call, recall)
                writes.append(time.perf_counter() - started)
            rows["recording one recall"] = {"median, ms": median(writes) * 1000}
        rows["hook, no daemon"] = _hooks(prompts[:60], "off")
        with speed.daemon():
            rows["hook"] = _hooks(prompts, "on")
        commands = {"python -c pass": [sys.executable, "-c", "pass"]}
        for words in (
            "--version",
            "usage",
            "observations",
            "experiment report",
            "experiment compare",
            "experiment fit",
        ):
            commands[f"afterword {words}"] = [speed.BIN / "afterword", *words.split()]
        rows |= {
            name: {"median, ms": 1000 * median(speed.timed(argv)[0] for _ in range(5))}
            for name, argv in commands.items()
        }
    table(f"{_ROWS:,} rows, {(home / 'state/ledger.db').stat().st_size / 1e6:.0f} MB", rows)
    shutil.rmtree(home)
