"""What makes two errors the same: their lines, without what changes from run to run.

Ports, codes and file names stay, so an error that differs in one of them is another error.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from afterword.core.ids import stable_id
from afterword.hosts.failures import ERROR, FRAME, SOURCE, STATUS, details, is_message, is_specific

_VOLATILE = [
    (re.compile(pattern), same)
    for pattern, same in (
        (r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d[:_-]\d\d[:_-]\d\d\S*)?|\b\d\d:\d\d:\d\d(?:[.,]\d+)?", "TIME"),
        (r"\b\d+(?:\.\d+)? ?(?:ms|s|sec|seconds)\b", "TIME"),
        (r"\b0x[0-9a-f]{9,}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "ID"),
        (r"\b[0-9a-f]{64}\b|\b[0-9a-f]{12}…", "ID"),
        (r"\bendpoint \S+ \(ID\)", "endpoint ID"),
        (r"^E {2,}", ""),
        (r"(?i)\b(pid|line|column)[ =:]+\d+|\b(node):\d+", r"\1\2"),
        (rf"({SOURCE}|^(?:ba|z|da)?sh)(?::\ ?\d+){{1,2}}\b|({SOURCE})\(\d+,\d+\)", r"\1\2"),
        (r"^(?:/\w+)*/((?:ba|z|da)?sh):", r"\1:"),
        (
            r"(?:/private)?(?:/tmp|/var/folders/[^/\s]+/[^/\s]+/T)/(?:pytest-of-[^/]+/pytest-\d+|tmp[\w.-]{6,})",
            "/TMP",
        ),
        (r"\s+", " "),
    )
]
_NOT_THE_COMMAND = re.compile(
    r"(?i)doesn't want to proceed|rejected by (?:the )?user|interrupted by user|<tool_use_error>"
)
_CAUSE = re.compile(
    r"(?i)no module named \S|cannot find module '[^.]|command not found"
    r"|(?:connect|bind|listen).*(?:(?:\d\.\d+|localhost):|\bport )\d+"
)
_WHERE = re.compile(
    r"^_+ .* _+$|^(?:FAILED|ERROR) \S+\.py\b|while importing test module"
    rf"|^at .*:\d+\)?$|^\S+{SOURCE}:\d+:(?: in \S+| \w+)?$"
)
"""Lines that only say which test or call met the error."""


def normal(line: str) -> str:
    """Return a line without what changes from run to run, such as times, ids and line numbers.

    A line is cut short when it is captured, which bounds the time that these patterns take.
    """
    for pattern, same in _VOLATILE:
        line = pattern.sub(same, line)
    return line.strip()


def digest(line: str) -> str:
    return stable_id("", normal(line))


def digests(lines: Iterable[str]) -> set[str]:
    return {digest(line) for line in set(lines)}


def status_of(lines: Iterable[str]) -> str:
    """Return the exit status that the output states, or "" if the host does not give one."""
    return next((found[1] for line in lines if (found := STATUS.fullmatch(line))), "")


def key_lines(lines: Sequence[str]) -> list[str]:
    """Return the lines that tell this error from others, or none if it says only that something failed."""
    if any(map(_NOT_THE_COMMAND.search, lines)):
        return []
    said = list(dict.fromkeys(filter(is_message, lines)))
    if any(ERROR.search(line) and is_specific(line) for line in said):
        detailed = {lines[number] for number in details(lines)}
        said = [line for line in said if line in detailed or ERROR.search(line)]
    return _without_places(said) if any(map(is_specific, said)) else []


def _without_places(lines: list[str]) -> list[str]:
    """Drop the lines that say where an error was met, if it names what is missing or out of reach.

    Such an error is the same wherever it is met.
    """
    calls = {after for line, after in pairwise(lines) if FRAME.match(line) and not ERROR.search(after)}
    rest = [line for line in lines if line not in calls and not FRAME.match(line) and not _WHERE.search(line)]
    return rest if any(ERROR.search(line) and _CAUSE.search(line) for line in rest) else lines
