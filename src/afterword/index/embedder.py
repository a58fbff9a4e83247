"""The embedder, which turns text into vectors with an ONNX encoder that is stored on this machine."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import accumulate, pairwise, takewhile
from operator import eq
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from afterword.core.ids import stable_id
from afterword.core.settings import Settings
from afterword.index import models
from afterword.index.models import Model

Floats = NDArray[np.float32]

_POOLING, _PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"
EXTRAS = _POOLING, _PROMPTS
"""The files that say how an embedder is to be used."""
_POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "mean": lambda states: states.mean(axis=0),
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max": lambda states: states.max(axis=0),
}
_PIECE = re.compile(r"[^\W_]+|\S")
_UNRELATED = (
    "Water the tomatoes in the morning",
    "Rename the variable and run the tests",
    "Why is the train late?",
    "We moved the service to another server",
    "She wrote a song about the sea",
    "Use a queue for the exports",
    "The invoice is due next month",
    "Never change the colour of a button",
)
_CROWDED = 0.5
"""The mean cosine of the `_UNRELATED` above which a model puts all texts close together."""
_REMEMBERED_RUNS = 2048
_FOREIGN = "данные Datenbank пароль"


@dataclass(frozen=True, slots=True)
class Embedding:
    vector: Floats
    tokens: Floats
    """One unit vector for each token of the text, without the prefix and the tokens that mark the ends."""
    ids: NDArray[np.int64]
    """The place of each of those tokens in the vocabulary."""


class Recipe(NamedTuple):
    """How a model was trained to be used."""

    pooling: str = "mean"
    query_prefix: str = ""
    passage_prefix: str = ""


class Embedder:
    def __init__(self, name: str, model: Model, recipe: Recipe) -> None:
        self.name, self._model, self.recipe = name, model, recipe
        self._margins = cache(self._find_margins)
        self._sizes = lru_cache(_REMEMBERED_RUNS)(self._find_sizes)
        self.stamp = stable_id("v", *model.identity, *(() if recipe == Recipe() else recipe))
        """The name under which its vectors are stored, so that different embedders' vectors never mix."""

    @cached_property
    def _loaded(self) -> tuple[Any, Any, list[str]]:
        return self._model.load()

    def embed(self, text: str, *, is_passage: bool = False) -> Embedding:
        """Return the embedding of a query or, with `is_passage`, of a text that queries are to find.

        Texts that are compared with their own kind are all queries. They are never batched, because a
        quantised encoder's output depends on the rest of its batch.
        """
        session, tokenizer, inputs = self._loaded
        prefix = self.recipe.passage_prefix if is_passage else self.recipe.query_prefix
        ids = np.array([tokenizer.encode(prefix + text).ids], np.int64)
        places = np.arange(ids.size, dtype=np.int64)[None]
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": places}
        before, after = self._margins(prefix)
        try:
            states = session.run(None, {name: given.get(name, ids * 0) for name in inputs})[0][0]
            own = slice(before, len(states) - after) if len(states) > before + after else slice(None)
            return Embedding(_unit(_POOLINGS[self.recipe.pooling](states)), _unit(states[own]), ids[0, own])
        except Exception as error:
            raise self._model.unusable(error) from None

    def likeness_vector(self, text: str) -> Floats:
        """Return a vector whose cosines can be held against a fixed threshold, being near 0 by chance.

        Some models, such as E5, put all texts close together, so what they have in common is taken away.
        """
        vector = self.embed(text).vector
        return _unit(vector - self._centre) if self.chance_cosine > _CROWDED else vector

    @property
    def chance_cosine(self) -> float:
        """The cosine that two unrelated texts tend to have."""
        count = len(_UNRELATED)
        return (count * float(self._centre @ self._centre) - 1) / (count - 1)

    @cached_property
    def is_multilingual(self) -> bool:
        """Whether the model knows many languages, as is shown by a tokenizer that has their words whole."""
        return all(size <= 2 for _, size in self.pieces(_FOREIGN))

    @cached_property
    def _centre(self) -> Floats:
        centre: Floats = np.mean([self.embed(text).vector for text in _UNRELATED], axis=0)
        return centre

    def _find_margins(self, prefix: str) -> tuple[int, int]:
        """Return how many tokens stand before and after those of a text that has this prefix."""
        bare, full = (list(self._loaded[1].encode(each).ids) for each in (prefix.rstrip(), f"{prefix}x"))
        before = sum(takewhile(bool, map(eq, bare, full)))
        return before, len(bare) - before

    def pieces(self, text: str) -> list[tuple[str, int]]:
        """Return each word or punctuation mark of a query, with the number of tokens that it makes."""
        return [piece for run in text.split() for piece in self._sizes(run)]

    def _find_sizes(self, run: str) -> list[tuple[str, int]]:
        """Return the pieces of a text that has no space.

        SentencePiece cuts a piece differently when it stands alone, so each is counted by what it adds.
        """
        pieces = list(_PIECE.finditer(run))
        counts = [len(self._loaded[1].encode(run[: each.end()], add_special_tokens=False)) for each in pieces]
        ends = [0, *[*accumulate(counts[::-1], min)][::-1]]  # one token may span several pieces
        return [(each[0], end - start) for each, (start, end) in zip(pieces, pairwise(ends), strict=True)]


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / (np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True)) + 1e-9)
    return unit


def _config(path: Path) -> dict[str, Any]:
    return msgspec.json.decode(path.read_bytes(), type=dict[str, Any]) if path.is_file() else {}


def _recipe(folder: Path, settings: Settings) -> Recipe:
    """Return what the settings say of a model, or else what its sentence-transformers files say."""
    pooling, config = _config(folder / _POOLING), _config(folder / _PROMPTS)
    modes = [key.split("_")[2] for key in pooling if key.startswith("pooling_mode_") and pooling[key]]
    modes += [str(pooling.get("pooling_mode"))]
    prompts = msgspec.convert(config.get("prompts") or {}, dict[str, str])
    passage = prompts.get("document") or prompts.get("passage") or prompts.get("corpus", "")
    return Recipe(
        settings.embedder_pooling or next((mode for mode in _POOLINGS if mode in modes), "mean"),
        settings.embedder_query_prefix or prompts.get("query", ""),
        settings.embedder_passage_prefix or passage,
    )


def find(settings: Settings, env: Mapping[str, str]) -> Embedder | None:
    """Return the chosen embedder, or None if it is not whole on this machine. This never uses the network."""
    model = models.find("embedder", settings.embedder, env)
    try:
        return Embedder(settings.embedder, model, _recipe(model.folder, settings)) if model else None
    except (OSError, msgspec.MsgspecError):
        return None


def download(name: str, env: Mapping[str, str]) -> None:
    models.download(name, env, EXTRAS)
