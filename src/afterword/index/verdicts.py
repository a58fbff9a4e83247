"""The conflict model's verdicts, as they are kept in the cache. Reading them never runs the model."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword.core import files
from afterword.core.ids import stable_id
from afterword.index import models
from afterword.index.models import Model

FILE = "conflicts-2.json"
WEIGHTS = Path(__file__).with_name("conflict_weights.json")

Pairs = frozenset[tuple[str, str]]
"""Pairs of versions that conflict. Each is the digests of two objects, in sorted order."""


class Verdicts(Struct, frozen=True):
    stamp: str
    """The stamp of the model that gave them."""
    pairs: Pairs = frozenset()


class Judged(Verdicts, frozen=True):
    """The whole file. Readers skip the part that grows with the store."""

    objects: frozenset[str] = frozenset()
    """The versions that have been compared with their neighbours."""


def pair(one: str, other: str) -> tuple[str, str]:
    return min(one, other), max(one, other)


def find_model(name: str, env: Mapping[str, str]) -> Model | None:
    return models.find("conflict model", name, env)


@cache
def weights() -> dict[str, float]:
    """Return the fitted weight of each sign of a conflict."""
    return msgspec.json.decode(WEIGHTS.read_bytes(), type=dict[str, float])


def stamp_of(model: Model) -> str:
    """Return a name that changes with the model, and with the fitted weights that its output is given."""
    return stable_id("c", *model.identity, str(weights()))


class Reader:
    """One project's verdicts, which are read again only when their file changes."""

    def __init__(self, path: Path, model_name: str, env: Mapping[str, str]) -> None:
        self._path, self._name, self._env = path, model_name, env
        self._read: tuple[str, Verdicts | None] = "", None

    def pairs(self) -> Pairs:
        """Return the pairs that the chosen model has found. There are none if it is off or missing."""
        with suppress(OSError):
            if model := find_model(self._name, self._env):
                if (stamp := files.stamp(self._path)) != self._read[0]:
                    self._read = stamp, files.read_record(self._path, Verdicts)
                if (kept := self._read[1]) and kept.stamp == stamp_of(model):
                    return kept.pairs
        return frozenset()
