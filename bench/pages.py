"""Each page of `afterword ui`, over HTTP, on a large store with a week of recalls."""

import json
import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from unittest.mock import patch

import httpx2

from afterword import Memory
from bench import speed
from bench.report import table
from bench.sets import Labelled
from bench.speed import BIN, PROJECT

_PASSAGES = 100_000
_CALLS = 20


def _live_in(prompts: Sequence[str]) -> str:
    """Adds recalls, links and things to review. Returns a memory's id."""
    with speed.daemon():
        for number, prompt in enumerate(prompts):
            speed.hook("UserPromptSubmit", f"s{number // 25}", prompt=prompt)
    with Memory() as memory:
        ids = [each.id for each in memory.list(kind="decision")]
        for number, id in enumerate(ids[1:]):
            memory.link(id, ids[number // 3])
        for number, prompt in enumerate(prompts[:10]):
            Path(memory.projects()[0].path, f"{number}.md").write_text(
                f"---\ntrust: candidate\n---\n{prompt}"
            )
        memory.index()
    return ids[0]


def _time(
    client: httpx2.Client, path: str, forms: Sequence[dict[str, str]], method: str = "GET"
) -> dict[str, float]:
    seconds = []
    for form in forms:
        started = time.perf_counter()
        client.request(method, path, **{"params" if method == "GET" else "data": form}).raise_for_status()
        seconds.append(time.perf_counter() - started)
    return {
        "first, ms": seconds[0] * 1000,
        "median, ms": median(seconds) * 1000,
        "slowest after, ms": max(seconds[1:]) * 1000,
    }


def _measure(url: str, prompts: Sequence[str], id: str) -> None:
    plain = (
        "",
        "memories",
        "map",
        "sessions",
        "review",
        "skills",
        "goals",
        "auto",
        "experiments",
        "query",
        "notebook",
    )
    pages = {path: [{}] * _CALLS for path in plain} | {
        "search": [{"q": each[:200]} for each in prompts[:_CALLS]],
        "prompt": [{"prompt": each[:2000]} for each in prompts[:_CALLS]],
        "memory": [{"id": id}] * _CALLS,
        "session": [{"id": f"s{number}"} for number in range(_CALLS)],
    }
    actions = {
        "a query of memories": ("query", {"sql": "SELECT kind, count(*) FROM memories GROUP BY 1"}),
        "a query of all events": ("query", {"sql": "SELECT speaker, count(*) FROM events GROUP BY 1"}),
        "an erasure's preview": ("erase", {"id": id}),
    }
    with httpx2.Client(
        base_url=f"{url}here/", headers={"Origin": url.rsplit("/", 2)[0]}, timeout=60, trust_env=False
    ) as client:
        rows = {"start": {"first, ms": _time(client, "../static/icon.svg", [{}] * 2)["first, ms"]}}
        rows |= {path or "home": _time(client, path, forms) for path, forms in pages.items()}
        rows |= {name: _time(client, path, [form] * 3, "POST") for name, (path, form) in actions.items()}
    table(f"The page, at {_PASSAGES:,} passages", rows)


def run(sets: Sequence[Labelled], work: Path) -> None:
    with patch.dict(os.environ, AFTERWORD_HOME=str(work / "pages"), AFTERWORD_PROJECT=PROJECT):
        speed.build(sets, _PASSAGES, work / "pages")
        id = _live_in(prompts := speed.prompts_of(sets))
        command = [BIN / "afterword", "ui", "--json", "--port", "0", "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            try:
                _measure(json.loads(server.stdout.readline())["url"], prompts, id)
            finally:
                server.terminate()
