"""Writes the reference pages and the first page of help."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import get_type_hints

from cyclopts import App
from cyclopts.argument import Argument

from afterword import Memory
from afterword.cli import HELP
from afterword.cli.app import COMMANDS, help_page
from afterword.mcp.tools import TOOLS
from tools import surface
from tools.surface import ROOT

_MADE = "<!-- Made by `./dev reference`. -->"
_COMMON = ("--json", "--project", "--yes")
_FIRST_COMMANDS = (
    "demo",
    "setup",
    "status",
    "search",
    "remember",
    "resume",
    "forget",
    "ui",
    "pause",
    "doctor",
)


def _summary(text: str | None) -> str:
    return " ".join((text or "").strip().split("\n\n")[0].split())


def _help() -> Iterator[str]:
    yield help_page({"Start here": _FIRST_COMMANDS})
    yield "`afterword help COMMAND` explains one command."
    yield "`afterword help --all` lists all of them."


def _usage(argument: Argument) -> str:
    name, choices = argument.names[0], "/".join(argument.get_choices() or ())
    if name.startswith("-"):
        word = f"{name} {choices}".rstrip()
    else:
        word = (choices or name) + ("…" if argument.is_var_positional() else "")
    return word if argument.required else f"[{word}]"


def _row(name: str, command: App, fields: list[str]) -> str:
    own = [_usage(each) for each in surface.arguments(command) if each.names[0] not in _COMMON]
    usage = " ".join([name, *(each for each in own if not each.startswith("[-"))])
    flags = " ".join(f"`{each[1:-1]}`" for each in own if each.startswith("[-"))
    return f"| `{usage}` | {_summary(command.help)} {flags} | {', '.join(fields)} |"


def _commands() -> Iterator[str]:
    fields, every = surface.json_fields(), dict(surface.commands())
    yield f"# Commands\n\n{_MADE}\n"
    yield '```sh\nafterword search "retry limit" -k 3 --json'
    yield "afterword search --help    # what each flag does\n```\n"
    yield (
        "Every command takes `--json` (one object on stdout), `--project NAME` and `--yes`. The exit status\n"
        "is 0 for success, even if the result is empty, 1 for a refusal or failure, and 2 for wrong usage.\n"
        "Put `--` before text that starts with a dash. The last column lists the top-level JSON fields, and\n"
        "[Python](python.md#records) lists the fields of the records inside them."
    )
    for title, names in COMMANDS.items():
        yield f"\n## {title}\n\n| Command | What it does, and its flags | JSON |\n|---|---|---|"
        for name, command in every.items():
            if name.split()[0] in names and not surface.is_shorthand(command):
                yield _row(name, command, fields.get(name, []))


def _python() -> Iterator[str]:
    yield f"# Python and MCP\n\n{_MADE}\n"
    yield (ROOT / "tools/python_examples.md").read_text("utf-8")
    yield f"## `Memory(project=None, *, home=None)`\n\n{inspect.getdoc(Memory)}\n"
    yield "The package exports `Memory` and `AfterwordError`. Nothing else in it is public.\n"
    shapes: dict[str, list[str]] = {}
    for name, method in surface.methods().items():
        surface.records(get_type_hints(method).get("return"), shapes)
        signature = inspect.signature(method)
        bare = [each.replace(annotation=each.empty) for each in list(signature.parameters.values())[1:]]
        written = re.sub(r"<function \w+ at \w+>", "…", str(signature.replace(parameters=bare)))
        written = re.sub(r"afterword[\w.]*\.", "", written).replace("typing.", "")
        yield f"- `{name}{written}`  {' '.join((method.__doc__ or '').split())}".rstrip()
    yield "\n## Records\n\nThe methods return these records, which have the same fields in JSON.\n"
    yield "| Record | Fields |\n|---|---|"
    yield from (f"| {name} | {', '.join(f'`{each}`' for each in shapes[name])} |" for name in sorted(shapes))
    yield "\n## MCP tools\n"
    yield "`afterword mcp` serves the project of the folder that it starts in. No tool can reach another.\n"
    for name, tool in TOOLS.items():
        yield f"- `{name}({', '.join(tool.schema['properties'])})`  {tool.description}"


def pages() -> dict[Path, str]:
    made = {Path(HELP): _help(), ROOT / "docs/commands.md": _commands(), ROOT / "docs/python.md": _python()}
    return {path: "\n".join(lines) + "\n" for path, lines in made.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
