"""The fitted weights that ship with the package."""

from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

FILE = Path(__file__).with_name("weights.json")


class Fitted(Struct, frozen=True):
    """The weights of the ranking's features, of the verdict's evidence, and of the signs of usefulness."""

    ranking: dict[str, float]
    evidence: dict[str, float]
    usefulness: dict[str, float] = {}


class Weights(Struct, frozen=True):
    hybrid: Fitted
    text: Fitted
    """The weights that are used when there are no vectors."""
    settled: dict[str, float] = {}
    """The weights of the signs that a prompt is about what a negotiation settled."""


@cache
def shipped() -> Weights:
    return msgspec.json.decode(FILE.read_bytes(), type=Weights)
