"""The mount's `echo`, `printf`, `mv` and `rm` programs, and redirection.

They only plan changes, which are made once the host lets the tool call run.
"""

import re
from collections.abc import Sequence
from math import ceil

from afterword.core import limits
from afterword.core.errors import BadInput
from afterword.core.records import EVERYDAY_KINDS
from afterword.mount.arguments import options
from afterword.mount.contents import STATUSES
from afterword.mount.process import Failed, Outdated, Output, PlannedChange, Run
from afterword.mount.tree import File
from afterword.recall.pack import inert
from afterword.vault import frontmatter, notes

_WRITABLE = "goals/STATUS/NAME.md, rules/NAME.md and memories/KIND/NAME.md"
_SETTABLE = ("title", "owner", "description")
_SHOWN_ONLY = ("id", "kind", "trust", "author", "date", "stale")


def _unescaped(text: str) -> str:
    return re.sub(r"\\([nt\\])", lambda found: {"n": "\n", "t": "\t"}.get(found[1], "\\"), text)


def echo(run: Run, arguments: Sequence[str], stdin: str | None) -> Output:
    flags = ""
    if arguments and re.fullmatch("-[ne]+", arguments[0]):
        flags, arguments = arguments[0], arguments[1:]
    text = " ".join(arguments)
    if "e" in flags:
        text = _unescaped(text)
    return Output(text if "n" in flags else f"{text}\n")


def printf(run: Run, arguments: Sequence[str], stdin: str | None) -> Output:
    """Format values with %s. The format is used again for as long as values are left."""
    form, *values = arguments or [""]
    places = re.findall("%.?", form, re.S)
    if not {"%s", "%%"}.issuperset(places):
        raise Failed("only %s is known in the mount")
    rounds = max(ceil(len(values) / places.count("%s")), 1) if "%s" in places else 1
    if rounds * len(form) > limits.MEMORY_BYTES:
        raise Failed(f"its output would be over {limits.MEMORY_BYTES:,} characters")
    rest = iter(values)
    repeated = _unescaped(form) * rounds
    return Output(re.sub("%.", lambda place: "%" if place[0] == "%%" else next(rest, ""), repeated))


def _split(text: str) -> tuple[dict[str, str], str]:
    """Return a text's frontmatter fields and its body. Broken frontmatter counts as body."""
    try:
        fields, body = frontmatter.split(text)
    except BadInput:
        return {}, text.strip()
    return {name: ", ".join(field.values) for name, field in fields.items()}, body.strip()


def _new_fields(path: str, written: dict[str, str], shown: dict[str, str]) -> dict[str, str]:
    """Return the fields that a write changes, and refuse those that can't be set.

    A file that was read from the mount comes back with the fields that it was shown with, and those are no
    change.
    """
    new = {
        name: value
        for name, value in written.items()
        if name not in _SHOWN_ONLY and value != shown.get(name, "")
    }
    if others := [name for name in new if name not in _SETTABLE]:
        raise Failed(
            f"{path}: the field {others[0][:40]!r} can't be set here; {', '.join(_SETTABLE)} can. "
            "A goal's status is its folder."
        )
    return new


def _destination(run: Run, path: str) -> tuple[str, str, str]:
    """Return the kind, name and status of the memory that a write to `path` makes."""
    match run.parts(path):
        case ["goals", status, name] if status in STATUSES:
            return "goal", name.removesuffix(".md"), status
        case ["rules", name]:
            return "rule", name.removesuffix(".md"), ""
        case ["memories", kind, name] if kind in EVERYDAY_KINDS:
            return kind, name.removesuffix(".md"), ""
    raise Failed(f"{path}: Read-only file system. These can be written: {_WRITABLE}")


def _as_kept(body: str, kept: str) -> str:
    """Return `body`, with each line that was only escaped for display restored to its stored form."""
    unescaped = {inert(line): line for line in kept.split("\n") if inert(line)}
    return "\n".join(unescaped.get(line, line) for line in body.split("\n"))


def write(run: Run, path: str, text: str, *, appends: bool) -> None:
    """Plan the change that redirecting `text` to `path` asks for."""
    destination = kind, name, status = _destination(run, path)
    written, body = _split(text)
    if not body:
        raise Failed(f"{path}: there is no text to write")
    old = run.find_original(path)
    if not old and notes.slug(name) != name:
        raise Failed(f"{path}: a name is lower-case words joined by dashes, such as {notes.slug(name)}.md")
    earlier = next((each for each in run.changes if (each.kind, each.name, each.status) == destination), None)
    place = [*run.parts(path)[:-1], f"{name}.md"]
    if place in run.changed and not earlier:
        raise Outdated(path)
    file = old if isinstance(old, File) else File(str)
    shown, _ = _split(run.read(file))
    kept = file.body() if file.body else ""
    fields = dict(earlier.fields if earlier and appends else ())
    before = earlier.text if earlier else kept
    if appends and before:
        text = f"{before}\n{text}".strip()
    else:
        fields |= _new_fields(path, written, shown | {"status": status} if status else shown)
        text = _as_kept(body, kept)
    run.changes[:] = [each for each in run.changes if each is not earlier]
    run.changes.append(PlannedChange("write", file.id, kind, name, status, text, tuple(fields.items())))
    run.changed.append(place)


def _memory_id(run: Run, path: str) -> str:
    if not (node := run.find(path)):
        raise Failed(f"{path}: No such file or directory")
    if not isinstance(node, File) or not node.id:
        raise Failed(f"{path}: only a memory's file can be changed")
    return node.id


def rm(run: Run, arguments: Sequence[str], stdin: str | None) -> Output:
    flags, paths = options(arguments, "frv", {"force": "f"})
    ids = [_memory_id(run, path) for path in paths if "f" not in dict(flags) or run.find(path)]
    run.changes += [PlannedChange("forget", id) for id in ids]
    run.changed += [run.parts(path) for path in paths if run.find_original(path)]
    return Output()


def mv(run: Run, arguments: Sequence[str], stdin: str | None) -> Output:
    *sources, target = options(arguments, "fv", {})[1] or [""]
    if not sources:
        raise Failed("a source and a target are needed")
    goal = run.parts(target)
    changes, places = [], []
    for source in sources:
        id = _memory_id(run, source)
        parts = run.parts(source)
        top, name = parts[0], parts[-1]
        allowed = [["goals", status, *own] for status in STATUSES for own in ([], [name])]
        if top != "goals" or goal not in allowed:
            folders = " or ".join(f"goals/{status}" for status in STATUSES)
            raise Failed(f"only a goal can be moved, under its own name, to {folders}")
        changes.append(PlannedChange("move", id, status=goal[1]))
        places += [parts, [*goal[:2], name]]
    if any(place in run.changed for place in places):
        raise Outdated(target)
    run.changes += changes
    run.changed += places
    return Output()
