"""Changing one table of a TOML file. The result is parsed again, and used only if nothing else changed."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from afterword.hosts import wiring
from afterword.hosts.wiring import Json, Rewrite
from afterword.model.errors import BadInput


def rewrite_table(path: Path, parent: str, name: str, change: Callable[[Json], Json]) -> Rewrite:
    """`change` is given `[parent.name]`, and returns it as it should be; empty to remove it."""
    import tomllib

    def parts(text: str) -> tuple[Json, Json]:
        rest = tomllib.loads(text)
        siblings = wiring.member(rest, parent, dict)
        wiring.member(siblings, name, dict)
        return siblings.pop(name), rest

    before = wiring.read_settings(path)
    try:
        entry, rest = parts(before)
    except tomllib.TOMLDecodeError as error:
        raise wiring.unparsable(path, BadInput(f"it is not valid TOML ({error}). Correct it.")) from None
    except (BadInput, RecursionError) as error:
        raise wiring.unparsable(path, error) from None
    if (wanted := change(entry)) == entry:
        return Rewrite(path, before, before)
    for after in _attempts(before, parent, name, wanted):
        with suppress(tomllib.TOMLDecodeError, BadInput):
            if parts(after) == (wanted, rest):
                return Rewrite(path, before, after)
    raise wiring.unparsable(path, BadInput(f"write `{parent}` as [{parent}.NAME] tables, and try again."))


def _attempts(before: str, parent: str, name: str, wanted: Json) -> Iterator[str]:
    """By lines first, as tomlkit takes the comments after a table with it, and misplaces dotted keys."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    header = rf"""^[ \t]*\[{parent}\.["']?{name}["']?[.\]].*\n"""
    body = r"(?:(?:[ \t]*(?:#.*)?\n)*+[ \t]*[^\s\[].*\n)*+"
    others = re.sub(rf"(?m)(?:^\n)?{header}{body}", "", before.rstrip("\n") + "\n").strip("\n")
    ours = tomlkit.dumps({parent: {name: wanted}}).strip("\n") if wanted else ""
    yield "\n".join(part + "\n" for part in (others, ours) if part)
    with suppress(TOMLKitError):
        document = tomlkit.parse(before)
        if wanted:
            document[parent][name] = wanted
        else:
            del document[parent][name]
        yield tomlkit.dumps(document)
