"""echo, printf, mv, rm and redirection. They plan changes, which are made once the host lets the call run."""

import posixpath
import re
from collections.abc import Sequence

from afterword.model.errors import BadInput
from afterword.model.records import KINDS
from afterword.mount.contents import STATUSES
from afterword.mount.tree import Change, Failed, File, Outdated, Result, Run, options
from afterword.recall.pack import inert
from afterword.vault import frontmatter, notes

_WRITABLE = "goals/STATUS/NAME.md, rules/NAME.md and memories/KIND/NAME.md"
_SETTABLE = ("title", "owner", "description")
_OURS = ("id", "kind", "trust", "author", "date", "stale")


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


def _split(text: str) -> tuple[dict[str, str], str]:
    try:
        fields, body = frontmatter.split(text)
    except BadInput:
        return {}, text.strip()
    return {name: ", ".join(field.values) for name, field in fields.items()}, body.strip()


def _new_fields(path: str, given: dict[str, str], shown: dict[str, str]) -> dict[str, str]:
    """A file that was read here comes back with the fields that we put at its head."""
    new = {name: value for name, value in given.items() if name not in _OURS and value != shown.get(name, "")}
    if others := [name for name in new if name not in _SETTABLE]:
        raise Failed(
            f"{path}: the field {others[0][:40]!r} can't be set here; {', '.join(_SETTABLE)} can. "
            "A goal's status is its folder."
        )
    return new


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
    given, body = _split(text)
    if not body:
        raise Failed(f"{path}: there is no text to write")
    old, name = run.as_it_was(path), name.removesuffix(".md")
    if not old and notes.slug(name) != name:
        raise Failed(f"{path}: a name is lower-case words joined by dashes, such as {notes.slug(name)}.md")
    earlier = next(
        (each for each in run.changes if (each.kind, each.name, each.status) == (kind, name, status)), None
    )
    place = [*run.parts(path)[:-1], f"{name}.md"]
    if place in run.changed and not earlier:
        raise Outdated(path)
    file = old if isinstance(old, File) else File(str)
    shown, kept = _split(run.read(file))[0], file.body() if file.body else ""
    fields = dict(earlier.fields if earlier and appends else ())
    before = earlier.text if earlier else kept
    if appends and before:
        text = f"{before}\n{text}".strip()
    else:
        fields |= _new_fields(path, given, shown | {"status": status} if status else shown)
        unescaped = {inert(line): line for line in kept.split("\n") if inert(line)}
        text = "\n".join(unescaped.get(line, line) for line in body.split("\n"))
    run.changes[:] = [each for each in run.changes if each is not earlier]
    run.changes.append(Change("write", file.id, kind, name, status, text, tuple(fields.items())))
    run.changed.append(place)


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
    run.changed += [run.parts(path) for path in paths if run.as_it_was(path)]
    return Result()


def mv(run: Run, arguments: Sequence[str], given: str | None) -> Result:
    *sources, target = options(arguments, "fv", {})[1] or [""]
    if not sources:
        raise Failed("a source and a target are needed")
    goal, changes, places = run.parts(target), [], []
    for source in sources:
        id, name = _memory(run, source), posixpath.basename(source)
        if run.parts(source)[0] != "goals" or goal not in [
            ["goals", status, *own] for status in STATUSES for own in ([], [name])
        ]:
            raise Failed(
                f"only a goal can be moved, under its own name, to goals/{' or goals/'.join(STATUSES)}"
            )
        changes.append(Change("move", id, status=goal[1]))
        places += [run.parts(source), [*goal[:2], name]]
    if any(place in run.changed for place in places):
        raise Outdated(target)
    run.changes += changes
    run.changed += places
    return Result()
