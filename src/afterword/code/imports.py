"""What an import statement names, in each language."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

DEFAULT = "default"
_DEFAULT_EXPORT = re.compile(
    r"export\s+default\s+(?:async\s+|abstract\s+)?(?:function\b[\s*]*|class\s+|(?:[\w.]+\()*)([\w$]*)"
    r"(?![\w$]|[^()]*\)\()"  # in `connect(state)(Row)`, state is not what is exported
)
_AROUND_CLAUSE = re.compile(r"^(?:import|export)\s+(?:type\s)?|\bfrom\s*$|=\s*require\s*\(\s*$")
_REQUIRE = re.compile(r"\brequire\s*\(")


class Import(NamedTuple):
    module: str
    name: str
    """The name that is imported. It is empty for the module itself, and `*` for all that it has."""
    alias: str
    """The name that the importing file uses."""


def _aliased(items: str, word: str = " as ") -> Iterator[tuple[str, str]]:
    """Yield the name and the alias of each item in a list such as `a, b as c`."""
    for item in filter(None, (" ".join(each.split()) for each in items.split(","))):
        name, _, alias = item.removeprefix("type ").partition(word)
        yield name.strip(), (alias or name).strip()


def of_python(text: str) -> Iterator[Import]:
    text = re.sub(r"#.*|[()\\]", " ", text)
    if found := re.match(r"from\s*([\w.]+)\s*import\b(.*)", text, re.S):
        yield from (Import(found[1], *pair) for pair in _aliased(found[2]))
    else:
        yield from (Import(name, "", alias) for name, alias in _aliased(text.removeprefix("import")))


def of_script(text: str) -> Iterator[Import]:
    """Yield the imports of a JavaScript or TypeScript statement.

    A default export counts as an import from the file itself, under the name `default`.
    """
    if exported := _DEFAULT_EXPORT.match(text):
        yield Import("", exported[1] or DEFAULT, DEFAULT)
        return
    if re.match(r"export\s+default\b", text):
        return
    text = re.sub(r"(?m)\s//.*$", "", text)
    if not (module := re.search(r"""["']([^"']+)["']""", text)):
        return
    head = text[: module.start()]
    clause = _AROUND_CLAUSE.sub("", head)
    whole, _, named = clause.partition("{")
    is_required = bool(_REQUIRE.search(head))
    for name, alias in _aliased(named.partition("}")[0], ":" if is_required else " as "):
        yield Import(module[1], name, alias)
    for name, alias in _aliased(whole):
        if is_required or (name == "*" and alias != "*"):
            yield Import(module[1], "", alias)
        else:
            yield Import(module[1], "*" if name == "*" else DEFAULT, alias)
    if not clause.strip():
        yield Import(module[1], "", "")


def of_go(text: str) -> Iterator[Import]:
    *alias, path = text.replace('"', " ").replace("`", " ").split() or [""]
    name = alias[0] if alias else posixpath.basename(re.sub(r"/v\d+$", "", path))
    yield Import(path, "*" if name == "." else "", name)


def of_rust(text: str) -> Iterator[Import]:
    if found := re.search(r"\bmod\s+(\w+)", text):
        yield Import("self", found[1], found[1])
        return
    prefixes = [""]
    tree = re.sub(r"//.*", "", text).partition("use")[2]
    pieces = re.split(r"([{},;])", tree)
    for path, mark in zip(pieces[::2], pieces[1::2], strict=False):
        if mark == "{":
            prefixes.append(prefixes[-1] + path.strip())
            continue
        for name, alias in _aliased(path):
            module, _, last = (prefixes[-1] + name).removesuffix("::self").rpartition("::")
            yield Import(module or "self", last, last if alias == name else alias)
        if mark == "}" and len(prefixes) > 1:
            prefixes.pop()
