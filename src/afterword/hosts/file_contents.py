"""Taking out of a shell command the content that it writes to a file. The file's name stays."""

import re
import shlex
from collections.abc import Iterator, Sequence

from afterword.core.text import Span
from afterword.hosts.command_lines import SimpleCommand, every_command_in

_LEFT_OUT = "…"
_COMMAND_CHARS = 200_000
_MAX_NESTING = 3
_MAY_WRITE = re.compile(r"<<|>|\b(?:tee|dd|sponge)\b|(?i:write|dump|to_csv)")
_BEFORE_A_PROGRAM = re.compile(r"\w+=.*|\{|do|then|else|sudo|env|command|-\w+", re.S)
_WRITERS = ("tee", "dd", "sponge")
_SHELL = re.compile(r"(?:ba|z|da)?sh")
_RUNS_ITS_INPUT = re.compile(r"python[\d.]*|node|ruby|perl|php|psql|mysql|sqlite3|redis-cli")
_PROGRAM_THAT_WRITES = re.compile(r"(?i)write|dump\(|to_csv|file_put_contents|open\([^\n]{0,300}[\"'][wax>]")
_MESSAGE = re.compile(r"\b(?:git\b[^\n]{0,200}\b(?:commit|tag)|(?:gh|glab) [pm]r (?:create|edit|update))\b")


def without_contents(line: str, depth: int = 0) -> str:
    """Return a command line with a mark in place of each text that it may write to a file.

    A here-document stays only if it is a commit's message, or a program that shows no sign of writing.
    """
    if not _MAY_WRITE.search(line := line[:_COMMAND_CHARS]):
        return line
    kept, position = list[str](), 0
    changes = (change for some in every_command_in(line) for change in _changes(line, some, depth))
    for (start, end), text in sorted(changes):
        if start >= position:
            kept += [line[position:start], text]
            position = end
    return "".join(kept) + line[position:]


def _program(command: SimpleCommand) -> tuple[int, str]:
    """Return the place of the program's name among the command's words, and that name."""
    names = (each for each in enumerate(command.words) if not _BEFORE_A_PROGRAM.fullmatch(each[1]))
    place, name = next(names, (0, ""))
    return place, name.rpartition("/")[2]


def _reach_a_file(commands: Sequence[SimpleCommand]) -> list[bool]:
    """Return for each command whether its output reaches a file, directly or through a pipe."""
    is_grouped = any(each.writes and each.words[0] in ("}", "done", "fi") for each in commands)
    is_grouped |= any(each.then == ")" and each.writes for each in commands)
    reaching = [False]
    for each in reversed(commands):
        is_writer = each.writes or _program(each)[1] in _WRITERS
        reaching.append(is_writer or is_grouped or (each.then == "|" and reaching[-1]))
    return reaching[:0:-1]


def _changes(line: str, commands: Sequence[SimpleCommand], depth: int) -> Iterator[tuple[Span, str]]:
    """Yield each part of the line that is to be replaced, with what takes its place."""
    for command, reaches in zip(commands, _reach_a_file(commands), strict=True):
        place, name = _program(command)
        if name in ("echo", "printf") and reaches and (arguments := command.spans[place + 1 :]):
            yield arguments[0], _LEFT_OUT
            yield from (((start - (line[start - 1] == " "), end), "") for start, end in arguments[1:])
        runs_code = any(_RUNS_ITS_INPUT.fullmatch(word.rpartition("/")[2]) for word in command.words[:6])
        for before, word, span in zip(command.words, command.words[1:], command.spans[1:], strict=False):
            is_script = (before in ("-c", "-lc") or name == "ssh") and not runs_code
            if runs_code and before in ("-c", "-e") and _PROGRAM_THAT_WRITES.search(word):
                yield span, _LEFT_OUT
            elif is_script and (inner := _inner(word, depth)) != word:
                yield span, shlex.quote(inner)
        for start, end in command.inputs:
            given, ending = line[start:end], "\n" * line[start:end].endswith("\n")
            if _SHELL.fullmatch(name):
                yield (start, end), _inner(given, depth)
            elif runs_code and not _PROGRAM_THAT_WRITES.search(given):
                continue
            elif not _is_message(line, command, start, reaches=reaches):
                yield (start, end), _LEFT_OUT + ending


def _inner(script: str, depth: int) -> str:
    return without_contents(script, depth + 1) if depth < _MAX_NESTING else _LEFT_OUT


def _is_message(line: str, command: SimpleCommand, start: int, *, reaches: bool) -> bool:
    """Return whether a command's input is the message of a commit or a pull request."""
    if _program(command)[1] != "cat":
        return bool(_MESSAGE.search(" ".join(command.words[:12])))
    return not reaches and bool(_MESSAGE.search(line, max(start - 1000, 0), start))
