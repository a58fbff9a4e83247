"""Replacing one section of a memory."""

from afterword.model.errors import Refused


def with_section(body: str, heading: str, text: str) -> str:
    """What lies under the one heading of that name, up to the next of its level or above."""
    from markdown_it import MarkdownIt

    tokens, lines = MarkdownIt("commonmark").disable("inline").parse(body), body.split("\n")
    headings = [
        (int(token.tag[1]), tokens[number + 1].content.strip(), token.map)
        for number, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    name = heading.strip().lstrip("#")
    level, name = len(heading.strip()) - len(name), name.strip()
    found = [each for each in headings if each[1] == name and level in (0, each[0])]
    if len(found) != 1:
        known = ", ".join(repr(title[:40]) for _, title, _ in headings[:20]) or "none"
        raise Refused("schema", f"{len(found)} sections are called {name[:40]!r}. Name one of: {known}.")
    level, _, (_, start) = found[0]
    end = next((span[0] for depth, _, span in headings if span[0] >= start and depth <= level), len(lines))
    return "\n".join([*lines[:start], "", text, "", *lines[end:]])
