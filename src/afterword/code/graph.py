"""One tree as a graph. An edge is worked out when it is asked for, so an edit costs only its own file.

Names are followed through scopes, imports and base classes. There are no types: `x.save()` is an edge only if
the file and those that it imports have just one method of that name.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from sqlite3 import Connection, Row

from afterword.code.imports import DEFAULT, Import, Modules
from afterword.model.code import Symbol
from afterword.model.errors import BadInput
from afterword.vault import reading

_SELF = ("self", "this", "cls", "Self")
_CONSTRUCTORS = ("__init__", "constructor")
_HOPS = 5
_REFERENCES = 5000
_OF_BUILT_INS = re.compile(
    "get|set|add|pop|push|append|extend|update|items|keys|values|join|split|format|read|write|close|clear"
    "|copy|map|filter|find|index|insert|remove|replace|sort|strip|clone|len|iter|next"
)
Edge = tuple[str, Symbol]


def _symbol(path: str, row: Row) -> Symbol:
    shared = {name: row[name] for name in ("kind", "line", "end", "digest", "signature", "doc")}
    return Symbol(id=f"{path}::{row['qualified']}", name=row["qualified"], path=path, **shared)


class Graph:
    def __init__(self, database: Connection, tree: str) -> None:
        self._database, self.tree = database, tree
        query = (
            "SELECT path, blob, hash, doc FROM files JOIN blobs ON id = blob WHERE tree = ? AND line IS NULL"
        )
        self.files = {row["path"]: row for row in database.execute(query, [tree])}
        self._modules = Modules(self.files, self._manifest)
        self.defined_in, self._imports, self.imported_by_file = (
            cache(self._defined_in),
            cache(self._read_imports),
            cache(self._imported),
        )
        self._files_of, self._resolve = cache(self._modules.files), cache(self._resolution)

    def _manifest(self, path: str) -> str:
        """Only a checkout's can be read."""
        if (file := Path(self.tree, path)).is_absolute():
            with suppress(OSError, BadInput), reading.open_regular(file) as opened:
                return opened.read(100_000).decode(errors="replace")
        return ""

    def _rows(self, table: str, path: str) -> list[Row]:
        if path not in self.files:
            return []
        return self._database.execute(
            f"SELECT * FROM {table} WHERE blob = ?", [self.files[path]["blob"]]
        ).fetchall()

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
        """By its last part, or with any of the classes before it."""
        found = (
            _symbol(row["path"], row)
            for row in self._where("definitions", "name = ?", name.rpartition(".")[2])
        )
        return [each for each in found if f".{each.name}".endswith(f".{name}")]

    def containing(self, text: str) -> list[Symbol]:
        return [
            _symbol(row["path"], row)
            for row in self._where("definitions", "instr(lower(qualified), ?)", text.lower())
        ]

    def count(self) -> int:
        query = "SELECT count(*) FROM files CROSS JOIN definitions USING (blob) WHERE tree = ?"
        return int(self._database.execute(query, [self.tree]).fetchone()[0])

    def _package(self, path: str) -> Sequence[str]:
        """The files whose names it sees with no import."""
        return self._modules.go_packages.get(posixpath.dirname(path), ()) if path.endswith(".go") else [path]

    def _module(self, path: str, each: Import) -> list[str]:
        """The files that an import gives a name to, if it is a module and not a thing in one."""
        if each.name in ("", "*"):
            return self._files_of(path, each.module)
        if path.endswith(".rs"):
            return self._files_of(path, f"{each.module}::{each.name}")
        joint = "" if each.module.endswith(".") else "."
        return (
            self._files_of(path, f"{each.module}{joint}{each.name}") if path.endswith((".py", ".pyi")) else []
        )

    def _imported(self, path: str) -> list[str]:
        found = (
            self._module(path, each) or self._files_of(path, each.module) for each in self._imports(path)
        )
        return sorted({file for files in found for file in files if file != path and file in self.files})

    def _top(self, paths: Sequence[str], name: str, hops: int = 0) -> Symbol | None:
        """What a name means at the top of some files, following what they import."""
        for path in paths:
            if found := self.defined_in(path).get(name):
                return found
        for path in paths if hops < _HOPS else ():
            for each in self._imports(path):
                if each.name == "*":
                    found = self._top(self._files_of(path, each.module), name, hops + 2)
                elif each.name and each.alias == name:
                    files = self._files_of(path, each.module)
                    found = self._top(files, each.name, hops + 1)
                    if not found and each.name == DEFAULT != name:
                        found = self._top(files, name, hops + 1)
                if found:
                    return found
        return None

    def _member(self, owner: Symbol, name: str, hops: int = 0, *, inherited: bool = False) -> Symbol | None:
        if not inherited and (own := self._top(self._package(owner.path), f"{owner.name}.{name}", _HOPS)):
            return own
        bases = (each for _, each in self.edges_from(owner, ("extends", "implements")) if hops < _HOPS)
        return next(filter(None, (self._member(base, name, hops + 1) for base in bases)), None)

    def _is_foreign(self, path: str, dotted: str) -> bool:
        """Whether it starts with something that is imported from outside the tree."""
        own = [each for each in self._imports(path) if f"{dotted}.".startswith(f"{each.alias}.")]
        return bool(own) and not any(
            self._module(path, each) or self._files_of(path, each.module) for each in own
        )

    def _resolution(self, path: str, source: str, qualifier: str, name: str) -> Symbol | None:
        own, scopes = self.defined_in(path), source.split(".")
        outers = [".".join(scopes[:size]) for size in range(len(scopes), 0, -1)]
        if not qualifier:
            local = (own.get(f"{outer}.{name}") for outer in outers)
            return next((each for each in local if each and each.kind != "method"), None) or self._top(
                self._package(path), name
            )
        if qualifier in (*_SELF, "super") and source:
            owners = (own.get(outer) or self._top(self._package(path), outer) for outer in outers)
            owner = next((each for each in owners if each and each.kind not in ("function", "method")), None)
            found = own.get(f"{scopes[0]}.{name}") if qualifier != "super" and not owner else None
            return found or (owner and self._member(owner, name, inherited=qualifier == "super"))
        if qualifier.endswith("()"):
            return None if self._is_foreign(path, qualifier[:-2]) else self._resolve(path, source, "?", name)
        aliases = [each for each in self._imports(path) if each.alias == qualifier]
        modules = [file for each in aliases for file in self._module(path, each)]
        if modules := modules or (
            self._files_of(path, qualifier) if path.endswith(".rs") and qualifier != "?" else []
        ):
            return self._top(modules, name)
        before, _, last = qualifier.replace("::", ".").rpartition(".")
        owner = (
            self._resolution(
                path, source, before.replace(".", "::") if path.endswith(".rs") else before, last
            )
            if last not in ("?", "") and before not in _SELF
            else None
        )
        if owner and owner.kind not in ("function", "method", "constant"):
            return self._member(owner, name)
        if _OF_BUILT_INS.fullmatch(name) or (aliases and not owner):
            return None
        near = {*self._package(path), *self.imported_by_file(path)}
        methods = [
            each
            for file in near
            for each in self.defined_in(file).values()
            if each.kind == "method" and each.name.endswith(f".{name}")
        ]
        return methods[0] if len(methods) == 1 else None

    def _target(self, path: str, row: Row) -> Symbol | None:
        """A base class is looked up from outside the class, which may have its name."""
        source = row["source"] if row["relation"] == "calls" else ""
        if row["relation"] != "calls" and row["qualifier"]:
            modules = [
                file
                for each in self._imports(path)
                if each.alias == row["qualifier"]
                for file in self._module(path, each)
            ]
            return self._top(modules or self._files_of(path, row["qualifier"]), row["name"])
        return self._resolve(path, source, row["qualifier"], row["name"])

    def edges_from(
        self, symbol: Symbol, relations: Sequence[str] = ("calls", "extends", "implements")
    ) -> list[Edge]:
        source = "" if symbol.kind == "file" else symbol.name
        rows = (
            row
            for row in self._rows("refs", symbol.path)
            if row["source"] == source and row["relation"] in relations
        )
        found = [(row["relation"], self._target(symbol.path, row)) for row in rows]
        found += [
            (relation, self.defined_in(each.path).get(f"{each.name}.{name}"))
            for relation, each in found
            if relation == "calls" and each and each.kind == "class"
            for name in _CONSTRUCTORS
        ]
        return list(dict.fromkeys((relation, each) for relation, each in found if each and each != symbol))

    def edges_to(self, symbol: Symbol) -> list[Edge]:
        (outer, _, name), found = symbol.name.rpartition("."), list[Edge]()
        if name in _CONSTRUCTORS and (owner := self.defined_in(symbol.path).get(outer)):
            found += [edge for edge in self.edges_to(owner) if edge[0] == "calls"]
        aliases = {name, *(row["alias"] for row in self._where("imports", "name = ?", name))}
        if Import("", name, DEFAULT) in self._imports(symbol.path):
            rows = self._where("imports", "name = ?", DEFAULT)
            aliases |= {
                row["alias"] for row in rows if symbol.path in self._files_of(row["path"], row["module"])
            }
        for alias in aliases:
            for row in islice(self._where("refs", "name = ?", alias), _REFERENCES):
                if self._target(path := row["path"], row) == symbol:
                    found.append(
                        (
                            row["relation"],
                            self.defined_in(path).get(row["source"])
                            or self._top([path], row["source"])
                            or self.file(path),
                        )
                    )
        return sorted({edge for edge in found if edge[1] != symbol}, key=lambda edge: (edge[1].id, edge[0]))

    def importers(self, path: str) -> list[str]:
        return sorted(each for each in self.files if path in self.imported_by_file(each))
