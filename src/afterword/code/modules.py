"""Which of a tree's files an imported module means, in each language."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache, cached_property

_SCRIPTS = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts")
_CRATE_NAME = re.compile(r"""(?ms)^\[(?:package|lib)\](?:(?!^\[).)*?^name\s*=\s*["']([\w-]+)""")

GO_TEST = "_test.go"
"""The ending of a Go file that only the tests of its own package see."""


class Modules:
    """Finds the files of a module among those of one tree."""

    def __init__(self, paths: Collection[str], read: Callable[[str], str]) -> None:
        """`read` returns the text of a go.mod or a Cargo.toml, or an empty string if there is none."""
        self._paths, self._read = paths, cache(read)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self._paths:
            found[posixpath.basename(path)].append(path)
        return found

    @cached_property
    def go_packages(self) -> dict[str, list[str]]:
        """The Go files in each folder."""
        found = defaultdict(list)
        for path in (path for path in self._paths if path.endswith(".go")):
            found[posixpath.dirname(path)].append(path)
        return dict(found)

    @cached_property
    def _go_folders(self) -> dict[str, str]:
        """The folder of each Go package, by its import path."""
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
        """The source folder of each Rust library, by the crate's name."""
        found = {}
        for folder in map(posixpath.dirname, self._by_name.get("lib.rs", ())):
            text = self._read(posixpath.join(posixpath.dirname(folder), "Cargo.toml"))
            for name in _CRATE_NAME.findall(text):
                found[name.replace("-", "_")] = folder
        return found

    def _of_go(self, module: str) -> list[str]:
        """Return the files of a Go package.

        With no go.mod, the end of the import path is matched against the folders. A path with no dot in its
        first part is the standard library's, and matches none.
        """
        if self._go_folders:
            return self.go_packages[self._go_folders[module]] if module in self._go_folders else []
        parts = module.split("/")
        tails = ("/".join(parts[start:]) for start in range(1, len(parts)) if "." in parts[0])
        return next((self.go_packages[tail] for tail in tails if tail in self.go_packages), [])

    def _first(self, *paths: str) -> list[str]:
        """Return a list of the first of these paths that is in the tree, or an empty list."""
        return [path for path in map(posixpath.normpath, paths) if path in self._paths][:1]

    def _nearest(self, importer: str, *endings: str) -> list[str]:
        """Return a list of the file nearest to `importer` that has one of these endings, if any.

        The folder before the ending must not be a Python package, or `json` would find any json.py.
        """
        found = []
        for ending in endings:
            for path in self._by_name.get(posixpath.basename(ending), ()):
                is_in_package = path != ending and f"{path.removesuffix(ending)}__init__.py" in self._paths
                if f"/{path}".endswith(f"/{ending}") and not is_in_package:
                    found.append(path)
        return sorted(found, key=lambda path: (-len(posixpath.commonpath([path, importer])), len(path)))[:1]

    def files(self, importer: str, module: str) -> list[str]:
        """Return the files that `module` means in the file `importer`, or none if it is outside the tree."""
        match posixpath.splitext(importer)[1]:
            case ".py" | ".pyi":
                return self._of_python(importer, module)
            case ".go":
                return [each for each in self._of_go(module) if not each.endswith(GO_TEST)]
            case ".rs":
                return self._of_rust(importer, module)
        return self._of_script(importer, module)

    def _of_python(self, importer: str, module: str) -> list[str]:
        rest = module.lstrip(".").replace(".", "/")
        names = f"{rest}/__init__.py".lstrip("/"), f"{rest}.py"
        if not (dots := len(module) - len(rest)):
            return self._nearest(importer, *names)
        folder = posixpath.join(posixpath.dirname(importer), *[".."] * (dots - 1))
        return self._first(*(posixpath.join(folder, name) for name in names))

    def _of_script(self, importer: str, module: str) -> list[str]:
        if not module:
            return [importer]
        bare = re.sub(r"\.[cm]?jsx?$", "", module)
        names = (module, *(bare + each for each in _SCRIPTS), *(f"{bare}/index{each}" for each in _SCRIPTS))
        if module.startswith("."):
            return self._first(*(posixpath.join(posixpath.dirname(importer), name) for name in names))
        if module.startswith(("@/", "~/")):
            return self._nearest(importer, *(name[2:] for name in names))
        return []

    def _of_rust(self, importer: str, module: str) -> list[str]:
        own = re.sub(r"(?:^|/)(?:mod|lib|main)\.rs$|\.rs$", "", importer)
        crate = re.sub(r"(^|.*/)src(?:/.*)?$", r"\1src", posixpath.dirname(importer))
        first, *rest = [".." if each == "super" else each for each in module.split("::")]
        if first in ("crate", "self"):
            starts = [crate if first == "crate" else own]
        else:
            starts = [posixpath.join(own, first), posixpath.join(crate, first)]
        if first in self._crates:
            starts.append(self._crates[first])
        bases = [posixpath.normpath(posixpath.join(start, *rest, ".")) for start in starts]
        names = ".rs", "/mod.rs", "/lib.rs", "/main.rs"
        return self._first(*(base + name for base in bases for name in names))
