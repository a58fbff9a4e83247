"""Calibrations of an index's noise floor: how well it seems to answer prompts that it knows nothing about.

A calibration holds numbers only. It is renewed when the index has grown or shrunk by a quarter.
"""

from datetime import datetime
from pathlib import Path

from msgspec import Struct

from afterword.core import files
from afterword.recall import probes

_FILE = "calibrations-1.json"
_CALIBRATIONS_KEPT = 20
_SIZE_FACTOR = 1.25


class Calibration(Struct, frozen=True):
    at: datetime
    model: str
    """The stamp of the embedder."""
    passages: int
    floors: dict[str, float]
    """For each signal, the median over the probes of the best that any passage reached."""
    probes: int = probes.VERSION

    def suits(self, passages: int) -> bool:
        """Return whether this calibration is still valid for an index of so many passages."""
        return self.passages / _SIZE_FACTOR <= passages <= self.passages * _SIZE_FACTOR


def history(folder: Path) -> list[Calibration]:
    """Return the calibrations that are kept in a folder, oldest first."""
    return files.read_record(folder / _FILE, list[Calibration]) or []


def latest(folder: Path, stamp: str) -> Calibration | None:
    """Return the latest calibration that used the embedder with this stamp and the present probes."""
    usable = (each for each in history(folder)[::-1] if (each.model, each.probes) == (stamp, probes.VERSION))
    return next(usable, None)


def keep(folder: Path, calibration: Calibration) -> None:
    files.write_record(folder / _FILE, [*history(folder), calibration][-_CALIBRATIONS_KEPT:], durable=False)
