"""Adding a word to a list in a YAML file, or taking it out, by changing that line alone."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from afterword.hosts import wiring
from afterword.hosts.wiring import Rewrite
from afterword.model.errors import BadInput


def rewrite_list(path: Path, parent: str, name: str, word: str, *, present: bool) -> Rewrite:
    """The list is `parent.name`. The result is parsed again, and used only if nothing else changed."""
    import yaml

    def parts(text: str) -> tuple[set[str], Any, Any]:
        rest = yaml.safe_load(text) or {}
        if not isinstance(rest, dict):
            raise BadInput("it is not a table of settings. Correct it.")
        siblings = wiring.member(rest, parent, dict)
        words = {*map(str, wiring.member(siblings, name, list))}
        del rest[parent], siblings[name]
        return words, siblings, rest

    before = wiring.read_settings(path)
    try:
        words, *others = parts(before)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise wiring.unparsable(
            path, BadInput(f"it is not valid YAML ({' '.join(str(error).split())[:200]}).")
        ) from None
    except BadInput as error:
        raise wiring.unparsable(path, error) from None
    if (word in words) == present:
        return Rewrite(path, before, before)
    for after in (_additions if present else _removals)(before, parent, name, word):
        with suppress(yaml.YAMLError, BadInput):
            if parts(after) == (words ^ {word}, *others):
                return Rewrite(path, before, after)
    raise wiring.unparsable(
        path, BadInput(f"{word} can't be set in `{parent}.{name}` as that is written. Do it by hand.")
    )


def _additions(text: str, parent: str, name: str, word: str) -> Iterator[str]:
    if not (section := re.search(rf"(?m)^{parent}:.*\n?", text)):
        yield f"{text and text.rstrip(chr(10)) + chr(10)}{parent}:\n  {name}: [{word}]\n"
        return
    for found in re.finditer(rf"{name}:\s*(?:#.*\s*)*?(?:\[\s*|\n([ \t]*)(?=- ))", text):
        head, tail = text[: found.end()], text[found.end() :]
        yield from (f"{head}{new}{tail}" for new in (f"{word}, ", f"- {word}\n{found[1]}"))
    indent = first[1] if (first := re.compile(r"\s*?^([ \t]+)\S", re.M).match(text, section.end())) else "  "
    opening = re.sub(r"\s*(?:\{\}|null)?\s*$", "", section[0], count=1)
    yield f"{text[: section.start()]}{opening}\n{indent}{name}: [{word}]\n{text[section.end() :]}"
    yield re.sub(rf"(?m)^([ \t]+{name}:)[ \t]*(?:null)?$", rf"\1 [{word}]", text, count=1)


def _removals(text: str, parent: str, name: str, word: str) -> Iterator[str]:
    own, quoted = rf"[ \t]+{name}: \[{word}\]\n", rf"""["']?{word}["']?"""
    for pattern in (
        rf"^{parent}:\n{own}",
        rf"^{own}",
        rf"^[ \t]*- {quoted}.*\n?",
        rf"{quoted}, ?",
        rf"(?:, ?)?{quoted}",
    ):
        yield from (text[: found.start()] + text[found.end() :] for found in re.finditer(pattern, text, re.M))
