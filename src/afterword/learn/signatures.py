"""What makes two errors the same: their lines, without what changes from run to run.

Ports, codes and file names stay, so an error that differs in one of them is another error.
"""

import re
from collections.abc import Iterable, Sequence

from afterword.hosts.capture import ERROR
from afterword.model.ids import stable_id

_STATUS = re.compile(r"(?i)(?:process )?(?:exit code|exited with code|exit status):? (-?\d+)")
_SOURCE = r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|c|cc|cpp|h|php|swift|vue|sql|ya?ml|json|toml)"
_VOLATILE = [
    (re.compile(pattern), same)
    for pattern, same in (
        (r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d[:_-]\d\d[:_-]\d\d\S*)?|\b\d\d:\d\d:\d\d(?:[.,]\d+)?", "TIME"),
        (r"\b\d+(?:\.\d+)? ?(?:ms|s|sec|seconds)\b", "TIME"),
        (r"\b0x[0-9a-f]{9,}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "ID"),
        (r"(?i)\b(pid|line|column)[ =:]+\d+|\b(node):\d+", r"\1\2"),
        (rf"({_SOURCE}|^(?:ba|z|da)?sh)(?::\ ?\d+){{1,2}}\b|({_SOURCE})\(\d+,\d+\)", r"\1\2"),
        (r"^(?:/\w+)*/((?:ba|z|da)?sh):", r"\1:"),
        (
            r"(?:/private)?(?:/tmp|/var/folders/[^/\s]+/[^/\s]+/T)/(?:pytest-of-[^/]+/pytest-\d+|tmp[\w.-]{6,})",
            "/TMP",
        ),
        (r"\s+", " "),
    )
]
_ONLY_A_TALLY = re.compile(
    r"""(?ix) ^\W*(?:tests?|test\ (?:files|suites)|found)?\W*\d+\ (?:failed|passed|errors?|problems?)\b
    | ^\W*(?:failed\ (?:tests|suites)\ \d+|failures|errors|fail|traceback\ .*)\W*$ | \b\d+\ tests?\ \|
    | complete\ log\ of\ this\ run"""
)
_ANY_FAILURE = re.compile(
    r"(?i)exit(?:ed)? (?:with )?(?:code|status)|elifecycle|^make.*\*\*\*.*error \d+$"
    r"|^\W*(?:build|tests?|command) failed\W*$|aborting due to|could not compile"
)
_NOT_THE_COMMAND = re.compile(
    r"(?i)doesn't want to proceed|rejected by (?:the )?user|interrupted by user|<tool_use_error>"
)
_DISTINCT = 12


def normal(line: str) -> str:
    for pattern, same in _VOLATILE:
        line = pattern.sub(same, line)
    return line.strip()


def digest(line: str) -> str:
    return stable_id("", normal(line))


def status_of(lines: Iterable[str]) -> str:
    """Empty where the host does not say."""
    return next((found[1] for line in lines if (found := _STATUS.fullmatch(line))), "")


def key_lines(lines: Sequence[str]) -> list[str]:
    """Those that tell this error from others; none if it says only that something failed."""
    if any(map(_NOT_THE_COMMAND.search, lines)):
        return []
    said = [line for line in lines if not _STATUS.fullmatch(line) and not _ONLY_A_TALLY.search(line)]
    telling = [line for line in said if ERROR.search(line)]
    if not any(map(_is_specific, telling)):
        telling += [line for line in said if line not in telling]
    return list(dict.fromkeys(telling)) if any(map(_is_specific, telling)) else []


def _is_specific(line: str) -> bool:
    return not _ANY_FAILURE.search(line) and sum(map(str.isalnum, line)) >= _DISTINCT
