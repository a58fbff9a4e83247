"""Functions that take values out of a host's JSON, where any value may be missing or of another type."""

import json
from contextlib import suppress
from typing import Any

Record = dict[str, Any]


def text_of(value: object) -> str:
    """Return the text in a string, a content block or a list of blocks, or "" for anything else."""
    if isinstance(value, list):
        return "\n".join(filter(None, (text_of(block) for block in value if not isinstance(block, list))))
    if isinstance(value, dict):
        value = value.get("text")
    return value if isinstance(value, str) else ""


def table(value: object) -> Record:
    """Return the value if it is a JSON object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def unpacked(value: object) -> object:
    """Return the value that a string of JSON encodes. Any other value is returned as it is."""
    with suppress(ValueError, RecursionError):
        return json.loads(value) if isinstance(value, str) else value
    return value


def loaded(value: object) -> Record:
    """Return the value as a JSON object, parsing it if it is a string. Anything else gives an empty one."""
    return table(unpacked(value))


def items(value: object) -> list[Record]:
    """Return the JSON objects in a list, or none if the value is not a list."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
