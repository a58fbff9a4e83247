"""Replacing one section of a memory."""

from afterword.core.errors import Refused
from afterword.vault.headings import headings_of


def with_section(body: str, heading: str, text: str) -> str:
    """Return the body with new text under a heading, up to the next heading of the same level or above.

    Exactly one heading must have that name.
    """
    headings, lines = headings_of(body), body.split("\n")
    marked = heading.strip()
    name = marked.lstrip("#").strip()
    level = len(marked) - len(marked.lstrip("#"))
    found = [each for each in headings if each.title == name and level in (0, each.level)]
    if len(found) != 1:
        known = ", ".join(repr(each.title[:40]) for each in headings[:20]) or "none"
        raise Refused("schema", f"{len(found)} sections are called {name[:40]!r}. Name one of: {known}.")
    (own,) = found
    after = (each.start for each in headings if each.start >= own.end and each.level <= own.level)
    return "\n".join([*lines[: own.end], "", text, "", *lines[next(after, len(lines)) :]])
