"""Claude Cowork. It fires no hooks, so it gets only the MCP server, which also captures its transcripts."""

import sys
from collections.abc import Iterator
from pathlib import Path

from afterword.core.settings import user_home
from afterword.hosts import wiring
from afterword.hosts.claude_code import ClaudeReader
from afterword.hosts.editors.json import read_json
from afterword.hosts.editors.rewrite import Rewrite
from afterword.hosts.host import Env, Host
from afterword.hosts.records import table, text_of
from afterword.hosts.wiring import SERVER, Install

NAME = "cowork"
_CONFIG = "claude_desktop_config.json"


class CoworkReader(ClaudeReader):
    host = NAME


def _folder(env: Env) -> Path:
    if sys.platform == "darwin":
        return user_home(env) / "Library" / "Application Support" / "Claude"
    return Path(env.get("APPDATA") or env.get("XDG_CONFIG_HOME") or user_home(env) / ".config", "Claude")


def _history(env: Env) -> Iterator[Path]:
    for top in ("local-agent-mode-sessions", "claude-code-sessions"):
        yield from sorted((_folder(env) / top).glob("*/*/*/.claude/projects/*/*.jsonl"))


def _wire(env: Env, install: Install | None) -> list[Rewrite]:
    return [wiring.rewrite_server(_folder(env) / _CONFIG, install.server(NAME) if install else None)]


def _commands(env: Env) -> list[list[str]]:
    servers = table(read_json(_folder(env) / _CONFIG).get("mcpServers"))
    program = text_of(table(servers.get(SERVER)).get("command"))
    return [[program, "--version"]] if program else []


HOST = Host(
    name=NAME,
    title="Claude Cowork",
    program="claude-desktop",
    folder=_folder,
    history=_history,
    reader=CoworkReader,
    wire=_wire,
    commands=_commands,
    project=NAME,
    advice="Restart Claude Desktop, so that it starts the server.",
)
