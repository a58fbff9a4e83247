"""Taking values out of a host's JSON, where any of them may be missing or of another type."""

import json
from contextlib import suppress
from typing import Any

Record = dict[str, Any]


def text_of(value: object) -> str:
    """The text in a string, a content block or a list of blocks."""
    if isinstance(value, list):
        return "\n".join(filter(None, (text_of(block) for block in value if not isinstance(block, list))))
    if isinstance(value, dict):
        value = value.get("text")
    return value if isinstance(value, str) else ""


def table(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def unpacked(value: object) -> object:
    """A value that may come as JSON text. Other text stays as it is."""
    with suppress(ValueError, RecursionError):
        return json.loads(value) if isinstance(value, str) else value
    return value


def loaded(value: object) -> Record:
    return table(unpacked(value))


def items(value: object) -> list[Record]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
