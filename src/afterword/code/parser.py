"""Parsing one file into its definitions, references and imports. Only this module needs the `code` extra."""

import hashlib
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import NamedTuple

import tree_sitter
from tree_sitter import Node

from afterword.code.imports import Import
from afterword.code.languages import LANGUAGES, Language
from afterword.core.errors import BadInput
from afterword.core.text import one_line
from afterword.gate.redaction import redact

_RELATIONS = ("calls", "extends", "implements")
_KINDS = ("function", "class", "struct", "interface", "trait", "enum", "scope", "type", "constant")
"""The kinds of definition. If a node is captured as two kinds, the earlier in this list counts."""
_DEPTH = 200
"""Nodes nested deeper than this are left out, because finding a node's parent takes a walk from the root."""
_COMMENT_LINES = 500
_DOTTED = re.compile(
    rb"(?:([\w\x80-\xff$.:]{1,100}?)\??(?:\.|::))?([\w\x80-\xff$#]+)(?:(?:::)?[<\[].*)?", re.S
)
_LAST = re.compile(rb"\.\s*([\w\x80-\xff$#]+)\Z")
_OF_RESULT = re.compile(rb"([\w\x80-\xff$.]{1,100})\(")
_PATH_BEFORE = re.compile(rb"(?:[\w\x80-\xff]*(?:\.|::))*\Z")
_COMMENT_MARKS = re.compile(r"""^[rbu]?["']+|["']+$|^\s*(?:/[/*!]+|\*+/?|#)|\*/""", re.M)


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
    """The definition that holds the reference. It is empty at the top level of the file."""
    relation: str
    qualifier: str
    """What stands before the name, if anything.

    It is a dotted name, `f()` for an expression that starts with a call of f, or `?` for anything else.
    """
    name: str


class Parsed(NamedTuple):
    doc: str
    definitions: list[Definition]
    references: list[Reference]
    imports: list[Import]


class _Scope(NamedTuple):
    """A definition, as the code inside it sees it."""

    end: int
    name: str = ""
    kind: str = ""
    own: str = ""
    """The name that stands for `self` here, which is the receiver of a Go method."""
    parameters: frozenset[str] = frozenset()


class _Capture(NamedTuple):
    node: Node
    what: str
    """A relation, a kind of definition, `import` or `block`."""
    parts: dict[str, list[Node]]


@cache
def _parser_and_query(language: Language) -> tuple[tree_sitter.Parser, tree_sitter.Query]:
    package = import_module(f"tree_sitter_{language.package}")
    grammar = tree_sitter.Language(getattr(package, language.grammar)())
    return tree_sitter.Parser(grammar), tree_sitter.Query(grammar, language.query)


def _text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def _first_sentence(comment: str) -> str:
    paragraph = _COMMENT_MARKS.sub("", comment[:600]).strip().partition("\n\n")[0]
    return redact(one_line(re.split(r"(?<=\.)\s", paragraph)[0], 160))


def _docstring(body: Node | None) -> str:
    statements = (each for each in body.named_children[:5] if each.type != "comment") if body else iter(())
    first = next(statements, None)
    if not first or first.type != "expression_statement" or not first.named_child_count:
        return ""
    inner = first.named_child(0)
    return _text(inner) if inner and inner.type == "string" else ""


def _comment_above(node: Node) -> str:
    while node.parent and node.parent.parent and node.parent.start_point.row == node.start_point.row:
        node = node.parent
    lines: list[str] = []
    for _ in range(_COMMENT_LINES):
        above = node.prev_named_sibling
        if not above or above.end_point.row + 1 < node.start_point.row:
            break
        if "comment" in above.type:
            lines.insert(0, _text(above).rstrip())
        elif above.type != "attribute_item":
            break
        node = above
    return "\n".join(lines)


def _digest(node: Node, data: bytes, block_ends: Sequence[int]) -> str:
    """Return a digest of a definition. It ignores layout, except for where Python's blocks end."""
    inner = block_ends[bisect_right(block_ends, node.start_byte) : bisect_left(block_ends, node.end_byte + 1)]
    pieces = (data[start:end] for start, end in pairwise([node.start_byte, *inner, node.end_byte]))
    return hashlib.sha256(b"\0".join(b"".join(piece.split()) for piece in pieces)).hexdigest()[:12]


def _signature(node: Node, body: Node | None, data: bytes) -> str:
    end = min(body.start_byte if body else node.end_byte, node.start_byte + 600)
    head = data[node.start_byte : end].decode(errors="replace")
    return one_line(head if body else head.partition("\n")[0], 160).rstrip(":{ ")


def _definition(
    node: Node, data: bytes, block_ends: Sequence[int], scope: _Scope, *, is_python: bool
) -> Definition:
    value = node.child_by_field_name("value") or (None if is_python else node.child_by_field_name("right"))
    body = node.child_by_field_name("body") or (value and value.child_by_field_name("body"))
    whole = node.parent if node.parent and node.parent.type == "decorated_definition" else node
    name = scope.name.rpartition(".")[2]
    doc = _docstring(body) if is_python else _comment_above(node)
    return Definition(
        qualified=scope.name,
        name=name,
        kind=scope.kind,
        line=node.start_point.row + 1,
        end=node.end_point.row + 1,
        digest=_digest(whole, data, block_ends),
        signature=redact(name if scope.kind == "constant" else _signature(node, body, data)),
        doc=doc and _first_sentence(doc),
    )


def _merged(first: Definition, second: Definition) -> Definition:
    """Fold an overload, or a property's setter, into the first definition of its name."""
    return first._replace(digest=f"{int(first.digest, 16) ^ int(second.digest, 16):012x}")


def _qualifier_and_name(text: bytes) -> tuple[str, str] | None:
    """Split a reference into its qualifier and its name: `a.b` and `c` for `a.b.c`."""
    if len(text) < 300 and (found := _DOTTED.fullmatch(text)):
        return (found[1] or b"").decode(), found[2].decode()
    if text.startswith(b"super().") and (found := _LAST.match(text, 7)):
        return "super", found[1].decode()
    called = _OF_RESULT.match(text)
    qualifier = f"{called[1].decode()}()" if called else "?"
    return (qualifier, found[1].decode()) if (found := _LAST.search(text[-100:])) else None


def _reference_text(node: Node, data: bytes) -> bytes:
    """Return the source text of a reference, or nothing if the node is no reference after all.

    A Rust macro holds only tokens, and among those a name before a bracket is a call.
    """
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
    """Return the names of a Python function's parameters, without `self` and `cls`."""
    listed = function.child_by_field_name("parameters")
    names = (re.match(r"\**(\w+)", _text(each)) for each in (listed.named_children if listed else ()))
    return {found[1] for found in names if found} - {"self", "cls"}


def _decorated(node: Node) -> str:
    """Return the name of the definition that a node decorates, or an empty string."""
    above = node.parent.parent if node.parent and node.parent.type == "call" else node.parent
    whole = above.parent if above and above.type == "decorator" else None
    definition = whole.child_by_field_name("definition") if whole else None
    return _text(definition.child_by_field_name("name")) if definition else ""


def _reference(node: Node, data: bytes, relation: str, scope: _Scope) -> Reference | None:
    if not (named := _qualifier_and_name(_reference_text(node, data))):
        return None
    qualifier, name = named
    if re.split(r"[.(]", qualifier or name)[0] in scope.parameters:
        if not qualifier:
            return None
        qualifier = "?"
    source = ".".join(filter(None, (scope.name, _decorated(node))))
    return Reference(source, relation, "self" if scope.own and qualifier == scope.own else qualifier, name)


def _first_error(node: Node) -> int:
    """Return the line of the first syntax error."""
    while not node.is_error and (inner := next((each for each in node.children if each.has_error), None)):
        node = inner
    return node.start_point.row + 1


def _captures(query: tree_sitter.Query, root: Node) -> list[_Capture]:
    """Return the query's captures in the order of the file, each before the captures inside it."""

    def order(each: _Capture) -> tuple[int, int, int]:
        precedence = _KINDS.index(each.what) if each.what in _KINDS else -1
        return each.node.start_byte, -each.node.end_byte, precedence

    found = []
    cursor = tree_sitter.QueryCursor(query)
    cursor.set_max_start_depth(_DEPTH)
    for _, parts in cursor.matches(root):
        what = next(name for name in (*_RELATIONS, *_KINDS, "import", "block") if name in parts)
        found.append(_Capture(parts[what][0], what, parts))
    return sorted(found, key=order)


def _scope(capture: _Capture, outer: _Scope, *, is_python: bool) -> _Scope:
    """Return the scope that a definition opens.

    A Go method stands outside its type, so the type is taken from the receiver, as in `(c *Cart)`.
    """
    node, kind, parts = capture
    declared = _text(parts["receiver"][0]) if "receiver" in parts else ""
    receiver = re.findall(r"\w+", declared.partition("[")[0])
    name = re.split("[:& ]", _text(parts["name"][0]).partition("<")[0])[-1][:200]
    is_in_type = receiver or outer.kind not in ("", "function", "method", "constant")
    return _Scope(
        end=node.end_byte,
        name=".".join(filter(None, (receiver[-1] if receiver else outer.name, name))),
        kind="method" if kind == "function" and is_in_type else kind,
        own=receiver[0] if len(receiver) > 1 else outer.own,
        parameters=outer.parameters | _parameters(node) if is_python else frozenset(),
    )


def _top_comment(root: Node) -> str:
    first = root.named_child(0) if root.named_child_count else None
    return _text(first) if first and "comment" in first.type else ""


def parse(data: bytes, suffix: str) -> Parsed:
    language = LANGUAGES[suffix]
    is_python = language.package == "python"
    parser, query = _parser_and_query(language)
    root = parser.parse(data).root_node
    if root.has_error:
        raise BadInput("it does not parse", _first_error(root))
    captures = _captures(query, root)
    block_ends = sorted(each.node.end_byte for each in captures if each.what == "block")
    definitions: dict[str, Definition] = {}
    references: list[Reference] = []
    imports: list[Import] = []
    scopes, last = [_Scope(len(data) + 1)], None
    for capture in captures:
        node, what, _ = capture
        while node.start_byte >= scopes[-1].end:
            scopes.pop()
        if what == "import":
            imports += language.imports(_text(node)[:20_000])
        elif what in _RELATIONS:
            if reference := _reference(node, data, what, scopes[-1]):
                references.append(reference)
        elif what in _KINDS and node != last:
            last = node
            scopes.append(_scope(capture, scopes[-1], is_python=is_python))
            if what != "scope":
                new = _definition(node, data, block_ends, scopes[-1], is_python=is_python)
                old = definitions.get(new.qualified)
                definitions[new.qualified] = _merged(old, new) if old else new
    doc = _first_sentence(_docstring(root) if is_python else _top_comment(root))
    return Parsed(doc, [*definitions.values()], [*dict.fromkeys(references)], [*dict.fromkeys(imports)])
