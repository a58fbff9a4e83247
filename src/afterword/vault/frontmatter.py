"""YAML frontmatter, read as plain strings and edited in place.

Only the parser's events are used. So no tag is constructed, no alias expanded,
`1.10` and `no` stay as written, and an edit leaves every other byte alone.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from afterword.core import limits
from afterword.core.errors import BadInput, Refused
from afterword.core.settings import setting_name

Value = str | bool | Sequence[str] | None

# Three dashes that no field follows are a horizontal rule, and open no frontmatter.
OPENING = re.compile(
    r"\s*+---[^\S\n]*+\n(?=(?:[^\S\n]*+(?:#.*+)?\n)*+(?:---|\.\.\.\n|[^\n:]{1,200}+:(?!//)))"
)
CLOSING = re.compile(r"^(?:---|\.\.\.)[^\S\n]*+(?:\n|\Z)", re.M)
_EMPTY_BLOCK = "---\n---\n"
"""Written before a body that opens like frontmatter, so that the body can set no field."""
_SPACING = re.compile(r"^[^\S\n]*+(?:-[^\S\n]++|[\w -]++\xa0?:[^\S\n]*+)?|(?<![^\S\n])[^\S\n]++$", re.M)
_LINE_SEPARATORS = re.compile("[\x85\u2028\u2029]")
"""Characters that YAML counts as line ends, and editors don't."""
_HASHTAGS = re.compile(r"^( *+tags: ++)\[?(#[^\s#\"'\]][^\n\"'\]]*+)\]?$(?!\n *+- )", re.M | re.I)
_PLAIN = re.compile(r"[A-Za-z][\w./-]*(?: [\w./-]+)*|\d{4}-\d\d-\d\dT[\d:.+Z-]+")
_YAML_WORDS = frozenset({"true", "false", "yes", "no", "on", "off", "null", "y", "n"})
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
USUAL = frozenset({"id", "kind", "title", "tags", "aliases", "type", "date", "created", "permalink", "name"})
_NULLS = ("null", "~")


@dataclass(slots=True)
class Field:
    """One top-level field of the frontmatter, with the lines that it takes up."""

    line: int
    """Counted from 1 in the whole file, as is `last_line`."""
    last_line: int
    values: list[str] = field(default_factory=list)
    is_list: bool = False

    @property
    def text(self) -> str:
        return ", ".join(self.values)


class _Block(NamedTuple):
    start: int
    end: int
    """Where the block's YAML ends, before the closing dashes."""
    after: int
    fields: dict[str, Field]


def _block_at(markdown: str, position: int) -> _Block | None:
    if not (opening := OPENING.match(markdown, position)):
        return None
    start, line = opening.end(), markdown.count("\n", 0, opening.end())
    if not (closing := CLOSING.search(markdown, start)):
        raise BadInput("the frontmatter is not closed. Add a line with ---.", line)
    fields = _fields(_as_yaml(markdown[start : closing.start()]), line + 1)
    return _Block(start, closing.start(), closing.end(), fields)


def _blocks(markdown: str) -> list[_Block]:
    """Return the blocks of frontmatter at the top of a file.

    There can be several, as a tool may put its own above the author's. A broken block after the first is
    treated as part of the body.
    """
    if not (first := _block_at(markdown, 0)):
        return []
    blocks = [first]
    with suppress(BadInput):
        while blocks[-1].fields and (block := _block_at(markdown, blocks[-1].after)):
            if len(blocks) > limits.DEPTH or not _is_frontmatter(markdown, block):
                break
            blocks.append(block)
    if len(blocks) > limits.DEPTH:
        raise BadInput(f"it has over {limits.DEPTH} blocks of frontmatter. Put its fields in one.", 1)
    return blocks


def _is_frontmatter(markdown: str, block: _Block) -> bool:
    """Return whether a later block is frontmatter too, and not prose between two horizontal rules."""
    source = markdown[block.start : block.end]
    return not source or not (USUAL.isdisjoint(block.fields) or re.search("^#", source, re.M))


def _as_yaml(source: str) -> str:
    """Correct two things that people write and YAML misreads.

    YAML takes no tab or no-break space for spacing, and reads `tags: #a #b` as a comment.
    """
    source = _SPACING.sub(lambda found: re.sub(r"\s", " ", found[0]), _LINE_SEPARATORS.sub(" ", source))
    return _HASHTAGS.sub(r"\1'\2'", source)


def split(markdown: str, *, last_wins: bool = False) -> tuple[dict[str, Field], str]:
    """Return the top-level fields by lower-case name, and the body.

    Two blocks that disagree on a field are an error, unless `last_wins` is set.
    """
    blocks, fields = _blocks(markdown), dict[str, Field]()
    for block in blocks:
        for name, new in block.fields.items():
            old = fields.get(name)
            if old and old.values and new.values and old.values != new.values and not last_wins:
                raise BadInput(f"two blocks of frontmatter differ on `{name}`. Remove one.", new.line)
            if new.values or not old:
                fields[name] = new
    return fields, markdown[blocks[-1].after :] if blocks else markdown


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
                if depth > limits.DEPTH:
                    raise BadInput(f"the frontmatter nests deeper than {limits.DEPTH}. Flatten it.", line)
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
    """Return the text of a new file with these fields and this body. Empty values are left out."""
    lines = [line for name, value in values.items() for line in _line(name, value)]
    return "\n".join(["---", *lines, "---", shielded(body) if lines else body])


def shielded(body: str) -> str:
    """Return the body, after an empty block if it could be mistaken for frontmatter."""
    return _EMPTY_BLOCK + body if OPENING.match(body) else body


def with_fields(markdown: str, values: Mapping[str, Value]) -> str:
    """Return the Markdown with these fields set. A field whose value is empty is removed."""
    if not (blocks := _blocks(markdown)):
        return render(values, markdown) if any(values.values()) else markdown
    spelled = {setting_name(name): name for block in blocks for name in block.fields}
    values = {spelled.get(setting_name(name), name): value for name, value in values.items()}
    homes = {name: next((each for each in blocks if name in each.fields), blocks[0]) for name in values}
    body, parts = markdown[blocks[-1].after :], []
    for block, position in zip(blocks, (0, *(each.after for each in blocks)), strict=False):
        own = {name: value if homes[name] is block else None for name, value in values.items()}
        source = _edited(markdown[block.start : block.end], markdown.count("\n", 0, block.start), block, own)
        if source.strip() or len(blocks) == 1:
            parts += [markdown[position : block.start], source, markdown[block.end : block.after]]
    head = "".join(parts) or _EMPTY_BLOCK
    others = {name: each for name, each in _values(blocks).items() if name not in values}
    for edited in (head + body, head + shielded(body)):
        with suppress(BadInput):
            new = _blocks(edited)
            kept = {name: each for name, each in _values(new).items() if not values.get(name)}
            if new and (kept, edited[new[-1].after :]) == (others, body):
                return edited
    raise Refused("schema", "its frontmatter can't be edited as it is. Put each field on a line of its own.")


def _values(blocks: Sequence[_Block]) -> dict[str, list[str]]:
    return {name: each.values for block in blocks for name, each in block.fields.items() if each.values}


def _edited(source: str, lines_above: int, block: _Block, values: Mapping[str, Value]) -> str:
    fields, lines = block.fields, source.split("\n")[:-1]
    first = lines[min(each.line for each in fields.values()) - lines_above - 1] if fields else ""
    indent = first[: len(first) - len(first.lstrip())]
    new = {name: [indent + line for line in _line(name, value)] for name, value in values.items()}
    lines += [line for name in values if name not in fields for line in new[name]]
    for name in sorted(fields.keys() & values.keys(), key=lambda name: -fields[name].line):
        lines[fields[name].line - lines_above - 1 : fields[name].last_line - lines_above] = new[name]
    return "".join(f"{line}\n" for line in lines)


def with_body(markdown: str, body: str) -> str:
    if not (blocks := _blocks(markdown)):
        return shielded(body)
    head = markdown[: blocks[-1].after].removesuffix("\n") + "\n"
    return head + (shielded(body) if blocks[-1].fields else body)
