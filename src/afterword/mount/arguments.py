"""Reading a program's flags."""

from collections.abc import Collection, Sequence
from getopt import GetoptError, gnu_getopt

from afterword.mount.process import Failed

Flags = list[tuple[str, str]]
"""Each one's name and value, in the order given."""


def options(arguments: Sequence[str], short: str, long: dict[str, str]) -> tuple[Flags, list[str]]:
    """`long` gives the letter that each long flag stands for, or nothing if it keeps its name."""
    # getopt's time is quadratic, so it is spared the files that a glob has put after the last flag's value.
    end = 2 + max((place for place, each in enumerate(arguments) if each.startswith("-")), default=0)
    try:
        found, rest = gnu_getopt(list(arguments[:end]), short, list(long))
    except GetoptError as error:
        known = " ".join(f"-{letter}" for letter in short if letter != ":")
        raise Failed(f"{error.msg}. In the mount it takes: {known}") from None
    letters = {f"--{name.rstrip('=')}": letter for name, letter in long.items()}
    return [(letters.get(name) or name.lstrip("-"), value) for name, value in found], [
        *rest,
        *arguments[end:],
    ]


def last_of(flags: Flags, names: Collection[str]) -> str:
    """Of flags that contradict each other, the one that counts; empty if none was given."""
    return next((name for name, _ in reversed(flags) if name in names), "")


def values_of(flags: Flags, name: str) -> list[str]:
    return [value for flag, value in flags if flag == name]


def number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise Failed(f"invalid number: {text!r}")
    return int(text)
