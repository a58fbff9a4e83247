"""Changing one table of a TOML file. The result is parsed again, and used only if nothing else changed."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from afterword.core.errors import BadInput
from afterword.core.syntax import parse_toml
from afterword.hosts.editors.rewrite import Rewrite, member, settings_in
from afterword.hosts.records import Record

_STRINGS = r'"""(?:[^\\]|\\[\s\S])*?"{3,5}', r"'''[\s\S]*?'{3,5}", r'"(?:[^"\\]|\\.)*+"', r"'[^']*+'"
_COMMENT = re.compile("|".join((*_STRINGS, "(#.*)")))


def rewrite_table(path: Path, parent: str, name: str, change: Callable[[Record], Record]) -> Rewrite:
    """Return the rewrite that sets `[parent.name]` to what `change` makes of it. Empty removes it."""

    def parts(text: str) -> tuple[Record, Record]:
        rest = parse_toml(text)
        siblings = member(rest, parent, dict)
        member(siblings, name, dict)
        return siblings.pop(name), rest

    with settings_in(path) as before:
        entry, rest = parts(before)
        if (wanted := change(entry)) == entry:
            return Rewrite(path, before, before)
        for after in _attempts(before, parent, name, wanted):
            with suppress(BadInput):
                if parts(after) == (wanted, rest):
                    return Rewrite(path, before, _with_comments_of(before, after))
        raise BadInput(f"write `{parent}` as [{parent}.NAME] tables, and try again.")


def _with_comments_of(before: str, after: str) -> str:
    """Return the new text, with any comments that were lost with our table added at its end."""
    old, new = (Counter(filter(None, _COMMENT.findall(text))) for text in (before, after))
    lost = "".join(f"{comment}\n" for comment in (old - new).elements())
    return after + "\n" + lost if lost and after.strip() else after + lost


def _attempts(before: str, parent: str, name: str, wanted: Record) -> Iterator[str]:
    """Yield candidates for the new text: one edited by lines, and then one edited by tomlkit.

    tomlkit comes second because it deletes the comments below a table with it, and because a table that it
    adds after a dotted key swallows the keys that follow.
    """
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    header = rf"""^[ \t]*\[{parent}\.["']?{name}["']?[.\]].*\n"""
    body = r"(?:(?:[ \t]*(?:#.*)?\n)*+[ \t]*[^\s\[].*\n)*+"
    others = re.sub(rf"(?m)(?:^\n)?{header}{body}", "", before and before.removesuffix("\n") + "\n")
    ours = tomlkit.dumps({parent: {name: wanted}}).strip("\n") + "\n" if wanted else ""
    yield "\n".join(filter(None, (others, ours)))
    with suppress(TOMLKitError, KeyError, ValueError):
        document = tomlkit.parse(before)
        if wanted:
            document[parent][name] = wanted
        else:
            del document[parent][name]
        yield tomlkit.dumps(document)
