"""What tombstones add to the cost of capturing a turn, and of checking a text."""

import os
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

from msgspec.structs import replace

from afterword import Memory
from afterword.core.records import Caller
from afterword.gate import tombstones
from afterword.home.call import open_call
from bench import corpus
from bench.report import table
from bench.sets import Labelled, write_lines

_TOMBSTONES = 1000
_TURNS = 200


def _costs(sets: Sequence[Labelled], home: Path, texts: Sequence[str], *, starts: bool) -> dict[str, float]:
    """Erase the texts, and then store turns one by one, and check other texts as a pack does."""
    turns = [*corpus.turns(sets, 2 * _TURNS)]
    paths = [write_lines(home.with_suffix(f".{n}.jsonl"), [turn]) for n, turn in enumerate(turns[:_TURNS])]
    with patch.dict(os.environ, AFTERWORD_HOME=str(home), AFTERWORD_EMBEDDER="off"), Memory("shop") as memory:
        memory.remember("The project exists")
        gate = (call := open_call("python", "shop")).home.gate(call.find_project())
        with gate.open(Caller("person", "python", "person")) as writer:
            laid = tombstones.entries_for(writer, "erase", "", texts)
            writer.log(laid if starts else [replace(each, start="") for each in laid])
        memory.list()
        started = time.process_time()
        for path in paths:
            memory.import_events(path)
        storing, standing, started = time.process_time() - started, gate.standing(), time.process_time()
        for turn in turns[_TURNS:]:
            standing.of_event("", turn["text"])
        checking = time.process_time() - started
        call.home.close()
    return {"storing a turn": 1000 * storing / _TURNS, "checking a text": 1000 * checking / _TURNS}


def run(sets: Sequence[Labelled], work: Path) -> None:
    shutil.rmtree(folder := work / "tombstones", ignore_errors=True)
    long = [f"{number} {turn['text']}" for number, turn in enumerate(corpus.turns(sets, _TOMBSTONES))]
    mixed = [
        f"q{number}z{'x' * (number % 13)}" if number % 10 == 0 else text for number, text in enumerate(long)
    ]
    cases = {
        "none": ((), True),
        "sentences": (long, True),
        "a tenth of them short": (mixed, True),
        "sentences with no start": (long, False),
    }
    rows = {
        name: _costs(sets, folder / name, texts, starts=starts) for name, (texts, starts) in cases.items()
    }
    table(f"Milliseconds of CPU, with {_TOMBSTONES:,} tombstones", rows)
