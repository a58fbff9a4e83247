"""Changing JSON or JSON5 in place. Only the values that differ are touched, and no comment is lost."""

import copy
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from afterword.core.errors import BadInput
from afterword.core.syntax import JSON_TOKEN, parse_json, too_deep
from afterword.hosts.editors.rewrite import Rewrite, settings_in
from afterword.hosts.records import Record

_CAVEAT = "{} is not plain JSON, which its host may need. If nothing is captured, make it so."
_GONE = object()
Changes = list[tuple[Any, Any]]
"""The old and the new value of each item in a container. The new one is `_GONE` if the item is removed."""
Added = list[tuple[str | None, Any]]


@dataclass(slots=True)
class _Item:
    """Where a member of an object, or an element of a list, lies in the text."""

    start: int
    value: int
    end: int = 0
    comma: int | None = None


def _object(text: str) -> Record:
    if not isinstance(values := parse_json(text), dict):
        raise BadInput("it is not a JSON object. Correct it.")
    return values


def read_json(path: Path) -> Record:
    with settings_in(path) as text:
        return _object(text)


def rewrite_json(path: Path, change: Callable[[Record], None], *, takes_comments: bool = False) -> Rewrite:
    """Return the rewrite that `change` makes. Comments get a caveat unless the host `takes_comments`."""
    with settings_in(path) as before:
        old = _object(before)
        try:
            change(new := copy.deepcopy(old))
        except RecursionError:
            raise too_deep() from None
        after = before if new == old else edited(before, old, new)
    caveat = "" if takes_comments or _is_plain(after) else _CAVEAT.format(path)
    return Rewrite(path, before, after, caveat=caveat)


def _is_plain(text: str) -> bool:
    try:
        json.loads(text or "{}")
    except ValueError:
        return False
    return True


def edited(text: str, old: Record, new: Record) -> str:
    """Return the text, whose value is `old`, changed as little as possible to have the value `new`."""
    start = next((token.start() for token in JSON_TOKEN.finditer(text) if token[0] == "{"), None)
    if start is None:
        return edited(text.removesuffix("\n") + "\n{}\n" if text else "{}\n", old, new)
    step = found[1] if (found := re.compile(r"\n([ \t]+)[^\s*]").search(text, start)) else "  "
    end = start + _items(text[start:])[1] + 1
    return text[:start] + _changed(text[start:end], old, new, "", step) + text[end:]


def _items(container: str) -> tuple[list[_Item], int]:
    """Return the items of the object or list that the text opens with, and the offset where it closes."""
    items: list[_Item] = []
    depth, after_colon = 0, False
    for token in JSON_TOKEN.finditer(container, 1):
        word, start = token[0], token.start()
        if token.lastgroup == "comment":
            continue
        if not depth and word in ("}", "]"):
            return items, start
        if not depth and word == ",":
            items[-1].comma = start
            continue
        if not items or items[-1].comma is not None:
            items.append(_Item(start, start))
        elif after_colon:
            items[-1].value = start
        items[-1].end, after_colon = token.end(), not depth and word == ":"
        depth += (word in ("{", "[")) - (word in ("}", "]"))
    raise ValueError("the text was parsed, so it closes")


def _changed(text: str, old: Any, new: Any, indent: str, step: str) -> str:
    """Return the text of one value, changed from `old` to `new`. `indent` is that of its line."""
    if type(old) is not type(new) or not isinstance(old, dict | list):
        return _comments(text, indent) + _dumped(new, indent, step)
    changes, added = _paired_members(old, new) if isinstance(old, dict) else _paired_elements(old, new)
    for key, value in added:
        text = _with_item(text, key, value, indent, step)
    items = _items(text)[0]
    for number, (was, becomes) in reversed(list(enumerate(changes))):
        item = items[number]
        own_indent = _indent_at(text, item.start) or indent
        if becomes is _GONE:
            text = _without_item(text, number, own_indent)
            items = _items(text)[0]
        elif was is not becomes and was != becomes:
            value = _changed(text[item.value : item.end], was, becomes, own_indent, step)
            text = text[: item.value] + value + text[item.end :]
    return text


def _paired_members(old: Record, new: Record) -> tuple[Changes, Added]:
    added: Added = [(key, value) for key, value in new.items() if key not in old]
    return [(value, new.get(key, _GONE)) for key, value in old.items()], added


def _paired_elements(old: list[Any], new: list[Any]) -> tuple[Changes, Added]:
    changes, rest = [], list(new)
    for number, value in enumerate(old):
        is_gone = not rest or (rest[0] != value and rest[0] in old[number + 1 :])
        changes.append((value, _GONE if is_gone else rest.pop(0)))
    return changes, [(None, value) for value in rest]


def _dumped(value: Any, indent: str, step: str | None) -> str:
    text = json.dumps(value, indent=step, ensure_ascii=False).replace("\n", f"\n{indent}")
    # JavaScript writes half a surrogate pair as an escape, and UTF-8 has no other way to.
    return text.encode(errors="backslashreplace").decode()


def _indent_at(text: str, position: int) -> str | None:
    """Return the indent before this position, or None if other text comes before it on its line."""
    _, newline, before = text[:position].rpartition("\n")
    return before if newline and not before.strip() else None


def _comments(text: str, indent: str) -> str:
    return "".join(
        f"{each[0]}\n{indent}" for each in JSON_TOKEN.finditer(text) if each.lastgroup == "comment"
    )


def _with_item(container: str, key: str | None, value: Any, indent: str, step: str) -> str:
    """Return the container with a new last item, laid out like the others."""
    items, closing = _items(container)
    name = "" if key is None else f"{_dumped(key, '', None)}: "
    head = container[:closing].rstrip()
    tail = container[len(head) :]
    if not items:
        item = name + _dumped(value, indent + step, step)
        return f"{head}\n{indent}{step}{item}" + (tail if "\n" in tail else f"\n{indent}{tail}")
    last, own_indent = items[-1], _indent_at(container, items[-1].start)
    if own_indent is None:
        return f"{container[: last.end]}, {name}{_dumped(value, '', None)}{container[last.end :]}"
    item = f"\n{own_indent}{name}{_dumped(value, own_indent, step)}"
    if last.comma is None:
        return f"{head[: last.end]},{head[last.end :]}{item}{tail}"
    return f"{head}{item},{tail}"


def _without_item(container: str, number: int, indent: str) -> str:
    """Return the container without the item at this index. Comments within the item stay."""
    items = _items(container)[0]
    item = items[number]
    head, tail = container[: item.start], container[item.end :]
    if item.comma is not None:
        tail = container[item.end : item.comma] + container[item.comma + 1 :]
    elif number and (comma := items[number - 1].comma):
        head = container[:comma] + container[comma + 1 : item.start]
    if comments := _comments(container[item.start : item.end], indent):
        head += comments
    elif not number and len(items) > 1 and "\n" not in head:
        return head + tail.lstrip(" ")
    *_, previous = JSON_TOKEN.finditer(head)
    if not previous[0].startswith("//") or tail.lstrip(" \t").startswith("\n"):
        head = head.rstrip()
    is_empty = len((head + tail.strip()).strip()) == 2
    return head + (tail.strip() if is_empty else tail)
