"""What to say when a command line can't be parsed."""

from collections.abc import Sequence
from difflib import get_close_matches

from cyclopts import App, CycloptsError
from cyclopts.exceptions import MissingArgumentError, UnusedCliTokensError

_ELSEWHERE = {"version": "--version", "uninstall": "setup --uninstall", "install": "setup", "init": "setup"}


def explain(error: CycloptsError, app: App, arguments: Sequence[str]) -> str:
    chain, apps, rest = app.parse_commands(arguments)
    command = " ".join(("afterword", *chain))
    if not chain and (meant := _ELSEWHERE.get("".join(rest[:1]))):
        return f"there is no command {rest[0]!r}. Run `afterword {meant}`."
    if isinstance(error, MissingArgumentError) and error.argument and not error.keyword:
        return f"{error.argument.name} is missing. See `{command} --help`."
    if isinstance(error, UnusedCliTokensError) and error.unused_tokens:
        word = error.unused_tokens[0][:40]
        if names := [name for name in apps[-1] if not name.startswith("-")]:
            advice = (
                f"Did you mean {near[0]!r}?"
                if (near := get_close_matches(word, names, 1))
                else f"Use one of: {', '.join(names)}."
            )
            return f"`{command}` has no {word!r}. {advice}"
        return (
            f"{word!r} is one word too many. Put text that has spaces in quotes, or see `{command} --help`."
        )
    return f"{' '.join(str(error).split())[:400]} See `{command} --help`."
