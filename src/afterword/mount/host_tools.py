"""A host's own tools (Read, Write, Grep, Glob and Bash), as commands in the mount and back."""

import re
import shlex
from pathlib import Path

from afterword.hosts.records import Record, text_of
from afterword.hosts.transcript import command_of
from afterword.mount import globs
from afterword.mount.tree import joined, lines_of

_GREP_FLAGS = {"-A": "-A", "-B": "-B", "-C": "-C", "context": "-C", "glob": "-g"}
_ABSOLUTE_GLOB = re.compile(r"((?:~|[A-Za-z]:)?/[^*?\[{]*)/(.+)")


def path_of(given: Record) -> str:
    """With forward slashes, also on Windows."""
    path = text_of(given.get("file_path") or given.get("path"))
    return path.replace("\\", "/") if path[1:3] == ":\\" else path


def rooted(given: Record) -> Record:
    """Glob's arguments, with the plain start of an absolute pattern as the path."""
    if not (found := _ABSOLUTE_GLOB.fullmatch(text_of(given.get("pattern")))):
        return given
    return given | {"path": found[1], "pattern": found[2]}


def _rg_arguments(given: Record) -> list[str]:
    lines = "-N" if given.get("-n") is False else "-n"
    words = [{"content": lines, "count": "-c"}.get(text_of(given.get("output_mode")), "-l")]
    for key, flag in _GREP_FLAGS.items():
        if given.get(key):
            words += [flag, str(given[key])]
    if given.get("-i"):
        words.append("-i")
    return [*words, "-e", text_of(given.get("pattern"))]


def as_command(tool: object, given: Record) -> str:
    """Empty for a tool that has no such command."""
    path = path_of(given)
    path = f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)
    match tool:
        case "Read":
            return f"cat {path}"
        case "Write":
            return f"printf %s {shlex.quote(text_of(given.get('content')))} > {path}"
        case "Glob":
            return f"find {path} -type f"
        case "Grep":
            return f"rg {shlex.join(_rg_arguments(given))} {path}"
        case "Bash":
            return command_of(given)
    return ""


def globbed(listing: str, given: Record, home: str) -> str:
    """Those of the files below Glob's path that fit its pattern."""
    folder = re.sub(r"^~(?=/)", lambda _: home, path_of(given)).rstrip("/")
    wanted = text_of(given.get("pattern"))
    return joined(
        path for path in lines_of(listing) if globs.fits_whole(path[len(folder) :].lstrip("/"), wanted)
    )


def command_to_read(answer: Path) -> str:
    return f"cat {shlex.quote(answer.as_posix())}"


def rewritten(tool: object, answer: Path, text: str) -> Record:
    """The arguments with which the tool gives the model that answer."""
    match tool:
        case "Bash":
            return {"command": command_to_read(answer)}
        case "Grep":
            plain = {"-n": False, "-A": 0, "-B": 0, "-C": 0, "context": 0, "glob": "*"}
            return {"pattern": "^", "path": str(answer), "output_mode": "content", **plain}
        case "Write":
            return {"file_path": str(answer), "content": text}
    return {"file_path": str(answer)}
