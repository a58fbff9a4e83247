"""Loading what other installed packages add to Afterword through entry points."""

from functools import cache
from typing import TYPE_CHECKING, TypeVar

from afterword.core.errors import AfterwordError, describe

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")


@cache
def added(group: str) -> dict[str, "EntryPoint"]:
    """Return the entry points of a group, by name."""
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group=group)}


def load(entry: "EntryPoint", kind: type[T]) -> T:
    """Load an entry point. Raise an error that names its package if that fails or gives another type."""
    try:
        if isinstance(found := entry.load(), kind):
            return found
        cause = f"it is no {kind.__name__}"
    except Exception as error:
        cause = describe(error)
    package = entry.dist.name if entry.dist else entry.module
    raise AfterwordError(
        f"{entry.name} of {entry.group} does not load ({cause}). Upgrade or remove {package}."
    )
