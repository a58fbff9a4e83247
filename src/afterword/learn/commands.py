"""Reading shell commands just far enough to compare two. Nothing here runs a command."""

import re
import shlex
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import PurePosixPath

_LOOKING = re.compile(
    r"ls|cat|head|tail|less|nl|wc|e?grep|rg|ag|find|fd|which|type|whereis|pwd|echo|printf|file|stat|tree"
    r"|du|df|ps|lsof|netstat|ss|printenv|diff|cmp|test|\[|sed|awk|cut|sort|uniq|jq|whoami|id|uname|date"
    r"|true|sleep|cd"
)
_LOOKING_VERB = re.compile(r"status|logs?|diff|show|list|ls|ps|inspect|info|freeze|blame|--version|--help")
_LAUNCHER = re.compile(r"&&|--|-m|run|exec|sudo|env|\w+x|pnpm|yarn|[\w-]+-run|\w+=.*")
"""What may stand right before a program that is to be run."""
_PRINTING = re.compile(r"(?i)cat|bat|sed|awk|head|tail|nl|less|more|type|get-content|gc")
_SEARCHING = ("grep", "egrep", "rg", "ag", "find", "which", "test", "[", "diff", "cmp")
_DOING_LESS = re.compile(
    r"""(?ix) -[kth] | (?:-|(?=\w+=))[^=]*?
    (?:help|version$|deselect|ignore|skip|exclude|only|dry.?run|grep|filter|if-present|exit-zero|list$
    |no.?(?:verify|run|test|check|lint|build|error|fail)|allow.fail|disable).*"""
)
_DOING_MORE = re.compile(r"--(?:all.*|workspaces?|recursive|strict|check)|-Werror.*|-race")
_TESTING = re.compile(r"(?i)(?:py|vi|c|next|unit)?tests?(?:[:_-].*)?|jest|mocha|rspec|phpunit|tox|nox|verify")
_SAME_TESTS = re.compile(
    r"-[qvxs]+|-[nj]\d*|\d+|--(?:verbose|quiet|silent|tb|no-header|(?:no-)?color|reporter|runInBand|timeout)(?:=.*)?"
)
"""Arguments that leave the set of tests unchanged. A runner has too many ways to run less to list those."""
_SEPARATORS = ("&&", "||", ";", "|", "&")
_HIDING = {"||", ";", "|", "&"}
"""After one of these separators, the exit status is that of another command."""
_MAY_HIDE = re.compile(r"[|;`\n]|&(?!>)|[$<]\(|(?:^|\s)!\s| …$")
"""What may hide a command's exit status. The closing " …" marks a command that was stored only in part."""
_READ_CHARS = 10_000
"""How much of a command is read, as shlex takes time by the square of a word's length."""
_SETTING = re.compile(r"\w+=")
_STREAMS = re.compile(r"\s\d?>\s?(?:&\d|/dev/null)")
_MISSING = re.compile(r"(?i)not found|no such|unknown|unrecognized|missing|did you mean|not a \w+ command")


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
    return all(
        _LOOKING.fullmatch(stage[0]) or any(map(_LOOKING_VERB.fullmatch, stage[1:3]))
        for stage in _stages(command)
    )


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


def is_search(command: str) -> bool:
    """Return whether a command's program also fails when it merely finds nothing."""
    return program(command) in _SEARCHING


def is_retry(failed: str, later: str, error: str) -> bool:
    """Return whether `later` does the whole task of the command that `failed` with `error`.

    Everything that the failed command worked on must still be there, or have been corrected.
    """
    before, after = words(failed), words(later)
    if _HIDING & {*after} - {*before}:
        return False
    is_testing = any(_TESTING.fullmatch(PurePosixPath(word).name) for word in before)
    name = program(failed)
    begun = False  # whether the program's name has gone by
    changes = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    for change, start, end, first, last in changes:
        old, new = before[start:end], after[first:last]
        if change == "equal":
            begun = begun or any(PurePosixPath(word).name == name for word in old)
            continue
        if _does_less(old, new, error, is_testing=begun and is_testing):
            return False
        if not _is_mending(old, new, after[first - 1] if first else "", error, begun=begun):
            return False
    return len(before) < 2 or any(change == "equal" for change, *_ in changes)


def _does_less(old: tuple[str, ...], new: tuple[str, ...], error: str, *, is_testing: bool) -> bool:
    """Return whether changing the words `old` to `new` may make a command do less."""
    if any(map(_DOING_LESS.fullmatch, new)):
        return True
    if any(_DOING_MORE.fullmatch(word) and word not in new and word not in error for word in old):
        return True
    # A path that was not found may be put right, which `_is_mending` checks.
    added = (word for word in new if word.startswith("-") or not _MISSING.search(error))
    return is_testing and not all(map(_SAME_TESTS.fullmatch, added))


def _operands(some: tuple[str, ...], lead: str) -> list[str]:
    """Return the words that are not flags, flags' values or settings. `lead` is the word before the first."""
    pairs = zip((lead, *some), some, strict=False)
    return [
        word
        for before, word in pairs
        if not (word.startswith("-") or _SETTING.match(word) or _is_value(before, word))
    ]


def _is_value(flag: str, word: str) -> bool:
    return flag.startswith("-") and (word.isdigit() or (flag.startswith("--") and "/" not in word))


def _is_mending(old: tuple[str, ...], new: tuple[str, ...], lead: str, error: str, *, begun: bool) -> bool:
    """Return whether changing `old` to `new` keeps the operands, or only corrects one that was not found.

    Until the program's name has gone by, which `begun` says, a launcher may be added too.
    """
    lost, gained = _operands(old, lead), _operands(new, lead)
    if not lost:
        return not gained or (not begun and bool(_LAUNCHER.fullmatch(new[-1])))
    if not _MISSING.search(error) or len(lost) != len(gained):
        return False
    names = ((PurePosixPath(a).name, PurePosixPath(b).name) for a, b in zip(lost, gained, strict=True))
    return all(a in error and SequenceMatcher(None, a, b).ratio() >= 0.85 for a, b in names)
