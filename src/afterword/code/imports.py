"""Each language's imports: what a statement names, and which files that means."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache, cached_property
from typing import NamedTuple

_SCRIPTS = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts")
DEFAULT = "default"
_DEFAULT_EXPORT = re.compile(
    r"export\s+default\s+(?:async\s+|abstract\s+)?(?:function\b[\s*]*|class\s+|(?:[\w.]+\()*)([\w$]*)"
    r"(?![\w$]|[^()]*\)\()"  # in `connect(state)(Row)`, state is not what is exported
)


class Import(NamedTuple):
    module: str
    name: str
    """Empty for the module itself, and * for all that it has."""
    alias: str
    """What it is called here."""


def _aliased(items: str, word: str = " as ") -> Iterator[tuple[str, str]]:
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
    """A default export is an import from the file itself, under the name `default`."""
    if exported := _DEFAULT_EXPORT.match(text):
        yield Import("", exported[1] or DEFAULT, DEFAULT)
        return
    if re.match(r"export\s+default\b", text):
        return
    text = re.sub(r"(?m)\s//.*$", "", text)
    if not (module := re.search(r"""["']([^"']+)["']""", text)):
        return
    clause = re.sub(
        r"^(?:import|export)\s+(?:type\s)?|\bfrom\s*$|=\s*require\s*\(\s*$", "", text[: module.start()]
    )
    is_required, (whole, _, named) = "require" in text[: module.start()], clause.partition("{")
    yield from (
        Import(module[1], *pair) for pair in _aliased(named.partition("}")[0], ":" if is_required else " as ")
    )
    for name, alias in _aliased(whole):
        is_module = is_required or (name == "*" != alias)
        yield Import(module[1], "" if is_module else name if name == "*" else DEFAULT, alias)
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
    for path, mark in re.findall(r"([^{},;]*)([{},;])", re.sub(r"//.*", "", text).partition("use")[2]):
        if mark == "{":
            prefixes.append(prefixes[-1] + path.strip())
            continue
        for name, alias in _aliased(path):
            module, _, last = (prefixes[-1] + name).removesuffix("::self").rpartition("::")
            yield Import(module or "self", last, last if alias == name else alias)
        if mark == "}" and len(prefixes) > 1:
            prefixes.pop()


class Modules:
    """Finds the files of a module among those of one tree."""

    def __init__(self, paths: Collection[str], read: Callable[[str], str]) -> None:
        """`read` gives the text of a go.mod or a Cargo.toml, or nothing."""
        self._paths, self._read = paths, cache(read)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self._paths:
            found[posixpath.basename(path)].append(path)
        return found

    @cached_property
    def go_packages(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in (path for path in self._paths if path.endswith(".go")):
            found[posixpath.dirname(path)].append(path)
        return dict(found)

    @cached_property
    def _go_folders(self) -> dict[str, str]:
        """By the path that each is imported with."""
        found = {}
        for folder in self.go_packages:
            parts = folder.split("/") if folder else []
            for size in range(len(parts), -1, -1):
                text = self._read("/".join([*parts[:size], "go.mod"]))
                if module := re.search(r'(?m)^module\s+"?([^\s"]+)', text):
                    found["/".join([module[1], *parts[size:]])] = folder
                    break
        return found

    @cached_property
    def _crates(self) -> dict[str, str]:
        """Each library's source folder, by its name."""
        found = {}
        for folder in map(posixpath.dirname, self._by_name.get("lib.rs", ())):
            text = self._read(posixpath.join(posixpath.dirname(folder), "Cargo.toml"))
            for name in re.findall(
                r"""(?ms)^\[(?:package|lib)\](?:(?!^\[).)*?^name\s*=\s*["']([\w-]+)""", text
            ):
                found[name.replace("-", "_")] = folder
        return found

    def _of_go(self, module: str) -> list[str]:
        """With no go.mod, a path's end has to do. The standard library's have no dot at their start."""
        if self._go_folders:
            return self.go_packages[self._go_folders[module]] if module in self._go_folders else []
        parts = module.split("/")
        tails = ("/".join(parts[start:]) for start in range(1, len(parts)) if "." in parts[0])
        return next((self.go_packages[tail] for tail in tails if tail in self.go_packages), [])

    def _first(self, *paths: str) -> list[str]:
        return [path for path in map(posixpath.normpath, paths) if path in self._paths][:1]

    def _ending(self, importer: str, *endings: str) -> list[str]:
        """The nearest to the importer. Its root is no Python package, or `json` would find any json.py."""
        found = []
        for ending in endings:
            for path in self._by_name.get(posixpath.basename(ending), ()):
                if f"/{path}".endswith(f"/{ending}") and (
                    path == ending or f"{path[: -len(ending)]}__init__.py" not in self._paths
                ):
                    found.append(path)
        return sorted(found, key=lambda path: (-len(posixpath.commonpath([path, importer])), len(path)))[:1]

    def files(self, importer: str, module: str) -> list[str]:
        folder, suffix = posixpath.dirname(importer), posixpath.splitext(importer)[1]
        if suffix in (".py", ".pyi"):
            dots, rest = len(module) - len(module.lstrip(".")), module.lstrip(".").replace(".", "/")
            names = (f"{rest}/__init__.py".lstrip("/"), f"{rest}.py")
            return (
                self._first(*(posixpath.join(folder, *[".."] * (dots - 1), name) for name in names))
                if dots
                else self._ending(importer, *names)
            )
        if suffix == ".go":
            return self._of_go(module)
        if suffix == ".rs":
            return self._of_rust(importer, module)
        if not module:
            return [importer]
        bare = re.sub(r"\.[cm]?jsx?$", "", module)
        files = (module, *(bare + each for each in _SCRIPTS), *(f"{bare}/index{each}" for each in _SCRIPTS))
        if module.startswith("."):
            return self._first(*(posixpath.join(folder, name) for name in files))
        return self._ending(importer, *(name[2:] for name in files)) if module[:2] in ("@/", "~/") else []

    def _of_rust(self, importer: str, module: str) -> list[str]:
        own = re.sub(r"(?:^|/)(?:mod|lib|main)\.rs$|\.rs$", "", importer)
        crate = re.sub(r"(^|.*/)src(?:/.*)?$", r"\1src", posixpath.dirname(importer))
        first, *rest = [".." if each == "super" else each for each in module.split("::")]
        starts = (
            [crate]
            if first == "crate"
            else [own]
            if first == "self"
            else [posixpath.join(own, first), posixpath.join(crate, first)]
        )
        starts += [self._crates[first]] if first in self._crates else []
        bases = [posixpath.normpath(posixpath.join(start, *rest, ".")) for start in starts]
        return self._first(
            *(base + name for base in bases for name in (".rs", "/mod.rs", "/lib.rs", "/main.rs"))
        )
