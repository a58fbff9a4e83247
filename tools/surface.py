"""The public surface, as the program itself tells it. What has been released may be added to, and no more."""

import dataclasses
import inspect
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args, get_type_hints

import msgspec
from cyclopts import App
from cyclopts.argument import Argument

import afterword
from afterword import Memory
from afterword.auto.switches import SWITCHES
from afterword.cli.app import build
from afterword.core import settings
from afterword.core.records import KINDS
from afterword.hosts.table import NAMES as HOSTS
from afterword.hub.routes import ROUTES
from afterword.mcp.tools import TOOLS
from afterword.query.engine import VIEWS

ROOT = Path(__file__).parent.parent
RELEASED = ROOT / "tests" / "surface" / "released.json"
CALLS = ROOT / "tests" / "surface" / "calls.txt"
Surface = dict[str, list[str]]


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


def _argument_words(argument: Argument) -> Iterator[str]:
    yield from (name for name in argument.names if name.startswith("-"))
    name = argument.names[0] if argument.index is None else f"<{argument.index + 1}>"
    yield from (name, *(f"{name}={choice}" for choice in argument.get_choices() or ()))
    yield from (f"${variable}" for variable in argument.parameter.env_var or ())
    if argument.required:
        yield f"{name} required"


def _parameter_words(function: Callable[..., Any]) -> Iterator[str]:
    for place, each in enumerate(list(inspect.signature(function).parameters.values())[1:], 1):
        yield each.name if each.kind is each.KEYWORD_ONLY else f"{place} {each.name}"
        if each.default is each.empty and each.kind is not each.VAR_POSITIONAL:
            yield f"{each.name} required"


def current() -> Surface:
    found: Surface = {
        "python": list(afterword.__all__),
        "python Memory": list(_parameter_words(Memory.__init__)),
    }
    for name, command in commands():
        found[f"command {name}"] = [word for each in arguments(command) for word in _argument_words(each)]
    names, shapes = [name for name, _ in commands()], dict[str, list[str]]()
    for call, fields in calls():
        found.setdefault(f"json {command_of(call, names)}", []).extend(fields)
    for name, method in methods().items():
        found[f"python Memory.{name}"] = list(_parameter_words(method))
        records(get_type_hints(method).get("return"), shapes)
    for name, tool in TOOLS.items():
        found[f"mcp {name}"] = [
            f"{key}: {each.get('type')}" for key, each in tool.schema["properties"].items()
        ]
        found[f"mcp {name}"] += [f"{key} required" for key in tool.schema.get("required", ())]
    wire: Surface = {}
    for path, route in ROUTES.items():
        found[f"route {path}"] = [
            route.role,
            *(re.sub(r"[\w.]+\.|<class '|'>", "", str(each)) for each in route.types),
        ]
        for each in route.types:
            records(each, wire)
    found |= {f"record {name}": fields for name, fields in shapes.items()}
    found |= {f"hub record {name}": fields for name, fields in wire.items()}
    found |= {f"view {name}": columns.split() for name, columns in VIEWS.items()}
    found |= {"settings": [*settings.NAMES], "switches": [*SWITCHES], "hosts": [*HOSTS], "kinds": [*KINDS]}
    return {name: sorted(set(words)) for name, words in sorted(found.items())}


def released() -> Surface:
    return dict(json.loads(RELEASED.read_text("utf-8")))


def breaks(old: Surface, new: Surface) -> list[str]:
    """What is gone, and what has become required."""
    found = [f"{name} is gone" for name in old.keys() - new.keys()]
    for name in old.keys() & new.keys():
        before, after = set(old[name]), set(new[name])
        found += [f"{name} has lost {word}" for word in before - after if not word.endswith(" required")]
        found += [f"{name} now has {word}" for word in after - before if word.endswith(" required")]
    return sorted(found)


def as_text(surface: Surface) -> str:
    lines = (f"  {json.dumps(name)}: {json.dumps(words)}" for name, words in surface.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"
