"""Runs one tool on one set, in that tool's own environment: `drive.py TOOL SET STORE build|ask|once`."""

import importlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

_TIMED = 200


def main(tool: str, folder: str, store: str, step: str) -> None:
    def read(name: str) -> list[dict]:
        return [json.loads(line) for line in Path(folder, name).read_bytes().splitlines() if line.strip()]

    opened, questions = importlib.import_module(f"with_{tool}").Tool(Path(store)), read("questions.jsonl")
    if step == "build":
        opened.add(read("items.jsonl"))
        return
    opened.search(questions[0]["query"], 10)
    if step == "once":
        return
    seconds = []
    for question in questions[:_TIMED]:
        started = time.perf_counter()
        opened.search(question["query"], 10)
        seconds.append(time.perf_counter() - started)
    size = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])) / 1024
    depth = 100 if "relevant_sessions" in questions[0] else 10  # enough turns to hold five sessions
    ranked = [opened.search(question["query"], depth) for question in questions]
    Path(store, "answers.json").write_text(json.dumps({"ranked": ranked, "seconds": seconds, "size": size}))


if __name__ == "__main__":
    main(*sys.argv[1:])
