"""The mount and the code graph, each as a whole process."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path
from statistics import median
from unittest.mock import patch

from bench import speed
from bench.report import table
from bench.sets import Labelled, write_lines
from bench.speed import BIN, PROJECT, timed

_PASSAGES = 100_000
_RARE = "quokkatron"
_GREPS = {
    "a rare word": f"grep -r {_RARE}",
    "a rare word, any case": f"grep -ri {_RARE}",
    "a pattern with no word": "grep -rE 'qu.kk.tr.n'",
}


def _grep(command: str) -> dict[str, float]:
    bare, hooks = [], []
    for _ in range(20):
        bare.append(timed([sys.executable, "-c", "pass"])[0])
        given = {"command": f"{command} ~/.afterword/memory"}
        seconds, reply = speed.hook("PreToolUse", "grep", tool_name="Bash", tool_input=given)
        answer = shlex.split(json.loads(reply)["hookSpecificOutput"]["updatedInput"]["command"])[1]
        hooks.append((seconds, _RARE in Path(answer).read_text()))
    taken = median(seconds for seconds, _ in hooks)
    found = sum(has for _, has in hooks) / len(hooks)
    return {"median, ms": taken * 1000, "median / Python": taken / median(bare), "found": found}


def _mount(sets: Sequence[Labelled], home: Path) -> None:
    speed.build(sets, _PASSAGES, home)
    rare = write_lines(home / "rare.jsonl", [{"text": f"The {_RARE} is armed", "session": "zz"}])
    timed([BIN / "afterword", "import", "events", rare])
    with speed.daemon():
        table(f"grep of {_PASSAGES:,} passages", {name: _grep(command) for name, command in _GREPS.items()})


def _build() -> dict[str, float]:
    seconds, output = timed([BIN / "afterword", "graph", "build", "--json"])
    built = json.loads(output)
    counts = {name: built[name] for name in ("files", "parsed", "symbols")}
    return {"seconds": seconds, **counts, "skipped": len(built["problems"])}


def _graph(folder: Path) -> None:
    shutil.copytree(
        sysconfig.get_path("stdlib"), folder, ignore=shutil.ignore_patterns("*-packages", "__pycache__")
    )
    subprocess.run(["git", "init", "-q", folder], check=True)
    with chdir(folder):
        rows = {"first build": _build()}
        with open("argparse.py", "a") as file:
            file.write("\ndef added(): ...\n")
        table("The graph of Python's standard library", rows | {"after one edit": _build()})


def run(sets: Sequence[Labelled], work: Path) -> None:
    with patch.dict(os.environ, AFTERWORD_HOME=str(work / "mount"), AFTERWORD_PROJECT=PROJECT):
        _mount(sets, work / "mount")
    shutil.rmtree(work / "graph", ignore_errors=True)
    with patch.dict(os.environ, AFTERWORD_HOME=str(work / "graph/home")):
        _graph(work / "graph/stdlib")
