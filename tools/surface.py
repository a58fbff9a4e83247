"""Lists the commands, methods and records that the program has, for the reference pages and their tests."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args, get_type_hints

import msgspec
from cyclopts import App
from cyclopts.argument import Argument

from afterword import Memory
from afterword.cli.app import build

ROOT = Path(__file__).parent.parent
CALLS = ROOT / "tests" / "surface" / "calls.txt"


def commands(app: App | None = None, *path: str) -> Iterator[tuple[str, App]]:
    app = app or build()
    if app.default_command:
        yield " ".join(path), app
    for name in (name for name in app if not name.startswith("-")):
        yield from commands(app[name], *path, name)


def arguments(command: App) -> list[Argument]:
    found = command.assemble_argument_collection(
        default_parameter=build("demo").default_parameter, parse_docstring=True
    )
    return [each for each in found if each.show]


def is_shorthand(command: App) -> bool:
    """As `afterword rule` is for `afterword rule list`."""
    return any(command[name].default_command is command.default_command for name in command if name[0] != "-")


def calls() -> Iterator[tuple[str, list[str]]]:
    """A command line for each command, and the fields of the JSON that it prints."""
    for line in CALLS.read_text("utf-8").splitlines():
        if line and not line.startswith("#"):
            call, _, fields = line.partition(" -> ")
            yield call.strip(), fields.split()


def command_of(call: str, names: list[str]) -> str:
    return max((name for name in names if f"{call} ".startswith(f"{name} ")), key=len)


def json_fields() -> dict[str, list[str]]:
    """Return the fields of each command's JSON, as `calls.txt` gives them."""
    names, found = [name for name, _ in commands()], dict[str, set[str]]()
    for call, fields in calls():
        found.setdefault(command_of(call, names), set()).update(fields)
    return {name: sorted(fields) for name, fields in found.items()}


def methods() -> dict[str, Callable[..., Any]]:
    return {name: each for name, each in inspect.getmembers(Memory, inspect.isfunction) if name[0] != "_"}


def records(hint: object, found: dict[str, list[str]]) -> dict[str, list[str]]:
    """Adds the fields of each record that a type holds."""
    parts = get_args(hint)
    if isinstance(hint, type) and (issubclass(hint, msgspec.Struct) or dataclasses.is_dataclass(hint)):
        fields = get_type_hints(hint)
        found[hint.__name__], parts = list(fields), tuple(fields.values())
    for each in parts:
        records(each, found)
    return found
