"""YAML frontmatter, read as plain strings and edited in place.

Only the parser's events are used. So no tag is constructed, no alias expanded,
`1.10` and `no` stay as written, and an edit leaves every other byte alone.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from afterword.model.errors import BadInput

Value = str | bool | Sequence[str] | None

# Followed by anything but a field, the three dashes are a rule.
_OPENING = re.compile(r"\s*---[ \t]*\n(?=(?:[ \t]*+(?:#.*+)?\n)*+(?:---|[^\n:]{1,200}:(?!//)))")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.M)
_PLAIN = re.compile(r"[A-Za-z][\w./-]*(?: [\w./-]+)*|\d{4}-\d\d-\d\dT[\d:.+Z-]+")
_YAML_WORDS = frozenset({"true", "false", "yes", "no", "on", "off", "null", "y", "n"})
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_NULLS = ("null", "~")
_MAX_DEPTH = 50


@dataclass(slots=True)
class Field:
    line: int
    """Counted from 1 in the whole file, as is `last_line`."""
    last_line: int
    values: list[str] = field(default_factory=list)
    is_list: bool = False


def _bounds(markdown: str) -> tuple[int, int, int] | None:
    """Where the YAML starts and ends, and where the body starts."""
    if not (opening := _OPENING.match(markdown)):
        return None
    if not (closing := _CLOSING.search(markdown, opening.end())):
        line = opening[0].count("\n")
        raise BadInput("the frontmatter is not closed. Add a line with ---.", line)
    return opening.end(), closing.start(), closing.end()


def split(markdown: str) -> tuple[dict[str, Field], str]:
    """The top-level fields by lower-case name, and the body."""
    if not (bounds := _bounds(markdown)):
        return {}, markdown
    start, end, body = bounds
    return _fields(markdown[start:end], markdown.count("\n", 0, start) + 1), markdown[body:]


def _fields(source: str, first_line: int) -> dict[str, Field]:
    import yaml

    fields: dict[str, Field] = {}
    current: Field | None = None
    depth = 0
    try:
        for event in yaml.parse(source, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            assert event.start_mark and event.end_mark
            line = first_line + event.start_mark.line
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
                if depth > _MAX_DEPTH:
                    raise BadInput(f"the frontmatter nests deeper than {_MAX_DEPTH}. Flatten it.", line)
                if depth == 1 and not isinstance(event, yaml.MappingStartEvent):
                    raise BadInput("the frontmatter is a list. Write lines like `name: value`.", line)
                if current:
                    current.is_list = True
                continue
            if isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            elif not isinstance(event, yaml.NodeEvent):
                continue
            elif current is None:
                name = str(getattr(event, "value", "")).lower()
                if name in fields:
                    raise BadInput(f"the frontmatter has `{name}` twice. Remove one.", line)
                current = fields[name] = Field(line, line)
                continue
            if current:
                if (
                    isinstance(event, yaml.ScalarEvent)
                    and event.value
                    and (event.style or event.value not in _NULLS)
                ):
                    current.values.append(event.value)
                if event.end_mark.index > event.start_mark.index:
                    last = first_line + event.end_mark.line - (event.end_mark.column == 0)
                    current.last_line = max(current.last_line, last)
                if depth == 1:
                    current = None
    except yaml.YAMLError as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", "a control character")
        reason = f"the frontmatter is not valid YAML ({cause}). Put values that hold : or # in quotes."
        raise BadInput(reason, first_line + (mark.line if mark else 0)) from None
    return fields


def _scalar(text: str) -> str:
    if _PLAIN.fullmatch(text) and text.lower() not in _YAML_WORDS:
        return text
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


def _line(name: str, value: Value) -> list[str]:
    if not value:
        return []
    if value is True:
        return [f"{name}: true"]
    if isinstance(value, str):
        return [f"{name}: {_scalar(value)}"]
    return [f"{name}: [{', '.join(map(_scalar, value))}]"]


def render(values: Mapping[str, Value], body: str) -> str:
    """A new file. Empty values are left out."""
    lines = [line for name, value in values.items() for line in _line(name, value)]
    return "\n".join(["---", *lines, "---", body])


def with_fields(markdown: str, values: Mapping[str, Value]) -> str:
    """The same file with these fields set, or removed if the value is empty."""
    if not (bounds := _bounds(markdown)):
        return render(values, markdown) if any(values.values()) else markdown
    fields, _ = split(markdown)
    lines = markdown[: bounds[1]].split("\n")[:-1]
    first = lines[min(each.line for each in fields.values()) - 1] if fields else ""
    indent = first[: len(first) - len(first.lstrip())]
    new = {name: [indent + line for line in _line(name, value)] for name, value in values.items()}
    lines += [line for name in values if name not in fields for line in new[name]]
    for name in sorted(fields.keys() & values.keys(), key=lambda name: -fields[name].line):
        lines[fields[name].line - 1 : fields[name].last_line] = new[name]
    return "\n".join(lines) + "\n" + markdown[bounds[1] :]


def with_body(markdown: str, body: str) -> str:
    if bounds := _bounds(markdown):
        return markdown[: bounds[2]].removesuffix("\n") + "\n" + body
    return render({}, body) if _OPENING.match(body) else body
