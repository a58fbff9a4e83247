"""Our entries in a host's settings: the hooks and the server. No other entry comes or goes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from afterword.hosts import shells
from afterword.hosts.editors.json import read_json
from afterword.hosts.editors.rewrite import drop_if_empty, member
from afterword.hosts.records import Record, items, table, text_of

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
    tools: Sequence[Record] = ()
    """Their names, descriptions and parameters, for a host that has no MCP."""

    def hook_argv(self, host: str) -> list[str]:
        return [self.hook, host] if self.home_is_default else [self.hook, host, "--home", self.home]

    def command(self, host: str) -> str:
        return shells.join(self.hook_argv(host), on_windows=bool(PureWindowsPath(self.hook).drive))

    def server(self, host: str = "") -> Record:
        """With no host, it serves whichever client starts it."""
        return {
            "command": self.program,
            "args": ["mcp", "--host", host] if host else ["mcp"],
            "env": self.env,
        }


@dataclass(frozen=True, slots=True)
class Hook:
    event: str
    matcher: str = ""
    only_if: str = ""
    timeout: int = 5


def our_command(handler: object) -> list[str] | None:
    argv = shells.split(text_of(table(handler).get("command")))
    # A Windows path may have either slash, so it also reads a POSIX one.
    return argv if argv and PureWindowsPath(argv[0]).stem.lower() == HOOK else None


def _handlers(group: object) -> list[object]:
    handlers = table(group).get("hooks")
    return handlers if isinstance(handlers, list) else []


def our_commands(settings: Record) -> Iterator[list[str]]:
    """Of each hook of ours, whether or not the host has its hooks in groups."""
    for groups in table(settings.get("hooks")).values():
        for group in items(groups):
            yield from filter(None, map(our_command, (group, *_handlers(group))))


def hook_commands(path: Path) -> list[list[str]]:
    return list(our_commands(read_json(path)))


def set_server(parent: Record, key: str, entry: Record | None) -> None:
    """What the person has added to our entry stays."""
    if entry:
        own = member(member(parent, key, dict), SERVER, dict)
        for name, value in entry.items():
            own[name] = member(own, name, dict) | value if isinstance(value, dict) else value
    elif isinstance(parent.get(key), dict) and parent[key].pop(SERVER, None) is not None:
        drop_if_empty(parent, key)


def set_hooks(settings: Record, hooks: Sequence[Hook], command: str | None, **more: str) -> None:
    """Ours are replaced where they stand, as Codex ties its approval of a hook to its position."""
    if not command and not any(our_commands(settings)):
        return
    wanted: dict[str, list[Record]] = {}
    for hook in hooks if command else ():
        handler = {"type": "command", "command": command, "timeout": hook.timeout, **more}
        handler |= {"if": hook.only_if} if hook.only_if else {}
        group = {"matcher": hook.matcher} if hook.matcher else {}
        wanted.setdefault(hook.event, []).append({**group, "hooks": [handler]})
    events = member(settings, "hooks", dict)
    for event in {**events, **wanted}:
        if event not in wanted and not isinstance(events[event], list):
            continue  # a setting among the events, such as Gemini CLI's `enabled`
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
