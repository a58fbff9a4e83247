"""Afterword beside SQLite FTS5 and its peers: the same sets, the same model, each in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
import time
import venv
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from huggingface_hub import hf_hub_download

from afterword.language.vocabulary import GRAMMAR
from afterword.recall.measures import measure
from bench.report import headline, table
from bench.sets import Labelled

_PACKAGES = {
    "afterword": [],
    "fts5": [],
    "mempalace": ["mempalace==3.11.0", "tokenizers<1"],
    "mem0": ["mem0ai==2.2.1", "fastembed==0.10.0"],
}
_QUIET = {"ANONYMIZED_TELEMETRY": "False", "MEM0_TELEMETRY": "False", "ORT_DISABLE_TELEMETRY": "1"}
_MODEL_FILES = {
    "model.onnx": "onnx/model_quantized.onnx",
    **{name: name for name in ("config.json", "special_tokens_map.json", "tokenizer_config.json")},
    **{name: name for name in ("tokenizer.json", "vocab.txt")},
}


def _python(tool: str, work: Path) -> Path:
    if not _PACKAGES[tool]:
        return Path(sys.executable)
    folder = work / "environments" / tool
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True, symlinks=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "-qq", *_PACKAGES[tool]], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


def _environment(work: Path) -> dict[str, str]:
    (model := work / "model").mkdir(exist_ok=True)
    for name, source in _MODEL_FILES.items():
        if not (model / name).exists():
            shutil.copy(
                hf_hub_download("Xenova/all-MiniLM-L6-v2", source, cache_dir=work / "hub"), model / name
            )
    ours = {name: os.environ[name] for name in ("PATH", "HF_HUB_CACHE", "AFTERWORD_DAEMON")}
    given = {"HOME": str(work / "user"), "BENCH_MODEL": str(model), "BENCH_STOP_WORDS": GRAMMAR}
    return ours | given | _QUIET | {"HF_HUB_OFFLINE": "1"}


def drive(tool: str, labelled: Labelled, step: str, work: Path) -> float:
    """Returns how long the process took."""
    store, env = work / "stores" / tool / labelled.name, _environment(work)
    argv = [_python(tool, work), Path(__file__).parent / "peers/drive.py", tool, labelled.folder, store, step]
    if step == "build":
        if (store / "built").exists():
            return 0
        shutil.rmtree(store, ignore_errors=True)
        store.mkdir(parents=True)
    started = time.perf_counter()
    if (done := subprocess.run(argv, env=env, capture_output=True, text=True, check=False)).returncode:
        raise SystemExit(f"error: {tool} failed on {labelled.name}:\n{done.stderr[-2000:]}")
    (store / "built").touch()
    return time.perf_counter() - started


def run(sets: Sequence[Labelled], work: Path) -> None:
    largest, quality, speed = max(sets, key=lambda each: len(each.items)), {}, {}
    for tool in _PACKAGES:
        measured = []
        for labelled in sets:
            drive(tool, labelled, "build", work)
            drive(tool, labelled, "ask", work)
            answers = json.loads((work / "stores" / tool / labelled.name / "answers.json").read_text())
            names = {item["id"]: item["session" if labelled.by_session else "id"] for item in labelled.items}
            for question, ids in zip(labelled.questions, answers["ranked"], strict=True):
                ranked = [[name] for name in dict.fromkeys(names[id] for id in ids)]
                measured.append((labelled, measure(ranked, labelled.relevant(question))))
            if labelled == largest:
                cold = median(drive(tool, labelled, "once", work) for _ in range(3))
                warm = median(answers["seconds"]) * 1000
                speed[tool] = {
                    "warm search, ms": warm,
                    "cold start, s": cold,
                    "resident, MB": answers["size"],
                }
        quality[tool] = headline(measured)
    table("Search", quality)
    table(f"On {largest.name}, {len(largest.items):,} turns", speed)
