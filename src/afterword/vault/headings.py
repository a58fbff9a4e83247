"""The headings of a Markdown text."""

from typing import NamedTuple


class Heading(NamedTuple):
    level: int
    title: str
    start: int
    end: int
    """The line after the heading. Both `start` and `end` are indexes into `markdown.split("\\n")`."""


def headings_of(markdown: str) -> list[Heading]:
    """Return the text's headings, except those inside a quotation or a list."""
    from markdown_it import MarkdownIt

    # The parser would take a lone carriage return for a line's end.
    tokens = MarkdownIt("commonmark").disable("inline").parse(markdown.replace("\r", " "))
    return [
        Heading(int(token.tag[1]), tokens[number + 1].content.strip(), *token.map)
        for number, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
