"""Sharing between processes which texts were found to stand, since a hook has no time to check many."""

from contextlib import suppress
from pathlib import Path

from afterword.core import files, packed
from afterword.index.standing import Standing

_FILE = "manifest-cleared-1.packed"


def _path(standing: Standing) -> Path:
    return standing.manifests[0].folder / _FILE


def load(standing: Standing) -> None:
    """Give a standing the texts that another process has cleared under the same corrections."""
    if standing.has_corrections and (stamp := files.stamp(_path(standing))) != standing.cleared_stamp:
        standing.cleared_stamp = stamp
        saved = packed.read(_path(standing), tuple[str, set[bytes]])
        standing.cleared |= saved[1] if saved and saved[0] == standing.corrections else set()


def save(standing: Standing) -> None:
    positions = [(each.scope, each.scope.position) for each in standing.manifests]

    def is_current() -> bool:
        return all(scope.has_no_erasure_since(position) for scope, position in positions)

    with suppress(OSError):
        if standing.cleared:
            packed.write(_path(standing), (standing.corrections, standing.cleared), is_current)
