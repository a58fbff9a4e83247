"""Choosing the lines of a failed command's output that say what went wrong."""

import re
from collections.abc import Sequence
from itertools import chain, dropwhile, pairwise

from afterword.gate.redaction import redact
from afterword.hosts.command_lines import SimpleCommand, commands_in, programs_in
from afterword.hosts.findings import SOURCE, findings_in

_ERROR_LINES = 6
LINE_CHARS = 200
ERROR = re.compile(
    r"(?i)error|err!|fail|fatal|exception|denied|refused|not found|no such|no matches|cannot|can't"
    r"|could not|unable|not allowed|in use|panic|exit code"
)
STATUS = re.compile(r"(?i)(?:process )?(?:exit code|exited with code|exit status):? (-?\d+)")
_ONLY_A_TALLY = re.compile(
    r"""(?ix) ^\W*(?:tests?|test\ (?:files|suites)|found)?\W*\d+\ (?:failed|passed|errors?|problems?)\b
    | ^\W*(?:failed\ (?:tests|suites)\ \d+|failures|errors|fail|traceback\ .*)\W*$ | \b\d+\ tests?\ \|
    | complete\ log\ of\ this\ run"""
)
_ANY_FAILURE = re.compile(
    r"(?i)exit(?:ed)? (?:with )?(?:code|status)|elifecycle|^make.*\*\*\*.*error \d+$"
    r"|^\W*(?:build|tests?|command) failed\W*$|aborting due to|could not compile"
    r"|^for more information|^\W*interrupted: \d+ error"
)
_SURE_FAILURE = re.compile(
    r"""(?x) exited\ with\ (?:code|status)\ [1-9] | ^(?:---\ )?FAIL(?:ED)?(?:$|[\s:]) | \bERROR\ task\ failed
    | ^[\W]*(?:Tests?:?\ +|Found\ )?[1-9]\d*\ (?:failed|fail|errors?)\b | ^make.*\*\*\* | ^npm\ (?:ERR!|error)
    | command\ not\ found | ^(?:error|Error):\ (?:unrecognized|unknown|no\ such|could\ not\ compile)
    | No\ module\ named"""
)
"""Matches the lines by which a tool says that it failed, and which a passing test is unlikely to print."""
_NO_FAILURE = re.compile(
    r"^(?:[✓✔√]|ok\b|\(pass\)|(?:--- )?(?:PASS|SKIP|XFAIL))|\b(?:PASSED|SKIPPED)\b|Warning\b|\b0 remaining"
)
"""Matches a line that only mentions a failure: a passing test's name, a warning, or a tally of fixes."""
_HIDES_STATUS = ("|", ";", "||", "\n")
_BEFORE_A_PROGRAM = re.compile(r"\w+=.*|do|then|else|if|sudo|time|timeout|\d+[sm]?", re.S)
_SHOWS_OLD_OUTPUT = re.compile(
    r"z?cat|tac|head|tail|[ez]?grep|rg|sed|awk|jq|journalctl|dmesg|curl|wget|xargs"
)
_COMMAND_CHARS = 20_000
_CLASSES_KEPT = 5
_SPECIFIC_CHARS = 12
FRAME = re.compile(r'File ".+", line \d+')
_PLACE = re.compile(rf"\w{SOURCE}[:(]\d")
_DETAIL = re.compile(
    r"^(?:E  |● |Expected\b|Received\b)|\bexpected .*, found |^npm \S+ (?:Found: |peer\w* \S+ from )"
)
"""Matches the lines in which pytest, Jest, rustc and npm say what went wrong without a word like "error"."""
_LIBRARY_OR_WARNING = re.compile(
    r"(?i)site-packages|[/\\]lib[/\\]python|<frozen |node_modules|node:internal|/rustc/|warning"
)
_LONG_ID = re.compile(r"\b([0-9a-f]{12})[0-9a-f]{52}\b")
_COLOURS = re.compile(r"\x1b\[[\d;]{0,30}[A-Za-z]")


def output_lines(output: str) -> list[str]:
    """Return the lines of some output as they would be stored: redacted, uncoloured and shortened."""
    plain = redact(_COLOURS.sub("", output[:500_000]))
    return [_fitted(line.strip()) for line in plain.splitlines() if line.strip()]


def _fitted(line: str) -> str:
    """Return the line, without its middle if it is too long. The end often names the cause."""
    if len(line) > LINE_CHARS:
        line = _LONG_ID.sub(r"\1…", line)
    return line if len(line) <= LINE_CHARS else f"{line[: LINE_CHARS - 83]} … {line[-80:]}"


def is_message(line: str) -> bool:
    """Return whether a line holds a message, and not only an exit status or a count."""
    return not STATUS.fullmatch(line) and not _ONLY_A_TALLY.search(line)


def is_specific(line: str) -> bool:
    """Return whether a line could tell one failure from another, which "build failed" can't."""
    return not _ANY_FAILURE.search(line) and sum(map(str.isalnum, line)) >= _SPECIFIC_CHARS


def details(lines: Sequence[str]) -> list[int]:
    """Return the indexes of the lines that say where the failure was and with what values, best first.

    From a traceback, that is the last call in the project's own code.
    """
    own = [
        number
        for number, line in enumerate(lines)
        if not _LIBRARY_OR_WARNING.search(line)
        and not (line.startswith("-->") and lines[number - 1].startswith("warning"))
    ]
    last = [number for number in own if FRAME.match(lines[number])][-1:]
    last += [number + 1 for number in last if number + 1 < len(lines) and not FRAME.match(lines[number + 1])]
    places = [number for number in own if _PLACE.search(lines[number])]
    facts = [number for number in own if _DETAIL.search(lines[number])]
    return [*last, *places[:1], *facts, *places[1:]]


def error_lines(output: str) -> str:
    """Return the few lines of the output that best tell this error from others, and one of each class."""
    lines = output_lines(output)
    numbers = range(len(lines))
    status = [number for number in numbers if STATUS.fullmatch(lines[number])]
    errors = [number for number in numbers if ERROR.search(lines[number])]
    end = [number for number in numbers[-1:] if is_message(lines[number]) and is_specific(lines[number])]
    telling = [number for number in errors if is_message(lines[number]) and is_specific(lines[number])]
    best = (*status[:1], *telling[:1], *end, *details(lines)[:3])
    ranked = (*best, *telling[-1:], *telling, *numbers[-2:], *errors)
    classes = {each.error_class: each.numbers for each in reversed([*findings_in(lines)])}
    kept = {*[*dict.fromkeys(ranked)][:_ERROR_LINES], *chain(*sorted(classes.values())[:_CLASSES_KEPT])}
    return "\n".join(lines[number] for number in sorted(kept))


def key_line(error: str) -> str:
    """Return the first line that says what went wrong, or "" if none says more than that something did."""
    lines = (line for line in error.splitlines() if ERROR.search(line))
    return next((line for line in lines if is_message(line) and is_specific(line)), "")


def _shows_old_output(command: SimpleCommand) -> bool:
    """Return whether a command prints a file or a log, in which another run may have reported a failure."""
    name, *rest = [*dropwhile(_BEFORE_A_PROGRAM.fullmatch, command.words)] or [""]
    edits = name == "sed" and any(word.startswith("-i") for word in rest)
    return bool(_SHOWS_OLD_OUTPUT.fullmatch(name) or "logs" in rest) and not (edits or command.target)


def hides_failure(command: str, output: str) -> bool:
    """Return whether a command failed, though a pipe or a later command gave the exit status 0."""
    command = command[:_COMMAND_CHARS].rstrip("; \n")
    if not any(each.then in _HIDES_STATUS for each in programs_in(command, looking=("git", "gh"))):
        return False
    every = commands_in(command)
    written = {each.target for each in every} | {each.words[-1] for each in every if each.words[0] == "tee"}
    firsts = (each for before, each in pairwise([SimpleCommand(), *every]) if before.then != "|")
    if any(_shows_old_output(each) and (written - {""}).isdisjoint(each.words) for each in firsts):
        return False
    lines = output_lines(output[-50_000:])
    return any(_SURE_FAILURE.search(line) and not _NO_FAILURE.search(line) for line in lines)
