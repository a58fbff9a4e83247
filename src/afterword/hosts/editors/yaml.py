"""Adding a word to a list in a YAML file, or taking it out, by changing that line alone.

ruamel.yaml would lay out the whole file anew, and drop the comments in and below the list.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from afterword.core.errors import BadInput
from afterword.core.syntax import parse_yaml
from afterword.hosts.editors.rewrite import Rewrite, member, settings_in

_NOTHING = ("", "null", "~")
_NO_VALUE = r"(?: +(?:\{\}|null|~))?"


def rewrite_list(path: Path, parent: str, name: str, word: str, *, present: bool) -> Rewrite:
    """Return the rewrite that puts `word` in the list `parent.name`, or takes it out.

    Each candidate text is parsed again, and the first in which nothing else changed is used.
    """

    def parts(text: str) -> tuple[set[str], Any, Any]:
        if not isinstance(rest := parse_yaml(text) or {}, dict):
            raise BadInput("it is not a table of settings. Correct it.")
        siblings = _pop_member(rest, parent, dict)
        return {*map(str, _pop_member(siblings, name, list))}, siblings, rest

    with settings_in(path) as before:
        words, *others = parts(before)
        if (word in words) == present:
            return Rewrite(path, before, before)
        for after in (_texts_with_word if present else _texts_without_word)(before, parent, name, word):
            with suppress(BadInput):
                if parts(after) == (words ^ {word}, *others) and after.count("#") == before.count("#"):
                    return Rewrite(path, before, after)
        raise BadInput(f"{word} can't be set in `{parent}.{name}` as that is written. Do it by hand.")


def _pop_member(parent: dict[str, Any], key: str, kind: type) -> Any:
    value = parent.pop(key, None)
    return member({key: None if value in _NOTHING else value}, key, kind)


def _texts_with_word(text: str, parent: str, name: str, word: str) -> Iterator[str]:
    if not (section := re.search(rf"(?m)^{parent}:{_NO_VALUE}(.*)\n?", text)):
        whole_lines = text and text.removesuffix("\n") + "\n"
        yield f"{whole_lines}{parent}:\n  {name}: [{word}]\n"
        return
    for found in re.finditer(rf"{name}:(?:[ \t]*+(?:#.*+)?\n)*+([ \t]*+)(?:\[\s*+|(?=- ))", text):
        head, tail = text[: found.end()], text[found.end() :]
        yield from (head + new + tail for new in (word, f"{word}, ", f"- {word}\n{found[1]}"))
    below = text[section.end() :]
    indent = first[1] if (first := re.match(r"(?:[ \t]*+(?:#.*+)?\n)*+( +)", below)) else "  "
    yield f"{text[: section.start()]}{parent}:{section[1]}\n{indent}{name}: [{word}]\n{below}"
    for found in re.finditer(rf"(?m)^( ++{name}:){_NO_VALUE}", text):
        yield f"{text[: found.end(1)]} [{word}]{text[found.end() :]}"


def _texts_without_word(text: str, parent: str, name: str, word: str) -> Iterator[str]:
    own, quoted = rf"[ \t]++{name}: \[{word}\]\n", rf"""["']?{word}["']?"""
    for pattern in (
        rf"^{parent}:\n{own}",
        rf"^{own}",
        rf"^[ \t]*+- {quoted}[ \t]*+\n?",
        rf"{quoted}, ?",
        rf"(?:, ?)?{quoted}",
    ):
        yield from (text[: found.start()] + text[found.end() :] for found in re.finditer(pattern, text, re.M))
