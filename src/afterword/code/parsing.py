"""One file's definitions, references and imports. Only this module needs the `code` extra."""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import NamedTuple

import tree_sitter
from tree_sitter import Node

from afterword.code.imports import Import
from afterword.code.languages import LANGUAGES, Language
from afterword.gate.redaction import redact
from afterword.model.errors import BadInput
from afterword.model.text import one_line

_RELATIONS = ("calls", "extends", "implements")
_KINDS = ("function", "class", "struct", "interface", "trait", "enum", "scope", "type", "constant")
"""Of two captures of one node, the earlier kind counts."""
_DOTTED = re.compile(rb"(?:([\w$.:]{1,100}?)\??(?:\.|::))?([\w$#]+)(?:(?:::)?[<\[].*)?", re.S)
_LAST = re.compile(rb"\.\s*([\w$#]+)\Z")
_MARKS = re.compile(r"""^[rbu]?["']+|["']+$|^\s*(?:/[/*!]+|\*+/?|#)|\*/""", re.M)


class Definition(NamedTuple):
    qualified: str
    name: str
    kind: str
    line: int
    end: int
    digest: str
    signature: str
    doc: str


class Reference(NamedTuple):
    source: str
    """The definition that it is in; empty at the top of the file."""
    relation: str
    qualifier: str
    """What stands before the name: empty for nothing, and ? for an expression."""
    name: str


class Parsed(NamedTuple):
    doc: str
    definitions: list[Definition]
    references: list[Reference]
    imports: list[Import]


@cache
def _tools(language: Language) -> tuple[tree_sitter.Parser, tree_sitter.Query]:
    grammar = tree_sitter.Language(
        getattr(import_module(f"tree_sitter_{language.package}"), language.grammar)()
    )
    return tree_sitter.Parser(grammar), tree_sitter.Query(grammar, language.query)


def _text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def _first_sentence(comment: str) -> str:
    paragraph = _MARKS.sub("", comment[:600]).strip().partition("\n\n")[0]
    return redact(one_line(re.split(r"(?<=\.)\s", paragraph)[0], 160))


def _docstring(body: Node | None) -> str:
    first = next((each for each in body.named_children[:5] if each.type != "comment"), None) if body else None
    inner = (
        first.named_child(0)
        if first and first.type == "expression_statement" and first.named_child_count
        else None
    )
    return _text(inner) if inner and inner.type == "string" else ""


def _comment_above(node: Node) -> str:
    while node.parent and node.parent.parent and node.parent.start_point.row == node.start_point.row:
        node = node.parent
    lines: list[str] = []
    while (above := node.prev_named_sibling) and above.end_point.row + 1 >= node.start_point.row:
        if "comment" in above.type:
            lines.insert(0, _text(above).rstrip())
        elif above.type != "attribute_item":
            break
        node = above
    return "\n".join(lines)


def _definition(node: Node, data: bytes, qualified: str, kind: str, *, is_python: bool) -> Definition:
    value = node.child_by_field_name("value")
    body = node.child_by_field_name("body") or (value and value.child_by_field_name("body"))
    head = data[
        node.start_byte : min(body.start_byte if body else node.end_byte, node.start_byte + 600)
    ].decode(errors="replace")
    name = qualified.rpartition(".")[2]
    signature = (
        name if kind == "constant" else one_line(head if body else head.partition("\n")[0], 160).rstrip(":{ ")
    )
    whole = node.parent if node.parent and node.parent.type == "decorated_definition" else node
    digest = hashlib.sha256(b"".join(data[whole.start_byte : whole.end_byte].split())).hexdigest()[:12]
    doc = _docstring(body) if is_python else _comment_above(node)
    lines = node.start_point.row + 1, node.end_point.row + 1
    return Definition(qualified, name, kind, *lines, digest, redact(signature), doc and _first_sentence(doc))


def _named(text: bytes) -> tuple[str, str] | None:
    """`a.b.c` is c of a.b, and `f().c` is c of something."""
    if len(text) < 300 and (found := _DOTTED.fullmatch(text)):
        return (found[1] or b"").decode(), found[2].decode()
    if text.startswith(b"super().") and (found := _LAST.match(text, 7)):
        return "super", found[1].decode()
    return ("?", found[1].decode()) if (found := _LAST.search(text[-100:])) else None


def _first_error(node: Node) -> int:
    while not node.is_error and (inner := next((each for each in node.children if each.has_error), None)):
        node = inner
    return node.start_point.row + 1


def _captures(query: tree_sitter.Query, root: Node) -> Iterator[tuple[Node, str, dict[str, list[Node]]]]:
    for _, found in tree_sitter.QueryCursor(query).matches(root):
        what = next(name for name in (*_RELATIONS, *_KINDS, "import") if name in found)
        yield found[what][0], what, found


def parse(data: bytes, suffix: str) -> Parsed:
    language = LANGUAGES[suffix]
    parser, query = _tools(language)
    root, is_python = parser.parse(data).root_node, language.package == "python"
    if root.has_error:
        raise BadInput("it does not parse", _first_error(root))
    found = sorted(
        _captures(query, root),
        key=lambda each: (
            each[0].start_byte,
            -each[0].end_byte,
            _KINDS.index(each[1]) if each[1] in _KINDS else -1,
        ),
    )
    definitions, references, imports = dict[str, Definition](), dict[Reference, None](), list[Import]()
    around, last = (
        [(len(data) + 1, "", "", "")],
        None,
    )  # where each ends, its name, its kind, and its word for "self"
    for node, what, parts in found:
        while node.start_byte >= around[-1][0]:
            around.pop()
        _, outer, outer_kind, own = around[-1]
        if what == "import":
            imports += language.imports(_text(node)[:20_000])
        elif what in _RELATIONS:
            if named := _named(data[node.start_byte : node.end_byte]):
                references[
                    Reference(outer, what, "self" if own and named[0] == own else named[0], named[1])
                ] = None
        elif node != last:
            last, receiver = (
                node,
                re.findall(r"\w+", _text(parts["receiver"][0]).partition("[")[0])
                if "receiver" in parts
                else [],
            )
            name = re.sub(r"(?s)<.*|.*[:& ]", "", _text(parts["name"][0]).partition("<")[0])[:200]
            qualified = ".".join(filter(None, (receiver[-1] if receiver else outer, name)))
            kind = (
                "method"
                if what == "function"
                and (receiver or outer_kind not in ("", "function", "method", "constant"))
                else what
            )
            around.append((node.end_byte, qualified, kind, receiver[0] if len(receiver) > 1 else own))
            if kind != "scope":
                new = _definition(node, data, qualified, kind, is_python=is_python)
                old = definitions.get(qualified)  # an overload, or a property's setter
                definitions[qualified] = (
                    old._replace(digest=f"{int(old.digest, 16) ^ int(new.digest, 16):012x}") if old else new
                )
    first = root.named_child(0) if root.named_child_count else None
    doc = _docstring(root) if is_python else _text(first) if first and "comment" in first.type else ""
    return Parsed(_first_sentence(doc), [*definitions.values()], [*references], list(dict.fromkeys(imports)))
