"""The code graph of one tree, which is a checkout or a commit.

An edge is worked out when it is asked for, so an edit costs only the parsing of its own file. Names are
followed through scopes, imports and base classes. Types are not inferred: `x.save()` is an edge only if the
file and the files that it imports have just one method of that name.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from sqlite3 import Connection, Row

from afterword.code.imports import DEFAULT, Import
from afterword.code.languages import LANGUAGES
from afterword.code.modules import GO_TEST, Modules
from afterword.core import inputs
from afterword.core.code import Symbol
from afterword.core.errors import BadInput

_SELF = ("self", "this", "cls", "Self")
_CALLABLES = ("function", "method")
_BASES = ("extends", "implements")
_CONSTRUCTORS = ("__init__", "constructor")
_MOST_HOPS = 5
"""How many imports or base classes a name is followed through."""
_MOST_REFERENCES = 5000
_BUILT_IN_METHODS = re.compile(
    "get|set|add|pop|push|append|extend|update|items|keys|values|join|split|format|read|write|close|clear"
    "|copy|map|filter|find|index|insert|remove|replace|sort|strip|clone|len|iter|next"
)
TESTS = re.compile(r"(?:^|/)(?:tests?|__tests__|spec)/|(?:^|/)test_|[._](?:test|spec)\.")
"""Matches the path of a file of tests."""
Edge = tuple[str, Symbol]
"""A relation, such as `calls`, and the symbol at its other end."""


def _symbol(path: str, row: Row) -> Symbol:
    shared = {name: row[name] for name in ("kind", "line", "end", "digest", "signature", "doc")}
    return Symbol(id=f"{path}::{row['qualified']}", name=row["qualified"], path=path, **shared)


def _outwards(name: str) -> list[str]:
    """Return a dotted name and each name that encloses it: `a.b.c`, `a.b` and `a`."""
    parts = name.split(".")
    return [".".join(parts[:size]) for size in range(len(parts), 0, -1)]


def _family(path: str) -> object:
    """Return a value that is equal for files that can call each other, as JavaScript and TypeScript can."""
    return LANGUAGES[posixpath.splitext(path)[1]].imports


class Graph:
    """The symbols of one tree and the edges between them. `tree` is a checkout's path or a commit's id."""

    def __init__(self, database: Connection, tree: str) -> None:
        self._database, self.tree = database, tree
        query = (
            "SELECT path, blob, hash, doc FROM files JOIN blobs ON id = blob WHERE tree = ? AND line IS NULL"
        )
        self.files = {row["path"]: row for row in database.execute(query, [tree])}
        self._modules = Modules(self.files, self._manifest)
        self.defined_in = cache(self._defined_in)
        self.imported_by_file = cache(self._imported_by_file)
        self._imports = cache(self._read_imports)
        self._files_of = cache(self._modules.files)
        self._lineage = cache(self._read_lineage)
        self._resolve = cache(self._resolution)

    def _manifest(self, path: str) -> str:
        """Return the text of a go.mod or Cargo.toml. It is empty unless the tree is a checkout."""
        if (file := Path(self.tree, path)).is_absolute():
            with suppress(OSError, BadInput), inputs.open_regular(file) as opened:
                return opened.read(100_000).decode(errors="replace")
        return ""

    def _rows(self, table: str, path: str) -> list[Row]:
        if path not in self.files:
            return []
        query = f"SELECT * FROM {table} WHERE blob = ?"
        return self._database.execute(query, [self.files[path]["blob"]]).fetchall()

    def _where(self, table: str, test: str, *values: object) -> Iterator[Row]:
        query = f"SELECT path, t.* FROM {table} t CROSS JOIN files USING (blob) WHERE {test} AND tree = ?"
        return self._database.execute(query, [*values, self.tree])

    def _defined_in(self, path: str) -> dict[str, Symbol]:
        return {row["qualified"]: _symbol(path, row) for row in self._rows("definitions", path)}

    def _read_imports(self, path: str) -> list[Import]:
        return [Import(row["module"], row["name"], row["alias"]) for row in self._rows("imports", path)]

    def file(self, path: str) -> Symbol:
        return Symbol(id=path, name=path, kind="file", path=path, doc=self.files[path]["doc"])

    def named(self, name: str) -> list[Symbol]:
        """Return the symbols with this name, which may be qualified by the classes around them."""
        rows = self._where("definitions", "name = ?", name.rpartition(".")[2])
        found = (_symbol(row["path"], row) for row in rows)
        return [each for each in found if f".{each.name}".endswith(f".{name}")]

    def containing(self, text: str) -> list[Symbol]:
        """Return the symbols whose qualified names contain `text`, in any case."""
        rows = self._where("definitions", "instr(lower(qualified), ?)", text.lower())
        return [_symbol(row["path"], row) for row in rows]

    def count(self) -> int:
        query = "SELECT count(*) FROM files CROSS JOIN definitions USING (blob) WHERE tree = ?"
        return int(self._database.execute(query, [self.tree]).fetchone()[0])

    def _package(self, path: str) -> Sequence[str]:
        """Return the files whose names the file `path` sees without an import."""
        if not path.endswith(".go"):
            return [path]
        beside = self._modules.go_packages.get(posixpath.dirname(path), [])
        return beside if path.endswith(GO_TEST) else [each for each in beside if not each.endswith(GO_TEST)]

    def _module(self, path: str, each: Import) -> list[str]:
        """Return the files of the module that an import names, or none if it names a thing in a module."""
        if each.name in ("", "*"):
            return self._files_of(path, each.module)
        if path.endswith(".rs"):
            return self._files_of(path, f"{each.module}::{each.name}")
        if path.endswith((".py", ".pyi")):
            joint = "" if each.module.endswith(".") else "."
            return self._files_of(path, f"{each.module}{joint}{each.name}")
        return []

    def _source(self, path: str, each: Import) -> list[str]:
        """Return the files that an import takes from, or none if they are outside the tree."""
        return self._module(path, each) or self._files_of(path, each.module)

    def _modules_named(self, path: str, alias: str) -> list[str]:
        named = (each for each in self._imports(path) if each.alias == alias)
        return [file for each in named for file in self._module(path, each)]

    def _imported_by_file(self, path: str) -> list[str]:
        found = {file for each in self._imports(path) for file in self._source(path, each)}
        return sorted(file for file in found if file != path and file in self.files)

    def _top(self, paths: Sequence[str], name: str, hops: int = 0) -> Symbol | None:
        """Return the symbol that a name means at the top level of some files, following their imports."""
        for path in paths:
            if found := self.defined_in(path).get(name):
                return found
        if hops >= _MOST_HOPS:
            return None
        imported = (self._through(path, each, name, hops) for path in paths for each in self._imports(path))
        return next(filter(None, imported), None)

    def _through(self, path: str, each: Import, name: str, hops: int) -> Symbol | None:
        """Return the symbol that one import binds to `name`, if any."""
        if each.name == "*":
            return self._top(self._files_of(path, each.module), name, hops + 2)
        if not each.name or each.alias != name:
            return None
        files = self._files_of(path, each.module)
        found = self._top(files, each.name, hops + 1)
        if not found and each.name == DEFAULT and name != DEFAULT:
            return self._top(files, name, hops + 1)
        return found

    def _member(self, owner: Symbol, name: str, hops: int = 0, *, inherited: bool = False) -> Symbol | None:
        """Return a member of a class or of its bases. With `inherited`, look only in the bases."""
        if not inherited and (
            own := self._top(self._package(owner.path), f"{owner.name}.{name}", _MOST_HOPS)
        ):
            return own
        if hops >= _MOST_HOPS:
            return None
        members = (self._member(base, name, hops + 1) for _, base in self.edges_from(owner, _BASES))
        return next(filter(None, members), None)

    def _is_foreign(self, path: str, dotted: str) -> bool:
        """Return whether a dotted name starts with something imported from outside the tree."""
        own = [each for each in self._imports(path) if f"{dotted}.".startswith(f"{each.alias}.")]
        return bool(own) and not any(self._source(path, each) for each in own)

    def _resolution(self, path: str, source: str, qualifier: str, name: str) -> Symbol | None:
        """Return the symbol that `qualifier.name` means within the definition `source`."""
        if not qualifier:
            return self._of_plain_name(path, source, name)
        if source and qualifier in (*_SELF, "super"):
            return self._of_own_class(path, source, name, inherited=qualifier == "super")
        if qualifier.endswith("()"):
            return None if self._is_foreign(path, qualifier[:-2]) else self._resolve(path, source, "?", name)
        modules = self._modules_named(path, qualifier)
        if not modules and path.endswith(".rs") and qualifier != "?":
            modules = self._files_of(path, qualifier)
        if modules:
            return self._top(modules, name)
        owner = self._owner(path, source, qualifier)
        if owner and owner.kind not in (*_CALLABLES, "constant"):
            return self._member(owner, name)
        is_imported = any(each.alias == qualifier for each in self._imports(path))
        if _BUILT_IN_METHODS.fullmatch(name) or (is_imported and not owner):
            return None
        return self._only_method(path, name)

    def _of_plain_name(self, path: str, source: str, name: str) -> Symbol | None:
        for outer in _outwards(source):
            if (local := self.defined_in(path).get(f"{outer}.{name}")) and local.kind != "method":
                return local
        return self._top(self._package(path), name)

    def _of_own_class(self, path: str, source: str, name: str, *, inherited: bool) -> Symbol | None:
        own = self.defined_in(path)
        for outer in _outwards(source):
            owner = own.get(outer) or self._top(self._package(path), outer)
            if owner and owner.kind not in _CALLABLES:
                return self._member(owner, name, inherited=inherited)
        return None if inherited else own.get(f"{source.partition('.')[0]}.{name}")

    def _owner(self, path: str, source: str, qualifier: str) -> Symbol | None:
        """Return the symbol that a qualifier itself means."""
        before, _, last = qualifier.replace("::", ".").rpartition(".")
        if last in ("?", "") or before in _SELF:
            return None
        outer = before.replace(".", "::") if path.endswith(".rs") else before
        return self._resolution(path, source, outer, last)

    def _only_method(self, path: str, name: str) -> Symbol | None:
        """Return the method of this name, if the file and its imports define exactly one."""
        near = {*self._package(path), *self.imported_by_file(path)}
        symbols = (each for file in near for each in self.defined_in(file).values())
        methods = [each for each in symbols if each.kind == "method" and each.name.endswith(f".{name}")]
        return methods[0] if len(methods) == 1 else None

    def _target(self, path: str, row: Row) -> Symbol | None:
        """Return the symbol that a row of `refs` refers to.

        A base class is looked up from outside the class that extends it, which may have the same name.
        """
        qualifier, name = row["qualifier"], row["name"]
        if row["relation"] == "calls":
            return self._resolve(path, row["source"], qualifier, name)
        if qualifier:
            return self._top(self._modules_named(path, qualifier) or self._files_of(path, qualifier), name)
        return self._resolve(path, "", "", name)

    def edges_from(self, symbol: Symbol, relations: Sequence[str] = ("calls", *_BASES)) -> list[Edge]:
        """Return what a symbol calls, extends or implements. Calling a class calls its constructor too."""
        source = "" if symbol.kind == "file" else symbol.name
        refs = self._rows("refs", symbol.path)
        rows = (row for row in refs if row["source"] == source and row["relation"] in relations)
        found = [(row["relation"], self._target(symbol.path, row)) for row in rows]
        found += [
            (relation, self.defined_in(each.path).get(f"{each.name}.{name}"))
            for relation, each in found
            if relation == "calls" and each and each.kind == "class"
            for name in _CONSTRUCTORS
        ]
        return list(dict.fromkeys((relation, each) for relation, each in found if each and each != symbol))

    def _aliases(self, symbol: Symbol) -> set[str]:
        """Return every name by which the tree may refer to a symbol."""
        name = symbol.name.rpartition(".")[2]
        found = {name, *(row["alias"] for row in self._where("imports", "name = ?", name))}
        if Import("", name, DEFAULT) in self._imports(symbol.path):
            rows = self._where("imports", "name = ?", DEFAULT)
            found |= {
                row["alias"] for row in rows if symbol.path in self._files_of(row["path"], row["module"])
            }
        return found

    def edges_to(self, symbol: Symbol) -> list[Edge]:
        """Return what calls, extends or implements a symbol."""
        outer, _, name = symbol.name.rpartition(".")
        found: list[Edge] = []
        if name in _CONSTRUCTORS and (owner := self.defined_in(symbol.path).get(outer)):
            found += [edge for edge in self.edges_to(owner) if edge[0] == "calls"]
        for alias in self._aliases(symbol):
            for row in islice(self._where("refs", "name = ?", alias), _MOST_REFERENCES):
                if self._target(row["path"], row) == symbol:
                    found.append((row["relation"], self._user(row)))
        return sorted({edge for edge in found if edge[1] != symbol}, key=lambda edge: (edge[1].id, edge[0]))

    def _user(self, row: Row) -> Symbol:
        """Return the definition, or else the file, in which a row of `refs` stands."""
        return self._top([row["path"]], row["source"]) or self.file(row["path"])

    def possible_callers(self, method: Symbol) -> list[Symbol]:
        """Return what calls a method of this name on a value whose type is not known."""
        rows = self._where("refs", "name = ? AND relation = 'calls'", method.name.rpartition(".")[2])
        found = {self._user(row) for row in islice(rows, _MOST_REFERENCES) if self._may_reach(row, method)}
        return sorted(found - {method}, key=lambda each: each.id)

    def _may_reach(self, row: Row, method: Symbol) -> bool:
        """Return whether a call with a method's name could run that method."""
        path, qualifier = row["path"], row["qualifier"]
        if qualifier in ("", "super") or _family(path) != _family(method.path):
            return False
        if path.endswith(".go") and row["name"][0].islower() and method.path not in self._package(path):
            return False
        lineage = self._lineage(method)
        if qualifier in _SELF:  # A base class calls what its subclass overrides.
            return any(each.path == path and row["source"].startswith(f"{each.name}.") for each in lineage)
        if self._is_foreign(path, qualifier.removesuffix("()")) or self._modules_named(path, qualifier):
            return False
        owner = self._owner(path, row["source"], qualifier)
        if owner and owner.kind not in (*_CALLABLES, "constant"):
            return owner.kind == "trait" and owner in lineage
        # Every dict and list has `get` or `append`, so such a call counts only where the class is in sight.
        near = {*self._package(path), *self.imported_by_file(path)}
        return not _BUILT_IN_METHODS.fullmatch(row["name"]) or any(each.path in near for each in lineage)

    def _read_lineage(self, method: Symbol) -> list[Symbol]:
        """Return a method's class, with all that it extends or implements."""
        owner = self._top(self._package(method.path), method.name.rpartition(".")[0])
        found = [owner] if owner else []
        for each in found:
            found += [base for _, base in self.edges_from(each, _BASES) if base not in found]
        return found

    def importers(self, path: str) -> list[str]:
        return sorted(each for each in self.files if path in self.imported_by_file(each))
