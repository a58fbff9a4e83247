"""Quoting a hook's command as the line that a host hands to a shell, and splitting it again.

On Windows the shell may be PowerShell, Git Bash or cmd. Bare words with forward slashes suit all three.
A path that needs quotes is written for PowerShell, which every host there can use.
"""

import re
import shlex
from collections.abc import Sequence

_CALL = "& "
_BARE = re.compile(r"[\w:/.~+-]+")
_QUOTES = "'‘’‚‛"
"""PowerShell ends a string at any of these."""
_WORD = re.compile(rf"'((?:[^{_QUOTES}]|[{_QUOTES}]{{2}})*+)'|\"([^\"]*+)\"|(\S++)")
_WINDOWS = re.compile(r"""&\s|["']?[A-Za-z]:\\""")


def join(argv: Sequence[str], *, on_windows: bool) -> str:
    if not on_windows:
        return shlex.join(argv)
    words = [word.replace("\\", "/") for word in argv]
    if all(map(_BARE.fullmatch, words)):
        return " ".join(words)
    return _CALL + " ".join(word if _BARE.fullmatch(word) else _quoted(word) for word in words)


def _quoted(word: str) -> str:
    return "'" + re.sub(f"[{_QUOTES}]", r"\g<0>\g<0>", word) + "'"


def needs_powershell(command: str) -> bool:
    return command.startswith(_CALL)


def split(command: str) -> list[str]:
    """Return the words of a command, or an empty list if it can't be parsed."""
    if _WINDOWS.match(command):
        words = _WORD.findall(command.removeprefix("&"))
        return [re.sub(f"([{_QUOTES}]).", r"\1", single) or double or bare for single, double, bare in words]
    try:
        return shlex.split(command)
    except ValueError:
        return []
