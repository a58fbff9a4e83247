"""Changing `config.toml`, with its comments kept."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from afterword.core import files, inputs, limits
from afterword.core.errors import AfterwordError, BadInput
from afterword.core.settings import Settings, read_toml, setting_name
from afterword.core.syntax import parse_toml


def change(settings: Settings, env: Mapping[str, str], values: Mapping[str, object]) -> None:
    """Write settings to `config.toml`. None removes a setting, and a table is merged into the old table."""
    for variable in (f"AFTERWORD_{name.upper()}" for name in values):
        if env.get(variable):
            raise AfterwordError(f"{variable} is set, and would override this. Unset it first.")
    path = settings.config
    with files.locked(settings.state / "locks" / "config", 10):
        text = inputs.read_text(path, limits.MEMORY_BYTES) if path.exists() else ""
        _apply(wanted := read_toml(path), values)
        for after in _attempts(text, values, wanted):
            with suppress(BadInput):
                if parse_toml(after) == wanted:
                    break
        files.write_atomic(path, files.as_saved(after, path))


def _apply(document: dict[str, Any], values: Mapping[str, object]) -> None:
    for name, value in values.items():
        key = next((key for key in document if setting_name(key) == name), name)
        if value is None:
            document.pop(key, None)
        elif isinstance(value, dict) and key in document:
            document[key].update(value)
        else:
            document[key] = value


def _attempts(text: str, values: Mapping[str, object], wanted: dict[str, Any]) -> Iterator[str]:
    """Yield new texts for the file, best first.

    The first is edited in place, but tomlkit can misplace what it adds beside dotted keys. The second has all
    the comments, and below them every setting written anew.
    """
    import tomlkit

    with suppress(tomlkit.exceptions.TOMLKitError, ValueError):
        _apply(document := tomlkit.parse(text and text.rstrip("\n") + "\n"), values)
        yield tomlkit.dumps(document)
    comments = (f"{line}\n" for line in text.splitlines() if line.lstrip().startswith("#"))
    yield "".join(comments) + tomlkit.dumps(wanted)
