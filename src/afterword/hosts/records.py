"""Taking values out of a host's JSON, where any of them may be missing or of another type."""

import json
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


def loaded(value: object) -> Record:
    """An object that may come as JSON text."""
    try:
        return table(json.loads(value) if isinstance(value, str) else value)
    except (ValueError, RecursionError):
        return {}


def items(value: object) -> list[Record]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
