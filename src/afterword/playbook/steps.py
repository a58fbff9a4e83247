"""The programs that a command line runs, and what each is for."""

import re
import shlex
from functools import lru_cache
from typing import NamedTuple

from afterword.hosts.command_lines import programs_in

_PURPOSES = {
    "Format": r"(?:\w+:)?(?:fmt|format|prettier|black)(?:[:-]\w+)?|lint[:-]fix",
    "Type check": r"type-?check|tsc|mypy|pyright|check-types",
    "Lint": r"lint(?:[:-]\w+)?|[\w-]+lint|ruff|clippy|flake8|rubocop|biome|vet",
    "Tests": r"tests?(?:[:_-][\w:-]+)?|pytest|vitest|jest|mocha|rspec|phpunit|tox|nox|unittest|ctest",
    "Build": r"build(?::\w+)?|compile|assemble",
}
_SETTING = re.compile(r"env$|\w+=")
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*|-m")
_HEAD_WORDS = 4
_READ_CHARS = 2000


class Step(NamedTuple):
    """One program of a command line, with its arguments."""

    words: tuple[str, ...]

    @property
    def text(self) -> str:
        return shlex.join(self.words)

    @property
    def head(self) -> tuple[str, ...]:
        """The program and its subcommands, without the settings before them or the arguments after."""
        start = next((n for n, word in enumerate(self.words) if not _SETTING.match(word)), len(self.words))
        words = self.words[start : start + _HEAD_WORDS]
        return words[
            : next((n for n, word in enumerate(words) if n and not _SUBCOMMAND.fullmatch(word)), None)
        ]

    @property
    def purpose(self) -> str:
        """Whether it runs the tests, the linter, the build or the like, or "" for anything else."""
        names = [word.rpartition("/")[2] for word in self.head]
        if {"install", "add", "git", "gh", "mkdir", "rm", "cp", "mv"}.intersection(names):
            return ""
        return next((p for p, form in _PURPOSES.items() for name in names if re.fullmatch(form, name)), "")

    def begins_with(self, form: str) -> bool:
        return f"{' '.join(self.words)} ".startswith(f"{form} ")


@lru_cache(4096)
def steps_of(command: str) -> tuple[Step, ...]:
    """Return the steps of a command line, without those that only look at something or change folder."""
    return tuple(Step(tuple(each.words)) for each in programs_in(command[:_READ_CHARS]))
