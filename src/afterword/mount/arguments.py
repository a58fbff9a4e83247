"""Reading a program's flags."""

from collections.abc import Collection, Sequence
from getopt import GetoptError, gnu_getopt

from afterword.mount.process import Failed

Flags = list[tuple[str, str]]
"""Each flag's name and value, in the order given."""


def options(arguments: Sequence[str], short: str, long: dict[str, str]) -> tuple[Flags, list[str]]:
    """Split a program's arguments into flags and operands.

    `short` is in getopt's form. `long` maps each long flag to the letter that it stands for, or to an empty
    string if it keeps its name.
    """
    # getopt's time is quadratic, so it isn't given the files that a glob put after the last flag's value.
    end = 2 + max((place for place, each in enumerate(arguments) if each.startswith("-")), default=0)
    try:
        found, rest = gnu_getopt(list(arguments[:end]), short, list(long))
    except GetoptError as error:
        known = " ".join(f"-{letter}" for letter in short if letter != ":")
        raise Failed(f"{error.msg}. In the mount it takes: {known}") from None
    letters = {f"--{name.rstrip('=')}": letter for name, letter in long.items()}
    flags = [(letters.get(name) or name.lstrip("-"), value) for name, value in found]
    return flags, [*rest, *arguments[end:]]


def last_of(flags: Flags, names: Collection[str]) -> str:
    """Return whichever of these conflicting flags was given last, or an empty string if none was."""
    return next((name for name, _ in reversed(flags) if name in names), "")


def values_of(flags: Flags, name: str) -> list[str]:
    return [value for flag, value in flags if flag == name]


def number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise Failed(f"invalid number: {text!r}")
    return int(text)
