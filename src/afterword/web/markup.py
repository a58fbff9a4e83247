"""Rendering the templates. Every value is escaped, and only `markdown` turns stored text into elements."""

import re
from collections.abc import Mapping
from datetime import datetime
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markdown_it import MarkdownIt
from markupsafe import Markup

from afterword.core import wording
from afterword.core.text import one_line, storable
from afterword.core.times import age, local_day, local_minute, now
from afterword.web import geometry

_MARKDOWN = MarkdownIt("js-default").disable(["link", "image", "autolink", "reference", "entity"])
_HIDDEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060\u2066-\u2069\U000e0000-\U000e007f]"
)
_MARKDOWN_CHARS = 50_000
_DIFF_LINES = {"+": "added", "-": "removed"}


def visible(text: str) -> str:
    """Return the text with its invisible characters spelled out, as a model reads what a person can't see."""
    return _HIDDEN.sub(lambda found: f"‹U+{ord(found[0]):04X}›", text)


def markdown(text: str) -> Markup:
    """Render Markdown, without any raw HTML, links or images.

    A long text stays plain, as parsing it would hold up the page.
    """
    if len(text) > _MARKDOWN_CHARS:
        return Markup("<pre>{}</pre>").format(visible(text))
    tokens = _MARKDOWN.parse(visible(text))
    for token in tokens:
        token.attrs.pop("style", None)
        token.info = ""  # Otherwise a code fence could choose its own CSS class.
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def diff_lines(diff: str) -> list[tuple[str, str]]:
    """Return the CSS class and the text of each line of a diff."""
    return [(_DIFF_LINES.get(line[:1], "same"), visible(line)) for line in diff.split("\n")]


def ago(moment: datetime) -> str:
    """Return how long ago the moment was or, unless it is in the last 30 days, its date."""
    return age(moment, now()) if 0 <= (now() - moment).days < 30 else local_day(moment)


@pass_context
def url(context: Context, path: str, **query: object) -> str:
    """Return the address of a page of the current project. Empty values are left out of the query."""
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{context['base']}/{path}?{given}".removesuffix("?")


_TEMPLATES = Environment(
    loader=PackageLoader("afterword.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    "ago": ago,
    "conclusion": wording.conclusion,
    "counted": wording.counted,
    "local_minute": local_minute,
    "diff_lines": diff_lines,
    "effect_of": wording.effect_of,
    "markdown": markdown,
    "number": lambda value, form=",": "–" if value is None else format(value, form),
    "one_line": lambda text, limit: visible(one_line(text, limit)),
    "sentence": lambda text: re.sub(r"^[a-z]{1,12}(?=[ ,:]|$)", lambda word: word[0].capitalize(), text),
    "support_of": wording.support_of,
    "visible": visible,
    "with_interval": wording.with_interval,
}
_TEMPLATES.globals |= {"url": url, "geometry": geometry}


def render(template: str, values: Mapping[str, object]) -> str:
    return storable(_TEMPLATES.get_template(f"{template}.html").render(values))
