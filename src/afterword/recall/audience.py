"""The conversation that a pack is for, and what that conversation already holds."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from afterword.index.arrays import Array
from afterword.index.snapshot import TOOL, Snapshot
from afterword.language.analyser import term_code, terms
from afterword.language.vocabulary import STOP

_USER = term_code("user")
_SPARE_LINES = 3
_REMEMBERED_PASSAGES = 400
"""An agent is taken to have this many of its session's last passages in mind."""


@dataclass(frozen=True, slots=True)
class Audience:
    """The conversation that a pack is for, and how many items and tokens the pack may have."""

    items: int
    tokens: int
    session: str = ""
    source: str = ""
    """The session's own file in the vault."""
    shown: Collection[int] = ()
    """The marks of the offers that the conversation was already shown."""
    files: Sequence[str] = ()
    told: Collection[str] = ()
    """The ids of the memories and results that the conversation was handed whole."""
    host: str = ""
    branch: str = ""
    instructions: Callable[[], str] = str
    """A function that reads the instruction files that the host has loaded."""

    def is_instructed(self, text: str) -> bool:
        """Return whether a few adjacent lines of the instruction files have every term of the text.

        Numbers and names count as terms.
        """
        wanted = set(terms(text)) - STOP
        lines = self.instructions().splitlines()
        each_line = [wanted.intersection(terms(line)) for line in lines]
        reach = text.count("\n") + _SPARE_LINES
        return any(set().union(*each_line[start : start + reach]) == wanted for start in range(len(lines)))


class Heard:
    """What has been said in a session so far."""

    def __init__(self, snapshot: Snapshot, source: str) -> None:
        self._snapshot = snapshot
        rows = snapshot.rows_in(source)
        records = snapshot.rows[rows]
        self.digests: Array = records["digest"]
        # Some hosts log a prompt before they call the hook, and it must not count as said before.
        answered = np.flatnonzero(records["speaker"] != _USER)
        end = answered[-1] + 1 if len(answered) else 0
        self._records = records[:end]
        typed = ((records["speaker"] == _USER) & (records["item"] == rows))[:end].sum()
        self.prompts = max(int(typed), int((self._records["flags"] & TOOL).any()))

    @cached_property
    def _codes(self) -> Array:
        return np.sort(self._snapshot.codes_of(self._records[-_REMEMBERED_PASSAGES:]))

    def among(self, some: Iterable[str]) -> set[str]:
        """Return those of the given terms that have come up lately in the session."""
        if not len(self._records) or not len(self._codes):
            return set()
        wanted = list(some)
        codes = np.array([*map(term_code, wanted)], np.uint32)
        found = self._codes.take(np.searchsorted(self._codes, codes), mode="clip") == codes
        return {term for term, is_found in zip(wanted, found.tolist(), strict=True) if is_found}
