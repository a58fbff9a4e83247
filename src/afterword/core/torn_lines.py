"""Finding the whole records in a line that two writers shared, or that a crash left padded or cut."""

import json
import re
from typing import Any

_OPENING = re.compile(r'\{\s{0,10}"')
_PADDING = " \t\r\n\0\x1a\x1e\ufeff,"
_DECODER = json.JSONDecoder(strict=False)
# The search may read this many characters, so that a line full of braces can't take quadratic time.
_EFFORT_PER_CHARACTER = 20
_LEAST_EFFORT = 5_000_000


def objects_in(line: str) -> tuple[list[dict[str, Any]], bool]:
    """Return the JSON objects in a line, and whether they account for all of it.

    One record may have been written into the middle of another, whose two halves are then joined. An object
    that is nested in a broken record is not returned: the punctuation around it shows that it is nested.
    """
    found: list[dict[str, Any]] = []
    rest: list[str] = []
    taken = position = 0
    effort = _LEAST_EFFORT + _EFFORT_PER_CHARACTER * len(line)
    while effort > 0 and (opening := _OPENING.search(line, position)):
        start = opening.start()
        try:
            value, position = _DECODER.raw_decode(line, start)
        except (ValueError, RecursionError) as error:
            effort -= 100 + getattr(error, "pos", len(line))
            position = start + 1
            continue
        is_nested = line[max(start - 3, taken) : start].rstrip().endswith(('":', "[", "},"))
        if not (is_nested and line.startswith((",", "]", "}"), position)):
            found.append(value)
            rest.append(line[taken:start])
            taken = position
    if not (remainder := "".join((*rest, line[taken:])).strip(_PADDING)):
        return found, bool(found)
    try:
        joined = _DECODER.decode(remainder)
    except (ValueError, RecursionError):
        return found, False
    return ([joined, *found], True) if isinstance(joined, dict) else (found, False)
