"""Editing a host's settings so that only our own entries come and go."""

import copy
import json
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from afterword.model import limits
from afterword.model.errors import AfterwordError, BadInput, Problem
from afterword.vault import reading

Json = dict[str, Any]
SERVER = "afterword"
HOOK = "afterword-hook"


@dataclass(frozen=True, slots=True)
class Install:
    """What the host is to run. Paths are absolute, as a host's PATH may be minimal."""

    hook: str
    program: str
    home: str
    home_is_default: bool
    env: dict[str, str]
    """For the MCP server, as Codex passes on almost none of the environment."""
    allow_tools: bool
    tools: Sequence[Json] = ()
    """Their names, descriptions and parameters, for a host that has no MCP."""

    def hook_argv(self, host: str) -> list[str]:
        return [self.hook, host] if self.home_is_default else [self.hook, host, "--home", self.home]

    def command(self, host: str) -> str:
        return shlex.join(word.replace(os.sep, "/") for word in self.hook_argv(host))

    def server(self, host: str) -> Json:
        return {"command": self.program, "args": ["mcp", "--host", host], "env": self.env}


@dataclass(frozen=True, slots=True)
class Hook:
    event: str
    matcher: str = ""
    only_if: str = ""
    timeout: int = 5


@dataclass(frozen=True, slots=True)
class Rewrite:
    path: Path
    before: str
    after: str
    is_ours: bool = False


def read_settings(path: Path) -> str:
    try:
        return reading.read_text(path, limits.SETTINGS_BYTES)
    except FileNotFoundError:
        return ""
    except BadInput as error:
        raise unparsable(path, error) from None


def unparsable(path: Path, error: Exception) -> AfterwordError:
    return AfterwordError(f"{Problem.of(path, error)} Nothing was changed.")


def _distinct_keys(pairs: list[tuple[str, Any]]) -> Json:
    if len(found := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise BadInput(f"it has {next(key for key in keys if keys.count(key) > 1)!r} twice. Remove one.")
    return found


def rewrite_json(path: Path, change: Callable[[Json], None]) -> Rewrite:
    before = read_settings(path)
    try:
        old = json.loads(before, object_pairs_hook=_distinct_keys) if before.strip() else {}
        if not isinstance(old, dict):
            raise BadInput("it is not a JSON object. Correct it.")
        change(new := copy.deepcopy(old))
    except json.JSONDecodeError as error:
        raise unparsable(
            path, BadInput(f"it is not valid JSON ({error.msg}). Correct it.", error.lineno)
        ) from None
    except (BadInput, RecursionError) as error:
        raise unparsable(path, error) from None
    if new == old:
        return Rewrite(path, before, before)
    indent = found[1] if (found := re.search(r"\n([ \t]+)\S", before)) else "  "
    ending = "\n" if before.endswith("\n") or not before else ""
    after = json.dumps(new, indent=indent, ensure_ascii=False) + ending
    # JavaScript writes half a surrogate pair as an escape, and UTF-8 has no other way to.
    return Rewrite(path, before, after.encode(errors="backslashreplace").decode())


def member(parent: Json, key: str, kind: type) -> Any:
    """The object or list under a key, made if need be."""
    if parent.get(key) is None:
        parent[key] = kind()
    if not isinstance(parent[key], kind):
        raise BadInput(f"`{key}` should be {'a list' if kind is list else 'an object'}. Correct it.")
    return parent[key]


def drop_if_empty(parent: Json, key: str) -> None:
    if not parent[key]:
        del parent[key]


def our_command(handler: object) -> list[str] | None:
    try:
        argv = shlex.split(handler["command"])  # type: ignore[index]
        return argv if Path(argv[0]).stem == HOOK else None
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def _handlers(group: object) -> list[object]:
    handlers = group.get("hooks") if isinstance(group, dict) else None
    return handlers if isinstance(handlers, list) else []


def _our_commands(settings: Json) -> Iterator[list[str]]:
    for event in list(hooks := member(settings, "hooks", dict)):
        for group in member(hooks, event, list):
            yield from filter(None, map(our_command, (group, *_handlers(group))))


def hook_commands(path: Path) -> list[list[str]]:
    """Of each hook of ours in a settings file, whether or not its hooks are in groups."""
    found: list[list[str]] = []
    rewrite_json(path, lambda settings: found.extend(_our_commands(settings)))
    return found


def set_server(parent: Json, key: str, entry: Json | None) -> None:
    """What the person has added to our entry stays."""
    if entry:
        own = member(member(parent, key, dict), SERVER, dict)
        own.update(
            {
                name: member(own, name, dict) | value if isinstance(value, dict) else value
                for name, value in entry.items()
            }
        )
    elif isinstance(parent.get(key), dict) and parent[key].pop(SERVER, None) is not None:
        drop_if_empty(parent, key)


def set_hooks(settings: Json, hooks: Sequence[Hook], command: str | None) -> None:
    """Ours are replaced where they stand, as Codex ties its approval of a hook to its position."""
    if not command and not any(_our_commands(copy.deepcopy(settings))):
        return
    wanted: dict[str, list[Json]] = {}
    for hook in hooks if command else ():
        handler = {"type": "command", "command": command, "timeout": hook.timeout}
        handler |= {"if": hook.only_if} if hook.only_if else {}
        group = {"matcher": hook.matcher} if hook.matcher else {}
        wanted.setdefault(hook.event, []).append({**group, "hooks": [handler]})
    events = member(settings, "hooks", dict)
    for event in {**events, **wanted}:
        ours, groups, touched = wanted.get(event, []), [], False
        for group in member(events, event, list):
            others = [handler for handler in _handlers(group) if not our_command(handler)]
            if len(others) == len(_handlers(group)):
                groups.append(group)
                continue
            touched = True
            if others:
                groups.append({**group, "hooks": others})
            elif ours:
                groups.append(ours.pop(0))
        events[event] = groups + ours
        if touched:
            drop_if_empty(events, event)
    drop_if_empty(settings, "hooks")
