"""ls, cat, head, tail, wc and find."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase

from afterword.mount.tree import Failed, File, Folder, Node, Result, Run, joined, lines_of, number, options

_DELIBERATE = 3
"""More files than this at once is a sweep, and no sign that any of them was wanted."""
FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir", "-delete", "-fprint", "-fprintf", "-fls")
_Test = Callable[[str, Node], bool]


def _texts(run: Run, paths: Sequence[str], given: str | None) -> Iterator[tuple[str, str]]:
    if not paths:
        yield "", given or ""
    for path, node in run.each(paths, given or ""):
        if isinstance(node, Folder):
            run.complain(f"{path}: Is a directory")
            continue
        yield path, run.read(node)
        run.opened += [node.id] * bool(node.id and len(paths) <= _DELIBERATE and run.program != "wc")


def _result(run: Run, complaints: int, output: str) -> Result:
    return Result(output, int(len(run.errors) > complaints))


def cat(run: Run, arguments: Sequence[str], given: str | None) -> Result:
    (flags, paths), complaints = options(arguments, "n", {"number": "n"}), len(run.errors)
    text = "".join(text for _, text in _texts(run, paths, given))
    numbered = [f"{place:6}\t{line}" for place, line in enumerate(lines_of(text), 1)] if flags else []
    return _result(run, complaints, joined(numbered) or text)


def head_or_tail(run: Run, arguments: Sequence[str], given: str | None) -> Result:
    spelled = [
        f"-n{each[1:]}" if not place and re.fullmatch(r"-\d+", each) else each
        for place, each in enumerate(arguments)
    ]
    flags, paths = options(spelled, "n:c:qv", {"lines=": "n", "bytes=": "c", "quiet": "q", "verbose": "v"})
    unit, amount = next((pair for pair in flags[::-1] if pair[0] in "nc"), ("n", "10"))
    count, complaints, parts = number(amount.lstrip("+-")), len(run.errors), []
    if run.program == "head":
        span = slice(-count or None) if amount.startswith("-") else slice(count)
    else:
        span = (
            slice(max(count - 1, 0), None) if amount.startswith("+") else slice(-count, None if count else 0)
        )
    named = next((flag == "v" for flag, _ in flags[::-1] if flag in "qv"), len(paths) > 1)
    for path, text in _texts(run, paths, given):
        kept = (
            "".join(re.findall(r"[^\n]*\n|[^\n]+", text)[span])
            if unit == "n"
            else text.encode()[span].decode(errors="replace")
        )
        parts.append(f"==> {path or 'standard input'} <==\n" * named + kept)
    return _result(run, complaints, ("\n" * named).join(parts))


def wc(run: Run, arguments: Sequence[str], given: str | None) -> Result:
    flags, paths = options(arguments, "lwmc", {"lines": "l", "words": "w", "chars": "m", "bytes": "c"})
    units, complaints = [unit for unit in "lwmc" if unit in (dict(flags) or "lwc")], len(run.errors)
    rows = [
        (path, {"l": text.count("\n"), "w": len(text.split()), "m": len(text), "c": len(text.encode())})
        for path, text in _texts(run, paths, given)
    ]
    total = {unit: sum(counts[unit] for _, counts in rows) for unit in "lwmc"}
    width = 1 if len(units) == 1 and len(paths) < 2 else len(str(total["c"])) if paths else 7
    rows += [("total", total)] * (len(paths) > 1)
    return _result(
        run,
        complaints,
        joined(
            [
                " ".join([*(f"{counts[unit]:{width}}" for unit in units), path]).rstrip()
                for path, counts in rows
            ]
        ),
    )


def ls(run: Run, arguments: Sequence[str], given: str | None) -> Result:
    """The mount has no times, so -t keeps the order of names. `index.md` lists the newest."""
    found, paths = options(arguments, "1aAlhRdFptrS", {"all": "a", "recursive": "R", "color=": ""})
    flags, complaints = dict(found), len(run.errors)

    def size(node: Node) -> int:
        return len(run.read(node).encode()) if isinstance(node, File) else 0

    def listed(entries: Sequence[tuple[str, Node]]) -> str:
        lines = []
        for name, node in sorted(
            entries, key=lambda pair: (-size(pair[1]) if "S" in flags else 0, pair[0]), reverse="r" in flags
        ):
            mode = (
                f"{'-r--r--r--' if isinstance(node, File) else 'dr-xr-xr-x'} {size(node):>8} "
                if "l" in flags
                else ""
            )
            lines.append(mode + name + "/" * (isinstance(node, Folder) and bool(flags.keys() & {"F", "p"})))
        return joined(lines)

    named = sorted(run.each(paths or ["."]), key=lambda pair: pair[0])
    plain = [(path, node) for path, node in named if isinstance(node, File) or "d" in flags]
    parts = [listed(plain)] * bool(plain)
    for path, top in (pair for pair in named if pair not in plain):
        for folder, node, depth in run.walk(path, top, lambda *_: "R" in flags):
            if isinstance(node, Folder) and (node.is_walked or not depth):
                parts.append(
                    f"{folder}:\n" * (len(paths) > 1 or "R" in flags) + listed([*node.entries.items()])
                )
    return _result(run, complaints, "\n".join(parts))


def _test(word: str, value: str) -> _Test:
    if word == "-type":
        return lambda path, node: ("f" if isinstance(node, File) else "d") in value.split(",")
    fold = str.lower if word.startswith("-i") else str
    whole = word.endswith("path")
    return lambda path, node: fnmatchcase(
        fold(path if whole else posixpath.basename(path.rstrip("/"))), fold(value)
    )


def _either(words: list[str], depths: dict[str, int]) -> _Test:
    """Takes words up to a closing bracket."""
    alternatives: list[list[tuple[_Test, bool]]] = [[]]
    wanted = True
    while words and (word := words.pop(0)) != ")":
        if word in ("!", "-not"):
            wanted = not wanted
        elif word in ("-o", "-or"):
            alternatives.append([])
        elif word in depths and words:
            depths[word] = number(words.pop(0))
        elif word == "(" or (word in ("-name", "-iname", "-path", "-ipath", "-type") and words):
            alternatives[-1].append(
                (_either(words, depths) if word == "(" else _test(word, words.pop(0)), wanted)
            )
            wanted = True
        elif word not in ("-a", "-and", "-print"):
            raise Failed(
                f"{word} is not known. In the mount it takes: -name -iname -path -type -maxdepth -mindepth "
                "! -o"
            )
    return lambda path, node: any(
        all(test(path, node) == wanted for test, wanted in tests) for tests in alternatives
    )


def find(run: Run, arguments: Sequence[str], given: str | None) -> Result:
    start = next((place for place, each in enumerate(arguments) if each[:1] in "-!("), len(arguments))
    depths, complaints = {"-maxdepth": 1000, "-mindepth": 0}, len(run.errors)
    test = _either(list(arguments[start:]), depths)
    walks = (
        run.walk(*pair, lambda _, depth: depth < depths["-maxdepth"])
        for pair in run.each(arguments[:start] or ["."])
    )
    found = [
        path
        for walk in walks
        for path, node, depth in walk
        if depth >= depths["-mindepth"] and test(path, node)
    ]
    return _result(run, complaints, joined(found))
