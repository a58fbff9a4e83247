"""echo, printf, mv, rm and redirection. They plan changes, which are made once the host lets the call run."""

import posixpath
import re
from collections.abc import Sequence

from afterword.model.errors import BadInput
from afterword.model.records import KINDS
from afterword.mount.contents import STATUSES
from afterword.mount.tree import Change, Failed, File, Result, Run, options
from afterword.vault import frontmatter, notes

_WRITABLE = "goals/STATUS/NAME.md, rules/NAME.md and memories/KIND/NAME.md"


def _unescaped(text: str) -> str:
    return re.sub(r"\\([nt\\])", lambda found: {"n": "\n", "t": "\t"}.get(found[1], "\\"), text)


def echo(run: Run, arguments: Sequence[str], given: str | None) -> Result:
    flags = arguments[0] if arguments and re.fullmatch("-[ne]+", arguments[0]) else ""
    text = " ".join(arguments[bool(flags) :])
    return Result((_unescaped(text) if "e" in flags else text) + "\n" * ("n" not in flags))


def printf(run: Run, arguments: Sequence[str], given: str | None) -> Result:
    form, *values = arguments or [""]
    if re.search("%[^s]", form.replace("%%", "") + " " * form.endswith("%")):
        raise Failed("only %s is known in the mount")
    output, has_places = "", "%s" in form.replace("%%", "")
    while True:
        output += re.sub(
            "%[s%]",
            lambda found: "%" if found[0] == "%%" else values.pop(0) if values else "",
            _unescaped(form),
        )
        if not (values and has_places):
            return Result(output)


def _body(text: str) -> str:
    """A file that was read here comes back with the fields that we put at its head."""
    try:
        return frontmatter.split(text)[1].strip()
    except BadInput:
        return text.strip()


def write(run: Run, path: str, text: str, *, appends: bool) -> None:
    match run.parts(path):
        case ["goals", status, name] if status in STATUSES:
            kind = "goal"
        case ["rules", name]:
            kind, status = "rule", ""
        case ["memories", kind, name] if kind in KINDS[:6]:
            status = ""
        case _:
            raise Failed(f"{path}: Read-only file system. These can be written: {_WRITABLE}")
    if not _body(text):
        raise Failed(f"{path}: there is no text to write")
    old, name = run.find(path), name.removesuffix(".md")
    if not old and notes.slug(name) != name:
        raise Failed(f"{path}: a name is lower-case words joined by dashes, such as {notes.slug(name)}.md")
    earlier = next(
        (each for each in run.changes if (each.kind, each.name, each.status) == (kind, name, status)), None
    )
    before = earlier.text if earlier else _body(run.read(old)) if isinstance(old, File) else ""
    run.changes[:] = [each for each in run.changes if each is not earlier]
    text = f"{before}\n{text}".strip() if appends else _body(text)
    run.changes.append(Change("write", old.id if isinstance(old, File) else "", kind, name, status, text))


def _memory(run: Run, path: str) -> str:
    if not (node := run.find(path)):
        raise Failed(f"{path}: No such file or directory")
    if not isinstance(node, File) or not node.id:
        raise Failed(f"{path}: only a memory's file can be changed")
    return node.id


def rm(run: Run, arguments: Sequence[str], given: str | None) -> Result:
    flags, paths = options(arguments, "frv", {"force": "f"})
    ids = [_memory(run, path) for path in paths if "f" not in dict(flags) or run.find(path)]
    run.changes += [Change("forget", id) for id in ids]
    return Result()


def mv(run: Run, arguments: Sequence[str], given: str | None) -> Result:
    *sources, target = options(arguments, "fv", {})[1] or [""]
    if not sources:
        raise Failed("a source and a target are needed")
    goal, changes = run.parts(target), []
    for source in sources:
        id, name = _memory(run, source), posixpath.basename(source)
        if run.parts(source)[0] != "goals" or goal not in [
            ["goals", status, *own] for status in STATUSES for own in ([], [name])
        ]:
            raise Failed(
                f"only a goal can be moved, under its own name, to goals/{' or goals/'.join(STATUSES)}"
            )
        changes.append(Change("move", id, status=goal[1]))
    run.changes += changes
    return Result()
