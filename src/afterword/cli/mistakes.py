"""The error messages for command lines that can't be parsed."""

from collections.abc import Sequence
from difflib import get_close_matches

from cyclopts import App, CycloptsError
from cyclopts.exceptions import MissingArgumentError, UnusedCliTokensError

_COMMANDS_MEANT = {
    "version": "--version",
    "uninstall": "setup --uninstall",
    "install": "setup",
    "init": "setup",
}


def explain(error: CycloptsError, app: App, arguments: Sequence[str]) -> str:
    """Return a message that says what is wrong with the command line, and what to try."""
    chain, apps, rest = app.parse_commands(arguments)
    command = " ".join(("afterword", *chain))
    if not chain and (meant := _COMMANDS_MEANT.get("".join(rest[:1]))):
        return f"there is no command {rest[0]!r}. Run `afterword {meant}`."
    if isinstance(error, MissingArgumentError) and error.argument and not error.keyword:
        return f"{error.argument.name} is missing. See `{command} --help`."
    if isinstance(error, UnusedCliTokensError) and error.unused_tokens:
        word = error.unused_tokens[0][:40]
        if names := [name for name in apps[-1] if not name.startswith("-")]:
            near = get_close_matches(word, names, 1)
            advice = f"Did you mean {near[0]!r}?" if near else f"Use one of: {', '.join(names)}."
            return f"`{command}` has no {word!r}. {advice}"
        return (
            f"{word!r} is one word too many. Put text that has spaces in quotes, or see `{command} --help`."
        )
    return f"{' '.join(str(error).split())[:400]} See `{command} --help`."
