"""A query, understood."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import numpy as np

from afterword.index.analyser import EXACT, term_code, terms
from afterword.index.arrays import Array
from afterword.index.snapshot import Snapshot
from afterword.recall import dates
from afterword.recall.vocabulary import GENERIC, STOP

_MAX_TERMS = 32
_ROLES = ("user", "assistant")


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    terms: list[str]
    """Those that the store has, the rarest if there are many. The arrays below have one value for each."""
    codes: Array
    rarity: Array
    exact: Array
    telling: Array
    """Whether it is more than a word of any coding session."""
    unknown: int
    """How many telling terms the store has never seen."""
    pairs: Array
    """The codes of each two words in a row, joined."""
    speakers: list[int]
    period: dates.Period | None
    files: Array
    """The codes of the names of the files that the conversation is working on."""


def clip(text: str, size: int) -> str:
    """A long prompt is mostly pasted matter, and what is asked stands at one of its ends."""
    return text if len(text) <= size else f"{text[: size * 2 // 3]} {text[-size // 3 :]}"


def rarity(frequency: float, count: int) -> float:
    return math.log(1 + (count - frequency + 0.5) / (frequency + 0.5))


def join_pairs(codes: Array) -> Array:
    joined: Array = codes[:-1].astype(np.uint64) << np.uint64(32) | codes[1:]
    return joined


def understand(text: str, snapshot: Snapshot, now: datetime, files: Sequence[str] = ()) -> Question:
    text = clip(text, 3000)
    every = terms(text)
    distinct = dict.fromkeys([term for term in every if term not in STOP] or every)
    frequencies = {term: snapshot.frequency(term) for term in distinct}
    known = sorted((term for term in distinct if frequencies[term]), key=frequencies.__getitem__)[:_MAX_TERMS]
    names = [term for file in files for term in terms(file.rpartition("/")[2]) if term.startswith(EXACT)]
    return Question(
        text=text,
        terms=known,
        codes=_codes(known),
        rarity=np.array([rarity(frequencies[term], snapshot.count) for term in known], np.float32),
        exact=np.array([term.startswith(EXACT) for term in known], bool),
        telling=np.array([term not in GENERIC for term in known], bool),
        unknown=sum(not frequencies[term] and term not in GENERIC for term in distinct),
        pairs=join_pairs(_codes(every)),
        speakers=[term_code(name) for name in snapshot.state.speakers if _name(name) & distinct.keys()],
        period=dates.period(text, now),
        files=_codes(names),
    )


def _codes(some: Sequence[str]) -> Array:
    return np.array([term_code(term) for term in some], np.uint32)


@lru_cache(4096)
def _name(speaker: str) -> set[str]:
    return set() if speaker.lower() in _ROLES else set(terms(speaker)) - GENERIC
