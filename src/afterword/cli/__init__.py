"""The `afterword` command. It parses arguments, calls the API and prints the results."""

import os
import sys

HELP = os.path.join(os.path.dirname(__file__), "help.txt")
"""The path of the first page of help. `./dev reference` writes it, because importing the parser is slow."""


def main() -> int:
    from afterword import __version__

    if sys.argv[1:] in ([], ["--help"], ["-h"], ["help"]):
        with open(HELP, encoding="ascii") as file:
            print(file.read(), end="")
        return 0
    if sys.argv[1:] == ["--version"]:
        print(__version__)
        return 0
    from afterword.cli.app import run

    return run()
