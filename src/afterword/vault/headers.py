"""The headers of other people's Markdown files, turned into frontmatter that `frontmatter` can read.

Most tools never parse a header strictly, so many are not quite YAML. No line is dropped: what is no field
becomes part of the text.
"""

import re
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import msgspec

from afterword.core.errors import BadInput
from afterword.core.syntax import parse_toml
from afterword.vault import frontmatter
from afterword.vault.frontmatter import shielded

_TOML = re.compile(r"\s*+\+\+\+[^\S\n]*+\n(.*?)^\+\+\+[^\S\n]*+(?:\n|\Z)", re.S | re.M)
_JSON = re.compile(r"\s*+(\{[^\n]*\}|\{\n.*?^\})[^\S\n]*+\n(?=\s*+\S)", re.S | re.M)
_NAME = r"(\w[\w -]{0,60}+)\xa0?:(?!//)"
_ENTRY_START = re.compile(r"^(?=[^\s#\]}-]|-\S)", re.M)
_PROSE = re.compile(rf"^(?!{_NAME})[^\s#\]}}-]", re.M)
_HEADING = re.compile(r"^#++ ", re.M)
_PLACEHOLDER = re.compile(r"^[^\n:]*+:[\s-]*+\{\{", re.M)
"""A template's `{{date}}`, which YAML would read as a mapping."""
_KNOWN = frontmatter.USUAL | {"author", "description", "globs", "paths"}


class Mended(NamedTuple):
    markdown: str
    faults: list[BadInput]
    """What could not be read as it was written, and what became of it."""


def mend(markdown: str) -> Mended:
    """Return a file's Markdown with valid frontmatter, or with none. A sound file is returned unchanged."""
    if not (opening := frontmatter.OPENING.match(markdown)):
        return _from_toml(markdown) or _from_json(markdown) or Mended(markdown, [])
    rest, line = markdown[opening.end() :], opening[0].count("\n") + 1
    closing = frontmatter.CLOSING.search(rest)
    source, body = (rest[: closing.start()], rest[closing.end() :]) if closing else (rest, "")
    if closing and _is_sound(source) and (_has_field(source) or not _HEADING.search(source)):
        with suppress(BadInput):
            frontmatter.split(markdown)
            return Mended(markdown, [])
        fault = BadInput("the blocks of frontmatter disagree, so only the first is read as one.", line - 1)
        return Mended(markdown.removesuffix(body) + shielded(body), [fault])
    first, _, later = source.lstrip("\n").partition("\n\n")
    is_closed = closing and not _PROSE.search(later)  # Dashes below a paragraph are a horizontal rule.
    if not _has_field(source if is_closed else first):
        return Mended(shielded(markdown), [])
    if is_closed:
        return _by_entry(source, body, line)
    mended = _by_entry(first.rstrip("\n") + "\n", rest.lstrip("\n")[len(first) :], line)
    fault = BadInput("the frontmatter is not closed, so it is taken to end at a blank line.", line - 1)
    return Mended(mended.markdown, [fault, *mended.faults])


def is_empty(markdown: str) -> bool:
    """Return whether valid Markdown has no text, and no field with a value."""
    fields, body = frontmatter.split(markdown)
    return not body.strip() and not any(each.values for each in fields.values())


def _has_field(source: str) -> bool:
    """Return whether a line starts like a field. In prose, a word before a colon has a capital."""
    names = re.findall(r'^[^\S\n]*+\{?"?([\w-]++)"?\xa0?:(?!//)', source, re.M)
    return any(not name[0].isupper() or name.lower() in _KNOWN for name in names)


def _names(source: str) -> list[str] | None:
    """Return the names of the fields in some YAML, or None if it is not valid."""
    with suppress(BadInput):
        fields, rest = frontmatter.split(f"---\n{source}---\n")
        return None if rest else list(fields)
    return None


def _is_sound(source: str) -> bool:
    """Return whether a block is YAML that means what it seems to, with each field on lines of its own."""
    if not (first := re.search(r"^[^\S\n]*+([^\s#].*)", source, re.M)):
        return True
    is_mapping = re.match(r"[^{?].*?:(?:\s|$)", first[1])
    return bool(is_mapping and not _PLACEHOLDER.search(source) and _names(source))


def _as_yaml(values: Mapping[str, object]) -> str:
    """Return a line for each field. Its value is written as JSON, which is YAML too."""
    names = ("-".join(re.findall(r"\w+", name)) for name in values)
    spelled = (msgspec.json.encode(value).decode() for value in values.values())
    return "".join(f"{name}: {value}\n" for name, value in zip(names, spelled, strict=True))


def _as_written(entry: str) -> str:
    """Return `name: anything` as YAML that has just that text, or an empty string if it has no name."""
    if not (found := re.match(_NAME, entry)):
        return ""
    lines = [line.strip() for line in entry[found.end() :].strip().split("\n")]
    is_list = all(line.startswith("- ") for line in lines)
    value = [line[2:].strip() for line in lines] if is_list else " ".join(filter(None, lines))
    return _as_yaml({found[1]: value})


def _by_entry(source: str, body: str, line: int) -> Mended:
    """Read each field by itself, so that a bad one costs no other. `line` is the number of the first line."""
    with suppress(msgspec.DecodeError, RecursionError):
        source = _as_yaml(msgspec.json.decode(source, type=dict[str, object]))
    fields: dict[str, str] = {}
    left, faults = [], []
    for written in _ENTRY_START.split(textwrap.dedent(source)):
        entry = written if _is_sound(written) else _as_written(written)
        if names := _names(entry):
            name, earlier = names[0], fields.get(names[0], entry)
            fields[name] = entry
            if earlier.strip() != entry.strip():
                left.append(earlier)
                faults.append(BadInput(f"`{name}` is set twice, so the first is kept as text.", line))
            elif entry != written and not _PLACEHOLDER.search(written):
                faults.append(BadInput(f"`{name}` is not valid YAML, so it is taken as written.", line))
        elif written.strip():
            left.append(written)
            faults.append(BadInput("this line of the frontmatter is no field, so it is kept as text.", line))
        line += written.count("\n")
    if _names(head := "".join(fields.values())) is None:
        fault = BadInput("the frontmatter is not valid YAML, so it is kept as text.", 1)
        return Mended(shielded(f"---\n{source}---\n{body}"), [fault])
    text = f"{body.rstrip()}\n\n{''.join(left)}" if left else body
    return Mended(f"---\n{head}---\n{shielded(text) if head else text}", faults)


def _from_toml(markdown: str) -> Mended | None:
    if not (found := _TOML.match(markdown)):
        return None
    try:
        return _by_entry(_as_yaml(parse_toml(found[1])), markdown[found.end() :], 2)
    except BadInput:
        return Mended(markdown, [BadInput("the header is not valid TOML, so it is kept as text.", 1)])


def _from_json(markdown: str) -> Mended | None:
    """Read an object that has a known field, and text after it. Any other JSON is the file's text."""
    with suppress(msgspec.DecodeError, RecursionError):
        if (found := _JSON.match(markdown)) and not _KNOWN.isdisjoint(msgspec.json.decode(found[1])):
            return _by_entry(found[1], markdown[found.end() :], 1)
    return None
