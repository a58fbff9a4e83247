"""Large stores for the speed benchmarks: natural sentences, recombined, with synthetic vectors."""

import random
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from afterword.home.call import open_call
from afterword.index import vectors
from afterword.index.passages import SIZE
from bench.sets import Labelled

_SESSION_TURNS = 50
_REAL_VECTORS = 3000
_SLICE = 20_000


def turns(sets: Sequence[Labelled], count: int) -> Iterator[dict[str, Any]]:
    """Each is one passage: one to four sentences of the sets."""
    texts = (item["text"] for labelled in sets for item in labelled.items)
    sentences = [s for text in texts for s in re.split(r"(?<=[.?!])\s+|\n+", text) if 20 < len(s) < SIZE // 2]
    chance, start = random.Random(count), datetime(2025, 1, 1, tzinfo=UTC)
    for number in range(count):
        yield {
            "text": " ".join(chance.choices(sentences, k=chance.randint(1, 4)))[:SIZE],
            "session": f"s{number // _SESSION_TURNS}",
            "speaker": ("user", "assistant")[number % 2],
            "at": (start + timedelta(seconds=30 * number)).isoformat(),
        }


def fill_vectors(project: str | None) -> None:
    """A million real ones would take hours. Each is a real passage's, with noise, and its real token bits."""
    call = open_call("python", project)
    store, model = call.home.index(call.find_project()), call.home.embedder()
    snapshot = store.read(lambda snapshot: snapshot)
    rows, chance = snapshot.vectors(model.stamp).missing.tolist(), np.random.default_rng(0)
    texts = (snapshot.passage(row).embedded for row in rows[:_REAL_VECTORS])
    real = [vectors.quantise(model.embed(text, is_passage=True)) for text in texts]
    for start in range(0, len(rows), _SLICE):
        some = rows[start : start + _SLICE]
        like = [real[number % len(real)] for number in range(start, start + len(some))]
        values = np.array([each.values for each in like])
        noisy = np.clip(0.9 * values + chance.normal(0, 15, values.shape), -127, 127).astype(np.int8)
        stored = [each._replace(values=new) for each, new in zip(like, noisy, strict=True)]
        vectors.write(
            snapshot.folder / "vectors" / model.stamp, snapshot.rows["slot"][some, None].tolist(), stored
        )
    call.home.close()
