"""Adding Afterword's hooks and MCP server to a host's settings, and removing them. Other entries stay."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from afterword.hosts import shells
from afterword.hosts.editors.json import read_json, rewrite_json
from afterword.hosts.editors.rewrite import Rewrite, drop_if_empty, member
from afterword.hosts.records import Record, items, table, text_of

SERVER = "afterword"
HOOK = "afterword-hook"


@dataclass(frozen=True, slots=True)
class Install:
    """The Afterword programs that a host is to run. Paths are absolute, as a host's PATH may be minimal."""

    hook: str
    program: str
    home: str
    home_is_default: bool
    env: dict[str, str]
    """The MCP server's environment variables. They are spelled out, as Codex passes on almost none."""
    allow_tools: bool
    tools: Sequence[Record] = ()
    """The names, descriptions and parameters of Afterword's tools, for a host that has no MCP."""

    def hook_argv(self, host: str) -> list[str]:
        return [self.hook, host] if self.home_is_default else [self.hook, host, "--home", self.home]

    def command(self, host: str) -> str:
        """Return the hook's command as one line for a shell."""
        return shells.join(self.hook_argv(host), on_windows=bool(PureWindowsPath(self.hook).drive))

    def server(self, host: str = "") -> Record:
        """Return the MCP server's entry. With no `host`, the server serves whichever client starts it."""
        args = ["mcp", "--host", host] if host else ["mcp"]
        return {"command": self.program, "args": args, "env": self.env}


@dataclass(frozen=True, slots=True)
class Hook:
    """One hook to register in a host's settings."""

    event: str
    matcher: str = ""
    only_if: str = ""
    """A permission rule that the tool call must match, which Claude Code takes as the hook's `if`."""
    timeout: int = 5


def our_command(handler: object) -> list[str] | None:
    """Return the words of a hook entry's command if it runs Afterword's hook, and otherwise None."""
    argv = shells.split(text_of(table(handler).get("command")))
    # PureWindowsPath accepts either slash, so it also reads a POSIX path.
    return argv if argv and PureWindowsPath(argv[0]).stem.lower() == HOOK else None


def _handlers(group: object) -> list[object]:
    handlers = table(group).get("hooks")
    return handlers if isinstance(handlers, list) else []


def our_commands(settings: Record) -> Iterator[list[str]]:
    """Yield the command of each Afterword hook, whether or not the host puts its hooks in groups."""
    for groups in table(settings.get("hooks")).values():
        for group in items(groups):
            yield from filter(None, map(our_command, (group, *_handlers(group))))


def hook_commands(path: Path) -> list[list[str]]:
    """Return the command of each Afterword hook in a JSON settings file."""
    return list(our_commands(read_json(path)))


def set_server(parent: Record, key: str, entry: Record | None) -> None:
    """Set Afterword's entry in `parent[key]`, keeping what the person added to it. None removes the entry."""
    if entry:
        own = member(member(parent, key, dict), SERVER, dict)
        for name, value in entry.items():
            own[name] = member(own, name, dict) | value if isinstance(value, dict) else value
    elif isinstance(parent.get(key), dict) and parent[key].pop(SERVER, None) is not None:
        drop_if_empty(parent, key)


def rewrite_server(path: Path, entry: Record | None) -> Rewrite:
    """Return the rewrite that sets Afterword's entry under `mcpServers` in a JSON file, or removes it."""
    return rewrite_json(path, lambda values: set_server(values, "mcpServers", entry))


def set_hooks(settings: Record, hooks: Sequence[Hook], command: str | None, **more: str) -> None:
    """Make `hooks` the only Afterword hooks in the settings. With no `command`, remove them all.

    An existing hook is replaced in its place, as Codex ties its approval of a hook to the hook's position.
    """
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
