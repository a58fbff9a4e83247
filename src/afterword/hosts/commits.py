"""Finding the commit messages and pull requests that a shell command wrote."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from afterword.hosts.command_lines import SimpleCommand, commands_in

_WORTH_READING = re.compile(r"\bcommit\b|\b[pm]r (?:create|edit|update)\b")
_COMMAND_CHARS = 200_000
_MOST_COMMITS = 20
_ONLY_MENTION = ("echo", "printf", "grep", "rg", "man", "ssh")
"""Programs whose arguments may name `git commit` without running it here."""
_MADE = re.compile(r"^\[[^\]\n]{1,300} ([0-9a-f]{7,40})\] ?(.*)|^([0-9a-f]{7,40}) (.+)", re.M)
"""Matches a commit as `git commit` reports it, or as `git log --oneline` lists it."""
_NOTHING_MADE = re.compile(r"nothing to commit|no(?:thing| changes) added to commit|already exists")
_TROUBLE = re.compile(r"(?i)error|fatal|fail|abort")
_ADDRESS = re.compile(r"https?://[^\s\"]{1,300}?/(?:pull|merge_requests)/\d{1,10}")
_CLUSTER = re.compile(r"-[aqsnv]*+([mFtbd])(.*)", re.S)
_FROM_FILE = re.compile(r"\$\((?:cat |< ?)[\"']?([^\s\"')]++)[\"']?\)")


class Written(NamedTuple):
    """A commit message or the text of a pull request. `ref` is its hash or address, if that is known."""

    form: str
    text: str
    ref: str = ""


def address_in(output: str) -> str:
    """Return the address of the pull request that some output names, if any."""
    return found[0] if (found := _ADDRESS.search(output, 0, 100_000)) else ""


def _arguments(command: SimpleCommand, programs: Sequence[str]) -> list[str]:
    """Return the words after the name of one of `programs`. Variables or `env` may come before the name."""
    if command.words[0] not in _ONLY_MENTION:
        for place, word in enumerate(command.words[:8]):
            if word.rpartition("/")[2].removesuffix(".exe") in programs:
                return command.words[place + 1 :]
    return []


def _values(words: Sequence[str], *names: str) -> list[str]:
    """Return an option's values, however spelt: `-m x`, `-am x`, `-mx`, `--message x` or `--message=x`."""
    found, rest = [], iter(words)
    for word in rest:
        name, _, value = word.partition("=")
        if short := _CLUSTER.fullmatch(word):
            name, value = f"-{short[1]}", short[2]
        if name in names:
            found.append(value or next(rest, ""))
    return found


def _file(name: str, files: Mapping[str, str]) -> str:
    ending = "/" + name.removeprefix("./")
    return files.get(name) or next((text for path, text in files.items() if path.endswith(ending)), "")


def _text(
    command: SimpleCommand, inline: Sequence[str], named: Sequence[str], files: Mapping[str, str]
) -> str:
    """Return the text that a command was given inline or in a named file.

    It is empty if it came from somewhere that the transcript does not show.
    """
    if named:
        is_stdin = named[-1] in ("-", "/dev/stdin")
        return ((command.given or "") if is_stdin else _file(named[-1], files)).strip()
    parts = (_file(read[1], files) if (read := _FROM_FILE.fullmatch(part)) else part for part in inline)
    text = "\n\n".join(part.strip() for part in parts).strip()
    return "" if text.startswith("$") else text


def _message(command: SimpleCommand, files: Mapping[str, str]) -> str:
    words, place = _arguments(command, ("git",)), 0
    while place < len(words) and words[place].startswith("-"):
        place += 2 if words[place] in ("-C", "-c", "--git-dir", "--work-tree") else 1
    if words[place : place + 1] != ["commit"] or "--dry-run" in words:
        return ""
    words = words[place + 1 :]
    return _text(command, _values(words, "-m", "--message"), _values(words, "-F", "--file"), files)


def _pull_request(command: SimpleCommand, files: Mapping[str, str]) -> str:
    words = _arguments(command, ("gh", "glab"))
    if words[:2] not in (["pr", "create"], ["pr", "edit"], ["mr", "create"], ["mr", "update"]):
        return ""
    title = _text(command, _values(words, "-t", "--title")[-1:], [], files)
    inline = _values(words, *(("-b", "--body") if words[0] == "pr" else ("-d", "--description")))
    body = _text(command, inline[-1:], _values(words, "-F", "--body-file"), files)
    return f"{title}\n\n{body}".strip() if title and "--dry-run" not in words else ""


def _hash_of(message: str, output: str) -> str:
    """Return the hash that the output gives this commit, or "". A git hook may have added to its subject."""
    subject = message.partition("\n")[0].strip()
    found = (
        made[1] or made[3]
        for made in _MADE.finditer(output)
        if (subject in made[2] if made[1] else made[4].rstrip().endswith(subject))
    )
    return next(found, "")


def written_by(line: str, output: str, files: Mapping[str, str], *, succeeded: bool) -> Iterator[Written]:
    """Yield the commits and pull requests that a shell line really made.

    `files` holds the text of the files that the agent wrote just before. The status of the whole line is not
    enough: a push may fail after a commit, and a pipe hides a failure.
    """
    if len(line) > _COMMAND_CHARS or not _WORTH_READING.search(line):
        return
    commands, files, output = commands_in(line), dict(files), output[-_COMMAND_CHARS:]
    hidden_until = max((n for n, each in enumerate(commands[:-1]) if each.then != "&&"), default=-1)
    succeeded = succeeded and not _NOTHING_MADE.search(output)
    looks_clean, count = not _TROUBLE.search(output), 0
    for place, command in enumerate(commands):
        if command.target and len(files) < 100:
            files[command.target] = command.printed or ""
        if message := _message(command, files):
            found = Written("commit", message, _hash_of(message, output))
        elif (request := _pull_request(command, files)) and "already exists" not in output:
            found = Written("pull-request", request, address_in(output))
        else:
            continue
        if found.ref or (succeeded and (place > hidden_until or looks_clean)):
            yield found
        if (count := count + 1) == _MOST_COMMITS:
            return
