"""The hosts that Afterword serves. Each is a module, loaded when it is first needed."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module

from afterword.hosts.host import Host
from afterword.model.errors import UsageError

NAMES = ("claude-code", "codex", "gemini", "opencode", "pi", "hermes", "cursor", "openclaw", "cowork")
_ALIASES = {"claude": "claude-code", "gemini-cli": "gemini"}


@cache
def host_named(name: str) -> Host:
    wanted = _ALIASES.get(plain := name.strip().lower(), plain)
    if wanted not in NAMES:
        raise UsageError(f"there is no host {name[:40]!r}. Use one of: {', '.join(NAMES)}.")
    host: Host = import_module(f"afterword.hosts.{wanted.replace('-', '_')}").HOST
    return host


def every_host() -> Iterator[Host]:
    return map(host_named, NAMES)
