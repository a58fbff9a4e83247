"""Turning calls of a host's Read, Write, Grep, Glob and Bash into mount commands, and answering them."""

import re
import shlex
from pathlib import Path

from afterword.hosts.records import Record, text_of
from afterword.hosts.transcript import command_of
from afterword.mount import globs
from afterword.mount.tree import joined, lines_of

_GREP_FLAGS = {"-A": "-A", "-B": "-B", "-C": "-C", "context": "-C", "glob": "-g"}
_ABSOLUTE_GLOB = re.compile(r"((?:~|[A-Za-z]:)?/[^*?\[{]*)/(.+)")


def path_of(tool_input: Record) -> str:
    """Return the path in a tool's input, with forward slashes even on Windows."""
    path = text_of(tool_input.get("file_path") or tool_input.get("path"))
    return path.replace("\\", "/") if path[1:3] == ":\\" else path


def rooted(tool_input: Record) -> Record:
    """Return Glob's input, with the literal start of an absolute pattern moved into the path."""
    if not (found := _ABSOLUTE_GLOB.fullmatch(text_of(tool_input.get("pattern")))):
        return tool_input
    return tool_input | {"path": found[1], "pattern": found[2]}


def _rg_arguments(tool_input: Record) -> list[str]:
    lines = "-N" if tool_input.get("-n") is False else "-n"
    words = [{"content": lines, "count": "-c"}.get(text_of(tool_input.get("output_mode")), "-l")]
    for key, flag in _GREP_FLAGS.items():
        if tool_input.get(key):
            words += [flag, str(tool_input[key])]
    if tool_input.get("-i"):
        words.append("-i")
    return [*words, "-e", text_of(tool_input.get("pattern"))]


def as_command(tool: object, tool_input: Record) -> str:
    """Return the command line that does what a tool call asks, or an empty string for another tool."""
    path = path_of(tool_input)
    path = f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)
    match tool:
        case "Read":
            return f"cat {path}"
        case "Write":
            return f"printf %s {shlex.quote(text_of(tool_input.get('content')))} > {path}"
        case "Glob":
            return f"find {path} -type f"
        case "Grep":
            return f"rg {shlex.join(_rg_arguments(tool_input))} {path}"
        case "Bash":
            return command_of(tool_input)
    return ""


def globbed(listing: str, tool_input: Record, home: str) -> str:
    """Return the lines of `listing`, the files below Glob's path, that fit Glob's pattern."""
    folder = re.sub(r"^~(?=/)", lambda _: home, path_of(tool_input)).rstrip("/")
    wanted = text_of(tool_input.get("pattern"))
    return joined(
        path for path in lines_of(listing) if globs.fits_whole(path[len(folder) :].lstrip("/"), wanted)
    )


def command_to_read(answer: Path) -> str:
    return f"cat {shlex.quote(answer.as_posix())}"


def rewritten(tool: object, answer: Path, text: str) -> Record:
    """Return the input that makes the tool hand the agent the answer in the file `answer`."""
    match tool:
        case "Bash":
            return {"command": command_to_read(answer)}
        case "Grep":
            plain = {"-n": False, "-A": 0, "-B": 0, "-C": 0, "context": 0, "glob": "*"}
            return {"pattern": "^", "path": str(answer), "output_mode": "content", **plain}
        case "Write":
            return {"file_path": str(answer), "content": text}
    return {"file_path": str(answer)}
