"""`afterword fs`."""

import shlex
import sys

from afterword.cli.options import DEFAULTS, Failure, Options, Text, say


def fs(*command: Text, options: Options = DEFAULTS) -> None:
    """Run ls, cat, head, tail, wc, find, grep or rg on this project's memory.

    Parameters
    ----------
    command
        A command line in quotes, which may have pipes; or its words. Paths start at the top of the mount.
    """
    with options.memory() as memory:
        ran = memory.fs(command[0] if len(command) == 1 else shlex.join(command) or "cat index.md")
    options.show(ran, [ran.output.removesuffix("\n")] if ran.output else [])
    if not options.json:
        for line in filter(None, (*ran.errors, *ran.changes, ran.related.rstrip())):
            say(line, file=sys.stderr)
    if ran.errors:
        raise Failure
