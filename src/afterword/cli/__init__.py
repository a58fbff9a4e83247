"""The `afterword` command. It parses arguments, calls the API and prints the results."""

import os
import sys

HELP = os.path.join(os.path.dirname(__file__), "help.txt")
"""The path of the first page of help. `./dev reference` writes it, because importing the parser is slow."""
SERVED = ("search", "list")
"""The commands that the daemon runs, if there is one."""
_NOT_SERVED = ("--at", "--as-of", "--help", "-h")
"""Reading the past takes long, and help is drawn for the terminal."""


def main() -> int:
    from afterword import __version__

    if sys.argv[1:] in ([], ["--help"], ["-h"], ["help"]):
        with open(HELP, encoding="ascii") as file:
            print(file.read(), end="")
        return 0
    if sys.argv[1:] == ["--version"]:
        print(__version__)
        return 0
    if (status := _through_daemon(sys.argv[1:])) is not None:
        return status
    from afterword.cli.app import run

    return run()


def _through_daemon(arguments: list[str]) -> int | None:
    """Have the daemon run a command that only reads. Return its exit status, or None if it did not."""
    from afterword import wire

    if arguments[0] not in SERVED or any(each.partition("=")[0] in _NOT_SERVED for each in arguments):
        return None
    # The daemon needs to know which variables are set, to tell who is asking, but not their values.
    marks = {
        name: value if name.endswith("_SESSION_ID") else "1" for name, value in os.environ.items() if value
    }
    try:
        asked = {"arguments": arguments, "cwd": os.getcwd(), "marks": marks, "terminal": os.isatty(0)}
        if not isinstance(answer := wire.delegate(wire.COMMAND, asked), tuple):
            return None
    except FileNotFoundError:  # the current folder is gone
        return None
    except KeyboardInterrupt:
        return 130
    status, *printed = answer
    try:
        for stream, text in zip((sys.stdout, sys.stderr), printed, strict=True):
            stream.buffer.write(text.encode(stream.encoding, "replace"))
            stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return int(status)
