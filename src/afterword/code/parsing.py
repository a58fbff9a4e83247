"""One file's definitions, references and imports. Only this module needs the `code` extra."""

import hashlib
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import pairwise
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
_DOTTED = re.compile(
    rb"(?:([\w\x80-\xff$.:]{1,100}?)\??(?:\.|::))?([\w\x80-\xff$#]+)(?:(?:::)?[<\[].*)?", re.S
)
_LAST = re.compile(rb"\.\s*([\w\x80-\xff$#]+)\Z")
_OF_RESULT = re.compile(rb"([\w\x80-\xff$.]{1,100})\(")
_PATH_BEFORE = re.compile(rb"(?:[\w\x80-\xff]*(?:\.|::))*\Z")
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
    """What stands before the name: empty for nothing, `f()` for what f leads to, and ? for any other."""
    name: str


class Parsed(NamedTuple):
    doc: str
    definitions: list[Definition]
    references: list[Reference]
    imports: list[Import]


class _Around(NamedTuple):
    """A definition, as what is inside it sees it."""

    end: int
    name: str = ""
    kind: str = ""
    own: str = ""
    """Its word for "self"."""
    parameters: frozenset[str] = frozenset()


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


def _digest(node: Node, data: bytes, block_ends: Sequence[int]) -> str:
    """Layout is left out, but for where each of Python's blocks ends."""
    inner = block_ends[bisect_right(block_ends, node.start_byte) : bisect_left(block_ends, node.end_byte + 1)]
    pieces = (data[start:end] for start, end in pairwise([node.start_byte, *inner, node.end_byte]))
    return hashlib.sha256(b"\0".join(b"".join(piece.split()) for piece in pieces)).hexdigest()[:12]


def _definition(
    node: Node, data: bytes, block_ends: Sequence[int], qualified: str, kind: str, *, is_python: bool
) -> Definition:
    value = node.child_by_field_name("value") or (None if is_python else node.child_by_field_name("right"))
    body = node.child_by_field_name("body") or (value and value.child_by_field_name("body"))
    head = data[
        node.start_byte : min(body.start_byte if body else node.end_byte, node.start_byte + 600)
    ].decode(errors="replace")
    name = qualified.rpartition(".")[2]
    signature = (
        name if kind == "constant" else one_line(head if body else head.partition("\n")[0], 160).rstrip(":{ ")
    )
    whole = node.parent if node.parent and node.parent.type == "decorated_definition" else node
    digest = _digest(whole, data, block_ends)
    doc = _docstring(body) if is_python else _comment_above(node)
    lines = node.start_point.row + 1, node.end_point.row + 1
    return Definition(qualified, name, kind, *lines, digest, redact(signature), doc and _first_sentence(doc))


def _named(text: bytes) -> tuple[str, str] | None:
    """`a.b.c` is c of a.b, and `f().c` is c of something."""
    if len(text) < 300 and (found := _DOTTED.fullmatch(text)):
        return (found[1] or b"").decode(), found[2].decode()
    if text.startswith(b"super().") and (found := _LAST.match(text, 7)):
        return "super", found[1].decode()
    called = _OF_RESULT.match(text)
    qualifier = f"{called[1].decode()}()" if called else "?"
    return (qualifier, found[1].decode()) if (found := _LAST.search(text[-100:])) else None


def _written(node: Node, data: bytes) -> bytes:
    """A Rust macro holds only tokens, of which a name before a bracket is a call."""
    if not node.parent or node.parent.type != "token_tree":
        return data[node.start_byte : node.end_byte]
    owner = node.parent
    while owner.type == "token_tree" and owner.parent:
        owner = owner.parent
    if owner.type != "macro_invocation" or not data.startswith(b"(", node.end_byte):
        return b""
    before = _PATH_BEFORE.search(data[max(node.start_byte - 60, 0) : node.start_byte])
    return (before[0] if before else b"") + data[node.start_byte : node.end_byte]


def _parameters(function: Node) -> set[str]:
    """Python's, less those that stand for its class."""
    listed = function.child_by_field_name("parameters")
    names = (re.match(r"\**(\w+)", _text(each)) for each in (listed.named_children if listed else ()))
    return {found[1] for found in names if found} - {"self", "cls"}


def _decorated(node: Node) -> str:
    """The name of the definition that it is the decorator of."""
    above = node.parent.parent if node.parent and node.parent.type == "call" else node.parent
    whole = above.parent if above and above.type == "decorator" else None
    definition = whole.child_by_field_name("definition") if whole else None
    return _text(definition.child_by_field_name("name")) if definition else ""


def _reference(node: Node, data: bytes, relation: str, around: _Around) -> Reference | None:
    if not (named := _named(_written(node, data))):
        return None
    qualifier, name = named
    if re.split(r"[.(]", qualifier or name)[0] in around.parameters:
        if not qualifier:
            return None
        qualifier = "?"
    source = ".".join(filter(None, (around.name, _decorated(node))))
    return Reference(source, relation, "self" if around.own and qualifier == around.own else qualifier, name)


def _first_error(node: Node) -> int:
    while not node.is_error and (inner := next((each for each in node.children if each.has_error), None)):
        node = inner
    return node.start_point.row + 1


def _captures(query: tree_sitter.Query, root: Node) -> Iterator[tuple[Node, str, dict[str, list[Node]]]]:
    for _, found in tree_sitter.QueryCursor(query).matches(root):
        what = next(name for name in (*_RELATIONS, *_KINDS, "import", "block") if name in found)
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
    block_ends = sorted(node.end_byte for node, what, _ in found if what == "block")
    around, last = [_Around(len(data) + 1)], None
    for node, what, parts in (each for each in found if each[1] != "block"):
        while node.start_byte >= around[-1].end:
            around.pop()
        _, outer, outer_kind, own, parameters = around[-1]
        if what == "import":
            imports += language.imports(_text(node)[:20_000])
        elif what in _RELATIONS:
            if reference := _reference(node, data, what, around[-1]):
                references[reference] = None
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
            own = receiver[0] if len(receiver) > 1 else own
            parameters |= _parameters(node) if is_python else set()
            around.append(_Around(node.end_byte, qualified, kind, own, parameters))
            if kind != "scope":
                new = _definition(node, data, block_ends, qualified, kind, is_python=is_python)
                old = definitions.get(qualified)  # an overload, or a property's setter
                definitions[qualified] = (
                    old._replace(digest=f"{int(old.digest, 16) ^ int(new.digest, 16):012x}") if old else new
                )
    first = root.named_child(0) if root.named_child_count else None
    doc = _docstring(root) if is_python else _text(first) if first and "comment" in first.type else ""
    return Parsed(_first_sentence(doc), [*definitions.values()], [*references], list(dict.fromkeys(imports)))
