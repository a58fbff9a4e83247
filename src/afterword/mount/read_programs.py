"""The mount's `ls`, `cat`, `head`, `tail` and `wc` programs."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from afterword.mount.arguments import last_of, number, options
from afterword.mount.process import Output, Run
from afterword.mount.tree import File, Folder, Node, joined, lines_of

_DELIBERATE = 3
"""The most files that one command can read and still count as having opened each on purpose."""
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def _texts(run: Run, paths: Sequence[str], stdin: str | None) -> Iterator[tuple[str, str]]:
    if not paths:
        yield "", stdin or ""
    for path, node in run.find_each(paths, stdin or ""):
        if isinstance(node, Folder):
            run.complain(f"{path}: Is a directory")
            continue
        yield path, run.read(node)
        if node.id and len(paths) <= _DELIBERATE and run.program != "wc":
            run.opened.append(node.id)


def cat(run: Run, arguments: Sequence[str], stdin: str | None) -> Output:
    is_numbered, paths = options(arguments, "n", {"number": "n"})
    text = "".join(text for _, text in _texts(run, paths, stdin))
    if is_numbered:
        run.time_left()
        text = joined(f"{place:6}\t{line}" for place, line in enumerate(lines_of(text), 1))
    return run.result(text)


def _span(program: str, amount: str) -> slice:
    """Return the slice of lines or bytes that head or tail keeps for an amount such as `5` or `+5`."""
    count = number(amount.lstrip("+-"))
    if program == "head":
        return slice(-count or None) if amount.startswith("-") else slice(count)
    if amount.startswith("+"):
        return slice(max(count - 1, 0), None)
    return slice(-count, None) if count else slice(0)


def head_or_tail(run: Run, arguments: Sequence[str], stdin: str | None) -> Output:
    if arguments and re.fullmatch(r"-\d+", arguments[0]):
        arguments = [f"-n{arguments[0][1:]}", *arguments[1:]]
    flags, paths = options(arguments, "n:c:qv", {"lines=": "n", "bytes=": "c", "quiet": "q", "verbose": "v"})
    unit = last_of(flags, ("n", "c"))
    span = _span(run.program, dict(flags).get(unit, "10"))

    def kept(text: str) -> str:
        if unit == "c":
            return text.encode()[span].decode(errors="replace")
        return "".join(_LINE.findall(text)[span])

    texts, naming = _texts(run, paths, stdin), last_of(flags, ("q", "v"))
    if naming == "v" or (not naming and len(paths) > 1):
        parts = (f"==> {path or 'standard input'} <==\n{kept(text)}" for path, text in texts)
        return run.result("\n".join(parts))
    return run.result("".join(kept(text) for _, text in texts))


def wc(run: Run, arguments: Sequence[str], stdin: str | None) -> Output:
    flags, paths = options(arguments, "lwmc", {"lines": "l", "words": "w", "chars": "m", "bytes": "c"})
    units = [unit for unit in "lwmc" if unit in (dict(flags) or "lwc")]
    rows = [
        (path, {"l": text.count("\n"), "w": len(text.split()), "m": len(text), "c": len(text.encode())})
        for path, text in _texts(run, paths, stdin)
    ]
    total = {unit: sum(counts[unit] for _, counts in rows) for unit in "lwmc"}
    width = len(str(total["c"])) if paths else 7
    if len(paths) > 1:
        rows.append(("total", total))
    elif len(units) == 1:
        width = 1
    lines = (" ".join([*(f"{counts[unit]:{width}}" for unit in units), path]) for path, counts in rows)
    return run.result(joined(line.rstrip() for line in lines))


def _listing(run: Run, entries: Iterable[tuple[str, Node]], flags: Collection[str]) -> str:
    def size(node: Node) -> int:
        return len(run.read(node).encode()) if isinstance(node, File) else 0

    def order(entry: tuple[str, Node]) -> tuple[float, str]:
        name, node = entry
        if "t" in flags and "S" not in flags:
            return -node.time if isinstance(node, File) else 0, name
        return -size(node) if "S" in flags else 0, name

    def line(name: str, node: Node) -> str:
        if isinstance(node, Folder) and ("F" in flags or "p" in flags):
            name += "/"
        mode = "-r--r--r--" if isinstance(node, File) else "dr-xr-xr-x"
        return f"{mode} {size(node):>8} {name}" if "l" in flags else name

    return joined(line(*entry) for entry in sorted(entries, key=order, reverse="r" in flags))


def ls(run: Run, arguments: Sequence[str], stdin: str | None) -> Output:
    """List files and folders. With -t, what has no time of its own, such as a folder, comes last."""
    found, paths = options(arguments, "1aAlhRdFptrS", {"all": "a", "recursive": "R", "color=": ""})
    flags = dict(found)
    named = sorted(run.find_each(paths or ["."]), key=lambda entry: entry[0])
    plain = [(path, node) for path, node in named if isinstance(node, File) or "d" in flags]
    parts = [_listing(run, plain, flags)] if plain else []
    for path, top in () if "d" in flags else named:
        for folder, node, depth in run.walk(path, top, lambda *_: "R" in flags):
            if isinstance(node, Folder) and (node.is_walked or not depth):
                heading = f"{folder}:\n" if len(paths) > 1 or "R" in flags else ""
                parts.append(heading + _listing(run, node.entries.items(), flags))
    return run.result("\n".join(parts))
