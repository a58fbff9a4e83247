"""The kinds that a vault declares for itself, and the checks that it adds."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from afterword.core import files
from afterword.core.errors import BadInput, NotFound, UsageError
from afterword.core.records import EVENT_KINDS, KINDS
from afterword.core.settings import read_toml
from afterword.vault import notes, sessions

FILE = "kinds.json"


class Kind(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    required: tuple[str, ...] = ()
    """Fields that must have a value."""
    links: tuple[str, ...] | None = None
    """The kinds that a memory of this kind may link to, or None for any."""


class Declaration(Struct, frozen=True, forbid_unknown_fields=True):
    kinds: dict[str, Kind] = {}
    checks: tuple[str, ...] = ()
    """Names in the entry point group `afterword.checks`."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*KINDS, *self.kinds)))


def in_force(internals: Path) -> Declaration:
    """Return the vault's current declaration, which is empty if none was made."""
    return files.require_record(internals / FILE, Declaration) or Declaration()


def _as_declared(table: dict[str, Any]) -> dict[str, Any]:
    """Return a TOML table with its keys in lower case, and each string such as "a, b" as a list."""
    declared = {}
    for key, value in table.items():
        if isinstance(value, str):
            value = [word.strip() for word in value.split(",") if word.strip()]
        declared[key.lower()] = _as_declared(value) if isinstance(value, dict) else value
    return declared


def read(path: Path) -> Declaration:
    """Read and check a declaration from a TOML file that a person wrote."""
    if not path.is_file():
        raise NotFound(f"there is no file {path}. Check the path.")
    try:
        found = msgspec.convert(_as_declared(read_toml(path)), Declaration)
        kinds = {
            notes.kind_name(name): Kind(
                tuple(field.strip().lower() for field in kind.required),
                None if kind.links is None else tuple(map(notes.kind_name, kind.links)),
            )
            for name, kind in found.kinds.items()
        }
    except (msgspec.ValidationError, UsageError) as error:
        raise BadInput(f"{path}: {error} Write [kinds.NAME] tables with `required` and `links`.") from None
    if taken := kinds.keys() & {*EVENT_KINDS, sessions.FOLDER}:
        raise BadInput(
            f"{path}: {min(taken)!r} can't name a kind, as Afterword uses it. Choose another name."
        )
    declaration = Declaration(kinds, found.checks)
    targets = {target for kind in kinds.values() for target in kind.links or ()}
    if unknown := targets - {*declaration.names, "turn"}:
        raise BadInput(f"{path}: `links` names {min(unknown)!r}, which is no kind. Declare or correct it.")
    return declaration
