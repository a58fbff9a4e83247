"""Checking that a command line names only paths in the mount.

The check is made before any command runs, so nothing can hide behind `&&`.
"""

from collections.abc import Sequence
from dataclasses import replace

from afterword.mount import find
from afterword.mount.process import Run
from afterword.mount.shell import Command, Script, Unsupported

_OF_SEARCH = "regexp max-count after-context before-context context"
_VALUED = {
    "head": ("nc", "lines bytes"),
    "tail": ("nc", "lines bytes"),
    "grep": ("emABC", f"{_OF_SEARCH} include exclude exclude-dir binary-files"),
    "rg": ("emABCgt", f"{_OF_SEARCH} glob type sort"),
}
"""The short and long flags of each program that take a value."""


def _split(program: str, arguments: Sequence[str]) -> tuple[set[str], list[str]]:
    """Return a command's flags and operands.

    An unknown flag is assumed to take no value, so that the word after it is checked as a path.
    """
    short, long = _VALUED.get(program, ("", ""))
    flags: set[str] = set()
    operands: list[str] = []
    words = iter(arguments)
    for word in words:
        if word == "--":
            operands += words
        elif word.startswith("--"):
            flags.add(word[2:].partition("=")[0])
            if word[2:] in long.split():
                next(words, None)
        elif word.startswith("-") and word != "-":
            end = next((place for place, letter in enumerate(word) if letter in short), len(word))
            flags.update(word[1 : end + 1])
            if end == len(word) - 1:
                next(words, None)
        else:
            operands.append(word)
    return flags, operands


def _paths(command: Command, *, is_piped: bool) -> list[str]:
    """Return the paths that a command would use, including the current folder where that is implied."""
    program, *arguments = (word.text for word in command.words)
    if program in ("echo", "printf"):
        return []
    if program == "cd":
        return arguments[:1] or [""]
    if program == "find":
        if action := next((word for word in arguments if word in find.ACTIONS), None):
            raise Unsupported(f"find {action} is not run")
        return find.starts(arguments) or ["."]
    flags, paths = _split(program, arguments)
    if program in ("grep", "rg") and flags.isdisjoint({"e", "regexp", "files"}):
        paths = paths[1:]
    walks = program == "rg" or (program == "grep" and not flags.isdisjoint({"r", "R", "recursive"}))
    if not paths and (program == "ls" or "files" in flags or (walks and not is_piped)):
        return ["."]
    return [path for path in paths if path != "-" or program in ("ls", "mv", "rm")]


def check(script: Script, run: Run) -> None:
    """Raise `Unsupported` if any command names a path outside the mount, even one that would not run."""
    here = if_failed = run
    for operator, pipeline in script:
        start = if_failed if operator == "||" else here
        if_failed = here
        for place, command in enumerate(pipeline):
            paths = _paths(command, is_piped=bool(place) or command.here_document is not None)
            if command.target and command.target.text != "/dev/null":
                paths.append(command.target.text)
            for path in paths:
                start.parts(path)
            if command.words[0].text == "cd":
                here = replace(run, cwd=start.absolute(paths[0]))
