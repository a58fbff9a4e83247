"""Which of the files below a folder git ignores."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from afterword.core import files
from afterword.core.ids import stable_id
from afterword.vault import git
from afterword.vault.checkout import Checkout

FILE = "ignored-1.json"
_SECONDS = 20
_ANY_NOTE = "afterword-any-note.md"


class _Answer(Struct):
    """What git last said of a linked folder. It holds no name, and so nothing that must be erased."""

    question: str
    """A digest of the folder's files and of git's rules."""
    ignored: list[str]
    """A digest of each ignored file's path."""


def among(folder: Path | str, paths: Sequence[str]) -> set[str]:
    """Return the paths that git ignores, among some files below a folder that a person named."""
    return _ask(os.fspath(folder), paths, _repositories(paths)) or set()


def among_linked(folder: str, paths: Sequence[str], cache: Path) -> set[str]:
    """Return what `among` does. Git is asked only if the files or its rules changed since the last time."""
    tops = _repositories(paths)
    if not any(tops.values()):
        return set()
    rules = [os.path.join(each, ".gitignore") for each, top in tops.items() if top]
    rules += [os.path.join(each, ".git", "info", "exclude") for each, top in tops.items() if each == top]
    question = _digest("\0".join((*paths, *map(files.stamp, rules))))
    answers = files.read_record(cache, dict[str, _Answer]) or {}
    known = answers.get(key := _digest(folder), _Answer("", []))
    if known.question != question and (found := _ask(folder, paths, tops)) is not None:
        answers[key] = known = _Answer(question, [*map(_digest, found)])
        with suppress(OSError):
            files.write_record(cache, answers, durable=False)
    digests = set(known.ignored)
    return {path for path in paths if _digest(path) in digests} if digests else set()


def _digest(text: str) -> str:
    return stable_id("", files.printable(text))


def _repositories(paths: Sequence[str]) -> dict[str, str]:
    """Return, for each folder above these files, the top of its repository, or "" if it is in none."""
    tops: dict[str, str] = {}

    def top_of(folder: str) -> str:
        if folder not in tops:
            above = os.path.dirname(folder)
            is_top = os.path.lexists(os.path.join(folder, ".git"))
            tops[folder] = folder if is_top else top_of(above) if above != folder else ""
        return tops[folder]

    for path in paths:
        top_of(os.path.dirname(path))
    return tops


def _ask(folder: str, paths: Sequence[str], tops: dict[str, str]) -> set[str] | None:
    """Ask each repository which of its files it ignores. Return None if git can't be run."""
    by_top = defaultdict(list)
    for path in paths:
        if top := tops[os.path.dirname(path)]:
            by_top[top].append(path)
    ignored: set[str] = set()
    for top, some in by_top.items():
        # A folder that is ignored as a whole can only have been named on purpose.
        probe = [os.path.join(folder, _ANY_NOTE)] if top != folder and tops.get(folder) == top else []
        names = {f"./{files.printable(os.path.relpath(path, top))}": path for path in (*some, *probe)}
        if (found := git.ignored(Checkout(Path(top), top), list(names), _SECONDS)) is None:
            return None
        if not (probe and found.issuperset(names)):
            ignored.update(path for name, path in names.items() if name in found and path not in probe)
    return ignored
