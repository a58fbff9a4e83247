"""The mount's `find` program."""

import posixpath
from collections.abc import Callable, Sequence
from itertools import takewhile

from afterword.mount import globs
from afterword.mount.arguments import number
from afterword.mount.process import Failed, Output, Run
from afterword.mount.tree import File, Node, joined

ACTIONS = ("-exec", "-execdir", "-ok", "-okdir", "-delete", "-fprint", "-fprintf", "-fls")
"""The actions that run programs or change files. The mount runs no line that has one."""
_TESTS = ("-name", "-iname", "-path", "-ipath", "-type")
_Test = Callable[[str, Node], bool]


def starts(arguments: Sequence[str]) -> list[str]:
    """Return the starting paths, which come before the expression."""
    return list(takewhile(lambda word: not word.startswith(("-", "!", "(")), arguments))


def _test(word: str, value: str) -> _Test:
    if word == "-type":
        return lambda path, node: ("f" if isinstance(node, File) else "d") in value.split(",")
    fold = str.lower if word.startswith("-i") else str
    if word.endswith("path"):
        return lambda path, node: globs.fits(fold(path), fold(value))
    return lambda path, node: globs.fits(fold(posixpath.basename(path.rstrip("/"))), fold(value))


def _expression(words: list[str], depths: dict[str, int]) -> _Test:
    """Consume words up to a closing bracket, and return the test that they spell.

    The values of -maxdepth and -mindepth are put in `depths`.
    """
    alternatives: list[list[tuple[_Test, bool]]] = [[]]
    wanted = True
    while words and (word := words.pop(0)) != ")":
        if word in ("!", "-not"):
            wanted = not wanted
        elif word in ("-o", "-or"):
            alternatives.append([])
        elif word in depths and words:
            depths[word] = number(words.pop(0))
        elif word == "(" or (word in _TESTS and words):
            test = _expression(words, depths) if word == "(" else _test(word, words.pop(0))
            alternatives[-1].append((test, wanted))
            wanted = True
        elif word not in ("-a", "-and", "-print"):
            raise Failed(f"{word} is not known. In the mount it takes: {' '.join([*_TESTS, *depths])} ! -o")
    return lambda path, node: any(
        all(test(path, node) == wanted for test, wanted in tests) for tests in alternatives
    )


def find(run: Run, arguments: Sequence[str], stdin: str | None) -> Output:
    paths = starts(arguments)
    depths = {"-maxdepth": 1000, "-mindepth": 0}
    test = _expression(list(arguments[len(paths) :]), depths)
    found = (
        path
        for start, top in run.find_each(paths or ["."])
        for path, node, depth in run.walk(start, top, lambda _, depth: depth < depths["-maxdepth"])
        if depth >= depths["-mindepth"] and test(path, node)
    )
    return run.result(joined(found))
