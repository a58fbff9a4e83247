"""A store's noise floor: how well it seems to answer prompts that it knows nothing about.

A calibration holds numbers only. It is renewed when the store has grown or shrunk by a quarter.
"""

from datetime import datetime
from pathlib import Path

from msgspec import Struct

from afterword.core import files
from afterword.recall import probes

_FILE = "calibrations-1.json"
_KEPT = 20
_DRIFT = 1.25


class Calibration(Struct, frozen=True):
    at: datetime
    model: str
    """The stamp of the embedder."""
    passages: int
    floors: dict[str, float]
    """For each signal, the median over the probes of the best that any passage reached."""
    probes: int = probes.VERSION

    def suits(self, passages: int) -> bool:
        return self.passages / _DRIFT <= passages <= self.passages * _DRIFT


def history(folder: Path) -> list[Calibration]:
    """Oldest first."""
    return files.read_record(folder / _FILE, list[Calibration]) or []


def latest(folder: Path, model: str) -> Calibration | None:
    usable = (each for each in history(folder)[::-1] if (each.model, each.probes) == (model, probes.VERSION))
    return next(usable, None)


def keep(folder: Path, calibration: Calibration) -> None:
    files.write_record(folder / _FILE, [*history(folder), calibration][-_KEPT:], durable=False)
