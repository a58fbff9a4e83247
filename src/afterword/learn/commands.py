"""Reading shell commands just far enough to compare two. Nothing here runs a command."""

import re
import shlex
from functools import lru_cache
from pathlib import PurePosixPath

from afterword.hosts import command_lines

_PRINTING = re.compile(r"(?i)cat|bat|sed|awk|head|tail|nl|less|more|type|get-content|gc")
_SEPARATORS = ("&&", "||", ";", "|", "&")
_MAY_HIDE = re.compile(r"[|;`\n]|&(?!>)|[$<]\(|(?:^|\s)!\s| …")
"""What may hide a command's exit status. A " …" marks a command that was stored only in part."""
_READ_CHARS = 10_000
"""How much of a command is read, as shlex takes time by the square of a word's length."""
_SETTING = re.compile(r"\w+=")
_STREAMS = re.compile(r"\s\d?>\s?(?:&\d|/dev/null)")


@lru_cache(1024)
def words(command: str) -> tuple[str, ...]:
    command = command[:_READ_CHARS]
    lexer = shlex.shlex(_STREAMS.sub("", command), posix=True, punctuation_chars="&|;")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return tuple(lexer)
    except ValueError:
        return tuple(command.split())


def _stages(command: str) -> list[list[str]]:
    """Return the words of each simple command in a command line, without leading variable settings."""
    stages: list[list[str]] = [[]]
    for word in words(command):
        if word in _SEPARATORS:
            stages.append([])
        elif stages[-1] or not _SETTING.match(word):
            stages[-1].append(word)
    return [stage for stage in stages if stage]


def program(command: str) -> str:
    """Return the name of the first program that a command runs, other than `cd`."""
    return next((PurePosixPath(stage[0]).name for stage in _stages(command) if stage[0] != "cd"), "")


def only_looks(command: str) -> bool:
    """Return whether a command only shows things, and changes nothing."""
    writes = any(word.startswith(">") or word in ("-i", "-delete") for word in words(command))
    if writes and program(command) != "grep":
        return False
    return all(map(command_lines.only_looks, _stages(command)))


def shows_status(command: str) -> bool:
    """Return whether a command's success means that all its parts succeeded.

    Quoted text is checked too, as `sh -c` runs what the quotes hold.
    """
    return not _MAY_HIDE.search(_STREAMS.sub("", command.strip()).replace("\\\n", " ").replace("&&", " "))


def prints(command: str, file: str) -> bool:
    """Return whether a command shows the text of a file whose path ends with `file`."""
    return any(
        _PRINTING.fullmatch(PurePosixPath(stage[0]).name)
        and any(word.rstrip(")").endswith(file) for word in stage[1:])
        and not any(word.startswith((">", "-i")) for word in stage)
        for line in command.replace("\\", "/").splitlines()
        for stage in _stages(line)
    )
